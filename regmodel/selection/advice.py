"""What an analyst should know about a fit: what the rules and the checks kept out, and what that cost."""

import numpy as np

from regmodel.deadline import seconds_left
from regmodel.design.pairs import correlated_terms
from regmodel.errors import listing
from regmodel.parallel import Workers
from regmodel.search.local import LocalSearch
from regmodel.selection.cells import smallest_selection
from regmodel.selection.checks import CONDITIONING
from regmodel.selection.folds import PATIENCE, validate
from regmodel.selection.study import Study

NOTABLE_COST = 0.02
SMALL_TABLE = 60
# A cost as large as the notable one shows without much polishing.
_EFFORT = 0.1


def advice(study: Study, workers: Workers) -> list[str]:
    notes = [*_kept_out(study), *_pair_rule_cost(study, workers), *_check_cost(study)]
    if not study.k_max.exact:
        notes.append(
            f"k_max = {study.k_max.columns} is an upper bound: the correlated pairs are too entangled to count."
        )
    if len(study.split.fitting) < SMALL_TABLE:
        remedy = " Fit them all with test_size=0 (--test-size 0)." if len(study.split.test) else ""
        notes.append(
            f"The table is small: below {SMALL_TABLE} fitting rows no choice of terms is reliable, "
            f"and there are {len(study.split.fitting)}.{remedy}"
        )
    return notes


def verdict(study: Study) -> str:
    """What to say first, if the intercept-only model has won."""
    if study.candidates[0].selected.any():
        return ""
    opening = (
        "No reliable model was found: no set of terms that passes the checks predicts clearly better than the mean."
    )
    if study.design.y_is_constant:
        return f"No reliable model was found: {study.sample.target!r} is constant on the fitting rows."
    if len(study.candidates) > 1:
        runner_up = study.design.names_of(study.candidates[1].selected)
        return f"{opening} The best runner-up is model 2, with {listing(runner_up)}."
    failures = [*study.cells.failures, *study.checker.failures]
    return f"{opening} The best runner-up failed a check: {failures[0].reason}." if failures else opening


def paired_with(study: Study, selected: np.ndarray) -> dict[str, tuple[str, float]]:
    """For each term that the pair rule keeps out: the selected term nearest to it, and their correlation."""
    design, limit = study.design, study.options.max_correlation
    if limit is None or not len(study.constraints.parts[-1].lower):
        return {}
    paired, found = correlated_terms(design, limit, study.constraints.groups)[:, selected], {}
    names = design.names_of(selected)
    for term in np.flatnonzero(paired.any(axis=1)):
        name = design.terms[term].name
        rivals = {names[place]: design.correlation(name, names[place]) for place in paired[term].nonzero()[0]}
        found[name] = max(rivals.items(), key=lambda rival: abs(rival[1]))
    return found


def _kept_out(study: Study) -> list[str]:
    def source(name: str) -> object:
        return getattr(study.design.term(name), "source", name)

    # Another form of a selected column is out in any case.
    selected = study.candidates[0].selected
    sources = set(map(source, study.design.names_of(selected)))
    pairs = {name: pair for name, pair in paired_with(study, selected).items() if source(name) not in sources}
    shown = [f"{name} ({correlation:.2f} with {rival})" for name, (rival, correlation) in list(pairs.items())[:20]]
    more = f", and {len(pairs) - len(shown)} more" if len(pairs) > len(shown) else ""
    return [f"Kept out of model 1 by the pair rule: {', '.join(shown)}{more}."] if pairs else []


def _pair_rule_cost(study: Study, workers: Workers) -> list[str]:
    limit, with_rule = study.options.max_correlation, 1 - study.error_before_checks
    if (
        limit is None
        or not len(study.constraints.parts[-1].lower)
        or with_rule > 1 - NOTABLE_COST
        or not seconds_left()
    ):
        return []
    constraints, none = study.constraints.of(study.constraints.parts[:-1]), np.zeros(1)
    base = smallest_selection(constraints, study.size_cap)
    assert base is not None
    # The folds are searched again only if the rule costs something on the fitting rows.
    search, ruled = LocalSearch(constraints), study.objective_before_checks
    place = study.winner[1]
    k = int(study.cells.path.limits[place])
    free = search.path(none, min(k + PATIENCE, study.size_cap), base, focus=k, effort=_EFFORT).objective[0, place:]
    if not (free < ruled[np.minimum(place + np.arange(len(free)), len(ruled) - 1)] - NOTABLE_COST / 8).any():
        return []
    without = 1 - validate(study.folds, search, base, study.size_cap, none, workers, _EFFORT).error.min()
    if without - with_rule <= NOTABLE_COST:
        return []
    return [
        f"The pair rule is costly here: validation R² is {with_rule:.3f} with it and {without:.3f} without. "
        f"To relax it, raise max_correlation (--max-correlation) above {limit:g}, or set it to none."
    ]


def _check_cost(study: Study) -> list[str]:
    assert study.choice.best is not None
    checked, unchecked = 1 - study.error[study.choice.best], 1 - study.error_before_checks
    failures = [*study.cells.failures, *study.choice.failures]
    if unchecked - checked <= NOTABLE_COST or not failures:
        return []
    option = failures[0].option  # the first to fail was the cell with the least error
    return [
        f"The check of {'the condition number' if option == CONDITIONING else 'significance'} is costly here: "
        f"validation R² is {checked:.3f} with it and {unchecked:.3f} without. "
        f"To relax it, raise {option} (--{option.replace('_', '-')}), or set it to none."
    ]
