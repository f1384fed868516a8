"""Every term earns its place."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import special

from regmodel.design.relations import needed_parents
from regmodel.inference.bootstrap import Test
from regmodel.inference.conditioning import Unit
from regmodel.inference.few_rows import p_values_by_ranks
from regmodel.inference.independent import Independent
from regmodel.model.candidate import Candidate, Violation
from regmodel.model.constraint import Constraint, require_number
from regmodel.ranges import BOOTSTRAPS, SEED

# A term rests on rows of high variance if assuming equal variance multiplies its squared t by more than this.
_MOST_INFLATION = 3
# The same where the rows have weights or depend on one another, and so are known not to be all alike.
_MOST_INFLATION_OF_UNEQUAL_ROWS = 1.25
# The false discovery rate for such terms among plain rows, in multiples of alpha.
_DISCOVERY_RATE = 2
# The lowest level of a test that the resamples can resolve.
_LEAST_LEVEL = 0.002


Tests = list[tuple[Unit, Test]]


class _Trial(NamedTuple):
    unit: Unit
    test: Test
    level: float

    @property
    def looks_weak(self) -> bool:
        """Whether the test fails by its large-sample p-value, which takes no resampling."""
        return bool(self.test.limit > self.level)


@dataclass(frozen=True)
class Significant(Constraint):
    """Each term has a p-value of at most `alpha`, unless the rules force it in, or a product needs it as a parent.

    Parameters
    ----------
    alpha : float, default=0.05
        The level of the test, which is a bootstrap of the unpenalised fit. A factor or a group is tested jointly.
    bootstrap : {"wild", "residual"}, default="wild"
        How residuals are resampled. "residual" assumes equal variance.
    random_state : int, default=0
        The seed of the resamples.
    """

    alpha: float = 0.05
    bootstrap: str = field(default="wild", repr=False)
    random_state: int = field(default=0, repr=False)
    guides_search: ClassVar[bool] = False
    judges_any_term: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_number("The alpha of Significant", self.alpha, 0, 1)
        BOOTSTRAPS.require("bootstrap", self.bootstrap)
        SEED.require("random_state", self.random_state)

    def check(self, candidate: Candidate) -> Violation | None:
        ranked = self._weakest_first(candidate)
        for place, (unit, test, level) in enumerate(ranked):
            name = unit.terms[0]
            if test.passes(level) or candidate.checker.is_forced(name):
                continue
            suspects = [name]
            for other in ranked[place + 1 :]:
                if other.looks_weak and not candidate.checker.is_implied(other.unit.terms[0]):
                    suspects.append(other.unit.terms[0])
            why = ", the level for a term that rests on rows with large errors" if level < self.alpha else ""
            reason = f"{name!r} is not significant (p = {test.p_value:.3g}, above {level:.3g}{why})"
            # Another column can cure insignificance, so only this very set is banned.
            return Violation(reason, suspects=tuple(suspects))
        return None

    def _weakest_first(self, candidate: Candidate) -> list[_Trial]:
        """The tests of all but the parents that a product needs. In this order a failure takes little resampling."""
        terms = [candidate.problem.design.terms[term] for term in candidate.solution.z.nonzero()[0].tolist()]
        needed = needed_parents(terms)
        trials_due = [trial for trial in self._trials(candidate) if needed.isdisjoint(trial.unit.terms)]
        return sorted(trials_due, key=lambda trial: (not trial.looks_weak, -trial.test.limit))

    def _trials(self, candidate: Candidate) -> list[_Trial]:
        """Each test, with the p-value that it must not exceed."""
        return [_Trial(unit, test, self.alpha) for unit, test in self._tests(candidate)]

    def p_values(self, candidate: Candidate) -> dict[str, float | None]:
        """Each term's p-value, in a candidate that passes. A forced term has None, as has an insignificant parent."""
        return {
            name: None if candidate.checker.is_implied(unit.terms[0]) or test.p_value > self.alpha else test.p_value
            for unit, test in self._tests(candidate)
            for name in unit.terms
        }

    def _tests(self, candidate: Candidate) -> Tests:
        return list(zip(candidate.units, candidate.tests(self.bootstrap, self.alpha, self.random_state), strict=True))


