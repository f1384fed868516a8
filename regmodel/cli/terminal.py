"""Results go to standard output; notes and progress go to standard error."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from regmodel.progress import watching
from regmodel.report.formatting import printable

INTERRUPTED = 130
_QUIET_SECONDS = 1.0


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[None]:
    """A bar on a terminal, once the work has taken long enough to wonder about."""
    with _guarding_stdout(), _explaining_compilation(), _bar() if shown and sys.stderr.isatty() else nullcontext():
        yield


@contextmanager
def _guarding_stdout() -> Iterator[None]:
    """Send to standard error what a solver's C code prints, such as Gurobi's reply to Ctrl-C."""
    sys.stdout.flush()
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(results, 1)
        os.close(results)


@contextmanager
def _explaining_compilation() -> Iterator[None]:
    from numba.core import event

    class Once(event.Listener):
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                self.told = True
                note("Compiling the search for this machine. It takes a minute or two, and only the first time.")

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Once()):
        yield


@contextmanager
def _bar() -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    # Some solvers' interfaces redirect descriptor 2 while they run, so the bar draws on a copy of it.
    with open(os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding) as stream:
        bar = Progress(
            *(TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()),
            console=Console(file=stream),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task = bar.add_task("Loading", total=None)

        def show(stage: str, done: int, total: int | None) -> None:
            bar.tasks[task].total = total
            bar.update(task, description=printable(stage), completed=min(done, (total or 1) - 1e-3))

        timer = threading.Timer(_QUIET_SECONDS, bar.start)
        timer.start()
        try:
            with watching(show):
                yield
        finally:
            timer.cancel()
            timer.join()
            bar.stop()
