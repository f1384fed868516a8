"""What ranks the cells of a fit: their evidence, or their error in validation."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from regmodel.search.path import Cell
from regmodel.selection.grid import Grid

#: Errors this close, relative to their size, are a tie.
SAME_ERROR = 1e-9


class Scores(ABC):
    """A score is an error: it is positive, less is better, and the model with no terms has about 1."""

    #: Whether a score belongs to a selection, and not to the cell that found it.
    are_of_selections: ClassVar[bool] = False

    @abstractmethod
    def error_of(self, grid: Grid) -> np.ndarray:
        """Of each cell. It is infinite for one that has no model, or cannot be scored."""

    @abstractmethod
    def margin(self, grid: Grid, best: Cell, error: np.ndarray) -> np.ndarray:
        """For each cell, how far its error may pass that of `best` for the two to count as equally good."""

    @abstractmethod
    def of_fits(self, selections: np.ndarray, objectives: np.ndarray) -> np.ndarray:
        """Numbers that rank any selections, least first, from their fits on the fitting rows."""

    def following(self, grid: Grid) -> "Scores":
        """The scores once the grid has changed."""
        return self
