"""Wide tables: proofs with a ridge term beside l0bnb and el0ps, and a fit of 50,000 columns beside abess.

el0ps asks for MPI, which it does not need here. So install the peers without their dependencies:

    pip install --no-deps --target peers l0bnb el0ps pybnb six sortedcontainers abess
    PYTHONPATH=peers python -m benchmarks.wide
"""

import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.harness import Targets, print_header, print_row, timed
from benchmarks.peers import abess_terms, installed
from regmodel import HolisticRegressor, best_subset
from regmodel.results.model import Model

TRUE_TERMS = 10
# For each run of a peer, and for each of ours that is expected to stay open.
SECONDS = 3.0
OPEN_SECONDS = 10.0
# The peers' proofs end at this relative gap. regmodel's end at 1e-6.
PEER_GAP = 1e-4


class Instance(NamedTuple):
    rows: int
    columns: int
    rho: float
    l2: float
    seed: int = 0

    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """AR(1) columns, ten of them evenly spaced with a coefficient of 1, and noise of variance 2."""
        rng = np.random.default_rng(self.seed)
        X = rng.standard_normal((self.rows, self.columns))
        for column in range(1, self.columns):
            X[:, column] = self.rho * X[:, column - 1] + np.sqrt(1 - self.rho**2) * X[:, column]
        return X, X[:, :: self.columns // TRUE_TERMS].sum(axis=1) + np.sqrt(2) * rng.standard_normal(self.rows)

    def cells(self) -> tuple[object, ...]:
        return f"{self.rows:,} by {self.columns:,}", self.rho, self.l2, self.seed


STANDARD = [
    Instance(200, 500, 0.1, 0.1),
    Instance(200, 500, 0.8, 0.1),
    Instance(1000, 5000, 0.1, 0.1),
    Instance(1000, 5000, 0.8, 0.1),
    Instance(1000, 5000, 0.1, 0.03),
    Instance(1000, 10_000, 0.5, 0.1),
    Instance(1000, 50_000, 0.5, 0.1),
]
OTHERS = [
    Instance(200, 500, 0.8, 0.1, 1),
    Instance(200, 2000, 0.5, 0.3, 2),
    Instance(500, 1000, 0.9, 0.05, 3),
    Instance(500, 20_000, 0.0, 0.1, 4),
    Instance(1000, 5000, 0.5, 0.03, 5),
    Instance(2000, 3000, 0.95, 0.03, 6),
]
SMALL_RIDGE = [Instance(1000, 5000, 0.1, 0.01), Instance(500, 1000, 0.5, 0.01, 1)]


class Priced(NamedTuple):
    """The peers put a price on the size. They get unit-norm columns, and the optimum as their start, for nothing."""

    X: np.ndarray
    y: np.ndarray
    l2: float
    start: np.ndarray
    prices: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, y: np.ndarray, model: Model) -> "Priced":
        """With three prices between the most that a column would add to the model, and the least that one does."""
        X, y, l2 = _unit_norm(X), _unit_norm(y), model.l2
        columns = np.array([int(name[1:]) for name in model.terms])
        across = X[:, columns].T @ X
        inverse = np.linalg.inv(across[:, columns] + l2 * np.eye(len(columns)))
        start = np.zeros(X.shape[1])
        start[columns] = inverse @ (y @ X[:, columns])
        gains = ((y - X @ start) @ X) ** 2 / (1 + l2 - (across * (inverse @ across)).sum(axis=0)) / 2
        losses = start[columns] ** 2 / inverse.diagonal() / 2
        return cls(X, y, l2, start, np.linspace(np.delete(gains, columns).max(), losses.min(), 5)[1:-1])


