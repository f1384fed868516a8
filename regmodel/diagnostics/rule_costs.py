"""What the rules and the checks keep out of a model, and what that costs."""

import numpy as np

from regmodel.design.encoding import is_automatic
from regmodel.design.pairs import correlated_terms
from regmodel.design.terms import DetachedLevel
from regmodel.errors import listing
from regmodel.model.constraint import describe
from regmodel.selection.finding.scope import doubted_checks, may_find_terms
from regmodel.selection.outcome import Outcome
from regmodel.selection.relaxing import Relaxation
from regmodel.selection.setup import Setup

# Of the terms that the pair rule keeps out, so many are named.
_MOST_NAMED = 6
_RULE_TITLES = {
    "max_correlation": "the pair rule (no two terms may correlate strongly)",
    "max_condition": "the check of the condition number",
    "alpha": "the check of significance",
}


def rule_costs(outcome: Outcome) -> tuple[list[str], list[str]]:
    """Cautions on the rules that take more than half of what could be explained, and those on other costly rules."""
    grave: list[str] = []
    mild: list[str] = []
    for relaxation in outcome.relaxations:
        assert outcome.assessment is not None
        caution = _cost_of(relaxation, outcome.assessment.r2, outcome.models[0].wording.measure)
        if relaxation.r2 > 2 * outcome.assessment.r2:
            grave.append(caution)
        else:
            mild.append(caution)
    return grave, mild


def _cost_of(relaxation: Relaxation, r2: float, measure: str) -> str:
    rules = relaxation.rules
    titles = " and ".join(_RULE_TITLES[rule] if isinstance(rule, str) else describe(rule) for rule in reversed(rules))
    caution = (
        f"{'These rules are' if len(rules) > 1 else 'One rule is'} costly here: {titles}. "
        f"Validation {measure} is {r2:.3f}, and would be {relaxation.r2:.3f} without. "
        f"The model would then be {listing(relaxation.terms, 12)}."
    )
    options = [rule for rule in rules if isinstance(rule, str)]
    if not options:
        return caution
    arguments = ", ".join(f"{option}=None" for option in options)
    flags = " ".join(f"--{option.replace('_', '-')} none" for option in options)
    return f"{caution} To get it, pass {arguments} ({flags})."


def paired_with(setup: Setup, selected: np.ndarray) -> dict[str, tuple[str, float]]:
    """For each term that the pair rule keeps out: the selected term nearest to it, and their correlation."""
    design, limit = setup.design, setup.options.max_correlation
    if limit is None or not setup.pair_rule_binds:
        return {}
    is_paired = correlated_terms(design, limit, setup.constraints.groups)[:, selected]
    names = design.names_of(selected)
    found = {}
    for term in np.flatnonzero(is_paired.any(axis=1)):
        name = design.terms[term].name
        rivals = {names[place]: design.correlation(name, names[place]) for place in is_paired[term].nonzero()[0]}
        level = design.terms[term]
        if isinstance(level, DetachedLevel) and level.keeper in rivals:
            rivals[level.keeper] = level.correlation  # the keeper has no column for the level if that is its reference
        found[name] = max(rivals.items(), key=lambda rival: abs(rival[1]))
    return found


def kept_out_notes(outcome: Outcome) -> list[str]:
    """On the terms that the pair rule keeps out.

    Another form of a selected column is out in any case, and a detached level has a note of its own.
    """
    setup = outcome.setup

    def family(name: str) -> object:
        return getattr(setup.design.term(name), "family", name)

    chosen = set(map(family, outcome.models[0].terms))
    pairs = [
        f"{name} ({correlation:.2f} with {rival})"
        for name, (rival, correlation) in paired_with(setup, outcome.decision.finalists[0].selected).items()
        if family(name) not in chosen and name not in setup.sample.found and name not in setup.sample.withdrawn
        if not isinstance(setup.design.term(name), DetachedLevel)
    ]
    if not pairs:
        return []
    named = ", ".join(pairs[:_MOST_NAMED])
    if len(pairs) > _MOST_NAMED:
        named += f", and {len(pairs) - _MOST_NAMED} more"
    return [f"Too strongly correlated with a chosen term, and kept out by the pair rule: {named}."]


def unfound_notes(outcome: Outcome) -> list[str]:
    """On the checks that have kept the fit from looking for forms and products."""
    setup = outcome.setup
    rules = doubted_checks(setup)
    wanted = is_automatic(setup.options.transforms) or is_automatic(setup.options.interactions)
    if not rules or not wanted or not may_find_terms(setup, outcome.chooser.finds_terms):
        return []
    return [
        f"No forms or products were looked for, since they might get round the check of {describe(rules[0])}. If that "
        "check is right for terms of any name, set judges_any_term = True in its class."
    ]
