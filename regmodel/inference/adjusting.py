"""When a table has the rows to adjust one effect for every other column."""

# A third of the degrees of freedom widens a robust interval by half. Beyond that, choosing the controls is the lesser
# evil, though it can miss many weak confounders that add up.
_ROWS_A_CONTROL = 3
# With fewer, maximum likelihood exaggerates a ratio notably (Vittinghoff and McCulloch 2007).
_EVENTS_A_CONTROL = 5


def can_adjust_for(columns: int, freedom: int, events: float) -> bool:
    """Whether the rows are plentiful for so many columns of controls.

    Parameters
    ----------
    columns : int
        Those of the controls. A factor has one for each level but the first.
    freedom : int
        The number of rows, less any absorbed effects.
    events : float
        The rows of the rarer class, or those with a count above 0. It is infinite for a linear model.
    """
    return columns <= min(freedom / _ROWS_A_CONTROL, events / _EVENTS_A_CONTROL)
