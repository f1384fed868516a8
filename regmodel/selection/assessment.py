"""How well a choice predicts rows that were left out of it."""

from typing import NamedTuple

import numpy as np

from regmodel.selection.unseen import Unseen

Terms = tuple[str, ...]


class Assessment(NamedTuple):
    """R² on the rows that the folds left out, each fold's terms, and their predictions.

    `losses`, by row, add up to 1 - R². An assessment `is_optimistic` if its rows also chose which terms to offer.
    """

    r2: float
    fold_terms: tuple[Terms, ...]
    unseen: Unseen
    losses: np.ndarray | None = None
    is_optimistic: bool = False
    #: That of the first stage's winners, before any forms or products were offered.
    r2_as_typed: float | None = None

    @property
    def lone_row(self) -> int | None:
        """The row on which R² rests, if one costs .1 of it, has a quarter of all the error, and 15 times its share."""
        if self.losses is None or self.losses.max() <= max(0.1, self.losses.sum() / 4, 15 * self.losses.mean()):
            return None
        return int(self.losses.argmax())
