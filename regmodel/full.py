"""The model that holds every candidate. Nothing is chosen, so its intervals flatter no term."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regmodel.backends.check import Verdict
from regmodel.constraints.expertise import Exclude, Include
from regmodel.constraints.groups import Hierarchy
from regmodel.design.curves import Curve
from regmodel.design.given import Given
from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.design.terms import Numeric
from regmodel.diagnostics.subsets import advised_full_model
from regmodel.errors import RegmodelError
from regmodel.factory.rules import as_rules, compile_rules
from regmodel.inference.dependence import Split
from regmodel.losses import get_loss
from regmodel.model.constraint import Constraint, describe
from regmodel.model.linear_constraints import LinearConstraints
from regmodel.model.loss import Loss
from regmodel.model.problem import Problem
from regmodel.numerics.term_constraints import OUT
from regmodel.options import Options, takes_options
from regmodel.parallel import one_blas_thread
from regmodel.progress import announce, showing_progress
from regmodel.results.assembly import assemble, collinearity
from regmodel.results.model import Model
from regmodel.selection.dependent_rows import with_dependence
from regmodel.selection.error_model import for_the_last_refit
from regmodel.selection.learning import learned
from regmodel.selection.request import require_nothing_to_merge
from regmodel.selection.splitting import require_groups
from regmodel.solving.conflicts import conflict_error


@takes_options(
    "formula", "loss", "power", "positive", "fit_intercept", "transforms", "interactions", "missing", "na_values"
)
@showing_progress()
@one_blas_thread()
def full_model(
    X: Any,
    y: Any = None,
    constraints: Sequence[Constraint] = (),
    *,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    offset: Any = None,
    absorb: Any = None,
    exposure: Any = None,
    trials: Any = None,
    frequency: Any = None,
    **options: Any,
) -> Model:
    """The linear or generalised linear model of every candidate, with robust intervals.

    It reads the table and allows for its groups, times and missing values as a fit does. It finds no forms, and holds
    all that a formula, `transforms` or a list of `interactions` offers, collinear or not.

    Parameters
    ----------
    X : DataFrame or array-like
        The columns. Text, categories and bools become factors. An array's columns are "x0", "x1", ...
    y : array-like, optional
        The target, one value a row. With a `formula` that names a column of X, leave it out.
    constraints : sequence of Include and Exclude, default=()
        `Exclude` keeps terms out. `Include` keeps a column that would be left out as an id or a date.
    sample_weight, groups, time, offset, absorb, exposure, trials, frequency
        As for `HolisticRegressor.fit`.
    {options}

    Returns
    -------
    Model
        On all rows. Coefficients that the rows cannot tell apart have no intervals.

    Examples
    --------
    >>> from regmodel import full_model
    >>> from regmodel.datasets import load_example
    >>> full_model(*load_example()).size
    10
    """
    checked = Options.checked(constraints=as_rules(constraints), **options)
    loss = get_loss(checked.loss, checked.power)
    _require_nothing_to_choose(checked, loss)
    announce("Fitting every candidate")
    given = Given(X, y, sample_weight, groups, time, offset, absorb, None, None, exposure, trials, frequency)
    sample, dependence = with_dependence(given, loss, checked)
    require_nothing_to_merge(sample)
    require_groups(dependence.describe(sample), share=0)
    rows = np.arange(len(sample.y))
    sample, loss = learned(sample, Split(rows, rows[:0], ()), dependence, loss, checked)
    selected = _allowed_terms(sample, checked.constraints)
    _require_freedom(sample, rows, len(sample.columns_of(selected)))
    sample, loss = for_the_last_refit(sample, rows, selected, dependence, loss, checked)

    design = Design(sample.keeping(selected))
    loss.require(design)
    problem = Problem(LinearConstraints(design, ()), len(design.columns), loss)
    every_term = np.ones(len(design.terms), bool)
    solution = problem.evaluate_in_time(every_term)
    assert solution is not None, "only a rule can leave a fit without coefficients"
    shown = loss.refit(problem, every_term)
    verdict = Verdict(solution, bound=solution.objective)
    model = assemble(
        problem, verdict, shown.problem, shown.solution, dependence, is_chosen=False, **collinearity(problem, solution)
    )
    return advised_full_model(model, shown, dependence, checks_the_order=time is not False)


def _require_nothing_to_choose(options: Options, loss: Loss) -> None:
    for rule in options.constraints:
        if not isinstance(rule, Include | Exclude):
            raise RegmodelError(
                f"{describe(rule)} is a rule for choosing terms or bounding them, and here only Include and Exclude "
                "apply. Leave it out, or use HolisticRegressor (regmodel fit)."
            )
    if not loss.reporting.is_classical:
        raise RegmodelError(f"loss={loss.name!r} has no intervals of its own. Use 'ls', or a family such as 'poisson'.")
    if options.interactions is True:
        raise RegmodelError(
            "interactions=True offers the products of chosen terms. Name the pairs instead (--product)."
        )


def _allowed_terms(sample: Sample, rules: Sequence[Constraint]) -> np.ndarray:
    """Those that no rule keeps out. A column is not needed beside a curve of it, which holds the column itself."""
    is_allowed = np.ones(len(sample.terms), bool)
    if rules:
        constraints = compile_rules(Design(sample), [*rules, Hierarchy()])
        state = constraints.implied()
        if state is None:
            raise conflict_error(constraints, None)
        is_allowed = state != OUT
    curves = (term for term, allowed in zip(sample.terms, is_allowed, strict=True) if allowed)
    curved = {term.source for term in curves if isinstance(term, Curve)}
    return is_allowed & np.array([not (type(term) is Numeric and term.source in curved) for term in sample.terms], bool)


def _require_freedom(sample: Sample, rows: np.ndarray, columns: int) -> None:
    # Tallies show their own variance, so they need no degree of freedom to spare.
    if columns >= sample.freedom(rows) + sample.is_tallied:
        raise RegmodelError(
            f"{len(rows):,} rows leave {sample.freedom(rows):,} degrees of freedom, which are too few for "
            f"{columns:,} columns and their errors. Exclude some, or give more rows."
        )
