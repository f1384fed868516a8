"""The kernels that this process wants and has not found, and the wait in which they are compiled side by side."""

import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numba

from regmodel.compiling import cache
from regmodel.compiling.child import run_in_children
from regmodel.compiling.clock import off_the_clock
from regmodel.compiling.mode import compiled, surveyed
from regmodel.compiling.shares import Wanted, shares
from regmodel.progress import waiting

# An entry that is expected may lengthen the wait for one that is at least this share of its size.
_SHARE_OF_EXPECTED = 1 / 3


class Backlog:
    """A job that must wait for one kernel also gets those that it is about to need, and others that idle cores can do.

    So it waits seldom, and is faster the next time.
    """

    def __init__(self) -> None:
        self._missed: dict[Wanted, None] = {}
        self._expected: dict[Wanted, None] = {}
        self._lock = threading.Lock()
        #: Whether Ctrl-C ended the latest wait.
        self.interrupted = False

    def add(self, entry: Any, signature: tuple[Any, ...]) -> None:
        self._missed[entry, signature] = None

    def expect(self, entry: Any, signature: tuple[Any, ...]) -> None:
        self._expected[entry, signature] = None

    def wait_for(self, entry: Any) -> None:
        """Compile an entry that has been missed."""
        with off_the_clock(), self._lock:
            # Other threads may be adding to these, and may have compiled some while this one waited for the lock.
            missed = _missing(self._missed.copy())
            expected = _missing(self._expected.copy())
            needed = [item for item in missed if item[0] is entry]
            if not needed:
                return
            needed += [item for item in expected if entry.size < item[0].size <= entry.size / _SHARE_OF_EXPECTED]
            optional = [item for item in dict.fromkeys(expected + missed) if item not in needed]
            try:
                _compile(needed, optional)
            except KeyboardInterrupt:
                self.interrupted = True
                raise
            self.interrupted = False

    def compile_for(self, job: Callable[[], None]) -> None:
        """Compile every kernel that a small job uses."""
        with surveyed():
            job()
        with self._lock:
            needed = _missing(self._missed.copy())
            if needed:
                _compile(needed, [])
        # Only machine code reaches a late entry that Python never calls.
        with compiled():
            job()


backlog = Backlog()


def _missing(wanted: Iterable[Wanted]) -> list[Wanted]:
    """Those that have no machine code. Any that are in the cache by now are loaded."""
    return [(entry, signature) for entry, signature in wanted if not entry.load(signature)]


def _compile(needed: list[Wanted], optional: list[Wanted]) -> None:
    """Compile in other processes, and load the result in this one.

    Whatever is needed and the others could not do is then compiled here, where an error in a kernel can be seen.
    """
    with waiting("Compiling", f"Compiling for this machine, which can take up to a minute. {_whether_kept()}"):
        if cache.IS_AVAILABLE:  # the other processes hand over their work as the cache's files
            with cache.taking_turns():
                if _missing(needed):  # another process may have made them while this one waited for its turn
                    run_in_children([partial(_compile_each, share) for share in shares(needed, optional)])
        _compile_each(needed)
        _missing(optional)


def _whether_kept() -> str:
    if not cache.IS_AVAILABLE:
        return f"With numba {numba.__version__} the result cannot be kept."
    if cache.writable_folder():
        return "The result is kept for later runs."
    return "To keep the result, set NUMBA_CACHE_DIR to a folder that only you can write."


def _compile_each(wanted: list[Wanted]) -> None:
    with compiled():
        for entry, signature in wanted:
            entry.compile(signature)
