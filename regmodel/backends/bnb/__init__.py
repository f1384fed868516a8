"""Our own branch and bound for subset selection, in numba."""
