"""The lasso on a fit's own split and candidate columns, for comparison."""

import warnings
from typing import NamedTuple, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LassoCV

from regmodel.design.scaling import Design, row_chunks
from regmodel.diagnostics.lasso_path import lasso_path
from regmodel.losses import get_loss
from regmodel.losses.glm.loss import GeneralisedLinear
from regmodel.selection.setup import Setup

# The penalties that are tried, as shares of the one that leaves no column. The first are LassoCV's own.
_SHARES = np.geomspace(1, 1e-3, 100)
_SHARES_UNDER_A_LINK = np.geomspace(1, 1e-3, 40)
# Under a link, the penalty stops falling after so many steps that did not improve the folds' deviance.
_PATIENCE = 4

Folds = list[tuple[np.ndarray, np.ndarray]]


class LassoFit(NamedTuple):
    """In the data's units. `validation_r2` is that of the best penalty, and so flatters a little."""

    coefficients: np.ndarray
    intercept: float
    validation_r2: float


def fit_lasso(setup: Setup) -> LassoFit:
    """The fit's folds choose the penalty."""
    if setup.sample.family:
        return _generalised(setup, cast(GeneralisedLinear, get_loss(setup.options.loss, setup.options.power)))
    design = _plain_design(setup)
    if not design.xty.any():
        return LassoFit(np.zeros(len(design.columns)), design.y_mean, 0.0)
    split = setup.split
    parts = split.parts
    blocks, block_weights = zip(*(_standardised(design, part) for part in parts), strict=True)
    table = np.vstack(blocks)
    X, y = table[:, :-1], table[:, -1]
    weights = np.concatenate(block_weights)
    # No fold divides a part, so the part's first row says where each of its stand-ins belongs.
    first_row = np.repeat([part[0] for part in parts], [len(block) for block in blocks])

    def places_of(rows: np.ndarray) -> np.ndarray:
        return np.isin(first_row, rows).nonzero()[0]

    folds = [(places_of(train), places_of(held_out)) for train, held_out in split.folds]
    fitted = places_of(split.fitting)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        lasso = _cross_validated(X, y, weights, folds, design)
        r2 = _validation_r2(lasso, y, weights, folds)
        if len(fitted) < len(y):  # rows that only score the models must not fit the lasso either
            lasso = Lasso(lasso.alpha_, fit_intercept=design.has_intercept).fit(X[fitted], y[fitted], weights[fitted])
    coefficients = lasso.coef_ * design.unit
    return LassoFit(coefficients, float(design.y_mean - design.mean @ coefficients), r2)


def _plain_design(setup: Setup) -> Design:
    """On all the fitting rows, with none of them trimmed or whitened, as a user of the lasso would have them.

    That user would remove any absorbed effects first.
    """
    if setup.sample.absorbed:
        return Design(setup.sample.whitened(np.sort(np.concatenate(setup.split.parts))), setup.split.fitting)
    if setup.design.n == len(setup.split.fitting) and not setup.sample.whitening:
        return setup.design
    return Design(setup.sample.unwhitened, setup.split.fitting)


def _cross_validated(X: np.ndarray, y: np.ndarray, weights: np.ndarray, folds: Folds, design: Design) -> LassoCV:
    """On a wide table the smallest penalties are slow, so they are tried only if the best so far is near them."""
    penalties = abs(design.xty).max() * _SHARES
    is_wide = X.shape[1] >= len(X)
    counts = (50, 70, len(penalties)) if is_wide else (len(penalties),)
    for count in counts:
        lasso = LassoCV(alphas=penalties[:count], cv=folds, fit_intercept=design.has_intercept).fit(X, y, weights)
        if lasso.alpha_ > penalties[count - 10]:
            break
    return lasso


def _validation_r2(lasso: LassoCV, y: np.ndarray, weights: np.ndarray, folds: Folds) -> float:
    """That of the best penalty, against each fold's own mean."""
    baseline = 0.0
    for train, held_out in folds:
        mean = np.average(y[train], weights=weights[train]) if lasso.fit_intercept else 0.0
        baseline += weights[held_out] @ (y[held_out] - mean) ** 2
    fold_weights = [weights[held_out].sum() for _, held_out in folds]
    errors = lasso.mse_path_.reshape(-1, len(folds)) @ fold_weights
    return float(1 - errors.min() / (baseline or np.inf))


def _generalised(setup: Setup, loss: GeneralisedLinear) -> LassoFit:
    """The penalty falls until the folds' deviance has not improved for a few steps."""
    whole = _plain_design(setup)
    designs = [Design(whole.sample, train, whole) for train, _ in setup.split.folds]
    held_out = [rows for _, rows in setup.split.folds]
    paths = [lasso_path(loss, design, _SHARES_UNDER_A_LINK) for design in designs]
    errors: list[float] = []
    for fits in zip(*paths, strict=True):
        scored = zip(fits, designs, held_out, strict=True)
        errors.append(
            sum(loss.row_losses(design, rows, fit.predict(design, rows)).sum() for fit, design, rows in scored)
        )
        if len(errors) - np.argmin(errors) > _PATIENCE:
            break
    *_, fit = lasso_path(loss, whole, _SHARES_UNDER_A_LINK[: np.argmin(errors) + 1])
    slopes, intercept = fit.on(np.arange(len(whole.columns))).in_units(whole)
    # The first penalty leaves no column.
    explained = 1 - min(errors) / errors[0] if errors[0] > 1e-9 else 0.0
    return LassoFit(slopes, intercept, explained)


def _standardised(design: Design, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[X y] on some rows, standardised by `design`, and their weights.

    Squared error depends only on the rows' total weight, mean and covariance. So many rows give way to 2 d that share
    those: mean ± sqrt(d lambda) v, for each of the covariance's d eigenvalues lambda and eigenvectors v.
    """
    sample = design.sample
    width = len(design.columns) + 1
    centre = np.append(design.mean, design.y_mean)
    deviation = np.append(design.norm, design.y_norm) / np.sqrt(design.total_weight)

    def block(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = (np.vstack([sample.gather(rows), sample.y[rows]]).T - centre) / deviation
        return values, sample.weights_of(rows)

    if len(rows) < 10 * width:
        return block(rows)
    total = 0.0
    sums = np.zeros(width)
    products = np.zeros((width, width))
    for values, weights in map(block, row_chunks(rows, width)):
        total += weights.sum()
        sums += weights @ values
        products += (values.T * weights) @ values
    mean = sums / total
    variances, directions = np.linalg.eigh(products / total - np.outer(mean, mean))
    steps = (directions * np.sqrt(width * np.maximum(variances, 0))).T
    return np.vstack([mean + steps, mean - steps]), np.full(2 * width, total / (2 * width))
