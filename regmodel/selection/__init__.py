"""The procedure: from prepared rows, through the grid of cells, to three checked models."""
