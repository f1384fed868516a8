"""What `explain`, `stability`, `path_` and the report need of a finished fit, to work on its rows again."""

from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from regmodel.design.scaling import Design
from regmodel.factory.active_rows import restriction_of
from regmodel.inference.restriction import Restriction
from regmodel.model.fit import Fit
from regmodel.model.loss import Refit
from regmodel.selection.outcome import Outcome
from regmodel.selection.packing import PackedSetups, packed_rows, unpacked_rows
from regmodel.selection.setup import Setup


class DesignFit(NamedTuple):
    design: Design
    fit: Fit


class _KeptFit(NamedTuple):
    """A fit without its design: the packed rows, and coefficients in the data's own units."""

    rows: np.ndarray
    slopes: np.ndarray
    intercept: float
    objective: float

    @classmethod
    def of(cls, refit: Refit) -> "_KeptFit":
        design, fit = refit.problem.design, refit.solution.fit
        return cls(packed_rows(design.rows), *fit.in_units(design), fit.objective)

    def on(self, design: Design, columns: np.ndarray) -> DesignFit:
        """On the scales of a design, in which the model has these columns."""
        at_the_means = self.intercept + design.mean[columns] @ self.slopes
        offset = design.offset_for(at_the_means)
        return DesignFit(design, Fit(columns, self.slopes / design.unit[columns], self.objective, offset))


class Job:
    """A fit's rows and rules, and the first model's fits on them. It keeps nothing of the search.

    A pickle holds little more than the table. The setups are made again from that when they are first needed, so an
    estimator that is loaded only to predict never pays for them.
    """

    _packed: PackedSetups

    def __init__(self, outcome: Outcome) -> None:
        self.chooser = outcome.chooser
        #: For each of the last setup's terms, whether the first model holds it.
        self.selected = outcome.decision.finalists[0].selected.copy()
        #: The rules that bind, which narrow the band of an effect.
        self.restriction: Restriction | None = None
        if outcome.models[0].binding:
            self.restriction = restriction_of(outcome.shown.problem, outcome.shown.solution)
        #: Under a link, the predictions of the test rows, or else those of the folds.
        self.unseen = outcome.unseen if outcome.setup.sample.family else None
        self._checked = _KeptFit.of(outcome.decision.winner.refit)
        self._shown = _KeptFit.of(outcome.shown)
        # The last refit holds a form at the ends of all the rows.
        self._shown_terms = list(compress(outcome.shown.problem.design.terms, outcome.shown.solution.z))
        self._setups = outcome.start, outcome.setup

    @cached_property
    def _setups(self) -> tuple[Setup, Setup]:
        return self._packed.unpacked()

    @property
    def start(self) -> Setup:
        """The setup as it was given, from which the choice can be made again."""
        return self._setups[0]

    @property
    def setup(self) -> Setup:
        """That of the last stage, which has all the terms that were offered."""
        return self._setups[1]

    @cached_property
    def checked(self) -> DesignFit:
        """The first model as the checks saw it, among all candidates. It is on the fitting rows, less any outliers."""
        design, rows = self.setup.design, unpacked_rows(self._checked.rows)
        if not np.array_equal(rows, design.rows):
            design = Design(design.sample, rows)
        return self._checked.on(design, design.columns_of(self.selected))

    @cached_property
    def shown(self) -> DesignFit:
        """The first model as it is reported, on the rows that its coefficients come from. It has no other terms."""
        sample = self.setup.sample.keeping(self.selected).replacing(self._shown_terms)
        rows = unpacked_rows(self._shown.rows)
        # Without a refit it is the search's own fit, whose scales come from the rows that the loss trusts.
        design = Design(sample, rows if self.setup.options.refit else self.setup.design.rows)
        if design.n < len(rows):
            design = design.measuring(rows)
        return self._shown.on(design, np.arange(len(design.columns)))

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in ("_setups", "checked", "shown")}
        if "_packed" not in state:
            state["_packed"] = PackedSetups.of(self.start, self.setup)
        return state
