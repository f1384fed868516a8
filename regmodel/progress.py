"""How long work says what it is doing, to whoever is watching."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Called with the stage's name, the steps done, and the steps in all if they are known.
Watcher = Callable[[str, int, int | None], None]
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def announce(stage: str, done: int = 0, total: int | None = None) -> None:
    if (watcher := _watcher.get()) is not None:
        watcher(stage, done, total)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
