"""The report's checklist: each limit and rule, and how the first model meets it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from regmodel.report.formatting import condition, count, fixed, number, p_value

Plain = Mapping[str, Any]
MET, MISSED, OFF, OPEN = "Met", "Not met", "Off", "Unproven"
# Of the coefficients that a rule reads, so many are listed.
_MOST_VALUES = 6
# For the rules that options imply: the title, and the noun for one of its rows with the words that follow that.
_IMPLIED_RULES = {
    "transforms": ("One form of each column", "column", "with several forms"),
    "interactions": ("A product needs its parents", "pair", "of a candidate product and a parent"),
}


class Check(NamedTuple):
    """One line of the checklist."""

    title: str
    measured: str
    limit: str
    state: str


def checklist(data: Plain) -> Iterator[Check]:
    """`data` is that of `report_data`."""
    model, options = data["models"][0], data["options"]
    source = "what the data allow" if data["lasso"]["working_set"] is None else "what the working set allows"
    if data["size_limit"] == options["max_size"]:
        source = "max_size"
    yield Check("Size", count(model["size"], "column"), f"at most {data['size_limit']} ({source})", MET)
    correlation, conditioning = model["max_correlation"], model["condition_number"]
    exempts = data["has_exempt_terms"]
    yield _at_most("Largest correlation", correlation, fixed(correlation), options["max_correlation"], exempts)
    yield _at_most("Condition number", conditioning, condition(conditioning), options["max_condition"], exempts)
    yield _significance(model, options["alpha"])
    yield from (_rule(rule, model) for rule in data["rule_checks"] if rule["option"] is None)
    for option, (title, noun, which) in _IMPLIED_RULES.items():
        for rule in data["rule_checks"]:
            if rule["option"] == option:
                measured = f"holds for {rule['held']} of {count(rule['rows'], noun)} {which}"
                yield Check(title, measured, "all", MET if rule["held"] == rule["rows"] else MISSED)
    yield _proof(model, options["prove"])


def _proof(model: Plain, prove: str) -> Check:
    limit = "a gap of at most 0.0001%"
    if model["status"] == "optimal":
        return Check("Proof", "optimal: the gap is closed", limit, MET)
    shown = "feasible: " + ("no bound is known" if model["gap"] is None else f"a gap of {model['gap']:.4%}")
    if prove == "none":
        return Check("Proof", shown, "proofs are turned off", OFF)
    return Check("Proof", shown, limit, OPEN)


def _at_most(title: str, value: float | None, shown: str, limit: float | None, exempts: bool = False) -> Check:
    """A `value` of None is infinite. With `exempts`, the limit does not hold among the terms that are forced in."""
    if limit is None:
        return Check(title, shown, "the check is turned off", OFF)
    met = (float("inf") if value is None else value) <= limit * (1 + 1e-9) + 1e-12
    if exempts and not met:
        return Check(title, shown, f"at most {number(limit)}, except among the forced terms", MET)
    return Check(title, shown, f"at most {number(limit)}", MET if met else MISSED)


def _significance(model: Plain, alpha: float | None) -> Check:
    tested = {name: value for name, value in model["p_values"].items() if value is not None}
    forced = len(model["p_values"]) - len(tested)
    worst = max(tested, key=tested.__getitem__, default=None)
    if worst is None:
        shown = "not tested" if alpha is None else "no term to test"
    else:
        shown = "every p <0.001" if tested[worst] < 0.001 else f"largest p {p_value(tested[worst])} ({worst})"
    exempt = f"; {count(forced, 'term')} exempt" if forced else ""
    return _at_most("Significance", max(tested.values(), default=0.0), shown + exempt, alpha)


def _rule(rule: Plain, model: Plain) -> Check:
    """One of the user's own rules."""
    title, measure, row = rule["rule"], rule["measure"], rule["only_row"]
    if measure:
        return Check(title, f"{measure['title']} {fixed(measure['value'])}", f"at most {number(measure['limit'])}", MET)
    state = MET if rule["held"] in (None, rule["rows"]) else MISSED
    if rule["has_check"] and state == MET:
        return Check(title, "its check passed", "as it states", MET)
    if row is not None:
        return Check(title, number(row["value"]), _limits(row["lower"], row["upper"]), state)
    measured = _measured(rule, model)
    if title in model["binding"]:
        measured += "; it binds"
    return Check(title, measured, "as it states", state)


def _limits(lower: float | None, upper: float | None) -> str:
    ends = {"exactly": lower} if lower == upper else {"at least": lower, "at most": upper}
    # Adding 0 turns -0.0 into 0.0.
    return " and ".join(f"{words} {number(end + 0.0)}" for words, end in ends.items() if end is not None)


def _measured(rule: Plain, model: Plain) -> str:
    """The coefficients that a rule reads, or else how many of its conditions hold."""
    if rule["columns"]:
        values = [f"{name} = {number(model['coef'][name], 4)}" for name in rule["columns"] if name in model["coef"]]
        if len(values) > _MOST_VALUES:
            values = [*values[:_MOST_VALUES], "…"]
        return ", ".join(values) or "its coefficients are 0"
    if rule["held"] is None:
        return "checked when the model was fitted"
    if not rule["rows"]:
        return "nothing to limit"
    return f"{rule['held']:,} of {count(rule['rows'], 'condition')} met"
