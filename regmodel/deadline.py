"""The time limit of the call in progress, which any step of it can ask about."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from math import inf
from typing import TypeVar

from regmodel.compiling.clock import clock
from regmodel.context import setting

Item = TypeVar("Item")
_deadline: ContextVar[float] = ContextVar("deadline", default=inf)
_may_abandon: ContextVar[bool] = ContextVar("may_abandon", default=False)


class _OutOfTime(BaseException):
    """Like KeyboardInterrupt, it passes the handlers that turn a rule's or a solver's exceptions into errors."""


def seconds_left() -> float:
    return max(_deadline.get() - clock(), 0.0)


def while_in_time(items: Iterable[Item], at_least: int = 1) -> Iterator[Item]:
    """The first few items in any case, and the others until the deadline."""
    for count, item in enumerate(items):
        if count >= at_least and not seconds_left():
            return
        yield item


def within(seconds: float) -> AbstractContextManager[None]:
    """Give the block this long, in place of whatever the caller has left."""
    return setting(_deadline, clock() + seconds)


@contextmanager
def abandoned_when_late() -> Iterator[None]:
    """The block ends quietly at the first `checkpoint` past the deadline."""
    with setting(_may_abandon, True), suppress(_OutOfTime):
        yield


def checkpoint() -> None:
    """A place where work that has no partial result may be abandoned, if some caller has allowed that."""
    if _may_abandon.get() and not seconds_left():
        raise _OutOfTime
