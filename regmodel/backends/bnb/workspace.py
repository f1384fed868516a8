"""What the searches on one data set share: the root's factorisation, and the work arrays."""

from collections.abc import Callable

import numpy as np

from regmodel.backends.bnb.entries import descend_lasso, factorise_root, mark_needed, penalise_root, seal_root
from regmodel.backends.bnb.fits import ABSOLUTE_ACCURACY, GRAM_ERROR
from regmodel.backends.bnb.layout import BETA, DEPENDENT, DUAL, Data, Inverses, Stack, new_inverses, new_stack
from regmodel.backends.bnb.refresh import invert_gram
from regmodel.factory.term_constraints import FREE, TermConstraints

_MOST_COLUMNS_BY_QR = 800
_FIRST_CAPACITY = 32
_MOST_SWEEPS, _SWEEP_WORK = 200, 20_000_000


class Workspace:
    def __init__(
        self, gram: np.ndarray, xty: np.ndarray, term_start: np.ndarray, root: Callable[[], np.ndarray], accuracy: float
    ) -> None:
        gram, xty = np.require(gram, float, ["C", "W"]), np.require(xty, float, ["C", "W"])
        term_start = np.require(term_start, np.int64, ["C", "W"])
        self.n_terms, self.n_columns = len(term_start) - 1, len(xty)
        self._inverted = invert_gram(gram, xty) if self.n_columns else None
        columns = np.empty((0, 0)) if self._gram_suffices(accuracy) else np.array(root().T, float, order="C")
        column_term = np.repeat(np.arange(self.n_terms, dtype=np.uint32), np.diff(term_start))
        self.data = Data(gram, xty, columns, term_start, column_term, accuracy)
        self._capacity = -1
        self._gamma: float | None = None
        self._root_fits: dict[float, tuple[np.ndarray, float]] = {}

    def _gram_suffices(self, accuracy: float) -> bool:
        """Whether every subset's loss is accurate without the root: |beta|^2 is at most the inverse's trace."""
        if self._inverted is None:
            return self.n_columns == 0
        inverse, _, rss = self._inverted
        return bool(GRAM_ERROR * np.trace(inverse) <= accuracy * rss + ABSOLUTE_ACCURACY)

    def largest_irredundant_size(self, rules: TermConstraints) -> int:
        """No selection is larger, if each term that the rows never need adds to its rank."""
        if self._inverted is not None or self.n_columns == 0:
            return self.n_columns
        needed, columns = np.empty(self.n_terms, np.bool_), self.data.root[:-1]
        mark_needed(rules, needed)
        theirs = columns[needed[self.data.column_term]]
        dependent = len(theirs) - np.linalg.matrix_rank(theirs, tol=DEPENDENT * 100) if len(theirs) else 0
        passengers = (np.diff(self.data.term_start) - 1)[~needed].sum()
        return min(self.n_columns, int(np.linalg.matrix_rank(columns, tol=DEPENDENT / 100) + dependent + passengers))

    def arrays(self, max_size: int, gamma: float) -> tuple[Stack, Inverses]:
        """A stack and inverses for sizes up to `max_size`, with the root's fit at `gamma` in level 0."""
        if max_size > self._capacity:
            capacity, self._gamma = min(max(2 * max_size, _FIRST_CAPACITY), self.n_columns), None
            self._arrays = new_stack(self.n_terms, self.n_columns, capacity), self._new_inverses(capacity)
            self._capacity = capacity
        if gamma != self._gamma:
            self._load_root_fit(self._arrays[1], gamma)
        return self._arrays

    def _load_root_fit(self, inverses: Inverses, gamma: float) -> None:
        header, self._gamma = inverses.levels[0], None
        inverses.vectors[0], header["loss"] = self._root_fits.get(gamma) or self._root_fits[0.0]
        if header["count"] and gamma not in self._root_fits:
            sweeps = 5 + min(_MOST_SWEEPS, _SWEEP_WORK // self.n_columns**2)
            if header["nullity"] and not header["fragile"]:
                self._shift_along_lasso(inverses, gamma, sweeps)
            penalise_root(inverses, gamma, sweeps)
            self._root_fits[gamma] = inverses.vectors[0].copy(), header["loss"]
        self._gamma = gamma

    def _shift_along_lasso(self, inverses: Inverses, gamma: float, sweeps: int) -> None:
        """Start the root's u at the best multiple of a lasso fit's X'r.

        u must be orthogonal to the null vectors. X'r is, while no step on one dependent column alone can be.
        """
        gram, xty, count = self.data.gram, self.data.xty, self.n_columns
        lasso, vectors = np.zeros(count), inverses.vectors[0, :, :count]
        descend_lasso(gram, gamma, sweeps, lasso, xty.copy())
        slope = (xty - gram @ lasso)[inverses.columns[0, :count]]
        response = inverses.inverse[0, :, :count] @ slope
        gain, curvature = slope @ vectors[BETA], slope @ response
        if gain > 0 and curvature > 0:
            scale = min(gain / curvature, gamma / np.abs(slope).max())
            vectors[DUAL] = scale * slope
            vectors[BETA] -= scale * response
            inverses.levels[0]["loss"] += scale * (2 * gain - scale * curvature)

    def _new_inverses(self, max_size: int) -> Inverses:
        count, length = self.n_columns, self.data.root.shape[1]
        if self._inverted is not None:
            inverses = new_inverses(count, max_size, length > 0)
            inverses.inverse[0, :, :count], inverses.vectors[0, BETA, :count], rss = self._inverted
            inverses.columns[0, :count] = np.arange(count)
            seal_root(inverses, count, rss)
        else:
            # As many columns as rows fit anything, so on wide data an inverse waits until enough are dropped.
            capacity = min(count if count < length else max(length - 2, 0), _MOST_COLUMNS_BY_QR)
            inverses = new_inverses(capacity, max_size, True)
            if capacity == count > 0:
                factorise_root(self.data, np.full(self.n_terms, FREE, np.int8), inverses)
        self._root_fits[0.0] = inverses.vectors[0].copy(), inverses.levels[0]["loss"]
        return inverses
