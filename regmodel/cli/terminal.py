"""Results go to standard output; notes and progress go to standard error."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from regmodel.progress import make_way_for_log, showing_progress
from regmodel.report.formatting import printable

INTERRUPTED = 130


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[None]:
    with _guarding_stdout(), showing_progress():
        if not shown:
            make_way_for_log()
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
