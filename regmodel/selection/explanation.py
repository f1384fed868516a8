"""Why a term is not in the chosen model."""

from dataclasses import replace

import numpy as np

from regmodel.constraints.base import describe
from regmodel.constraints.expertise import Include
from regmodel.errors import listing, unknown_name
from regmodel.factory.problem import Problem
from regmodel.report.formatting import count, paragraph
from regmodel.search.local import LocalSearch
from regmodel.search.path import distinct_selections
from regmodel.selection.advice import paired_with
from regmodel.selection.cells import smallest_selection
from regmodel.selection.procedure import Outcome
from regmodel.selection.study import Study
from regmodel.solving.conflicts import conflict_error


def explain(outcome: Outcome, name: str) -> str:
    return "\n".join(paragraph(" ".join(_sentences(outcome, name))))


def _sentences(outcome: Outcome, name: str) -> list[str]:
    study, model = outcome.study, outcome.models[0]
    design, chosen = study.design, study.candidates[0].selected
    if name in design.left_out:
        return [f"{name!r} was never a candidate: {design.left_out[name]}."]
    if name in design.sample.column_position:
        name = design.terms[design.column_term[design.sample.column_position[name]]].name
    if name not in design.sample.term_position:
        raise unknown_name("term", name, [*design.sample.term_names, *design.left_out])
    if name in model.terms:
        return [f"{name!r} is in the model."]
    constraints = study.constraints.adding([Include([name])])
    base = smallest_selection(constraints, study.size_cap)
    if base is None:
        conflict = conflict_error(constraints, study.size_cap)
        others = " and ".join(describe(rule) for rule in conflict.rules if rule is not constraints.rules[-1])
        opening = f"No model can hold {name!r}: it is kept out by {others}, over {listing(conflict.terms)}."
        reasons = (item for part in constraints.parts if part.rule in conflict.rules for item in part.carried)
        return [opening, *dict.fromkeys(str(item) for item in reasons if item.form == name)]
    sentences = [f"{name!r} is not in the model.", *_obstacles(study, name, chosen)]
    sentences += [
        f"As a form of {item.plain!r}, it is held to {describe(part.rule)}."
        for part in constraints.parts
        for item in part.carried
        if item.form == name
    ]
    width = design.term(name).width
    top = min(max(model.size + width, int(design.widths @ base)), study.size_cap)
    path = LocalSearch(constraints).path(np.zeros(1), top, base, focus=top)
    sizes = dict.fromkeys([max(min(model.size, top), int(design.widths @ base)), top])
    for selected in distinct_selections(path.selected[0, path.place(size)] for size in sizes):
        sentences.append(_rival(study, selected, model.r2, model.test_r2, model.size))
    return sentences


def _obstacles(study: Study, name: str, chosen: np.ndarray) -> list[str]:
    """The rules that forbid adding the term to the chosen model as it stands."""
    design = study.design
    if pair := paired_with(study, chosen).get(name):
        limit = study.options.max_correlation
        return [
            f"The pair rule keeps it out: it correlates at {pair[1]:.2f} with {pair[0]!r}, which is in, and the limit "
            f"is {limit:g} (--max-correlation)."
        ]
    joined = chosen | design.mask_of([name])
    every = Problem(study.constraints, len(design.columns))
    broken = [
        part.rule
        for part in study.constraints.parts
        if replace(every, constraints=study.constraints.of([part])).evaluate(joined) is None
    ]
    return [f"Adding it would break {' and '.join(map(describe, broken))}."] if broken else []


def _rival(study: Study, selected: np.ndarray, r2: float, test_r2: float | None, size: int) -> str:
    check, design = study.checker.check(selected), study.design
    rival_test = study.method.test_r2(check.problem.design, check.refit, study.split.test)
    rival_r2 = 1 - 2 * check.refit.fit.objective
    sentence = (
        f"The best model of {count(check.refit.size, 'column')} found that holds it has "
        f"{listing(design.names_of(selected), 40)}: R² {rival_r2:.4f} against {r2:.4f} ({rival_r2 - r2:+.4f})"
    )
    if test_r2 is not None and rival_test is not None:
        sentence += f", test R² {rival_test:.4f} against {test_r2:.4f}"
    if check.failure is not None:
        return f"{sentence}. It fails a check: {check.failure.reason}."
    if check.refit.size > size:
        return f"{sentence}. It passes the checks, but validation did not show the extra size to be worth it."
    return (
        f"{sentence}. It passes the checks, but fits {'worse' if rival_r2 < r2 else 'no better on the rows left out'}."
    )
