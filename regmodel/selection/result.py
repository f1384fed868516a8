"""What a fit has found, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from regmodel.results.model import Model, without_intervals
from regmodel.results.saved import plain
from regmodel.selection.assessment import Terms
from regmodel.selection.cells import CellTable, cell_table
from regmodel.selection.chooser import Account
from regmodel.selection.outcome import Outcome
from regmodel.selection.reruns import term_counts


@dataclass(frozen=True)
class AsTyped:
    """The winner among the columns as they were typed, before the fit offered forms and products."""

    size: int
    validation_r2: float | None
    test_r2: float | None

    @classmethod
    def of(cls, outcome: Outcome) -> "AsTyped | None":
        """None unless the first model holds a term that was offered later."""
        first, start, assessment = outcome.decision.as_typed, outcome.start, outcome.assessment
        if first is None or start.sample.term_position.keys() >= set(outcome.models[0].terms):
            return None
        test, test_r2 = start.split.test, None
        if len(test):
            fitted = first.solution.fit.forecast(first.problem.design, test)
            test_r2 = start.loss.reporting.explained(start.problem.design, test, fitted)
        return cls(first.solution.size, assessment and assessment.r2_as_typed, test_r2)


@dataclass(frozen=True, eq=False)
class FitResult:
    """All that the summary says, and all that the report says of the choice. What needs the rows is in the `Job`."""

    #: Best first. The first has the fit's cautions and notes.
    models: tuple[Model, ...]
    #: What to say if the model with no terms has won, and otherwise empty.
    verdict: str
    account: Account
    #: Those of `fit` that describe the rows, as they would be typed.
    arguments: Mapping[str, str]
    fitting_rows: int
    test_rows: int
    candidate_terms: int
    k_max: int
    #: The columns of X that no term reads, and in which new rows may therefore have missing values.
    left_out: frozenset[str]
    cells: CellTable
    #: Whether the first model's residuals are only round-off.
    is_exact: bool
    #: That of the choice, and whether it flatters the choice. A model has it only if it does not.
    validation_r2: float | None
    is_optimistic: bool
    as_typed: AsTyped | None
    #: The terms that each fold chose, and those of each subsample once stability has been asked for.
    fold_terms: tuple[Terms, ...]
    subsamples: tuple[Terms, ...] = ()

    @classmethod
    def of(cls, outcome: Outcome, models: Sequence[Model], verdict: str) -> "FitResult":
        """`models` are the outcome's, with the advice added."""
        setup, assessment = outcome.setup, outcome.assessment
        return cls(
            models=tuple(models),
            verdict=verdict,
            account=outcome.chooser.account(setup),
            arguments=outcome.arguments,
            fitting_rows=len(setup.split.fitting),
            test_rows=len(setup.split.test),
            candidate_terms=len(setup.design.terms) + setup.sample.waiting,
            k_max=setup.k_max.columns,
            left_out=frozenset(setup.sample.table.left_out),
            cells=cell_table(outcome),
            is_exact=outcome.is_exact,
            validation_r2=None if assessment is None else assessment.r2,
            is_optimistic=assessment is not None and assessment.is_optimistic,
            as_typed=AsTyped.of(outcome),
            fold_terms=() if assessment is None else assessment.fold_terms,
        )

    @property
    def interrupted(self) -> bool:
        return self.models[0].interrupted

    @property
    def notes(self) -> tuple[str, ...]:
        return self.models[0].notes

    def to_dict(self) -> dict[str, Any]:
        """What `regmodel fit --json` prints."""
        return self._with_models(self.models)

    def to_show(self) -> dict[str, Any]:
        """The same for the summary and the report, which show no intervals of the runners-up."""
        best, *runners_up = self.models
        return self._with_models([best, *map(without_intervals, runners_up)])

    def _with_models(self, models: Sequence[Model]) -> dict[str, Any]:
        repeats = len(self.subsamples)
        counts = term_counts(self.subsamples, self.models[0].recipe) if repeats else {}
        return {
            "models": [model.to_dict() for model in models],
            "selection": self.account.basis,
            "selection_in_title": self.account.title,
            "fitting_rows": self.fitting_rows,
            "test_rows": self.test_rows,
            "candidate_terms": self.candidate_terms,
            "k_max": self.k_max,
            "as_typed": plain(self.as_typed),
            "verdict": self.verdict,
            "notes": list(self.notes),
            "repeats": repeats,
            "stability": {name: count / repeats for name, count in counts.items()},
        }
