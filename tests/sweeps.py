"""A long sweep runs under `make test-slow`, but for a few cases that stand for it in `make test`."""

from collections.abc import Container, Iterable

import pytest


def sweep(cases: Iterable, quick: Container) -> list:
    """The cases as parameters of a test, marked slow unless they are in `quick`."""
    return [
        pytest.param(*case if isinstance(case, tuple) else [case], marks=() if case in quick else pytest.mark.slow)
        for case in cases
    ]
