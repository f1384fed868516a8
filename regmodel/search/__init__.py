"""The local search, the solving of one cell from its answer, and the diagnosis of rules that conflict."""
