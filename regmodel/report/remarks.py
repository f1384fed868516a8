"""Sentences on a model that the summary, the report and the written tables share."""

from collections.abc import Mapping
from typing import Any

from regmodel.report.formatting import CRITERION_TITLES, count, fixed, number, rounded, scale_title, target_title

Plain = Mapping[str, Any]
# Of the columns that have a part in filling in missing values, so many are listed.
_MOST_FILLS = 12
_MOST_LEVELS = 2


def term_remarks(model: Plain, in_steps: bool = False) -> list[str]:
    """What the names of a model's columns mean. With `in_steps`, a curve is shown as its effect at a few values."""
    remarks = []
    if model["reference_levels"]:
        levels = ", ".join(_reference(model, name) for name in model["reference_levels"])
        remarks.append(f"A level in brackets is compared with its column's reference level: {levels}.")
    remarks += map(_merged_remark, model["merged"])
    if model["bins"]:
        remarks.append(_bins_remark(model["bins"]))
    told = [name for name in model["curve_steps"] if in_steps]
    remarks += (_curve_remark(curve) for curve in model["curves"] if curve["name"] not in told)
    if told:
        remarks.append(
            f"A row with 'vs' is the effect of going from the second value to the first, along {_joined(told)}. "
            "table() (--table) has the coefficients that go with the intercept."
        )
    if model["held"] or model["held_in_products"]:
        remarks.append(_held_remark(model))
    if model["centres"]:
        remarks.append(_product_remark(model["centres"]))
    if model["fills"]:
        fills = [f"{name} = {number(fill)}" for name, fill in model["fills"].items()]
        if len(fills) > _MOST_FILLS:
            fills = [*fills[:_MOST_FILLS], "and so on"]
        remarks.append(f"A missing value counts as the median: {', '.join(fills)}.")
    if model["guessed_from"]:
        remarks.append(_guess_remark(model["guessed_from"]))
    if model["calendar"]:
        remarks.append(_calendar_remark(model["calendar"]))
    filled = {*model["fills"], *model["guessed_from"]}
    indicators = [name for name in model["terms"] if name.startswith("missing(") and name not in filled]
    if indicators:
        remarks.append(f"{indicators[0]} is 1 where that column has a missing value.")
    return remarks


def _merged_remark(factor: Plain) -> str:
    """The groups whose names do not list all their levels are given in full."""
    remark = f"{factor['name']} compares each group of levels with the group of {', '.join(factor['reference'])}."
    for column, levels in factor["groups"].items():
        name = column.removeprefix(factor["name"])
        if name != f"[{', '.join(levels)}]":
            remark += f" {name} holds {', '.join(levels)}."
    return remark


def _bins_remark(terms: list[Plain]) -> str:
    references = ", ".join(f"{term['name']}[{term['reference']}]" for term in terms)
    shared = ", ".join(f"{term['name']}[{term['if_missing']}]" for term in terms if term["if_missing"])
    remark = f"A bin is compared with its column's largest: {references}."
    return f"{remark} Missing values count in {shared}." if shared else remark


def _held_remark(model: Plain) -> str:
    def spans(held: Mapping[str, list[float]]) -> str:
        return ", ".join(f"{name} {rounded(least)} to {rounded(most)}" for name, (least, most) in held.items())

    sentences = []
    if model["held"]:
        sentences.append(f"Beyond the range that was fitted, a form stays flat: {spans(model['held'])}.")
    if model["held_in_products"]:
        sentences.append(f"In products, a column is held within these values: {spans(model['held_in_products'])}.")
    return " ".join(sentences)


def gain_remark(as_typed: Plain, model: Plain) -> str:
    """What the forms and products gained over the first choice, among the columns as they were typed."""
    measure = model["wording"]["measure"]
    changes = [f"size {as_typed['size']} to {model['size']}"]
    for title, key in (("validation", "validation_r2"), ("test", "test_r2")):
        before, after = as_typed[key], model[key]
        if before is not None and after is not None:
            changes.append(f"{title} {measure} {fixed(before)} to {fixed(after)} ({after - before:+z.3f})")
    return f"From the columns as typed to these forms: {', '.join(changes)}."


