"""As many float32 numbers as the processor handles as one, for compiled code.

numba vectorises a loop by itself only behind checks that its arrays do not overlap, and in a short loop those take
longer than the work. Places count through a C-contiguous float32 array as if it were flat, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from sdcportal.engine.core import BoolArray, FloatArray

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 16 if "+avx512f" in _FEATURES else 8
_HALVINGS = [LANES >> times for times in range(1, LANES.bit_length())]
_LINE = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def aligned_zeros(rows: int, width: int) -> FloatArray:
    """A matrix that starts on a line of the processor's cache. Lanes that straddle two lines take twice as long."""
    spare = np.zeros(rows * width + _LINE // 4, np.float32)
    return spare[-spare.__array_interface__["data"][0] % _LINE // 4 :][: rows * width].reshape(rows, width)


def whole_lanes(size: int) -> int:
    return size + -size % LANES


def padded(matrix: FloatArray | BoolArray) -> FloatArray:
    """An aligned float32 copy, with zeros that fill up the last lanes both ways."""
    result = aligned_zeros(*map(whole_lanes, matrix.shape))
    result[: len(matrix), : matrix.shape[1]] = matrix
    return result


class _LanesType(types.Type):
    pass


_TYPE = _LanesType(f"float32x{LANES}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _LanesType) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    assert (kind.dtype, kind.layout) == (types.float32, "C")
    start = context.make_array(kind)(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(start, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, array: Any, place: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _TYPE(array, types.intp), build


@intrinsic
def store(typing: Any, array: Any, place: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _TYPE), build


@intrinsic
def prefetch(typing: Any, array: Any, place: Any, size: Any) -> Any:
    """Have the processor bring these numbers into its cache, without waiting for them."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, pointer, whole = ir.IntType(32), ir.IntType(8).as_pointer(), arguments[2].type
        start = builder.bitcast(_address(context, builder, signature, arguments), pointer)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        with cgutils.for_range_slice(builder, whole(0), builder.mul(arguments[2], whole(4)), whole(_LINE)) as (at, _):
            builder.call(function, [builder.gep(start, [at]), word(0), word(3), word(1)])

    return types.void(array, types.intp, types.intp), build


@intrinsic
def broadcast(typing: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _in_every_lane(builder, arguments[0])

    return _TYPE(types.float32), build


@intrinsic
def spread(typing: Any, array: Any, place: Any) -> Any:
    """The one number at this place, in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), ir.FloatType().as_pointer())
        return _in_every_lane(builder, builder.load(address))

    return _TYPE(array, types.intp), build


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return _shuffled(builder, first, first, [0] * LANES)


def _shuffled(builder: Any, one: Any, other: Any, order: list[int]) -> Any:
    """The lanes of `other` are numbered after those of `one`."""
    return builder.shuffle_vector(one, other, ir.VectorType(ir.IntType(32), LANES)(order))


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for distance in _HALVINGS:
            sums = builder.fadd(sums, _shuffled(builder, sums, sums, [lane ^ distance for lane in range(LANES)]))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(_TYPE), build


@intrinsic
def sums_before(typing: Any, lanes: Any) -> Any:
    """For each lane, the sum of the earlier ones."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def shifted(values: Any, distance: int) -> Any:
            return _shuffled(builder, _VECTOR([0] * LANES), values, [LANES + lane - distance for lane in range(LANES)])

        sums = shifted(arguments[0], 1)
        for distance in _HALVINGS:
            sums = builder.fadd(sums, shifted(sums, distance))
        return sums

    return _TYPE(_TYPE), build


@intrinsic
def maximum(typing: Any, one: Any, other: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _TYPE(_TYPE, _TYPE), build


@intrinsic
def count_at_most(typing: Any, one: Any, other: Any) -> Any:
    """In how many lanes the first is at most the second."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(LANES))
        return builder.ctpop(builder.zext(mask, ir.IntType(64)))

    return types.int64(_TYPE, _TYPE), build


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    type_callable(operation)(lambda context: lambda one, other: _TYPE if one == other == _TYPE else None)

    @lower_builtin(operation, _LanesType, _LanesType)
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
