"""Text and HTML, from plain data."""