def _guess_remark(helpers_by_column: Mapping[str, list[str]]) -> str:
    helpers = list(dict.fromkeys(name for names in helpers_by_column.values() for name in names))
    if not helpers:
        return "A missing value counts as its column's average."
    named = ", ".join(helpers[:_MOST_FILLS]) + (", and so on" if len(helpers) > _MOST_FILLS else "")
    return f"If a row lacks a value of one of these terms, it gets the expected one, given what it has of {named}."


def _calendar_remark(terms: list[Plain]) -> str:
    sentences = []
    for term in terms:
        if term["kind"] == "trend":
            sentences.append(f"{term['name']} is the change per {term['unit']}, and is 0 at the mean time.")
        else:
            cycles = " or ".join(dict.fromkeys(term["cycles"]))
            sentences.append(f"{term['name']} compares each {cycles} with the first, which has no line.")
    return " ".join(sentences)


def _curve_remark(curve: Plain) -> str:
    name, source = curve["name"], curve["source"]
    if curve["kind"] == "spline":
        first, *inner, last = map(rounded, curve["knots"])
        others = "The others are" if len(inner) > 1 else "[2] is"
        return (
            f"{name}[1] is the slope from {source} = {first} to {last}. {others} how far the curve lies "
            f"above that line at {_joined(inner)}."
        )
    centred = f"({source} {'+' if curve['centre'] < 0 else '-'} {number(abs(curve['centre']))})"
    powers = (f"[{power}] is {centred}^{power}" for power in range(2, len(curve["columns"]) + 1))
    return f"In {name}, [1] is {source} itself, and {', '.join(powers)}."


def _product_remark(centres: Mapping[str, float]) -> str:
    centred = ", ".join(f"{name} at {number(centre)}" for name, centre in centres.items() if centre)
    if not centred:
        return "Products are of raw columns, so a main effect, a column's own coefficient, holds where the other is 0."
    return (
        f"In products, columns are centred: {centred}. So a column's own coefficient, its main effect, is its "
        "slope where the other column is at that centre, or averaged over the levels of a factor."
    )


def rows_remark(model: Plain) -> str:
    """What was assumed of the rows. It follows "The rows are"."""
    rows = model["rows"]
    kinds, parts = [], []
    if rows["n_groups"]:
        kinds.append(f"in {count(rows['n_groups'], 'group')}" + (f" by {rows['groups']}" if rows["groups"] else ""))
    if rows["time"] is not None:
        kinds.append(f"in order of {rows['time'] or 'time'}")
    if not kinds:
        return "taken as independent"
    if rows["group_share"]:
        parts.append(f"{_share(rows['group_share'])} is shared within a group")
    if rows["shock_share"]:
        parts.append(f"{_share(rows['shock_share'])} belongs to one time alone")
    if rows["lasting_share"]:
        lasting = f"lasts over time, with an autocorrelation of {fixed(rows['autocorrelation'], 2)}"
        parts.append(f"{_share(rows['lasting_share'])} {lasting}")
    if not parts:
        return f"{' and '.join(kinds)}, which the tests and intervals allow for"
    return f"{' and '.join(kinds)}; the fit and its intervals allow for errors of which {', and '.join(parts)}"


def _share(share: float) -> str:
    return "nearly all" if share >= 0.995 else f"{max(share, 0.01):.0%}"


def fit_remarks(model: Plain) -> list[str]:
    """What makes a model's figures differ from those of ordinary least squares."""
    remarks = _link_remarks(model) if model["link"] else _linear_remarks(model)
    if model["frequency"] is not None:
        remarks.append(f"Each row of the table counts as many times as {model['frequency'] or 'its frequency'} says.")
    baseline = [term["name"] for term in model["calendar"]] + ["the forecast of the error"] * model["has_forecast"]
    if baseline and (model["validation_r2"] is not None or model["test_r2"] is not None):
        remarks.append(
            f"On unseen rows, {model['wording']['measure']} is what the other terms add to {_joined(baseline)}."
        )
    if model["l2"]:
        remarks.append(f"The coefficients are shrunk by a ridge term, l2 = {number(model['l2'])}.")
    return remarks


