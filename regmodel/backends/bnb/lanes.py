"""Eight doubles as one value inside a kernel.

The rows in a search are a few dozen entries long. A loop vectorised by the compiler spends most of such a row in
its scalar tail, so rows are padded to a multiple of LANES and handled in whole vectors. LLVM splits a vector to
suit the processor. In plain Python, the value is a numpy array.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, overload, register_model

from regmodel.compiling.plain import intrinsic

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = LanesType()


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


def padded(length: int) -> int:
    return -(-max(length, 1) // LANES) * LANES


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), order))


def _broadcast(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    return _shuffle(builder, builder.insert_element(ir.Constant(_VECTOR, None), value, _INDEX(0)), [0] * LANES)


def _address(context: Any, builder: Any, kind: Any, row: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, row).data
    return builder.bitcast(builder.gep(data, [at]), _VECTOR.as_pointer())


@intrinsic(lambda row, at: row[at : at + LANES].copy())
def load(_: Any, row: Any, at: Any) -> Any:
    """row[at : at + LANES], of a contiguous row."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, row, *values), align=8, typ=_VECTOR)

    return _lanes(row, types.intp), generate


@intrinsic(lambda row, indices, at: row[indices[at : at + LANES]])
def gather(_: Any, row: Any, indices: Any, at: Any) -> Any:
    """row[indices[at : at + LANES]], for unsigned indices."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(row)(context, builder, values[0]).data
        first = builder.gep(context.make_array(indices)(context, builder, values[1]).data, [values[2]])
        vector = ir.Constant(_VECTOR, None)
        for lane in range(LANES):
            index = builder.zext(builder.load(builder.gep(first, [_INDEX(lane)])), values[2].type)
            vector = builder.insert_element(vector, builder.load(builder.gep(source, [index])), _INDEX(lane))
        return vector

    return _lanes(row, indices, types.intp), generate


@intrinsic(lambda row, at, value: operator.setitem(row, slice(at, at + LANES), value))
def store(_: Any, row: Any, at: Any, value: Any) -> Any:
    """row[at : at + LANES] = value."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(_broadcast(builder, values[2]), _address(context, builder, row, *values[:2]), align=8)

    return types.none(row, types.intp, value), generate


@intrinsic(lambda value: np.full(LANES, value))
def spread(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _lanes(types.float64), lambda context, builder, signature, values: _broadcast(builder, values[0])


def _lanewise(emit: Callable[..., Any], twin: Callable[..., Any]) -> Any:
    @intrinsic(twin)
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *(_broadcast(builder, value) for value in values))

        return _lanes(*(kind if kind == _lanes else types.float64 for kind in (left, right))), generate

    return apply


def _across(emit: Callable[..., Any], twin: Callable[..., Any]) -> Any:
    @intrinsic(twin)
    def apply(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            folded = values[0]
            for distance in (4, 2, 1):
                folded = emit(builder, folded, _shuffle(builder, folded, [lane ^ distance for lane in range(LANES)]))
            return builder.extract_element(folded, _INDEX(0))

        return types.float64(_lanes), generate

    return apply


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, instruction)(left, right, flags=("contract",))


def _select(comparison: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(comparison, left, right), left, right)


def _bind(symbol: Callable[..., Any], instruction: str) -> None:
    apply = _lanewise(_arithmetic(instruction), symbol)

    @overload(symbol, jit_options={"forceinline": True})
    def _(left: Any, right: Any) -> Any:
        def operate(left: Any, right: Any) -> Any:
            return apply(left, right)

        return operate if _lanes in (left, right) else None


_bind(operator.add, "fadd")
_bind(operator.sub, "fsub")
_bind(operator.mul, "fmul")
_bind(operator.truediv, "fdiv")

larger = _lanewise(_select(">"), lambda left, right: np.where(left > right, left, right))
smaller = _lanewise(_select("<"), lambda left, right: np.where(left < right, left, right))
exceeds = _lanewise(
    lambda builder, left, right: builder.uitofp(builder.fcmp_ordered(">", left, right), _VECTOR),
    lambda left, right: np.greater(left, right).astype(float),
)
total = _across(_arithmetic("fadd"), np.add.reduce)
largest = _across(_select(">"), np.fmax.reduce)
