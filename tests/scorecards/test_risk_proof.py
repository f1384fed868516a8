"""RiskScore against every score there is, on small tables."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy import special

from regmodel import InfeasibleError, RiskScore
from regmodel.constraints import (
    AtLeast,
    AtMost,
    Bounds,
    Constraint,
    Cut,
    Exclude,
    Group,
    Include,
    MaxCorrelation,
    Monotone,
    Requires,
    SameSign,
    SignCoherence,
    Sparsity,
)
from regmodel.scorecards.risk import best, proof
from tests.sweeps import sweep


def loss_at_one_rate(y, weights):
    rate = np.average(y, weights=weights)
    return weights.sum() * (special.entr(rate) + special.entr(1 - rate))


def losses_with_rising_risk(totals, y, weights):
    """For each line of totals, the least loss over a and b >= 0."""
    found = np.full(len(totals), loss_at_one_rate(y, weights))
    centred = totals - np.average(totals, axis=1, weights=weights)[:, None]
    rises = centred @ (weights * y) > 1e-9
    lowest_event = totals[:, y == 1].min(axis=1)
    separates = rises & (totals[:, y == 0].max(axis=1) <= lowest_event)
    for place in np.flatnonzero(separates):  # only the rows on the border keep any loss
        border = totals[place] == lowest_event[place]
        found[place] = loss_at_one_rate(y[border], weights[border])
    rest = centred[rises & ~separates]
    design = np.stack([np.ones_like(rest), rest / rest.std(axis=1, keepdims=True)], axis=1)
    line = np.zeros((len(rest), 2, 1))
    for _ in range(100):
        risk = special.expit((line * design).sum(axis=1))
        gradient = design @ (weights * (y - risk))[:, :, None]
        if np.abs(gradient).max(initial=0) < 1e-9:
            break
        line += np.linalg.solve(design * (weights * risk * (1 - risk))[:, None] @ design.transpose(0, 2, 1), gradient)
    else:
        pytest.fail("the oracle did not converge")
    log_odds = (line * design).sum(axis=1)
    found[rises & ~separates] = (np.logaddexp(0, log_odds) - y * log_odds) @ weights
    return found


def brute_force(X, y, weights, max_size, points, obeys=lambda effects: True, slopes=(1, -1)):
    """The least loss, and the fewest items and points that have it. `obeys` gets the items' signs in the risk."""
    values = [value for value in range(points[0], points[1] + 1) if value]
    scores = {
        tuple(zip(names, [slope * value for value in given], strict=True))
        for size in range(max_size + 1)
        for names in combinations(X.columns, size)
        for given in product(values, repeat=size)
        for slope in slopes
    }
    allowed = [dict(score) for score in sorted(scores) if obeys(dict(score))]
    if not allowed:
        return None
    matrix = np.array([[score.get(name, 0) for name in X.columns] for score in allowed])
    losses = losses_with_rising_risk(matrix @ X.to_numpy(float).T, y, weights)
    tied = matrix[losses < losses.min() + 1e-8]
    return losses.min(), min((np.count_nonzero(score), np.abs(score).sum()) for score in tied)


def draw(seed):
    """Tables of yes/no items or of counts; from noise to complete separation; some with a column that repeats."""
    rng = np.random.default_rng(seed)
    rows = rng.choice([14, 40, 120])
    latent = rng.normal(size=(rows, 6)) + rng.normal(size=(rows, 1)) * rng.choice([0, 1])
    values = latent > rng.normal(size=6) / 2 if seed % 3 else np.round(latent * [1, 1, 2, 2, 8, 1])
    X = pd.DataFrame(values.astype(float), columns=list("abcdef"))
    if seed % 5 == 0:
        X["f"] = 1 - X["a"]
    signal = (X / X.std().clip(lower=0.1)) @ (rng.normal(size=6) * (rng.random(6) < 0.6))
    noisy = signal + rng.logistic(size=rows) * rng.choice([0, 0.5, 1, 3])
    y = np.array(noisy > np.median(noisy), float)
    y[[np.argmin(noisy), np.argmax(noisy)]] = 0, 1
    weights = rng.uniform(0.2, 3, rows) if seed % 4 == 0 else np.ones(rows)
    return X, y, weights, [(-2, 2), (-2, 2), (-3, 3), (0, 3), (-1, 2), (2, 4), (-1, 1)][rng.integers(7)]


