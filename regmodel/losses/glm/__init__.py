"""Generalised linear models: the logistic and the Poisson loss."""
