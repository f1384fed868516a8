"""Statistics of one chosen model: significance, conditioning, intervals and outliers."""
