"""A model that changes one term at a time, with a cheap estimate of the evidence for each change.

It only decides which terms are worth offering. The choice among them is made afterwards, under all the rules.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import chain
from math import log
from typing import NamedTuple

import numpy as np
from scipy import linalg

from regmodel.design.terms import Term, design_matrix
from regmodel.numerics.tolerances import EXACT_RSS
from regmodel.selection.finding.rows import Rows
from regmodel.selection.prior import PRICE_OF_A_LEVEL, own_columns, price_of_forms

# A column adds nothing if less than this share of its squared length lies outside the span of the others.
_SPANNED = 1e-8
# The same in single precision.
_ROUGH = 1e-4
# By how many standard errors a form must win when each row is left out in turn.
_LEAD = 1.0


class Part(NamedTuple):
    """What the model holds of one raw column, or one product, and its columns as they are fitted."""

    terms: tuple[Term, ...]
    columns: np.ndarray
    #: False for what the first choice holds already, and for a column as it was typed.
    is_found: bool = False
    #: The evidence that the search for its shape costs.
    search_price: float = 0.0
    #: Narrower forms that have won too, and can stand in where a rule, a check or the size keeps this one out.
    fallbacks: tuple[Term, ...] = ()

    @classmethod
    def of(cls, rows: Rows, *terms: Term) -> "Part":
        return cls(terms, np.empty(0)).on(rows)

    @classmethod
    def found(cls, rows: Rows, term: Term, search_price: float = 0.0, fallbacks: Sequence[Term] = ()) -> "Part":
        return cls((term,), np.empty(0), True, search_price, tuple(fallbacks)).on(rows)

    def on(self, rows: Rows) -> "Part":
        return self._replace(columns=rows.columns(design_matrix(self.terms, rows.sample.table).T))


def parts_of(rows: Rows, terms: Mapping[str, Sequence[Term]]) -> dict[str, Part]:
    """Several parts at once, which is quicker than one by one."""
    columns = Part.of(rows, *chain(*terms.values())).columns
    parts, start = {}, 0
    for key, own in terms.items():
        end = start + sum(term.width for term in own)
        parts[key] = Part(tuple(own), columns[start:end])
        start = end
    return parts


class Stepwise:
    """Least squares on some `parts`. `candidates` is how many could be in it, and `limit` is that of the pair rule."""

    def __init__(self, rows: Rows, parts: Mapping[str, Part], candidates: int, limit: float) -> None:
        self.rows, self.parts, self.candidates, self.limit = rows, parts, candidates, limit
        self.columns = np.concatenate([np.empty((0, rows.n)), *(part.columns for part in parts.values())])
        self.owner = np.repeat(np.arange(len(parts)), np.array([len(part.columns) for part in parts.values()], int))
        self.gram = self.columns @ self.columns.T
        root = _inverse_root(self.gram)
        self.inverse = root.T @ root
        self._basis = root @ self.columns
        self.residuals = rows.y - (self._basis @ rows.y) @ self._basis
        self.leverages = rows.shares + np.einsum("ij,ij->j", self._basis, self._basis)
        self.variance = rows.variance(self.residuals, len(self.columns))
        self.is_exact = bool(self.residuals @ self.residuals <= EXACT_RSS * (rows.y @ rows.y))

    @cached_property
    def price_of_a_column(self) -> float:
        """About what the Bayes factor asks of one more column: (1 + ln F) / 2, where F is the model's F statistic."""
        explained = self.rows.y @ self.rows.y - self.residuals @ self.residuals
        f_statistic = explained / max(self.variance, 1e-300) / max(len(self.columns), 1)
        return (1 + np.log(max(f_statistic, np.exp(2)))) / 2

    @cached_property
    def by_row(self) -> np.ndarray:
        """The columns in the order in which a product with a sparse matrix reads them."""
        return np.ascontiguousarray(self.columns.T)

    @property
    def work(self) -> float:
        """In multiplications, what it takes to fit the model anew."""
        return 2.0 * self.rows.n * len(self.columns) ** 2

    def rough_gains(self, values: np.ndarray) -> np.ndarray:
        """What each of many blocks of raw columns would add to the log of the likelihood, in single precision.

        The shape of `values` is (width, blocks, rows). They must be near 0 on average, and of a size near 1.
        """
        width, count, _ = values.shape
        lines = self.rows.weighted(values.reshape(width * count, -1))
        # The last of these directions is that of the residuals.
        along = (lines @ self._directions.T).reshape(width, count, -1).transpose(1, 0, 2)
        spanned, scores = along[:, :, :-1], along[:, :, -1:]
        blocks = lines.reshape(values.shape).transpose(1, 0, 2)
        # A small ridge makes a column that the model spans count for nothing, whatever its round-off.
        grams = (blocks @ blocks.transpose(0, 2, 1)) * (1 + _ROUGH * np.eye(width)) + 1e-30 * np.eye(width)
        grams -= spanned @ spanned.transpose(0, 2, 1)
        explained = (scores * np.linalg.solve(grams, scores)).sum(axis=(1, 2))
        return np.asarray(explained * (self.residuals @ self.residuals) / (2 * self.variance))

    @cached_property
    def _directions(self) -> np.ndarray:
        residuals = self.residuals / max(np.linalg.norm(self.residuals), 1e-300)
        return np.vstack([np.sqrt(self.rows.shares), self._basis, residuals], dtype=np.float32)

    def paired_with(self, part: Part) -> list[str]:
        """The parts that the pair rule does not allow beside this one."""
        is_paired = np.abs(part.columns @ self.columns.T).max(axis=0) > self.limit
        keys = list(self.parts)
        return [keys[owner] for owner in np.unique(self.owner[is_paired]).tolist()]

    def importance(self) -> dict[str, float]:
        """For each part, the sum of the squares of its scaled coefficients."""
        beta = self.inverse @ (self.columns @ self.rows.y)
        return dict(zip(self.parts, np.bincount(self.owner, beta**2, len(self.parts)).tolist(), strict=True))

    def without(self, *keys: str) -> "Rest":
        return Rest(self, keys)

    def changed(self, changes: Mapping[str, Part | None]) -> "Stepwise":
        """With these parts put in, and those that are None taken out. Under a link, Newton's method takes a step."""
        parts = {key: part for key, part in {**self.parts, **changes}.items() if part is not None}
        if self.rows.family is not None:  # a new part may have been made for the rows of an earlier step
            parts = {key: part.on(self.rows) if key in changes else part for key, part in parts.items()}
        model = Stepwise(self.rows, parts, self.candidates, self.limit)
        return model if self.rows.family is None else model.on(self.rows.at(model.residuals))

    def on(self, rows: Rows) -> "Stepwise":
        """The same parts, on the rows of another step of Newton's method."""
        return Stepwise(rows, {key: part.on(rows) for key, part in self.parts.items()}, self.candidates, self.limit)


