"""A clock for time limits, which stands still while a kernel is loaded, compiled or run as plain Python."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class _Lost(threading.local):
    seconds = 0.0


_lost = _Lost()


def clock() -> float:
    """time.monotonic(), less what this thread has lost for want of machine code."""
    return time.monotonic() - _lost.seconds


def seconds_lost() -> float:
    return _lost.seconds


@contextmanager
def off_the_clock() -> Iterator[None]:
    began = clock()
    try:
        yield
    finally:
        set_back(clock() - began)


def set_back(seconds: float) -> None:
    _lost.seconds += seconds
