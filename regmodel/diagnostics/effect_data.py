"""Each term's effect, as plain data for its picture: lines over a numeric column, or else one dot for each level."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regmodel.design.bins import Bins
from regmodel.design.curves import Curve
from regmodel.design.merged import Merged, shortened
from regmodel.design.scaling import Design
from regmodel.design.table import Labels, Table
from regmodel.design.terms import DetachedLevel, Factor, Measured, Numeric, Sourced, Term
from regmodel.inference.intervals import RobustFit, half_width
from regmodel.report.formatting import rounded, scale_title
from regmodel.results.model import without_intervals
from regmodel.results.saved import plain
from regmodel.selection.job import Job
from regmodel.selection.result import FitResult

#: A page draws so many terms.
MOST_EFFECTS = 30
# A line goes through so many points, and has so many ticks where the rows lie.
_POINTS = 60
_MOST_TICKS = 40
# A picture has at most so many dots, the furthest from 0; or so many lines.
_MOST_DOTS = 16
_MOST_LINES = 4
# In a product, the second numeric column is set to these quantiles.
_LOW_AND_HIGH = (0.1, 0.9)


class _Settings(NamedTuple):
    """Some values of one raw column, as numbers or as levels, and what to call each."""

    source: str
    values: Sequence[Any]
    names: Sequence[str]


def effect_data(result: FitResult, job: Job) -> list[dict[str, Any]]:
    """The most important first. Under a link or a log, each shows the target itself, with other terms at average."""
    effects = _Effects(result, job)
    terms = sorted(effects.terms, key=effects.importance, reverse=True)
    return plain([effects.picture(term, in_units=True) for term in terms[:MOST_EFFECTS]])


def curve_data(result: FitResult, job: Job, name: str) -> dict[str, Any] | None:
    """The curve of this name, or of this column, on the scale that was fitted."""
    effects = _Effects(result, job)
    curves = [term for term in effects.terms if isinstance(term, Curve) and name in (term.name, term.source)]
    return plain(effects.picture(curves[0], in_units=False)) if curves else None


class _Effects:
    """An effect is a term's part in the fitted value, less its mean, with a pointwise robust 95% band."""

    def __init__(self, result: FitResult, job: Job) -> None:
        self._model = result.models[0]
        design, fit = job.shown
        self._robust = None
        if self._model.estimates and not result.is_exact:
            linear, _ = job.setup.loss.reporting.linearised(design, fit)
            self._robust = RobustFit(linear.sample, design.rows, fit.columns, job.setup.dependence, job.restriction)
        self._design = Design(design.sample.unwhitened, design.rows) if design.sample.whitening else design
        self._table = design.sample.table
        self._coefficients = np.array(self._model.coefficients)
        self._mean = self._design.mean
        self._scale = scale_title(without_intervals(self._model).to_dict())
        #: A detached level is in its factor's picture.
        self.terms = [term for term in design.terms if not isinstance(term, DetachedLevel)]

    def importance(self, term: Term) -> float:
        """The variance of its part."""
        own = self._columns(term)
        scaled = self._coefficients[own] * self._design.norm[own]
        return float(scaled @ self._design.gram_of(own) @ scaled)

    def picture(self, term: Term, in_units: bool) -> dict[str, Any]:
        leaves = term.leaves()
        if not 0 < len(leaves) <= 2 or not all(isinstance(leaf, Measured | Factor | Bins) for leaf in leaves):
            # Such as a season, whose coefficients say it all.
            contrasts = np.eye(self._model.size)[self._columns(term)]
            return self._dots(term, term.columns, contrasts, in_units=False)
        first, *others = sorted(leaves, key=self._is_continuous, reverse=True)
        settings = [self._few_settings(leaf) for leaf in others]
        if not self._is_continuous(first):
            settings.insert(0, self._few_settings(first))
            names = [" & ".join(names) for names in product(*(each.names for each in settings))]
            return self._dots(term, names, self._contrasts(term, settings), in_units)
        assert isinstance(first, Measured)
        values = self._values(first)
        x = np.linspace(values.min(), values.max(), _POINTS)
        if in_units and isinstance(term, Numeric) and not (self._model.link or self._model.target_scale):
            x = np.array([x[0], self._mean[self._columns(term)[0]], x[-1]])  # its band is straight on either side
        elif in_units:  # a line bends most where the rows are dense
            x = np.unique([*x[::3], x[-1], *np.quantile(values, np.linspace(0, 1, _POINTS // 3))])
        names = [f"{settings[0].source} = {name}" for name in settings[0].names[:_MOST_LINES]] if others else [""]
        contrasts = self._contrasts(term, [*settings, _Settings(first.source, x.tolist(), ())])
        heights = self._heights(contrasts[: len(names) * len(x)], in_units).reshape(3, len(names), len(x))
        return self._titles(term, in_units) | {
            "source": first.source,
            "x": x,
            "lines": [{"name": name, "heights": heights[:, place]} for place, name in enumerate(names)],
            "rug": np.unique(np.quantile(values, np.linspace(0, 1, _MOST_TICKS), method="nearest")),
        }

    def _dots(self, term: Term, names: Sequence[str], contrasts: np.ndarray, in_units: bool) -> dict[str, Any]:
        shown = np.sort(np.argsort(-np.abs(contrasts @ self._coefficients), kind="stable")[:_MOST_DOTS])
        if isinstance(term, Merged):
            shown = shown[np.argsort(contrasts[shown] @ self._coefficients, kind="stable")]
        return self._titles(term, in_units) | {
            "levels": [names[place] for place in shown],
            "hidden": len(names) - len(shown),
            "heights": self._heights(contrasts[shown], in_units),
        }

    def _titles(self, term: Term, in_units: bool) -> dict[str, Any]:
        """`average` is where the effect is 0."""
        model = self._model
        title, average = ("Effect on", self._scale), 0.0
        if in_units and (model.link or model.target_scale):
            title = ("Expected" if model.trials is None else "Chance of", model.target)
            title = ("Chance of", model.classes[1]) if model.classes else title
            average = float(self._in_units(np.zeros(1))[0])
        return {"name": term.name, "title": title, "average": average}

    def _heights(self, contrasts: np.ndarray, in_units: bool) -> np.ndarray:
        """Three lines: the band's lower edge, the effect, and the upper edge."""
        effect = contrasts @ self._coefficients
        band = np.zeros(len(effect))
        if self._robust is not None:
            band = half_width(self._robust.sandwich(np.column_stack([np.zeros(len(contrasts)), contrasts])))
        heights = np.array([effect - band, effect, effect + band])
        return self._in_units(heights) if in_units else heights

    def _in_units(self, effects: np.ndarray) -> np.ndarray:
        model = self._model
        average = model.intercept + self._mean @ self._coefficients
        family = self._design.sample.family
        if family:
            offset = self._design.shares @ self._design.sample.offset_of(self._design.rows)
            return np.asarray(family.link.mean(average + offset + effects))
        return model.target_scale.mean(average + effects) if model.target_scale else effects

    def _contrasts(self, term: Term, settings: Sequence[_Settings]) -> np.ndarray:
        """For each combination of the settings, the weights of the coefficients. A product's parents count too."""
        table = _table_of(settings, self._table)
        sources = {each.source for each in settings}
        contrasts = np.zeros((len(table.index), self._model.size))
        for other in self._design.terms:
            leaves = other.leaves()
            if leaves and all(leaf.family in sources for leaf in leaves):
                own = self._columns(other)
                contrasts[:, own] = other.values(table) - self._mean[own]
        return contrasts

    def _few_settings(self, leaf: Sourced) -> _Settings:
        """A factor's levels, one for each group if it is merged; a value in each bin; or a low and a high value."""
        if isinstance(leaf, Bins):
            return _Settings(leaf.source, leaf.examples, leaf.labels)
        if isinstance(leaf, Merged):
            groups = [list(leaf.baseline), *leaf.groups]
            return _Settings(leaf.source, [group[0] for group in groups], list(map(shortened, groups)))
        if isinstance(leaf, Factor):
            levels = list(dict.fromkeys([*self._table.labels[leaf.source].levels, *leaf.levels]))
            return _Settings(leaf.source, levels, levels)
        assert isinstance(leaf, Measured)
        ends = np.quantile(self._values(leaf), _LOW_AND_HIGH, method="nearest")
        if ends[0] == ends[1]:
            ends = np.quantile(self._values(leaf), (0, 1))
        return _Settings(leaf.source, ends.tolist(), [rounded(value, 3) for value in ends])

    def _is_continuous(self, leaf: Sourced) -> bool:
        if not isinstance(leaf, Measured):
            return False
        values = self._values(leaf)
        return bool(((values > values.min()) & (values < values.max())).any())

    def _values(self, leaf: Measured) -> np.ndarray:
        values = self._table.number(leaf.source)[self._design.rows]
        return values[np.isfinite(values)]

    def _columns(self, term: Term) -> np.ndarray:
        return np.array([self._design.sample.column_position[name] for name in term.columns])


def _table_of(settings: Sequence[_Settings], like: Table) -> Table:
    """A row for each combination of the settings."""
    places = np.array(list(product(*(range(len(each.values)) for each in settings)))).T
    numbers, labels = {}, {}
    for each, own in zip(settings, places, strict=True):
        if each.source in like.labels:
            labels[each.source] = Labels(own, tuple(each.values))
        else:
            numbers[each.source] = np.array(each.values)[own]
    matrix = np.array(list(numbers.values())).reshape(len(numbers), places.shape[1]).T
    return Table((*numbers, *labels), pd.RangeIndex(places.shape[1]), tuple(numbers), matrix, labels)
