"""What a fit has found."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from regmodel.factory.checks import Failure
from regmodel.losses.base import Refit
from regmodel.results.model import Model
from regmodel.selection.ranking import Choice, Finalist
from regmodel.selection.setup import Setup


@dataclass(frozen=True, eq=False)
class FitResult:
    """All that the summary, the advice and the report read.

    `models` are those of `finalists`, and `refit` is the first one's. `failures` are by selection. The two errors are
    the least over all cells before any check; the one without the pair rule is measured only if the rule may cost.
    """

    setup: Setup
    choice: Choice
    finalists: tuple[Finalist, ...]
    models: tuple[Model, ...]
    refit: Refit
    failures: Mapping[bytes, Failure]
    error_without_checks: float
    error_without_pair_rule: float | None
    interrupted: bool
    notes: tuple[str, ...] = ()
    verdict: str = ""

    @property
    def chose_its_products(self) -> bool:
        return self.setup.options.interactions is True and "interactions" in self.setup.implied

    def to_dict(self) -> dict[str, Any]:
        split = self.setup.split
        return {
            "models": [model.to_dict() for model in self.models],
            "selection": f"a hold-out of {len(split.folds[0][1]):,} rows"
            if split.holdout
            else f"{len(split.folds)}-fold cross-validation",
            "fitting_rows": len(split.fitting),
            "test_rows": len(split.test),
            "candidate_terms": len(self.setup.design.terms),
            "k_max": self.setup.k_max.columns,
            "verdict": self.verdict,
            "notes": list(self.notes),
        }