@dataclass(frozen=True)
class OddSize(Constraint):
    def build(self, block, v):
        block.half = pyo.Var(within=pyo.Integers, bounds=(0, 3))
        block.odd = pyo.Constraint(expr=sum(v.z(term) for term in v.terms) == 2 * block.half + 1)


def rules_and_meanings(X, weights):
    covariance = pd.DataFrame(np.cov(X.T, aweights=weights), X.columns, X.columns)

    def pairs_beyond(limit, score):
        pairs = combinations(score, 2)
        return [
            (s, t) for s, t in pairs if covariance[s][t] ** 2 > limit**2 * covariance[s][s] * covariance[t][t] > 1e-20
        ]

    def coheres(score):
        return all(score[s] * score[t] * covariance[s][t] > 0 for s, t in pairs_beyond(0.31, score))

    return [
        (Include(["e"]), lambda score: "e" in score),
        (Include(["c", "d"]), lambda score: {"c", "d"} <= set(score)),
        (Exclude(["c"]), lambda score: "c" not in score),
        (Group(["a", "d", "e"]), lambda score: len({"a", "d", "e"} & set(score)) in (0, 3)),
        (Requires("b", ["f"]), lambda score: "b" not in score or "f" in score),
        (AtMost(["a", "b", "c"], 1), lambda score: len({"a", "b", "c"} & set(score)) <= 1),
        (AtLeast(["b", "d", "f"], 2), lambda score: len({"b", "d", "f"} & set(score)) >= 2),
        (Sparsity(2), lambda score: len(score) <= 2),
        (Cut(["a", "b"], supersets=True), lambda score: not {"a", "b"} <= set(score)),
        (Bounds({"a": (0, None), "e": (None, 0)}), lambda score: score.get("a", 0) >= 0 >= score.get("e", 0)),
        (Bounds(dict.fromkeys(X.columns, (0, None))), lambda score: min(score.values(), default=0) >= 0),
        (SameSign(list("abcd")), lambda score: len({score[name] > 0 for name in score if name in "abcd"}) <= 1),
        (MaxCorrelation(0.41), lambda score: not pairs_beyond(0.41, score)),
        (SignCoherence(0.31), coheres),
        (OddSize(), lambda score: len(score) % 2 == 1),
    ]


def assert_is_the_best(score, expected):
    loss, simplest = expected
    assert score.status_ == "optimal"
    assert score.loss_ == pytest.approx(loss, abs=1e-6)
    assert (len(score.points_), score.points_.abs().sum()) == simplest
    assert score.points_.between(*score.points).all()


@pytest.mark.parametrize("seed", sweep(range(300), quick=range(24)))
def test_it_equals_brute_force(seed):
    X, y, weights, points = draw(seed)
    max_size = 4 if points in [(-1, 1), (0, 3)] else 3
    score = RiskScore((), max_size, points, None, time_limit=None).fit(X, y, weights)
    assert_is_the_best(score, brute_force(X, y, weights, max_size, points))
    totals = np.sign(score.slope_) * score.total(X)
    assert losses_with_rising_risk(totals[None], y, weights)[0] == pytest.approx(score.loss_, abs=1e-6)


