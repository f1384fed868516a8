"""How many rows are set aside to test the model, and whether enough are left to choose one."""

from dataclasses import replace

import numpy as np

from regmodel.design.sample import Sample
from regmodel.errors import RegmodelError
from regmodel.inference.dependence import FEWEST_GROUPS, Dependence, Split
from regmodel.inference.rows import Rows

FOLDS = 5
#: The share of test rows that test_size="auto" stands for, where there are any.
TEST_SHARE = 0.25
#: On a smaller table, the rows set aside would cost the model more than they tell of it.
FEWEST_ROWS_TO_TEST = 400
# Under a link the events are what is scarce, so it takes this many of them too.
_FEWEST_EVENTS_TO_TEST = 100
# To choose any model at all: an intercept and a slope, with rows to spare for a fold and for the variance.
_FEWEST_ROWS = 4
# Tallies show their own variance, and can be compared as soon as there are two.
_FEWEST_TALLIES = 2


def can_spare_test_rows(sample: Sample, rows: np.ndarray, dependence: Dependence) -> bool:
    return dependence.count(sample, rows) >= FEWEST_ROWS_TO_TEST and sample.count_events(rows) >= _FEWEST_EVENTS_TO_TEST


def split_rows(sample: Sample, rows: np.ndarray, dependence: Dependence, share: float, folds: int, seed: int) -> Split:
    """The user's own test rows, or else this share of the rows, rounded up; and folds of the others.

    It is an error if too few rows, or too few groups, would be left.
    """
    is_whole = len(rows) == len(sample.y)
    is_test = sample.is_test
    if is_whole and is_test is not None:
        fitting, test = rows[~is_test], rows[is_test]
        _require_own_rows(sample, fitting, dependence)
        return replace(dependence.split(sample, fitting, 0, min(folds, len(fitting)), seed), test=test)
    tested = int(np.ceil(share * len(rows) - 1e-9))
    _require_rows(len(rows), tested, _FEWEST_TALLIES if sample.is_tallied else _FEWEST_ROWS)
    if is_whole:
        require_groups(dependence.describe(sample), share)
    return dependence.split(sample, rows, tested, min(folds, len(rows) - tested), seed)


def _require_own_rows(sample: Sample, fitting: np.ndarray, dependence: Dependence) -> None:
    rows = len(sample.y)
    if len(fitting) == rows:
        raise RegmodelError(
            f"None of the {rows:,} usable rows is a test row. Correct test or test_from, or leave it out."
        )
    has_groups = dependence.describe(sample).n_groups is not None
    left = dependence.count(sample, fitting) if len(fitting) else 0
    unit, needed = ("group", FEWEST_GROUPS) if has_groups else ("row", _FEWEST_ROWS)
    if left < needed:
        raise RegmodelError(
            f"{rows - len(fitting):,} of the {rows:,} rows are test rows. That leaves {left} {unit}(s) to fit, and "
            f"choosing a model takes at least {needed}. Mark fewer rows with test, or give a later test_from."
        )
    if sample.family and not np.ptp(sample.y[fitting]) and np.ptp(sample.y):
        raise RegmodelError(
            f"{sample.target!r} varies only among the test rows, so there is nothing to fit. Choose other test rows."
        )


def _require_rows(rows: int, tested: int, fewest: int) -> None:
    if rows - tested >= fewest:
        return
    remedy = "Give more rows, or set test_size=0 (--test-size 0)." if rows >= fewest else "Give more rows."
    raise RegmodelError(
        f"The table has {rows} sample(s), of which {rows - tested} would be fitted, and choosing a model takes at "
        f"least {fewest}. {remedy}"
    )


def require_groups(assumed: Rows, share: float) -> None:
    """Raise an error unless enough groups are left beside this share of test rows."""
    groups = assumed.n_groups
    if groups is None or round(groups * (1 - share)) >= FEWEST_GROUPS:
        return
    needed = f"{FEWEST_GROUPS} beside the test rows" if share else str(FEWEST_GROUPS)
    if groups >= FEWEST_GROUPS:
        remedy = "Set test_size=0 (--test-size 0)."
    else:
        remedy = (
            "With so few, do not give them as the groups, and Include their column as a category instead "
            "(--categorical, --include)."
        )
    raise RegmodelError(f"The rows are in {groups} groups, and choosing a model takes at least {needed}. {remedy}")
