"""Answers for each family by statsmodels and scipy, that share no code with the package."""

import warnings
from itertools import chain, product

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import optimize, special

from regmodel.losses import Family, Link
from tests.oracles import expand, meaning_of, random_table, subsets

FAMILIES = {"logistic": sm.families.Binomial(), "poisson": sm.families.Poisson()}
_LINKS = sm.families.links
POWER = 1.3
MORE_FAMILIES = {
    "gamma": sm.families.Gamma(_LINKS.Log()),
    "tweedie": sm.families.Tweedie(_LINKS.Log(), POWER),
    "cloglog": sm.families.Binomial(_LINKS.CLogLog()),
}
ALL_FAMILIES = FAMILIES | MORE_FAMILIES


class Cloglog(Family):
    """A stranger's family, whose link is written less carefully than the example's."""

    name = "cloglog"
    link = Link("cloglog", "1 - exp(-exp(eta))", "hazard")
    is_binary = True

    def variance(self, mean):
        return mean * (1 - mean)

    def deviance(self, y, mean):
        return 2 * (special.rel_entr(y, mean) + special.rel_entr(1 - y, 1 - mean))


def options_of(loss):
    return {"cloglog": {"loss": Cloglog}, "tweedie": {"loss": loss, "power": POWER}}.get(loss, {"loss": loss})


def as_ratios(weights):
    return None if weights is None else weights / np.mean(weights)


def drawn(loss, eta, rng):
    mean = np.asarray(ALL_FAMILIES[loss].link.inverse(eta))
    if loss == "gamma":
        return rng.gamma(2, mean / 2)
    if loss == "tweedie":
        return rng.gamma(2 * rng.poisson(mean**0.7), mean**0.3 / 2)
    return rng.poisson(mean) if loss == "poisson" else rng.binomial(1, mean)


def random_case(loss, seed, terms=7, rows=90, factors=0, dependent=False, separated=False, extras=False):
    """X, y, and perhaps weights and an offset. With `separated`, the column c is 1 on a few rows whose y is 0."""
    rng = np.random.default_rng(seed)
    X, signal = random_table(seed, terms, rows, factors, dependent)
    offset = rng.normal(0, 0.4, rows) * extras
    eta = (signal - signal.mean()) / signal.std() * (1.5 if loss == "logistic" else 0.6) + offset
    y = drawn(loss, eta, rng)
    if separated:
        X["c"] = 1.0 * np.isin(np.arange(rows), (y == 0).nonzero()[0][:9])
    return X, y, {"sample_weight": rng.integers(1, 4, rows), "offset": offset} if extras else {}


def matrix_of(X, terms, intercept=True):
    every = expand(X, intercept)
    columns = {name: values for term in terms for name, values in every[term].items()}
    return pd.DataFrame(({"(intercept)": 1.0} if intercept else {}) | columns, index=X.index)


def glm(loss, A, y, sample_weight=None, offset=None, **options):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        model = sm.GLM(y, A, ALL_FAMILIES[loss], offset, var_weights=as_ratios(sample_weight))
        fit = model.fit(tol=1e-11, maxiter=60, **options)
        assert fit.deviance >= 0
    return fit


def deviance(loss, y, eta, sample_weight=None, offset=None):
    eta, weights = eta + (0 if offset is None else offset), 1 if sample_weight is None else as_ratios(sample_weight)
    if loss in MORE_FAMILIES:
        with np.errstate(all="ignore"):
            return MORE_FAMILIES[loss].deviance(y, MORE_FAMILIES[loss].link.inverse(eta), weights)
    each = np.logaddexp(0, eta) - y * eta if loss == "logistic" else np.exp(eta) - y * eta + special.xlogy(y, y) - y
    return 2 * np.sum(weights * each)


def all_deviances(loss, X, y, k, rules=(), **extras):
    """{terms: (size, deviance)} for each selection that the rules on terms allow."""
    meaning, found, widths = meaning_of(rules, X), {}, {term: len(columns) for term, columns in expand(X).items()}
    whole = matrix_of(X, X.columns)
    for terms in subsets(list(X), k):
        if (size := sum(map(widths.get, terms))) <= k and all(test(set(terms)) for test in meaning.on_terms):
            A = whole[[name for name in whole if name[0] in ("(", *terms)]].to_numpy()
            found[terms] = size, glm(loss, A, y, **extras).deviance
    return found


def least_objective(loss, X, y, terms, rules=(), gamma=0.0, l2=0.0):
    """The deviance with the documented penalty, under rules on coefficients: by SLSQP, for each pattern of signs."""
    meaning, A = meaning_of(rules, X), matrix_of(X, terms).iloc[:, 1:]
    family, names, sd = ALL_FAMILIES[loss], list(A), A.std(ddof=0).to_numpy()
    Z, to_scaled = (A - A.mean()).to_numpy() / sd, family.link.inverse_deriv(family.link(y.mean())) / y.std()
    pearson = len(y) * y.var() / family.variance(y.mean())
    rows = []
    for weights, lower, upper in chain.from_iterable(make(set(terms)) for make in meaning.rows):
        row = np.append(0, np.array([weights.get(name, 0) for name in names]) / sd)
        if not row.any() and not (lower or 0) <= 0 <= (upper or 0):
            return np.inf
        rows += [(side * row, side * end) for side, end in ((1, lower), (-1, upper)) if end is not None and row.any()]
    best = np.inf
    for signs in product((-1, 1), repeat=len(names)) if gamma or meaning.on_signs else [(0,) * len(names)]:
        if not all(test(dict(zip(names, signs, strict=True))) for test in meaning.on_signs):
            continue

        def objective(x, signs=signs):
            beta = x[1:] * to_scaled
            return deviance(loss, y, x[0] + Z @ x[1:]) / (2 * pearson) + gamma * beta @ signs + l2 / 2 * beta @ beta

        bounds = [(None, None), *((0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs)]
        sides = [{"type": "ineq", "fun": lambda x, row=row, end=end: row @ x - end} for row, end in rows]
        found = optimize.minimize(
            objective, np.zeros(len(names) + 1), method="SLSQP", bounds=bounds, constraints=sides, tol=1e-13
        )
        if all(row @ found.x >= end - 1e-8 for row, end in rows):
            best = min(best, 2 * pearson * found.fun)
    return best


def firth(loss, A, y, held=None, bounds=None, dispersion=1):
    """The coefficients that maximise the penalised log-likelihood, and twice its negative. `held` fixes some."""
    A, held = np.asarray(A, float), held or {}

    def penalised(beta):
        information = ALL_FAMILIES[loss].weights(ALL_FAMILIES[loss].link.inverse(A @ beta))
        return deviance(loss, y, A @ beta) / dispersion - np.linalg.slogdet(A.T * information @ A)[1]

    sides = [(held[at],) * 2 if at in held else (bounds or {}).get(at, (None, None)) for at in range(A.shape[1])]
    found = optimize.minimize(penalised, np.zeros(A.shape[1]), method="SLSQP", bounds=sides, tol=1e-13)
    return found.x, found.fun
