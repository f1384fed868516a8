"""All that is settled before the search: the rows, the rules and the checks, and the sizes that they allow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from regmodel.constraints.collinearity import MaxCondition
from regmodel.constraints.correlation import MaxCorrelation
from regmodel.constraints.significance import Significant
from regmodel.design.pairs import correlated_terms
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.errors import RegmodelError
from regmodel.factory.checks import Checker
from regmodel.factory.feasibility import feasible_selection, smallest_selection
from regmodel.factory.rules import compile_rules, rebuilt_on, with_rules
from regmodel.inference.dependence import Dependence, Split
from regmodel.model.constraint import Constraint, defines, describe
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.loss import Loss
from regmodel.model.problem import Problem
from regmodel.options import Options
from regmodel.selection.forced import exempt_terms
from regmodel.selection.implied import implied_rules, with_companions
from regmodel.selection.k_max import SizeLimit, size_limit
from regmodel.solving.conflicts import conflict_error


@dataclass(frozen=True, eq=False)
class Setup:
    """A job: some rows, the candidate terms, the rules and the checks.

    `constraints` are the compiled rules, on the fitting rows that the loss trusts. `problem` is that of the largest
    size, on all fitting rows. `implied` holds the rules that options stand for, by option, and `significance` is the
    kind of check that `alpha` stands for. `size_cap` is the largest size that the rows and `max_size` allow, whatever
    the pair rule. `base` is the smallest selection that the rules allow.
    """

    options: Options
    dependence: Dependence
    split: Split
    constraints: LinearConstraints
    problem: Problem
    implied: dict[str, Constraint]
    significance: type[Significant]
    k_max: SizeLimit
    size_cap: int
    base: np.ndarray

    @property
    def design(self) -> Design:
        return self.constraints.design

    @property
    def sample(self) -> Sample:
        return self.design.sample

    @property
    def loss(self) -> Loss:
        return self.problem.loss

    @property
    def checks(self) -> list[Constraint]:
        """In the order in which they are asked. Significance costs most, and so comes last."""
        users = (rule for rule in self.options.constraints if defines(rule, "check"))
        ordered = (self.implied.get("max_condition"), *users, self.implied.get("alpha"))
        return [rule for rule in ordered if rule is not None]

    def option_for(self, rule: Constraint) -> str | None:
        return next((name for name, implied in self.implied.items() if implied is rule), None)

    def how_to_set(self, rule: Constraint) -> str:
        """The option and the flag that stand for a rule, or else the rule."""
        option = self.option_for(rule)
        return f"{option} (--{option.replace('_', '-')})" if option else describe(rule)

    @property
    def pair_rule_binds(self) -> bool:
        """Whether any two terms correlate beyond `max_correlation`."""
        return any(
            len(part.lower) for part in self.constraints.parts if self.option_for(part.rule) == "max_correlation"
        )

    def design_on(self, rows: np.ndarray, relearn: bool = True) -> Design:
        """On some of the fitting rows. With `relearn`, the terms take their guesses, knots and centres from those."""
        sample = self.sample.guessed_on(rows) if relearn else self.sample
        return Design(sample, rows, self.design if sample is self.sample else None)

    def on(self, split: Split) -> "Setup":
        """The same job on some of the fitting rows, with no test rows and no proof."""
        options = replace(self.options, prove="none", solver_options=None, test_size=0)
        design = self.design_on(self.loss.trimming.trusted(split.fitting))
        constraints, base = on_fewer_rows(self, design)
        size_cap = max(min(self.size_cap, _size_cap(self.loss, design, split)), int(design.widths @ base))
        fitting = _on_all_fitting_rows(design, split)
        problem = replace(self.problem, constraints=constraints.measuring(fitting), k=min(self.problem.k, size_cap))
        problem = _guided(problem, options, self.dependence)
        return replace(
            self, options=options, split=split, constraints=constraints, problem=problem, size_cap=size_cap, base=base
        )

    def reports_the_refit(self, gamma: float) -> bool:
        """Whether a model with this L1 weight gets its refit's coefficients.

        Under a link the search's own are infinite under separation, and only a first step among dependent rows. So they
        serve only where their L1 term was asked for.
        """
        return self.options.refit or (self.sample.family is not None and not gamma)

    def without(self, rules: Sequence[Constraint | str], prove: str = "none") -> "Setup":
        """The same job without some of the user's rules, or of the options that stand for rules."""
        kept = [own for own in self.options.constraints if not any(own is rule for rule in rules)]
        off: dict[str, Any] = {option: None for option in rules if isinstance(option, str)}
        options = replace(self.options, prove=prove, constraints=kept, **off)
        return set_up(self.sample, self.dependence, self.split, self.loss, options, self.significance)

    def with_terms_of(self, sample: Sample) -> "Setup":
        """The same job on a sample of the same rows with more terms."""
        return set_up(sample, self.dependence, self.split, self.loss, self.options, self.significance)


