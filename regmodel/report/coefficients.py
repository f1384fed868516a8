"""A model's coefficients as rows of text, which the summary, the report and the written tables all show."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from regmodel.errors import listing
from regmodel.inference.estimates import INTERCEPT
from regmodel.report.formatting import count, family, number, p_value, ratio, rounded, target_title

Plain = Mapping[str, Any]
# The significant digits of a figure. It gets more than the least where its interval is narrow.
_LEAST_DIGITS = 4
_MOST_DIGITS = 10
# Below so many degrees of freedom, a 95% interval reaches over three standard errors to each side.
_FEW_DEGREES = 3
# Outside these sizes of a coefficient, its ratio is within 1% of 1, or beyond 150.
_TOO_SMALL = 0.01
_TOO_LARGE = 5.0


class Interval(NamedTuple):
    """A figure and the ends of its interval. What is not known is empty."""

    value: str
    lower: str
    upper: str


class Figures(NamedTuple):
    """What one set of rows says of a coefficient. `shown` is the ratio under a link, and otherwise the estimate."""

    estimate: Interval
    shown: Interval
    std_error: str
    p_value: str
    reason: str | None


class Row(NamedTuple):
    """The ratios are per `step` of the column. `test` is from the test rows alone."""

    name: str
    coef: str
    step: str
    fitted: Figures
    test: Figures | None


def coefficients(model: Plain) -> dict[str, float]:
    """By name, with any intercept first. One that separation makes infinite is so here."""
    found = {INTERCEPT: model["intercept"]} if model["fit_intercept"] else {}
    for name, value in model["coef"].items():
        found[name] = math.copysign(math.inf, value) if name in model["infinite"] else float(value)
    return found


def coefficient_rows(model: Plain) -> list[Row]:
    """Each coefficient of `Model.to_dict()` as text, with as many digits as its interval calls for."""
    steps = ratio_steps(model)
    rows = []
    for place, (name, coef) in enumerate(coefficients(model).items()):
        estimate = {**(model["estimates"][place] if model["estimates"] else {}), "coef": coef}
        step = steps.get(name, 1.0) if model["wording"]["ratio"] else None
        test = figures_of(model["confirmation"]["estimates"][place], step) if model["confirmation"] else None
        in_full = number(coef, max(6, _digits(estimate.get("lower"), estimate.get("upper"))))
        per = f"{steps[name]:,.10g}" if name in steps else ""
        rows.append(Row(name, in_full, per, figures_of(estimate, step), test))
    return rows


def readable_rows(model: Plain) -> list[Row]:
    """The rows, with each curve's effect at a few round values in the place of its coefficients."""
    rows = {row.name: row for row in coefficient_rows(model)}
    fitted = {estimate["name"]: estimate for estimate in model["curve_estimates"]}
    confirmation = model["confirmation"]
    tested = {estimate["name"]: estimate for estimate in confirmation["curve_estimates"]} if confirmation else {}
    step = 1.0 if model["wording"]["ratio"] else None
    for curve, effects in model["curve_steps"].items():
        columns = model["term_columns"][curve]
        if not set(columns).isdisjoint(model["infinite"]):
            continue
        for column, (name, effect) in zip(columns, effects.items(), strict=True):
            test = figures_of(tested.get(name, {}), step) if confirmation else None
            figures = figures_of({**fitted.get(name, {}), "coef": effect}, step)
            rows[column] = Row(name, number(effect, 6), "", figures, test)
    return list(rows.values())


def ratio_steps(model: Plain) -> dict[str, float]:
    """Under a link, a power of ten for each column whose ratio for a step of 1 could not be read."""
    if not model["wording"]["ratio"]:
        return {}
    estimates = {estimate["name"]: estimate for estimate in model["estimates"]}
    steps = {}
    for name, span in model["column_spans"].items():
        estimate = estimates.get(name, {})
        size = max(abs(value or 0) for value in (model["coef"][name], estimate.get("lower"), estimate.get("upper")))
        step = _step(size, span)
        if step != 1 and name not in model["infinite"]:
            steps[name] = step
    return steps


def _step(size: float, span: float | None) -> float:
    """No step is wider than the column's `span`, so a dummy keeps its step of 1."""
    widest = 10.0 ** _exponent(span) if span else math.inf
    if 0 < size < _TOO_SMALL and widest > 1:
        return min(10.0 ** (-1 - _exponent(size)), widest)
    return widest if size > _TOO_LARGE and widest < 1 else 1.0


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def figures_of(estimate: Plain, step: float | None) -> Figures:
    """An estimate as text. A ratio is per `step` of its column, and None asks for no ratio."""
    values = [estimate.get(key) for key in ("coef", "lower", "upper")]
    digits = _digits(*values[1:])
    plain = Interval(*("" if value is None else rounded(value, digits) for value in values))
    shown = plain
    if step is not None:
        shown = _ratios([None if value is None else value * step for value in values])
    error, p = estimate.get("std_error"), estimate.get("p_value")
    return Figures(
        plain,
        shown,
        "" if error is None else rounded(error),
        "" if p is None else p_value(p),
        estimate.get("reason"),
    )


def _ratios(logs: Sequence[float | None]) -> Interval:
    """A ratio that is near 1 shows two digits of its difference from 1."""
    digits = _digits(ratio(logs[1]), ratio(logs[2]))

    def shown(log: float | None) -> str:
        if log is None:
            return ""
        near_one = 2 - _exponent(log) if 0 < abs(log) < 1 else 0
        return rounded(ratio(log), min(max(digits, near_one), _MOST_DIGITS))

    return Interval(*map(shown, logs))


