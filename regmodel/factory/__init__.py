"""A design, a loss and rules become compiled rows, a problem, and its Pyomo model."""
