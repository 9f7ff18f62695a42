"""Covering a matrix of any size with tiles, whose sizes are fixed when a kernel is compiled."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llvmlite.ir import FunctionType, IntType, Value, VoidType
from llvmlite.ir import IRBuilder as Builder
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from uci_dropout.engines.cpu.inlining import inline
from uci_dropout.engines.cpu.tile_type import Tile
from uci_dropout.engines.cpu.tiles import Typed
from uci_dropout.portable import Function


def tiled(shapes: Mapping[int, Sequence[int]]) -> Callable[[Function], Any]:
    """Turn `body(zero, i, j, args)` into `cover(rows, columns, args)`.

    `shapes` has the tiles' widths, each with its heights, all from the largest down. `cover` lays
    them over a rows x columns matrix, the largest that fit first, and calls `body` with a zero tile
    of each one's shape and the position of its corner.
    """

    def decorate(body: Function) -> Any:
        inline(body)

        @intrinsic
        def cover(typing: Any, rows: Any, columns: Any, args: Any) -> Typed:
            function = typing.resolve_value_type(body)
            tiles = {(h, w): Tile(types.float32, h, w) for w in shapes for h in shapes[w]}
            calls = {
                shape: function.get_call_type(typing, (tile, types.intp, types.intp, args), {})
                for shape, tile in tiles.items()
            }

            def emit(context: Any, builder: Builder, signature: Any, values: Any) -> None:
                _align_stack(builder)
                for width, column_range in _spans(builder, values[1], list(shapes)):
                    for height, row_range in _spans(builder, values[0], shapes[width]):
                        zero = context.get_constant_null(tiles[height, width])
                        call = context.get_function(function, calls[height, width])
                        with (
                            cgutils.for_range_slice(builder, *row_range) as (i, _),
                            cgutils.for_range_slice(builder, *column_range) as (j, _),
                        ):
                            call(builder, (zero, i, j, values[2]))

            return types.void(types.intp, types.intp, args), emit

        return cover

    return decorate


def _align_stack(builder: Builder) -> None:
    """Without an aligned variable, LLVM spills registers to places that straddle cache lines."""
    variable = cgutils.alloca_once(builder, IntType(8))
    variable.align = 64
    builder.asm(FunctionType(VoidType(), [variable.type]), "", "r", [variable], side_effect=True)


def _spans(builder: Builder, length: Value, sizes: Sequence[int]) -> list[tuple[int, Any]]:
    """For each size in turn, the start, stop and step of the blocks that fit in what is left."""
    spans, start = [], length.type(0)
    for size in sizes:
        step = length.type(size)
        stop = builder.sub(length, builder.urem(builder.sub(length, start), step))
        spans.append((size, (start, stop, step)))
        start = stop
    return spans