def on_fewer_rows(setup: Setup, design: Design) -> tuple[LinearConstraints, np.ndarray]:
    """The rules, built again on a design of some of the fitting rows, and a small selection that they allow."""
    constraints = rebuilt_on(setup.constraints, design)
    base = feasible_selection(constraints, int(design.widths @ setup.base))
    if base is not None:
        return constraints, base
    # A rule that reads the data can shut out a forced term on these rows alone. So the rules that concern only which
    # terms enter keep the form that they had on the fitting rows.
    pairs = zip(setup.constraints.parts, constraints.parts, strict=True)
    constraints = constraints.of(old if (old.variable < len(design.terms)).all() else new for old, new in pairs)
    base = feasible_selection(constraints, setup.problem.k)
    if base is None:
        raise conflict_error(constraints, setup.problem.k)
    return constraints, base


def set_up(
    sample: Sample, dependence: Dependence, split: Split, loss: Loss, options: Options, significance: type[Significant]
) -> Setup:
    sample = with_companions(sample, split.fitting, options.constraints)
    implied = implied_rules(sample)
    design = Design(sample, loss.trimming.trusted(split.fitting))
    fitting = _on_all_fitting_rows(design, split)
    loss.require(fitting)
    constraints = compile_rules(design, [*options.constraints, *implied.values()])
    exempt = exempt_terms(constraints)
    k_max = SizeLimit(len(design.columns), exact=True)
    if options.max_correlation is not None:
        implied["max_correlation"] = MaxCorrelation(options.max_correlation, exempt)
        constraints = with_rules(constraints, [implied["max_correlation"]])
        paired = correlated_terms(design, options.max_correlation, [*constraints.groups, exempt])
        k_max = size_limit(paired, design.widths)
    if options.max_condition is not None:
        implied["max_condition"] = MaxCondition(options.max_condition, exempt)
    if options.alpha is not None:
        implied["alpha"] = significance(options.alpha, options.bootstrap, options.random_state)
    max_size = None if options.max_size is None else options.max_size + len(sample.calendar_columns)
    size_cap = min(cap for cap in (_size_cap(loss, design, split), len(design.columns), max_size) if cap is not None)
    problem = Problem(constraints.measuring(fitting), min(size_cap, k_max.columns), loss=loss, l2=options.l2)
    problem = _guided(problem, options, dependence)
    base = _smallest(constraints, problem, max_size)
    return Setup(options, dependence, split, constraints, problem, implied, significance, k_max, size_cap, base)


def _on_all_fitting_rows(trusted: Design, split: Split) -> Design:
    """The rows that the loss trusts set the scales, and it is fitted to them all."""
    return trusted if trusted.n == len(split.fitting) else trusted.measuring(split.fitting)


def _size_cap(loss: Loss, design: Design, split: Split) -> int:
    """The most columns that each fold can fit, beside the intercept and with a degree of freedom to spare."""
    if design.sample.is_tallied:  # such rows show their own variance, and so need none to spare
        return design.freedom
    caps: list[int | None] = [design.freedom - 1]
    for rows in [train for train, _ in split.folds] or [split.fitting]:
        caps += [len(loss.trimming.trusted(rows)) - 2, loss.trimming.largest_size(len(rows))]
    return max(min(cap for cap in caps if cap is not None), 0)


def _guided(problem: Problem, options: Options, dependence: Dependence) -> Problem:
    """The problem with those of the user's checks that guide the search."""
    guiding = [rule for rule in options.constraints if defines(rule, "check") and getattr(rule, "guides_search", True)]
    return replace(problem, checker=Checker(problem, guiding, dependence)) if guiding else problem


def _smallest(constraints: LinearConstraints, problem: Problem, max_size: int | None) -> np.ndarray:
    """The smallest selection that the rules allow, or an error that says why there is none."""
    base = smallest_selection(constraints, problem.k)
    if base is not None:
        return base
    unlimited = smallest_selection(constraints, len(problem.design.columns))
    if unlimited is None or problem.k == max_size:
        raise conflict_error(constraints, None if unlimited is None else problem.k)
    raise RegmodelError(
        f"The rules need {problem.design.widths @ unlimited} columns, and {problem.design.n} fitting rows can "
        f"validate at most {problem.k}. Force fewer terms, or give more rows."
    )
