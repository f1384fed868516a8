"""The Model, how it is made from a solution, and its saved form."""
