"""Runs a kernel's source as plain Python, and counts its work in steps: about one for each turn of a `range`."""

import threading
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, TypeVar

import numpy as np
from numba import extending

from regmodel.compiling.source import function_of, globals_of

Kernel = TypeVar("Kernel")
_STEPS_A_CALL, _STEPS_AN_ARRAY, _STEPS_A_LOOP, _STEPS_A_TWIN = 30, 4, 8, 4
_BYTES_COPIED_A_STEP = 1000

# What plain Python calls in place of a kernel or an intrinsic.
_twins: dict[Any, Callable[..., Any]] = {}
_twins_lock = threading.Lock()
_meter = threading.local()


class OutOfSteps(Exception):
    pass


def with_twin(twin: Callable[..., Any]) -> Callable[[Kernel], Kernel]:
    """Give a kernel a numpy function that plain Python runs instead of its loops."""

    def counted(*arguments: Any) -> Any:
        _spend(_STEPS_A_TWIN)
        return twin(*arguments)

    def decorate(kernel: Kernel) -> Kernel:
        _twins[kernel] = counted
        return kernel

    return decorate


def intrinsic(twin: Callable[..., Any]) -> Callable[[Any], Any]:
    """numba's `intrinsic`, which has no source to run and so must have a twin."""
    return lambda definition: with_twin(twin)(extending.intrinsic(definition))


def interpret(kernel: Any, arguments: tuple[Any, ...], most_steps: float) -> tuple[Any, int]:
    """The kernel's result, and the steps that it took.

    Like a call of machine code, it happens whole or not at all: on any exception the arrays are put back as they were.
    """
    copies = [(array, array.copy()) for array in arrays_in(arguments) if array.flags.writeable]
    _meter.steps, _meter.most = 0, most_steps
    _spend(_STEPS_A_CALL + sum(_STEPS_AN_ARRAY + copy.nbytes // _BYTES_COPIED_A_STEP for _, copy in copies))
    with _twins_lock:
        function = _twin(kernel)
    try:
        # Machine code divides by zero in silence. So do numpy's floats, and Python's do not.
        with np.errstate(all="ignore"):
            result = function(*(np.float64(value) if type(value) is float else value for value in arguments))
    except BaseException:
        for array, copy in copies:
            array[...] = copy
        raise
    return _with_python_numbers(result), _meter.steps


def arrays_in(values: tuple[Any, ...]) -> Iterator[np.ndarray]:
    for value in values:
        if isinstance(value, np.ndarray):
            yield value
        elif isinstance(value, tuple):
            yield from arrays_in(value)


def _twin(value: Any) -> Any:
    """By default, a copy of a kernel's function that calls twins and a counting `range`. A constant is its own."""
    if not callable(value):
        return value
    if value not in _twins and (function := function_of(value)):
        scope: dict[str, Any] = {"range": _counting_range}
        _twins[value] = FunctionType(function.__code__, scope, argdefs=function.__defaults__)
        scope |= {name: _twin(used) for name, used in globals_of(function).items()}
    return _twins.get(value, value)


def _spend(steps: int) -> None:
    _meter.steps += steps
    if _meter.steps > _meter.most:
        raise OutOfSteps


def _counting_range(*limits: int) -> range:
    turns = range(*limits)
    _spend(_STEPS_A_LOOP + len(turns))
    return turns


def _with_python_numbers(result: Any) -> Any:
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(map(_with_python_numbers, result))
    return result.item() if isinstance(result, np.number | np.bool_) else result
