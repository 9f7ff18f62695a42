"""A tile is a small matrix that lives in vector registers. This file gives numba the type.

Its shape is known at compile time. Arithmetic broadcasts as in NumPy, and a scalar takes the tile's
data type, so a float literal never promotes to float64. Each row is one LLVM vector, which LLVM
splits over as many registers as the processor needs.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

Emit = Callable[..., ir.Value]
_ELEMENTS = {
    types.float32: ir.FloatType(),
    types.uint64: ir.IntType(64),
    types.bool_: ir.IntType(1),
}


class Tile(types.Type):
    def __init__(self, dtype: types.Type, rows: int, columns: int) -> None:
        self.dtype, self.rows, self.columns = dtype, rows, columns
        super().__init__(f"Tile({dtype}, {rows}, {columns})")

    @property
    def row_type(self) -> ir.VectorType:
        return ir.VectorType(_ELEMENTS[self.dtype], self.columns)


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(tile.row_type, tile.rows))


@infer_getattr
class _Shape(AttributeTemplate):
    """`tile.rows` and `tile.columns` are literals, so they can give another tile its shape."""

    key = Tile

    def generic_resolve(self, tile: Tile, name: str) -> types.Type | None:
        return types.literal(getattr(tile, name)) if name in ("rows", "columns") else None


@lower_getattr_generic(Tile)
def _shape(context: Any, builder: ir.IRBuilder, tile: Tile, value: ir.Value, name: str) -> ir.Value:
    return context.get_constant(types.intp, getattr(tile, name))


def shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: Sequence[int]) -> ir.Value:
    """Pick `lanes` from the vectors a and b, laid end to end."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(a, b, mask)


def _broadcast(
    context: Any, builder: ir.IRBuilder, kind: types.Type, value: ir.Value, like: Tile
) -> list[ir.Value]:
    if isinstance(kind, Tile):
        rows = cgutils.unpack_tuple(builder, value, kind.rows)
    else:
        scalar = context.cast(builder, value, kind, like.dtype)
        rows = [builder.bitcast(scalar, ir.VectorType(scalar.type, 1))]
    if rows[0].type.count != like.columns:
        rows = [shuffle(builder, row, row, [0] * like.columns) for row in rows]
    return rows * (like.rows // len(rows))


def _common(operands: Sequence[types.Type]) -> Tile | None:
    tiles = [kind for kind in operands if isinstance(kind, Tile)]
    if not tiles:
        return None
    dtype = tiles[-1].dtype  # not the first, which in `where` is the condition
    return Tile(dtype, max(tile.rows for tile in tiles), max(tile.columns for tile in tiles))


def _elementwise(function: Any, arity: int, emit: Emit, dtype: types.Type | None = None) -> None:
    def result(*operands: types.Type) -> Tile | None:
        tile = _common(operands)
        return tile and Tile(dtype or tile.dtype, tile.rows, tile.columns)

    def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        like = _common(signature.args)
        assert like is not None
        operands = zip(signature.args, values, strict=True)
        tiles = [_broadcast(context, builder, *operand, like) for operand in operands]
        return cgutils.pack_array(builder, list(map(partial(emit, builder), *tiles)))

    # numba reads the number of operands from the typer's signature.
    typers = (lambda a: result(a), lambda a, b: result(a, b), lambda a, b, c: result(a, b, c))
    type_callable(function)(lambda context: typers[arity - 1])
    lower_builtin(function, Tile, *[types.Any] * (arity - 1))(lower)
    if arity == 2:
        lower_builtin(function, types.Number, Tile)(lower)


def _is_float(row: ir.Value) -> bool:
    return isinstance(row.type.element, ir.FloatType)


def _arithmetic(name: str) -> Emit:
    def emit(builder: ir.IRBuilder, *rows: ir.Value) -> ir.Value:
        if _is_float(rows[0]):  # "contract" allows fused multiply-adds and no other rewriting
            return getattr(builder, f"f{name}")(*rows, flags=("contract",))
        return getattr(builder, name)(*rows)

    return emit


def _llvm(name: str) -> Emit:
    def emit(builder: ir.IRBuilder, row: ir.Value) -> ir.Value:
        kind, symbol = ir.FunctionType(row.type, [row.type]), f"llvm.{name}.v{row.type.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), [row])

    return emit


def _less(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.fcmp_ordered("<", a, b)


def _integers(row: ir.Value, value: int) -> ir.Constant:
    return ir.Constant(ir.VectorType(ir.IntType(32), row.type.count), [value] * row.type.count)


def _relu(builder: ir.IRBuilder, row: ir.Value) -> ir.Value:
    """Compared as integers, which leaves the floating-point units to the multiplications."""
    zero = _integers(row, 0)
    bits = builder.bitcast(row, zero.type)
    return builder.bitcast(
        builder.select(builder.icmp_signed(">", bits, zero), bits, zero), row.type
    )


def _power_of_two(builder: ir.IRBuilder, row: ir.Value) -> ir.Value:
    """For whole numbers. Adding 1.5 * 2^23 leaves such a float's value in its lowest bits."""
    bias, magic = _integers(row, 127), ir.Constant(row.type, [1.5 * 2**23] * row.type.count)
    exponent = builder.add(builder.bitcast(builder.fadd(row, magic), bias.type), bias)
    return builder.bitcast(builder.shl(exponent, _integers(row, 23)), row.type)


def _floor_log2(builder: ir.IRBuilder, row: ir.Value) -> ir.Value:
    bias = _integers(row, 127)
    exponent = builder.lshr(builder.bitcast(row, bias.type), _integers(row, 23))
    return builder.sitofp(builder.sub(exponent, bias), row.type)


def _compiled_only(name: str) -> Any:
    """A name for compiled code to call."""

    def function(*tiles: Any) -> Any:
        raise TypeError(f"{name} works on tiles, inside a kernel")

    function.__name__ = function.__qualname__ = name
    return function


where, relu, power_of_two, floor_log2 = map(
    _compiled_only, ("where", "relu", "power_of_two", "floor_log2")
)


for _name in ("add", "sub", "mul"):
    _elementwise(getattr(operator, _name), 2, _arithmetic(_name))
    _elementwise(getattr(operator, f"i{_name}"), 2, _arithmetic(_name))
_elementwise(operator.truediv, 2, _arithmetic("div"))
_elementwise(operator.neg, 1, _arithmetic("neg"))
_elementwise(operator.and_, 2, ir.IRBuilder.and_)
_elementwise(operator.or_, 2, ir.IRBuilder.or_)
_elementwise(operator.xor, 2, ir.IRBuilder.xor)
_elementwise(operator.lshift, 2, ir.IRBuilder.shl)
_elementwise(operator.rshift, 2, ir.IRBuilder.lshr)
_elementwise(operator.lt, 2, _less, types.bool_)
_elementwise(operator.gt, 2, lambda builder, a, b: _less(builder, b, a), types.bool_)
_elementwise(relu, 1, _relu)
_elementwise(where, 3, ir.IRBuilder.select)
_elementwise(math.sqrt, 1, _llvm("sqrt"))
_elementwise(abs, 1, _llvm("fabs"))
_elementwise(max, 2, lambda builder, a, b: builder.select(_less(builder, a, b), b, a))
_elementwise(min, 2, lambda builder, a, b: builder.select(_less(builder, b, a), b, a))
_elementwise(power_of_two, 1, _power_of_two)
_elementwise(floor_log2, 1, _floor_log2)
