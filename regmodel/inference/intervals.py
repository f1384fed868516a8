"""Least squares with robust intervals for its coefficients."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, special

from regmodel.design.sample import Sample
from regmodel.design.scaling import Design
from regmodel.inference.dependence import Dependence, Sandwich, pooled_freedom
from regmodel.inference.estimates import INTERCEPT, Estimate
from regmodel.inference.restriction import Restriction
from regmodel.numerics.tolerances import RANK_TOLERANCE

#: The coverage of a coefficient's interval.
LEVEL = 0.95


class RobustFit:
    """Least squares on some rows and columns. `mixing` turns coefficients on the orthonormal `basis` into the data's.

    Both start with the intercept, which is all 0 if there is none. Under a `restriction`, the basis spans only the
    directions that it leaves free.
    """

    def __init__(
        self,
        sample: Sample,
        rows: np.ndarray,
        columns: np.ndarray,
        dependence: Dependence,
        restriction: Restriction | None = None,
    ) -> None:
        design = Design(sample.narrowed(rows, columns))
        self.design = design
        self._dependence = dependence
        every = np.arange(len(columns))
        # The fit is a step from `origin` along the free directions.
        if restriction is None:
            origin = np.zeros(len(columns))
            self._directions = np.eye(len(columns))
            self._whitener = design.whitener(every)
            y = design.y
        else:
            origin = restriction.slopes
            self._directions = restriction.scaled_directions(design)
            self._whitener = _whitener_along(design, self._directions)
            y = design.residuals(every, origin / design.unit)
        self.basis = _basis(design, self._whitener)
        self.mixing = _mixing(design, self._whitener)
        self._unit = np.append(design.y_norm / np.sqrt(design.total_weight), design.unit)
        along = y @ self.basis
        along += (y - self.basis @ along) @ self.basis  # one refinement wins back the digits that a Gram matrix loses
        self._residual = y - self.basis @ along
        self.coefficients = self.mixing @ along * self._unit + np.append(design.y_mean - design.mean @ origin, origin)

    def undetermined(self) -> list[int]:
        """The places of the coefficients that these rows cannot estimate, because some columns are collinear.

        They are those that the projection on the columns' row space does not leave as they are.
        """
        design, whitener = self.design, self._whitener
        if whitener.shape[1] == self._directions.shape[1]:
            return []
        unexplained = self._directions.T @ (np.eye(len(whitener)) - design.gram @ whitener @ whitener.T)
        centre = design.mean / design.norm
        intercept = np.linalg.norm(unexplained @ centre) > 1e-6 * np.linalg.norm(centre)
        return np.append(intercept, np.linalg.norm(unexplained, axis=0) > 1e-6).nonzero()[0].tolist()

    def sandwich(self, contrasts: np.ndarray | None = None) -> Sandwich:
        """The robust errors of the coefficients, or of some weighted sums of them."""
        if contrasts is not None:
            mixing = (contrasts * self._unit) @ self.mixing
            return self._dependence.sandwich(self.design, mixing, self.basis, self._residual)
        found = self._dependence.sandwich(self.design, self.mixing, self.basis, self._residual)
        return found._replace(error=found.error * self._unit)

    def design_effects(self, places: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """For each set of coefficients, their mean robust variance over that for rows of variance 1 / weight.

        Also that mean's degrees of freedom.
        """
        spans = [linalg.orth(self.mixing[own].T).T if self.mixing[own].any() else self.mixing[own] for own in places]
        error, freedom, _ = self._dependence.sandwich(self.design, np.vstack(spans), self.basis, self._residual)
        ends = np.cumsum([len(span) for span in spans])[:-1]
        effects = [np.mean(part) for part in np.split((error * self.design.y_norm) ** 2, ends)]
        count = self._dependence.count(self.design.sample, self.design.rows)
        return np.array(effects), np.array([pooled_freedom(part, count) for part in np.split(freedom, ends)])


def _basis(design: Design, whitener: np.ndarray) -> np.ndarray:
    basis = np.empty((design.n, whitener.shape[1] + 1), order="F")
    basis[:, 0] = np.sqrt(design.intercept_leverage)
    np.matmul(design.scaled(np.arange(len(whitener))), whitener, out=basis[:, 1:])
    return basis


def _mixing(design: Design, whitener: np.ndarray) -> np.ndarray:
    mixing = np.zeros((whitener.shape[0] + 1, whitener.shape[1] + 1))
    mixing[1:, 1:] = whitener
    # The intercept is the mean of y, less each slope times the mean of its column.
    mixing[0, 0] = 1
    mixing[0, 1:] = -np.sqrt(design.total_weight) * design.mean / design.norm @ whitener
    return mixing


def _whitener_along(design: Design, directions: np.ndarray) -> np.ndarray:
    """T such that X @ T is an orthonormal basis of the span of X @ directions."""
    triangle = design.triangle(np.arange(len(directions)))[:, :-1]
    _, singular, right = np.linalg.svd(triangle @ directions, full_matrices=False)
    is_kept = singular > RANK_TOLERANCE
    return np.asarray(directions @ right[is_kept].T / singular[is_kept])


def half_width(sandwich: Sandwich) -> np.ndarray:
    return np.asarray(special.stdtrit(sandwich.freedom, (1 + LEVEL) / 2) * sandwich.error)


def robust_estimates(
    sample: Sample,
    rows: np.ndarray,
    columns: np.ndarray,
    dependence: Dependence,
    restriction: Restriction | None = None,
) -> tuple[Estimate, ...]:
    """Least squares on `rows`, with t intervals from the sandwich."""
    names = [INTERCEPT, *(sample.columns[column] for column in columns)]
    first = int(not sample.has_intercept)
    if not dependence.has_enough(len(rows), len(names) - first):
        reason = f"{len(rows)} rows are too few for {len(names) - first} coefficients"
        return tuple(Estimate(name, reason=reason) for name in names[first:])
    fit = RobustFit(sample, rows, columns, dependence, restriction)
    sandwich = fit.sandwich()
    estimates = _with_t_intervals(names, fit.coefficients, sandwich)
    for place in sandwich.is_lone.nonzero()[0].tolist():
        unit = dependence.unit(sample)
        estimates[place] = Estimate(names[place], estimates[place].coef, reason=f"it rests on a single {unit}")
    for place in fit.undetermined():
        is_constant = place > 0 and fit.design.gram[place - 1, place - 1] == 0
        estimates[place] = Estimate(names[place], reason=f"{'constant' if is_constant else 'collinear'} on these rows")
    if sample.absorbed is not None:
        level = None if fit.design.y_is_constant else estimates[0].coef
        estimates[0] = Estimate(INTERCEPT, level, reason="it is the average of the absorbed effects")
    if restriction is not None:
        for place in restriction.is_fixed.nonzero()[0].tolist():
            held = float(restriction.slopes[place])
            estimates[place + 1] = Estimate(names[place + 1], held, reason="held at this value by a rule")
    return tuple(estimates[first:])


def _with_t_intervals(names: Sequence[str], coefficients: np.ndarray, sandwich: Sandwich) -> list[Estimate]:
    errors, freedom, _ = sandwich
    # In an exact fit the errors are 0, and every coefficient but 0 is certain.
    t = np.divide(np.abs(coefficients), errors, out=np.where(coefficients, np.inf, 0.0), where=errors > 0)
    p_values = 2 * special.stdtr(freedom, -t)
    figures = np.column_stack([coefficients, errors, p_values, half_width(sandwich), freedom]).tolist()
    return [
        Estimate(name, coef, error, coef - half, coef + half, p_value, freedom=degrees)
        for name, (coef, error, p_value, half, degrees) in zip(names, figures, strict=True)
    ]
