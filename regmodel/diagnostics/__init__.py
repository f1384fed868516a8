"""What can be said of a finished fit: advice, explanations, the table of cells, and the report's data."""
