"""What a rule on coefficients, or with variables of its own, costs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyomo.environ as pyo

from benchmarks.harness import Targets, print_header, print_row, timed
from regmodel import HolisticRegressor, best_subset
from regmodel.backends.choice import usable_backends
from regmodel.constraints import Bounds, Constraint, Linear, SignCoherence, Variables
from regmodel.datasets import make_synthetic

SEEDS, TIME_LIMIT = range(10), 10


@dataclass(frozen=True)
class SharedCosts(Constraint):
    """Each term costs 1, and its panel is paid for once: sum(z) + sum(cost[p] * ordered[p]) <= limit."""

    panels: Sequence[Sequence[str]]
    costs: Sequence[float]
    limit: float

    def build(self, block: pyo.Block, v: Variables) -> None:
        block.ordered = pyo.Var(range(len(self.panels)), within=pyo.Binary)
        block.measured = pyo.ConstraintList()
        for panel, terms in enumerate(self.panels):
            for term in terms:
                block.measured.add(v.z(term) <= block.ordered[panel])
        shared = sum(cost * block.ordered[panel] for panel, cost in enumerate(self.costs))
        block.budget = pyo.Constraint(expr=shared + sum(v.z(term) for term in v.terms) <= self.limit)


def shared_costs(names: list[str]) -> Constraint:
    """Twenty panels that cost 1 to 5. The true terms together cost 40."""
    return SharedCosts([names[start : start + 5] for start in range(0, 100, 5)], [*range(1, 6)] * 4, 28)


# Each rule from the columns' names, and its limit as a multiple of the time with no rule.
RULES: Mapping[str, tuple[Callable[[list[str]], Constraint], float]] = {
    "One bound that never binds": (lambda names: Bounds({names[9]: (-100, 100)}), 2),
    "200 bounds that never bind": (lambda names: Bounds(dict.fromkeys(names, (-100, 100))), 2),
    "A dense row that never binds": (lambda names: Linear(dict.fromkeys(names, 1), upper=100), 2),
    "Every coefficient at least 0": (lambda names: Bounds(dict.fromkeys(names, (0, None))), 4),
    "`SignCoherence(0.4)`": (lambda names: SignCoherence(0.4), 10),
    "A budget with shared costs": (shared_costs, 10),
    "A sum of at most 9.5, where the truth is 10": (lambda names: Linear(dict.fromkeys(names, 1), upper=9.5), 10),
    "A sum of exactly 9": (lambda names: Linear(dict.fromkeys(names, 1), 9, 9), 10),
}


def fits(targets: Targets) -> None:
    print_header("Rule", "Setting", "Seconds", "With no rule", "Ratio", "Proven")
    for title, (make, limit) in RULES.items():
        for setting in ("T1", "T3"):
            tables = [make_synthetic(setting, random_state=seed)[:2] for seed in SEEDS]
            ruled, free = HolisticRegressor([make(list(tables[0][0]))]), HolisticRegressor()
            ruled.fit(*tables[0])
            runs = [(timed(ruled.fit, X, y)[0], ruled.models_[0].status, timed(free.fit, X, y)[0]) for X, y in tables]
            ours, statuses, plain = zip(*runs, strict=True)
            ratio, proven = float(np.median(np.divide(ours, plain))), statuses.count("optimal")
            figures = f"{np.median(ours):.3f}", f"{np.median(plain):.3f}", f"{ratio:.1f}", f"{proven} of {len(SEEDS)}"
            print_row(title, setting, *figures)
            targets.at_most(f"{title}, {setting}", ratio, limit)
            targets.at_least(f"{title}, {setting}, proven", proven, len(SEEDS))


def index_returns(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """500 days of 100 assets that follow a market and one of five sectors, and an index that holds all of them."""
    rng = np.random.default_rng(seed)
    market = 0.01 * rng.standard_normal((500, 1)) * rng.uniform(0.6, 1.4, 100)
    sectors = 0.005 * rng.standard_normal((500, 5))[:, np.arange(100) % 5]
    returns = market + sectors + rng.uniform(0.005, 0.02, 100) * rng.standard_normal((500, 100))
    index = returns @ rng.dirichlet(np.ones(100)) + 0.001 * rng.standard_normal(500)
    return pd.DataFrame(returns).add_prefix("asset"), index


def tracking(targets: Targets) -> None:
    backends = [name for name in ("bnb", "cplex", "highs") if name in usable_backends()]
    print_header("Seed", *backends)
    for seed in range(3):
        X, y = index_returns(seed)
        rules = [Bounds(dict.fromkeys(X, (0, None))), Linear(dict.fromkeys(X, 1), 1, 1)]
        job = partial(best_subset, X, y, 10, constraints=rules, time_limit=TIME_LIMIT, fit_intercept=False)
        runs = {name: timed(job, backend=name) for name in backends}
        cells = [
            f"proven in {seconds:.1f} s" if model.status == "optimal" else f"a gap of {model.gap:.0%}"
            for seconds, model in runs.values()
        ]
        print_row(seed, *cells)
        ours = runs["bnb"][1]
        targets.at_most(f"bnb's bound on seed {seed}", ours.bound, min(model.objective for _, model in runs.values()))
        if "cplex" in runs:
            targets.at_most(f"bnb's gap on seed {seed}", ours.gap, runs["cplex"][1].gap)


if __name__ == "__main__":
    Targets().run([fits, tracking])
