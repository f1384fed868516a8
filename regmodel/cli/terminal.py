"""Results go to standard output; notes and progress go to standard error."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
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
    if not shown or not sys.stderr.isatty():
        yield
        return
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
