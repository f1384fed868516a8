"""The local search: a greedy pass, and descents by adds, drops and swaps. It proves nothing."""
