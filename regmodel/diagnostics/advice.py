"""What an analyst should know about a fit: what the rules and the checks kept out, and what that cost."""

from dataclasses import replace

import numpy as np

from regmodel.constraints.base import describe
from regmodel.design.pairs import correlated_terms
from regmodel.errors import listing
from regmodel.selection.result import FitResult
from regmodel.selection.searching import NOTABLE_COST
from regmodel.selection.setup import Setup

SMALL_TABLE = 60
_CHECK_TITLES = {"max_condition": "of the condition number", "alpha": "of significance"}


def advised(result: FitResult) -> FitResult:
    """The result with its notes, and with what to say first if the intercept-only model has won."""
    setup, refit = result.setup, result.refit
    notes = [*result.models[0].notes, *_kept_out(result), *_pair_rule_cost(result), *_check_cost(result)]
    if not setup.k_max.exact:
        notes.append(
            f"k_max = {setup.k_max.columns} is an upper bound: the correlated pairs are too entangled to count."
        )
    if len(setup.split.fitting) < SMALL_TABLE:
        remedy = " Fit them all with test_size=0 (--test-size 0)." if len(setup.split.test) else ""
        notes.append(
            f"The table is small: below {SMALL_TABLE} fitting rows no choice of terms is reliable, "
            f"and there are {len(setup.split.fitting)}.{remedy}"
        )
    notes += setup.loss.notes(refit.problem.design, refit.solution.fit)
    if result.chose_its_products:
        remedy = "Set test_size (--test-size) above 0 for a fair measure."
        notes.append(
            "The fitting rows chose which products to try, so validation R² would flatter them and is not shown. "
            + ("Test R² is the measure." if len(setup.split.test) else remedy)
        )
        result = replace(result, models=tuple(replace(model, validation_r2=None) for model in result.models))
    if result.interrupted:
        notes.append(
            "The proofs were interrupted. These are the best models so far; those marked feasible are unproven."
        )
    return replace(result, notes=tuple(notes), verdict=_verdict(result))


def _verdict(result: FitResult) -> str:
    if result.models[0].terms:
        return ""
    opening = (
        "No reliable model was found: no set of terms that passes the checks predicts clearly better than the mean."
    )
    if result.setup.design.y_is_constant:
        return f"No reliable model was found: {result.models[0].target!r} is constant on the fitting rows."
    if len(result.models) > 1:
        return f"{opening} The best runner-up is model 2, with {listing(result.models[1].terms)}."
    failures = [*result.choice.grid.failures, *result.failures.values()]
    return f"{opening} The best runner-up failed a check: {failures[0].reason}." if failures else opening


def paired_with(setup: Setup, selected: np.ndarray) -> dict[str, tuple[str, float]]:
    """For each term that the pair rule keeps out: the selected term nearest to it, and their correlation."""
    design, limit = setup.design, setup.options.max_correlation
    if limit is None or not setup.pair_rule_binds:
        return {}
    paired, found = correlated_terms(design, limit, setup.constraints.groups)[:, selected], {}
    names = design.names_of(selected)
    for term in np.flatnonzero(paired.any(axis=1)):
        name = design.terms[term].name
        rivals = {names[place]: design.correlation(name, names[place]) for place in paired[term].nonzero()[0]}
        found[name] = max(rivals.items(), key=lambda rival: abs(rival[1]))
    return found


def _kept_out(result: FitResult) -> list[str]:
    def source(name: str) -> object:
        return getattr(result.setup.design.term(name), "source", name)

    # Another form of a selected column is out in any case.
    sources, paired = set(map(source, result.models[0].terms)), paired_with(result.setup, result.finalists[0].selected)
    pairs = {name: pair for name, pair in paired.items() if source(name) not in sources}
    shown = [f"{name} ({correlation:.2f} with {rival})" for name, (rival, correlation) in list(pairs.items())[:20]]
    more = f", and {len(pairs) - len(shown)} more" if len(pairs) > len(shown) else ""
    return [f"Kept out of model 1 by the pair rule: {', '.join(shown)}{more}."] if pairs else []


def _pair_rule_cost(result: FitResult) -> list[str]:
    error, without = result.error_without_checks, result.error_without_pair_rule
    if without is None or error - without <= NOTABLE_COST:
        return []
    return [
        f"The pair rule is costly here: validation R² is {1 - error:.3f} with it and {1 - without:.3f} without. To "
        f"relax it, raise max_correlation (--max-correlation) above {result.setup.options.max_correlation:g}, or set "
        "it to none."
    ]


def _check_cost(result: FitResult) -> list[str]:
    choice, setup = result.choice, result.setup
    checked, unchecked = 1 - choice.error[choice.best], 1 - result.error_without_checks
    failures = [*choice.grid.failures, *choice.failures]
    if unchecked - checked <= NOTABLE_COST or not failures:
        return []
    rule = failures[0].rule  # the first to fail was the cell with the least error
    option = setup.option_for(rule)
    return [
        f"The check {_CHECK_TITLES[option] if option else describe(rule)} is costly here: validation R² is "
        f"{checked:.3f} with it and {unchecked:.3f} without."
        + f" To relax it, raise {setup.how_to_set(rule)}, or set it to none."
        * bool(option)
    ]