@dataclass(frozen=True)
class SignificantAfterSearch(Significant):
    """For a choice by evidence, which allows for the search only if all rows have the same variance.

    Where that assumption inflates a term's squared t, its robust test must allow for the search instead. Among weighted
    or dependent rows it must support the evidence by itself. Among plain rows an inflation is more often chance or one
    odd row. So it must be larger, and the level is Benjamini and Hochberg's, at a false discovery rate of 2 alpha.
    """

    def _trials(self, candidate: Candidate) -> list[_Trial]:
        tests = self._tests(candidate)
        if not tests:
            return []
        is_independent = isinstance(candidate.checker.dependence, Independent)
        if is_independent and candidate.problem.design.sample.weights is None:
            levels = self._levels_among_plain_rows(candidate, tests)
        else:
            levels = self._levels_among_unequal_rows(candidate, tests)
        trials = [_Trial(unit, test, level) for (unit, test), level in zip(tests, levels, strict=True)]
        step = self.alpha * _DISCOVERY_RATE / candidate.problem.design.candidate_count
        if step >= _LEAST_LEVEL or not is_independent or not candidate.problem.loss.reporting.is_classical:
            return trials
        # The best noise of so many candidates lies further out than the resamples resolve, so ranks must agree.
        by_ranks = _p_values_by_ranks(candidate, tests)
        level = min(self.alpha, _level_of_discoveries(np.maximum(by_ranks, [test.limit for _, test in tests]), step))
        return [
            _Trial(trial.unit, Test(p_value), level) if p_value > level else trial
            for trial, p_value in zip(trials, by_ranks, strict=True)
        ]

    def _levels_among_plain_rows(self, candidate: Candidate, tests: Tests) -> list[float]:
        level = self.alpha * _DISCOVERY_RATE * len(candidate.terms) / candidate.problem.design.candidate_count
        resolved = min(self.alpha, max(level, _LEAST_LEVEL))
        return [resolved if test.inflation > _MOST_INFLATION else self.alpha for _, test in tests]

    def _levels_among_unequal_rows(self, candidate: Candidate, tests: Tests) -> list[float]:
        design, dependence = candidate.problem.design, candidate.checker.dependence
        levels = np.full(len(tests), max(_level_of_evidence(candidate, tests), _LEAST_LEVEL))
        groups = dependence.count(design.sample, design.rows)
        if groups < design.n:
            # Where a few large groups decide a term, its p-value has few degrees of freedom, and could seldom be so
            # small. It is then enough that its t would be, on as many as there are groups.
            least_t = special.stdtrit(max(groups - 1, 1), levels / 2)
            levels = 2 * special.stdtr([test.freedom for _, test in tests], least_t)
        return [
            min(self.alpha, level) if test.inflation > _MOST_INFLATION_OF_UNEQUAL_ROWS else self.alpha
            for (_, test), level in zip(tests, levels.tolist(), strict=True)
        ]


def _p_values_by_ranks(candidate: Candidate, tests: Tests) -> list[float]:
    """Of each term that is one column which a few rows decide. Any other gets 0."""
    design, fit = candidate.problem.design, candidate.solution.fit
    by_column = p_values_by_ranks(design.sample, design.rows, fit.columns, *fit.in_units(design))
    return [by_column.get(unit.columns[0], 0.0) if len(unit.columns) == 1 else 0.0 for unit, _ in tests]


def _level_of_discoveries(p_values: np.ndarray, step: float) -> float:
    """Benjamini and Hochberg's: k steps, for the largest k at which k terms pass. Padding a model does not raise it."""
    levels = step * np.arange(1, len(p_values) + 1)
    return float(levels[np.sort(p_values) <= levels].max(initial=step))


def _level_of_evidence(candidate: Candidate, tests: Tests) -> float:
    """For t free terms of P, evidence asks a squared t of about 1 + ln(1 + F) + 2 ln((P - t + 1) / t).

    F is the mean squared t of the model's terms, which here are their robust ones.
    """
    is_implied = candidate.checker.is_implied
    free = [test for unit, test in tests if not is_implied(unit.terms[0])]
    if not free:
        return 1.0
    offered = candidate.problem.design.candidate_count - sum(map(is_implied, candidate.terms))
    t = special.stdtrit([test.freedom for test in free], [max(test.limit, 1e-100) / 2 for test in free])
    needed = 1 + np.log1p(np.mean(t**2)) + 2 * np.log(max(offered - len(free) + 1, 1) / len(free))
    return float(special.chdtrc(1, max(needed, 0)))


def p_values(candidate: Candidate) -> tuple[tuple[str, float | None], ...]:
    """The p-values of the strictest test of significance that a candidate has passed, if there is such a test."""
    tested = [rule for rule in candidate.checker.rules if isinstance(rule, Significant)]
    return tuple(min(tested, key=lambda rule: rule.alpha).p_values(candidate).items()) if tested else ()