def _digits(lower: float | None, upper: float | None) -> int:
    """Enough significant digits to show two of an interval's width."""
    if lower is None or upper is None or not 0 < upper - lower < math.inf:
        return _LEAST_DIGITS
    needed = _exponent(max(abs(lower), abs(upper))) - _exponent(upper - lower) + 2
    return min(max(needed, _LEAST_DIGITS), _MOST_DIGITS)


def ratio_remarks(model: Plain, in_steps: bool = True) -> list[str]:
    if not model["wording"]["ratio"]:
        return []
    moved = f"the {model['wording']['quantity']} of {target_title(model)}"
    remarks = [f"A ratio says by how much one more of its column multiplies {moved}."]
    if in_steps and ratio_steps(model):
        remarks.append("Where a step stands under Per, the ratio is for that much more. The estimate is always per 1.")
    if model["fit_intercept"]:
        zero = "every term is 0" if model["offset"] is None else "every term and the offset are 0"
        zero += "" if model["exposure"] is None else ", for an exposure of 1"
        remarks.append(f"For the intercept it is {moved} where {zero}.")
    return remarks


def has_intervals(model: Plain) -> bool:
    return any(estimate["lower"] is not None for estimate in model["estimates"])


def _has_test_intervals(model: Plain) -> bool:
    return bool(model["confirmation"]) and has_intervals(model["confirmation"])


def interval_remarks(model: Plain) -> list[str]:
    """What the intervals and their p-values assume. Nothing is said of intervals that the model does not have."""
    remarks = [f"{rule} binds: it holds the coefficients back." for rule in model["binding"]]
    if not model["estimates"]:
        plain = "a fit with no penalty" if model["link"] else "plain least squares"
        remarks.append(f"There are no intervals on all rows: they are known only for {plain}.")
    elif has_intervals(model) and model["binding"]:
        remarks.append(
            "The intervals and p-values take the bound as given, as if the fit had to lie on it. They take the choice "
            "of terms as given too, so they flatter a term that was only just chosen."
        )
    elif has_intervals(model) and model["is_chosen"]:
        remarks.append(
            "The intervals and p-values take the choice of terms as given, so they flatter a term that was only just "
            "chosen."
        )
    if (model["merged"] or model["bins"]) and (has_intervals(model) or model["p_values"]):
        found = "Bins and groups of levels were chosen" if model["bins"] else "Levels were merged"
        remarks.append(
            f"{found} by their effects on the fitting rows. The intervals and tests that use those rows do "
            "not allow for that, and overstate how much the groups differ."
        )
    remarks += _few_degrees_remarks(model)
    rows = model["rows"]
    if rows["are_doubted"]:
        if has_intervals(model) or _has_test_intervals(model):
            remarks.append("They also take the rows as independent, which is in doubt, so all may be too narrow.")
    elif _has_test_intervals(model) and not model["confirmation"]["apart"]:
        remarks.append(
            "The unseen rows are of the same groups or stretches of time as the others, so they may repeat the luck of "
            "the choice."
        )
    elif _has_test_intervals(model):
        remarks.append(
            "The unseen rows' intervals can be trusted for this model's coefficients, which need not be effects."
        )
    if model["confirmation"] and model["binding"]:
        remarks.append("The refit on the unseen rows ignores the rules on coefficients.")
    return remarks


def _few_degrees_remarks(model: Plain) -> list[str]:
    """An interval that is far more than two standard errors on each side would look like a slip of arithmetic."""
    slopes = model["estimates"][model["fit_intercept"] :]
    degrees = {item["name"]: item["freedom"] for item in slopes if 0 < (item["freedom"] or 0) < _FEW_DEGREES}
    if not degrees:
        return []
    units = "groups" if model["rows"]["n_groups"] else "rows"
    return [
        f"Few {units} decide {listing(degrees)}. With as few as {min(degrees.values()):.1f} degrees of freedom, an "
        "interval is wider, and a p-value larger, than the standard error suggests."
    ]


def significance_remarks(model: Plain) -> list[str]:
    """The check's p-values, unless each is of one column and below 0.001.

    They stand apart from the intervals, which are by another test and often of more rows.
    """
    if not model["p_values"]:
        return []
    tested = {term: value for term, value in model["p_values"].items() if value is not None}
    named = []
    for term, value in tested.items():
        is_joint = len(model["term_columns"][term]) > 1
        if is_joint or value >= 0.001:
            named.append(f"{p_value(value)} for {term}" + (" as a whole" if is_joint else ""))
    if 0 < len(named) < len(tested):
        named.append("<0.001 for every other term that it tests")
    is_dependent = model["rows"]["n_groups"] or model["rows"]["time"] is not None
    test = "a robust F test" if is_dependent else f"the {family(model).test}"
    rows = f" on the {count(model['fitting_rows'], 'fitting row')}" if model["fitting_rows"] else ""
    ignoring = " and without the rules on coefficients" if model["binding"] else ""
    remarks = [f"The check of significance, by {test}{rows}{ignoring}, has p {', '.join(named)}."] if named else []
    calendar = [term["name"] for term in model["calendar"]]
    untested = [term for term in model["p_values"] if term not in tested and term not in calendar]
    if untested:
        remarks.append(f"The rules keep {', '.join(untested)} in the model, significant or not.")
    return remarks