def _linear_remarks(model: Plain) -> list[str]:
    remarks = []
    if model["absorbed"]:
        remarks.append(f"The effects of {absorbed_factors(model)} are absorbed. Each R² is of what they leave.")
    if model["target_function"]:
        remarks.append(
            f"RSS and each R² are those of {target_title(model)}. Predictions are in the units of {model['target']}."
        )
    if not model["fit_intercept"]:
        remarks.append(
            "There is no intercept, so each R² compares the model with predicting 0, not the mean. It is usually far "
            "higher than the R² of a model with an intercept, and cannot be compared with one."
        )
    return remarks


def absorbed_factors(model: Plain) -> str:
    """As in "firm (40 levels) and year (9 levels)"."""
    return _joined([f"{name} ({count(levels, 'level')})" for name, levels in model["absorbed"].items()])


def _link_remarks(model: Plain) -> list[str]:
    remarks = []
    if model["classes"] and list(model["classes"]) != ["0", "1"]:
        remarks.append(f"{model['classes'][1]} counts as 1, and {model['classes'][0]} as 0.")
    if model["offset"] is not None:
        offset = f"The offset {model['offset']}" if model["offset"] else "The offset"
        remarks.append(f"{offset} is added to the {scale_title(model)}.")
    if model["exposure"] is not None:
        exposure = f"the exposure {model['exposure']}" if model["exposure"] else "the exposure"
        remarks.append(f"The log of {exposure} is added to the {scale_title(model)}.")
    if model["trials"] is not None:
        trials = model["trials"] or "its trials"
        remarks.append(f"{model['target']} counts the successes out of {trials}. A prediction is the chance of one.")
    if model["power"] is not None:
        remarks.append(f"The variance is the dispersion times the mean to the power {number(model['power'])}.")
    if not model["fit_intercept"]:
        remarks.append("There is no intercept, so the deviance explained is measured from coefficients that are all 0.")
    return remarks


def proof(model: Plain) -> str:
    """What is, and what is not, proven of a model."""
    if model["status"] == "optimal":
        solver = "" if model["backend"] == "bnb" else f" by the solver {model['backend']}"
        return f"optimal: proven{solver} to be the best {_among(model)}."
    stopped = " The proof was interrupted." if model["interrupted"] else ""
    return f"feasible: it obeys the rules, and is not proven to be the best {_among(model)}. {_bound(model)}{stopped}"


def _among(model: Plain) -> str:
    """The models that a proof compares this one with. It follows "the best"."""
    if model["criterion"]:
        among = f"by {CRITERION_TITLES[model['criterion']]} among the models of any size"
    elif model["rank"]:
        among = f"among the models of exactly {count(model['size'], 'column')}"
        if model["rank"] > 1:
            among += " not listed before it"
    else:
        among = f"among the models of at most {count(model['k'], 'column')}"
    if model["gamma"]:
        among += f" with an L1 weight of {number(model['gamma'], 3)}"
    if model["rules"] and model["cuts"]:
        return f"{among}, under the rules and the checks"
    if model["rules"]:
        return f"{among}, under the rules"
    if model["cuts"]:
        return f"{among} that pass the checks"
    return among


def _bound(model: Plain) -> str:
    if model["gap"] is None:
        return "No bound is known."
    if model["criterion"]:
        return f"The bound is {number(model['bound'], 8)}, a gap of {number(model['gap'], 4)}."
    return (
        f"The objective is {number(model['objective'])} and the bound {number(model['bound'])}, "
        f"a gap of {model['gap']:.3%}."
    )


def _reference(model: Plain, factor: str) -> str:
    """As in "plan = basic", or "plan = basic (with free)" where the level free has no coefficient of its own."""
    reference = f"{factor} = {model['reference_levels'][factor]}"
    others = model["levels_at_reference"].get(factor, [])
    if len(others) > _MOST_LEVELS:
        return f"{reference} (with {len(others)} other levels)"
    return f"{reference} (with {' and '.join(others)})" if others else reference


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
