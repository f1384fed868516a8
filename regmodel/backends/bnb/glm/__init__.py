"""Branch and bound for a logistic or a Poisson model. Every bound is the value of a feasible point of the dual."""