def _unit_norm(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    return np.asfortranarray(centred / np.linalg.norm(centred, axis=0))


def _l0bnb(problem: Priced, price: float, seconds: float) -> bool:
    """Its box is one that the ridge term proves, since no objective is above 1/2."""
    with patch.object(np, "Inf", np.inf, create=True):  # it was written for numpy 1
        from l0bnb import BNBTree

        found = BNBTree(problem.X, problem.y).solve(
            price, problem.l2 / 2, problem.l2**-0.5, PEER_GAP, problem.start.copy(), time_limit=seconds
        )
    return bool(found.gap <= PEER_GAP or found.sol_time < seconds)


def _el0ps(problem: Priced, price: float, seconds: float) -> bool:
    """With its simultaneous pruning on, it can call a wrong model optimal."""
    import pybnb
    from el0ps.datafit import Leastsquares
    from el0ps.penalty import L2norm
    from el0ps.solver import BnbSolver, Status

    with patch.object(pybnb, "Solver", partial(pybnb.Solver, comm=None)):
        solver = BnbSolver(relative_gap=PEER_GAP, time_limit=seconds, simpruning=False)
    found = solver.solve(Leastsquares(problem.y), L2norm(problem.l2 / 2), problem.X, price, problem.start)
    return bool(found.status == Status.OPTIMAL)


#: Each says whether it has a proof at a price within a time limit.
PEERS: dict[str, Callable[[Priced, float, float], bool]] = {"el0ps": _el0ps, "l0bnb": _l0bnb}


def _peer_seconds(name: str, problem: Priced, limit: float) -> float:
    """Its fastest proof at any of the prices, or the limit if it has none by then."""
    for price in problem.prices:
        seconds, is_proven = timed(PEERS[name], problem, price, limit)
        if is_proven:
            limit = min(limit, seconds)
    return limit


def _race(instances: list[Instance], targets: Targets) -> None:
    """A peer is stopped once it has taken twice as long as the other. With no proof, it counts as one at its limit."""
    peers = list(filter(installed, PEERS))
    X, y = STANDARD[0].table()
    model = best_subset(X, y, TRUE_TERMS, l2=STANDARD[0].l2)  # each compiles before it is timed
    for name in peers:
        _peer_seconds(name, Priced.of(X, y, model), 1.0)
    print_header("Table", "rho", "`l2`", "Seed", "Objective", "regmodel", *peers)
    ratios = []
    for instance in instances:
        X, y = instance.table()
        ours, model = timed(best_subset, X, y, TRUE_TERMS, l2=instance.l2)
        problem, fastest, shown = Priced.of(X, y, model), SECONDS, []
        for name in peers:
            limit = min(2 * fastest, SECONDS)
            seconds = _peer_seconds(name, problem, limit)
            shown.append(f"{seconds:.2f}" if seconds < limit else f"over {limit:.2f}")
            fastest = min(fastest, seconds)
        print_row(*instance.cells(), f"{model.objective:.7f}", f"{ours:.2f}", *shown)
        targets.at_most(f"the gap of {instance}", model.gap, 1e-6)
        ratios.append(ours / fastest)
    if peers:
        print(f"\nOver the faster peer's time, in the geometric mean: {gmean(ratios):.2f}")
        targets.at_most("time over the faster peer's", gmean(ratios), 0.5)


def proofs(targets: Targets) -> None:
    _race(STANDARD, targets)


def other_proofs(targets: Targets) -> None:
    _race(OTHERS, targets)


def small_ridge(targets: Targets) -> None:
    print_header("Table", "rho", "`l2`", "Seed", "Objective", f"Gap after {OPEN_SECONDS:g} s")
    for instance in SMALL_RIDGE:
        model = best_subset(*instance.table(), TRUE_TERMS, l2=instance.l2, time_limit=OPEN_SECONDS)
        print_row(*instance.cells(), f"{model.objective:.7f}", f"{model.gap:.1%}")


def _frame(instance: Instance) -> tuple[pd.DataFrame, pd.Series]:
    X, y = instance.table()
    return pd.DataFrame(X, copy=False).add_prefix("x"), pd.Series(y)


def fits(targets: Targets) -> None:
    """A default fit, with its five folds, beside a default run of abess."""
    HolisticRegressor().fit(*_frame(Instance(500, 3000, 0.5, 0)))
    print_header("rho", "Seed", "Seconds", "Exactly the true terms", "abess", "Exactly the true terms")
    for instance in (Instance(500, 50_000, rho, 0, seed) for seed, rho in enumerate([0.0, 0.5, 0.8])):
        X, y = _frame(instance)
        true = set(X.columns[:: instance.columns // TRUE_TERMS])
        ours, fit = timed(HolisticRegressor().fit, X, y)
        wrong = true ^ set(fit.models_[0].terms)
        targets.at_most(f"the wrong terms of {instance}", len(wrong), 0)
        peer: tuple[object, ...] = ("", "")
        if installed("abess"):
            theirs, terms = timed(abess_terms, X, y)
            peer = f"{theirs:.2f}", terms == true
            targets.at_most(f"time over abess's on {instance}", ours / theirs, 1)
        print_row(instance.rho, instance.seed, f"{ours:.2f}", not wrong, *peer)


def _peak(job: Callable[[], Any]) -> int:
    """The most bytes that the job holds at once."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def memory(targets: Targets) -> None:
    """The peak counts the table itself."""
    X, y = _frame(Instance(500, 100_000, 0.5, 0))
    mixed = X.iloc[:, 1:].assign(kind=np.resize(list("abc"), len(X)))
    jobs = {
        "A fit": lambda: HolisticRegressor().fit(X, y),
        "A fit with a factor": lambda: HolisticRegressor().fit(mixed, y),
        "A fit with groups": lambda: HolisticRegressor().fit(
            X, y + np.arange(500) // 5 % 3, groups=np.arange(500) // 5
        ),
        "`best_subset` with `l2=0.1`": lambda: best_subset(X, y, TRUE_TERMS, l2=0.1),
    }
    print_header("500 by 100,000", "Peak over the table's 400 MB")
    for title, job in jobs.items():
        ratio = 1 + _peak(job) / (8 * X.size)
        print_row(title, f"{ratio:.2f}")
        targets.at_most(f"memory of {title}", ratio, 3)


if __name__ == "__main__":
    Targets().run([proofs, other_proofs, small_ridge, fits, memory])
