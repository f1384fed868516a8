"""Exact solves: of one cell, of every size or of a criterion; their time; and why some rules allow no model."""
