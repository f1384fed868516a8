"""All that is settled before the search: the rows, the rules and the checks, and the sizes that they allow."""

from dataclasses import dataclass, replace

import numpy as np

from regmodel.constraints.base import Constraint, defines, describe
from regmodel.constraints.collinearity import MaxCondition
from regmodel.constraints.correlation import MaxCorrelation
from regmodel.constraints.significance import Significant
from regmodel.constraints.transforms import OneTransform
from regmodel.design.pairs import correlated_terms
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.terms import Transform
from regmodel.errors import RegmodelError
from regmodel.factory.checks import Checker
from regmodel.factory.feasibility import smallest_selection
from regmodel.factory.linear import LinearConstraints, compile_rules
from regmodel.factory.problem import Problem
from regmodel.inference.dependence import Dependence, Split
from regmodel.losses.base import Loss
from regmodel.options import Options
from regmodel.selection.k_max import SizeLimit, size_limit
from regmodel.solving.conflicts import conflict_error

FOLDS = 5
_FEWEST_ROWS = 4


@dataclass(frozen=True, eq=False)
class Setup:
    """`constraints` are on the rows that the loss trusts, and `problem` is the largest cell's, on all fitting rows.

    `implied` holds the rules that options stand for, by option. `size_cap` is the largest size that the rows and
    `max_size` allow, whatever the pair rule. `base` is the smallest selection that the rules allow.
    """

    options: Options
    dependence: Dependence
    split: Split
    constraints: LinearConstraints
    problem: Problem
    implied: dict[str, Constraint]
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
        first, last = ([self.implied[name]] if name in self.implied else [] for name in ("max_condition", "alpha"))
        return [*first, *(rule for rule in self.options.constraints if defines(rule, "check")), *last]

    def option_for(self, rule: Constraint) -> str | None:
        return next((name for name, implied in self.implied.items() if implied is rule), None)

    def how_to_set(self, rule: Constraint) -> str:
        """The option and the flag that stand for a rule, or else the rule."""
        option = self.option_for(rule)
        return f"{option} (--{option.replace('_', '-')})" if option else describe(rule)

    @property
    def pair_rule_binds(self) -> bool:
        return any(
            len(part.lower) for part in self.constraints.parts if self.option_for(part.rule) == "max_correlation"
        )


def split_rows(rows: int, dependence: Dependence, options: Options) -> Split:
    """Five folds of the fitting rows, or for "holdout" a training part and a validation part, two to one."""
    tested = int(np.ceil(options.test_size * rows - 1e-9))
    if rows - tested < _FEWEST_ROWS:
        raise RegmodelError(
            f"The table has {rows} sample(s), of which {rows - tested} would be fitted, and choosing a model takes at "
            f"least {_FEWEST_ROWS}. Give more rows{', or set test_size=0 (--test-size 0)' * (rows >= _FEWEST_ROWS)}."
        )
    if options.selection != "holdout":
        return dependence.split(rows, tested, min(FOLDS, rows - tested), options.random_state)
    thirds = dependence.split(rows, tested, 3, options.random_state)
    return Split(thirds.folds[-1][0], thirds.test, thirds.folds[-1:])


def set_up(
    sample: Sample, dependence: Dependence, split: Split, loss: Loss, options: Options, hierarchy: Constraint | None
) -> Setup:
    implied: dict[str, Constraint] = {} if hierarchy is None else {"interactions": hierarchy}
    if any(isinstance(term, Transform) for term in sample.terms):
        implied["transforms"] = OneTransform()
    if options.max_correlation is not None:
        implied["max_correlation"] = MaxCorrelation(options.max_correlation)
    design = Design(sample, loss.trusted(split.fitting))
    loss.require(fitting := design if design.n == len(split.fitting) else design.measuring(split.fitting))
    constraints = compile_rules(design, [*options.constraints, *implied.values()])
    if options.max_condition is not None:
        implied["max_condition"] = MaxCondition(options.max_condition)
    if options.alpha is not None:
        implied["alpha"] = Significant(options.alpha, options.bootstrap, options.random_state)
    k_max = SizeLimit(len(design.columns), True)
    if options.max_correlation is not None:
        k_max = size_limit(correlated_terms(design, options.max_correlation, constraints.groups), design.widths)
    caps = [cap for train, _ in split.folds for cap in (loss.largest_size(len(train)), len(loss.trusted(train)) - 2)]
    size_cap = max(min(cap for cap in (*caps, len(design.columns), options.max_size) if cap is not None), 0)
    problem = Problem(constraints.measuring(fitting), min(size_cap, k_max.columns), loss=loss, l2=options.l2)
    if guiding := [
        rule for rule in options.constraints if defines(rule, "check") and getattr(rule, "guides_search", True)
    ]:
        problem = replace(problem, checker=Checker(problem, guiding, dependence))
    base = _smallest(constraints, problem, options)
    return Setup(options, dependence, split, constraints, problem, implied, k_max, size_cap, base)


def _smallest(constraints: LinearConstraints, problem: Problem, options: Options) -> np.ndarray:
    if (base := smallest_selection(constraints, problem.k)) is not None:
        return base
    unlimited = smallest_selection(constraints, len(problem.design.columns))
    if unlimited is None or problem.k == options.max_size:
        raise conflict_error(constraints, None if unlimited is None else problem.k)
    raise RegmodelError(
        f"The rules need {problem.design.widths @ unlimited} columns, and {problem.design.n} fitting rows can "
        f"validate at most {problem.k}. Force fewer terms, or give more rows (--test-size 0 fits them all)."
    )
