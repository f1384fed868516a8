"""The distributions of generalised linear models, one a file, and their links. All of it works on plain arrays."""
