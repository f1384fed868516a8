"""Benchmarks of backends against one another."""
