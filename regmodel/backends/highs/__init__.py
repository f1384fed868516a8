"""HiGHS solves linear problems only, so least squares reaches it as a sequence of them."""
