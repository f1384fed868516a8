"""What `time_limit` means, and how a call shares its time."""

from dataclasses import dataclass
from math import inf

from regmodel.backends.choice import AUTO
from regmodel.deadline import seconds_left
from regmodel.options import TimeLimit

AUTO_PROOF_SECONDS = 10.0
# Of the time that is left. A solver that the user names is the point of the call, and gets most of it.
_SEARCH_SHARE, _SEARCH_SHARE_BEFORE_A_NAMED_SOLVER, _PROOF_SHARE = 0.6, 0.2, 0.9


@dataclass(frozen=True)
class Budget:
    """Seconds for the whole call, and for its proofs together."""

    call: float
    proofs: float

    @classmethod
    def of(cls, time_limit: TimeLimit) -> "Budget":
        if time_limit == "auto":
            return cls(inf, AUTO_PROOF_SECONDS)
        return cls(inf if time_limit is None else float(time_limit), inf)

    @property
    def is_auto(self) -> bool:
        return self.proofs < inf


def search_seconds(backend: object) -> float:
    """The time that the local search may take now, before `backend` has its turn."""
    return seconds_left() * (_SEARCH_SHARE if backend == AUTO else _SEARCH_SHARE_BEFORE_A_NAMED_SOLVER)


def proof_seconds(allowance: float) -> float:
    """The time that a proof may take now. The rest is for checking and reporting its answer."""
    return min(allowance, seconds_left() * _PROOF_SHARE)
