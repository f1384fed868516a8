"""What the pair rule and the checks cost: the whole choice is made again without each that may cost much."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regmodel.backends.choice import AUTO
from regmodel.constraints.correlation import MaxCorrelation
from regmodel.deadline import seconds_left, within
from regmodel.errors import InfeasibleError
from regmodel.factory.feasibility import smallest_selection
from regmodel.inference.conditioning import largest_correlation, units_of
from regmodel.model.constraint import Constraint
from regmodel.parallel import Workers
from regmodel.progress import announce, as_one_stage
from regmodel.search.checked import search_for
from regmodel.selection.assessment import Assessment, Terms
from regmodel.selection.chooser import Chooser
from regmodel.selection.decision import Decision
from regmodel.selection.inspection import Inspection
from regmodel.selection.searching import PATIENCE
from regmodel.selection.setup import Setup
from regmodel.selection.stages import decide

#: A rule or a check that costs this much R² is worth a note.
NOTABLE_COST = 0.02
# Of a search's usual effort, since a cost as large as the notable one shows without much polishing.
_EFFORT = 0.1
# Each rule that is taken away costs a whole fit.
_MOST_RULES = 2


class Relaxation(NamedTuple):
    """The model that is chosen without some rules, and the validation R² of the choice. A rule's option is its name."""

    rules: tuple[Constraint | str, ...]
    terms: Terms
    r2: float


def relaxations(
    chooser: Chooser, start: Setup, decision: Decision, known: Assessment, workers: Workers
) -> list[Relaxation]:
    """Rules are taken away one after another. Each step that predicts clearly better than the last is returned."""
    found: list[Relaxation] = []
    gone: list[Constraint | str] = []
    unexplained = _unexplained(decision)
    for _ in range(_MOST_RULES):
        if known.lone_row is not None or not seconds_left():
            break
        rule = _suspect(decision)
        if rule is None:
            break
        announce("Trying fewer rules")
        gone.append(decision.setup.option_for(rule) or rule)
        with as_one_stage(), within(seconds_left() / 2), suppress(InfeasibleError):
            relaxed = start.without(gone)
            decision = decide(chooser, relaxed, workers)
            if unexplained - _unexplained(decision) < NOTABLE_COST:
                continue
            if len(gone) > 1 and "max_correlation" in gone and _obeys_the_pair_rule(start, decision):
                gone.remove("max_correlation")  # the other rule alone was in the way
                relaxed = start.without(gone)
                decision = decide(chooser, relaxed, workers)
            assessment = chooser.assess(relaxed, decision, workers)
            if assessment and _is_clearly_better(assessment, known, start):
                # A proof may improve on the search's model. Only the default one is sure to be short.
                options = start.options
                is_proven = options.prove != "none" and options.backend == options.time_limit == AUTO
                best = decide(chooser, start.without(gone, "best"), workers) if is_proven else decision
                found.append(Relaxation(tuple(gone), best.winner.candidate.terms, assessment.r2))
                known, unexplained = assessment, _unexplained(decision)
    return found


def _obeys_the_pair_rule(start: Setup, decision: Decision) -> bool:
    winner, rule = decision.winner.candidate, start.implied["max_correlation"]
    assert isinstance(rule, MaxCorrelation)
    units = units_of(winner.problem.design, winner.solution.z, [*winner.problem.constraints.groups, rule.exempt])
    return largest_correlation(winner.design, units) <= rule.limit


def _unexplained(decision: Decision, model: Inspection | None = None) -> float:
    """1 - R² on the fitting rows, or the share of the deviance that is left: of a model, by default the winner."""
    search, loss = decision.choice.grid.search, decision.setup.loss
    columns = search.design.columns_of((model or decision.winner).refit.solution.z)
    if loss.family is None:
        return 2 * search.quadratic.value_of(columns)
    return loss.bound(search.design, columns) / (loss.bound(search.design, columns[:0]) or 1.0)


def _suspect(decision: Decision) -> Constraint | None:
    """A rule without which a much better fit is in sight."""
    unexplained = _unexplained(decision)
    if unexplained < NOTABLE_COST:
        return None
    if decision.setup.pair_rule_binds and _pair_rule_may_cost(decision):
        return decision.setup.implied["max_correlation"]
    failed = decision.best_failure
    if failed and failed.failure and unexplained - _unexplained(decision, failed) >= NOTABLE_COST:
        return failed.failure.rule
    return None


def _pair_rule_may_cost(decision: Decision) -> bool:
    """Whether a rough search without the pair rule gains half the notable cost, at the winner's size or above."""
    setup, path, place = decision.setup, decision.choice.grid.path, decision.choice.winner.place
    others = (part for part in setup.constraints.parts if setup.option_for(part.rule) != "max_correlation")
    search = search_for(replace(setup.problem, constraints=setup.constraints.of(others)))
    base = smallest_selection(search.constraints, setup.size_cap)
    assert base is not None
    k = int(path.limits[place])
    free_path = search.path(np.zeros(1), min(k + PATIENCE, setup.size_cap), base, focus=k, effort=_EFFORT)
    without_the_rule = free_path.objective[0, place:]
    with_the_rule = path.objective[0, np.minimum(place + np.arange(len(without_the_rule)), len(path.limits) - 1)]
    # An objective is half of 1 - R².
    return bool((2 * without_the_rule < 2 * with_the_rule - NOTABLE_COST / 2).any())


def _is_clearly_better(relaxed: Assessment, known: Assessment, setup: Setup) -> bool:
    """By the notable cost, and by two standard errors of the differences by row or group, where those are known."""
    error = 0.0
    if relaxed.losses is not None and known.losses is not None:
        differences = relaxed.losses - known.losses
        groups = setup.dependence.labels(setup.sample, np.arange(len(differences)))
        differences = differences if groups is None else np.bincount(groups, differences)
        error = float(np.std(differences) * np.sqrt(len(differences)))
    return relaxed.r2 - known.r2 > max(NOTABLE_COST, 2 * error)