class Trial(NamedTuple):
    """A part beside the rest of a model, or None for the rest alone. `gain` is in the log of the likelihood."""

    part: Part | None
    gain: float
    price: float
    residuals: np.ndarray
    leverages: np.ndarray

    @property
    def evidence(self) -> float:
        return self.gain - self.price


class Rest:
    """The model without some of its parts, in whose place others are tried. That takes no refit."""

    def __init__(self, model: Stepwise, keys: Collection[str]) -> None:
        self.model, self.rows = model, model.rows
        self._count = len(model.parts.keys() - keys)
        self._is_straight = not any(part.is_found for key, part in model.parts.items() if key not in keys)
        #: The first new term must show that the model is not straight, whichever of its terms might have shown that.
        self.price_of_the_first = log(self._count + 1) if self._is_straight else 0.0
        is_gone = np.array([key in keys for key in model.parts], bool)[model.owner]
        self._stays = ~is_gone
        self._limit = model.limit
        self.inverse, self.residuals, self.leverages = model.inverse, model.residuals, model.leverages
        if is_gone.any():
            # The weights of a link can push a pair of the first model beyond the limit. Its forms may then go as far.
            self._limit = max(model.limit, np.abs(model.gram[is_gone][:, self._stays]).max(initial=0) + _SPANNED)
            # With H the inverse of the Gram matrix and B the columns that go, that of the rest is H - H_B' H_BB^-1 H_B.
            drop = _inverse_root(model.inverse[is_gone][:, is_gone]) @ model.inverse[is_gone]
            lost = drop @ model.columns  # an orthonormal basis of what only those columns span
            self.inverse = model.inverse - drop.T @ drop
            self.residuals = model.residuals + (lost @ self.rows.y) @ lost
            self.leverages = model.leverages - np.einsum("ij,ij->j", lost, lost)

    @cached_property
    def alone(self) -> Trial:
        return Trial(None, 0.0, 0.0, self.residuals, self.leverages)

    def price(self, columns: int, own_columns: int) -> float:
        """What one more candidate costs, as `Prior` has it. All but its own columns come with it, and cost little."""
        entry = price_of_one_more(self.model.candidates, self._count)
        return entry + own_columns * self.model.price_of_a_column + (columns - own_columns) * PRICE_OF_A_LEVEL

    def price_of(self, term: Term) -> float:
        return self.price(term.width, own_columns(term)) + price_of_forms(term)

    def trial(self, part: Part, price: float) -> Trial:
        """Its evidence is minus infinity if the part adds no direction of its own, or breaks the pair rule."""
        products = part.columns @ self.model.columns.T
        own = part.columns - products @ self.inverse @ self.model.columns
        root = _inverse_root(own @ own.T)
        if np.abs(products[:, self._stays]).max(initial=0) > self._limit or root.diagonal().max() ** 2 > 1 / _SPANNED:
            return self.alone._replace(part=part, price=np.inf)
        basis = root @ own
        residuals = self.residuals - (basis @ self.residuals) @ basis
        leverages = self.leverages + np.einsum("ij,ij->j", basis, basis)
        return Trial(part, self._gain(residuals), price, residuals, leverages)

    def _gain(self, residuals: np.ndarray) -> float:
        before, after = self.residuals @ self.residuals, residuals @ residuals
        if self.rows.family:
            return float(before - after) / (2 * self.model.variance)
        return float((self.rows.outcomes - 1 - self._stays.sum()) / 2 * np.log(before / max(after, 1e-300)))

    def wins(self, trial: Trial, rivals: Sequence[Trial]) -> bool:
        """Whether a new term has more evidence than each rival, and predicts rows that are left out clearly better.

        The first such term must lead by its extra price, even where the rows that it rests on are the noisier ones.
        """
        if any(trial.evidence <= rival.evidence for rival in rivals):
            return False
        if self._is_straight and any(self._robust_lead(trial, rival) < self.price_of_the_first for rival in rivals):
            return False
        return self.wins_when_left_out(trial, rivals)

    def wins_when_left_out(self, trial: Trial, rivals: Sequence[Trial]) -> bool:
        """A few far rows can buy evidence, but not this."""
        losses = self.rows.losses_left_out(trial.residuals, trial.leverages)
        theirs = (self.rows.losses_left_out(rival.residuals, rival.leverages) for rival in rivals)
        return all(self.rows.lead(other - losses) > _LEAD for other in theirs)

    def _robust_lead(self, trial: Trial, rival: Trial) -> float:
        """The lead in evidence, once the gain is divided by how much noisier the rows are where the two fits differ."""
        difference = rival.residuals - trial.residuals
        left_out = trial.residuals / np.maximum(1 - trial.leverages, _SPANNED)
        robust = self.rows.variance_of_a_sum(difference * left_out)
        usual = self.rows.variance(trial.residuals, trial.leverages.sum() - 1) * (difference @ difference)
        inflation = max(robust / max(usual, 1e-300), 1)
        gain = self.rows.allowing_for_few_blocks((trial.gain - rival.gain) / inflation)
        return gain - (trial.price - rival.price)


def price_of_one_more(total: float, chosen: int) -> float:
    """ln C(total, chosen + 1) - ln C(total, chosen)."""
    return log(max(total - chosen, 1) / (chosen + 1))


def _inverse_root(gram: np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor. A tiny ridge lets that pass a dependent column."""
    if not len(gram):
        return gram
    lower = linalg.lapack.dpotrf(gram + _SPANNED / 100 * np.eye(len(gram)), lower=True)[0]
    return np.asarray(linalg.lapack.dtrtri(lower, lower=True)[0])
