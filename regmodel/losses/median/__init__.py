"""Least median of squares."""
