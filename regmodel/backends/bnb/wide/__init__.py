"""The tree for least squares with a ridge term, on tables too wide for the fit of all columns to bound anything."""