@pytest.mark.parametrize("seed", sweep(range(1000, 1400), quick=range(1000, 1030)))
def test_it_equals_brute_force_under_rules(seed):
    X, y, weights, points = draw(seed)
    known = rules_and_meanings(X, weights)
    places = {seed % len(known), *np.random.default_rng(seed).choice(len(known), seed // 15 % 3)}
    rules, meanings = zip(*(known[place] for place in places), strict=True)

    def obeys(effects):
        return all(meaning(effects) for meaning in meanings)

    expected = brute_force(X, y, weights, 3, points, obeys)
    score = RiskScore(rules, 3, points, None, time_limit=None)
    if expected is None:
        with pytest.raises(InfeasibleError):
            score.fit(X, y, weights)
        return
    assert_is_the_best(score.fit(X, y, weights), expected)
    assert obeys((score.points_ * np.copysign(1, score.slope_)).astype(int).to_dict())


@pytest.mark.parametrize("seed", sweep(range(60), quick=range(4)))
def test_the_tree_alone_equals_brute_force_on_wider_tables(seed, monkeypatch):
    """The quick search is left out, so that it cannot hide a branch that was wrongly cut."""
    monkeypatch.setattr(best.Beam, "run", lambda beam: None)
    monkeypatch.setattr(proof, "_MOST_TO_PAIR", [150, 5][seed // 2 % 2])
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(80, 10)) @ (np.eye(10) + rng.normal(size=(10, 10)) / 2)
    X = pd.DataFrame(latent > 0 if seed % 2 else latent.round(), dtype=float).add_prefix("c")
    y = np.array((X - X.mean()) / X.std() @ rng.normal(size=10) + rng.logistic(size=80) > 0, float)
    score = RiskScore((), 4, (-1, 1), None, time_limit=None).fit(X, y)
    assert_is_the_best(score, brute_force(X, y, np.ones(80), 4, (-1, 1)))


@pytest.mark.parametrize("seed", sweep(range(60), quick=range(6)))
def test_rules_on_columns_hold_for_their_questions(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.choice([40, 60, 80], 90), "dose": rng.choice([1.0, 2, 3], 90)})
    X["ward"] = rng.choice(list("pqr"), 90)
    effects = [rng.normal(size=3)[pd.factorize(X[name])[0]] for name in X.columns]
    y = np.array(sum(effects) + rng.logistic(size=90) > np.mean(sum(effects)), float)
    X.loc[:9, "dose"] = np.nan
    asked = {"age >= 50": X.age >= 50, "age >= 80": X.age >= 80, "dose is missing": X.dose.isna()}
    asked |= {f"dose >= {cut}": X.dose >= cut for cut in (2, 3)} | {f"dose < {cut}": X.dose < cut for cut in (2, 3)}
    asked |= {f"ward = {level}": X.ward == level for level in "pqr"}

    def falls_with_dose(score):
        return all(
            points * (1 if "<" in name else -1) > 0
            for name, points in score.items()
            if name[:6] in ("dose <", "dose >")
        )

    def columns(score):
        return {name.split()[0] for name in score}

    rule, obeys = [
        (Monotone({"dose": "decreasing"}), falls_with_dose),
        (Include(["age", "ward"]), lambda score: {"age", "ward"} <= columns(score)),
        (AtMost(["age", "dose"]), lambda score: not {"age", "dose"} <= columns(score)),
        (Exclude(["ward"]), lambda score: "ward" not in columns(score)),
        (Include(["age >= 80"]), lambda score: "age >= 80" in score),
        (Sparsity(2), lambda score: len(score) <= 2),
    ][seed % 6]
    score = RiskScore([rule], 3, (-2, 2), time_limit=None).fit(X, y)
    assert set(score.items_) == set(asked)
    assert_is_the_best(score, brute_force(pd.DataFrame(asked), y, np.ones(90), 3, (-2, 2), obeys, slopes=[1]))
    assert obeys(score.points_.to_dict())


@pytest.mark.parametrize(("name", "optimum"), [("mammo_items", 444.563045), ("stat_heart", 96.612947)])
def test_the_known_optima_are_proven(name, optimum, real):
    score = RiskScore(items=None, time_limit=None).fit(*real(f"glm/{name}"))
    assert (score.status_, score.gap_) == ("optimal", 0)
    assert score.loss_ == pytest.approx(optimum, abs=1e-6)


def test_wherever_the_time_runs_out_the_optimum_is_within_the_gap(monkeypatch):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(300, 12)) @ (np.eye(12) + rng.normal(size=(12, 12))) > 0).astype(float)
    y = (X - 0.5) @ rng.normal(size=12) + rng.logistic(size=300) > 0
    optimum = RiskScore([Include(["x3"])], items=None, time_limit=None).fit(X, y).loss_
    ticks = iter(range(10**9))
    monkeypatch.setattr("time.monotonic", lambda: next(ticks))
    scores = [RiskScore([Include(["x3"])], items=None, time_limit=limit).fit(X, y) for limit in (0, 30, 60, 90, 10**6)]
    for score in scores:
        assert score.bound_ - 1e-6 <= optimum <= score.loss_ + 1e-6
        assert score.gap_ == pytest.approx(1 - score.bound_ / score.loss_)
        assert (score.status_ == "optimal") == (score.gap_ == 0)
        assert "x3" in score.points_
    assert (scores[0].status_, scores[-1].status_) == ("feasible", "optimal")
    assert 0 < scores[0].gap_ < 0.5
    assert "Not proven" in scores[0].summary()
