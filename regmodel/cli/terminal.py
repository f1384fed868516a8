"""Results go to standard output; notes and progress go to standard error."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from regmodel.report.formatting import printable

INTERRUPTED = 130


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


@contextmanager
def guarding_stdout() -> Iterator[None]:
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
