"""What a chooser has decided on one set of rows and terms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from regmodel.model.loss import Refit
from regmodel.selection.inspection import Inspection, Inspector
from regmodel.selection.ranking import Choice, Finalist
from regmodel.selection.setup import Setup


@dataclass(frozen=True, eq=False)
class Decision:
    """`best_failure` is the model that fitted best among those that failed a check on the way to the winner.

    The runners-up are found only when they are asked for, since a fold needs none.
    """

    setup: Setup
    choice: Choice
    inspector: Inspector
    find_runners_up: Callable[[Choice, Inspector], list[Finalist]]
    best_failure: Inspection | None
    interrupted: bool
    #: The winner of the first stage, if a later one offered more terms.
    as_typed: Refit | None = None

    @property
    def winner(self) -> Inspection:
        return self.inspector.inspect(self.choice.finalist(self.choice.winner).selected)

    @cached_property
    def finalists(self) -> tuple[Finalist, ...]:
        return self.choice.finalist(self.choice.winner), *self.find_runners_up(self.choice, self.inspector)

    @property
    def needs_every_row(self) -> bool:
        """Whether the winner would fit a fold's rows exactly. Only tallies allow such a model."""
        setup = self.setup
        fewest = min((len(train) for train, _ in setup.split.folds), default=setup.design.n)
        return setup.sample.is_tallied and self.winner.refit.solution.size + 1 >= fewest
