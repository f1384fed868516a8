"""Making a transform or a curve of a numeric column, with its names."""

import numpy as np

from regmodel.design.curves import USUAL_KNOTS, Polynomial, Spline, place_knots
from regmodel.design.formula import Form
from regmodel.design.products import Names, bracketed
from regmodel.design.terms import FUNCTIONS, Measured, Transform


def obstacle(form: Form, values: np.ndarray) -> str:
    """Why a column with these values cannot take this transform or curve, or "" if it can."""
    least, most = values.min(), values.max()
    if not ((values > least) & (values < most)).any():
        return "with at most two values, it would change nothing"
    if form.function in ("log", "sqrt") and least < 0:
        return "it is undefined for negative values"
    if form.function in ("spline", "poly"):
        needed = int(form.argument or USUAL_KNOTS) + 1
        if len(np.unique(values)) < needed:
            return f"it has fewer than {needed} different values"
    return ""


def numeric_form(form: Form, values: np.ndarray, names: Names, fill: float | None) -> Measured:
    """The term for a form that has no obstacle. `values` are the column's, without the missing ones."""
    if form.function in FUNCTIONS:
        return _transform(form, values, names, fill)
    source, function, argument = form
    name = names.claim(f"{function}({source}, {argument})" if argument else f"{function}({source})")
    width = int(argument or USUAL_KNOTS) - 1 if function == "spline" else int(argument or 2)
    columns = tuple(names.claim(f"{name}[{place + 1}]") for place in range(width))
    if function == "spline":
        return Spline(name, columns, source, place_knots(values, width + 1), fill=fill)
    return Polynomial(name, columns, source, fill=fill)


def _transform(form: Form, values: np.ndarray, names: Names, fill: float | None) -> Transform:
    source, function, _ = form
    shift = 0.0
    if function == "square":
        title = f"{bracketed(source, '*/+-^:')}^2"
    elif function == "log" and values.min() == 0:
        # A shift far below the other values would make the log little more than a dummy for 0.
        shift = float(values[values > 0].min())
        title = f"log({source} + {shift:g})"
    else:
        title = f"{function}({source})"
    name = names.claim(title)
    return Transform(name, (name,), source, function, shift, fill=fill)
