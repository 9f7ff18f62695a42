"""Moving tiles to and from memory, and reducing them.

Nothing here checks bounds. A matrix is a 2-D array whose rows are contiguous, except that a tile
one column wide can be loaded from any matrix, a transposed one too. A vector counts as one row.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder as Builder
from llvmlite.ir import Value
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from uci_dropout.engines.cpu.jit import HAS_MASK_REGISTERS, LANES
from uci_dropout.engines.cpu.tile_type import Tile, shuffle
from uci_dropout.portable import Function

Typed = tuple[Any, Callable[..., Any]]  # a signature, and the function that emits its code
operation = intrinsic(prefer_literal=True)


def _pointer(
    context: Any, builder: Builder, kind: Any, matrix: Value, i: Value, j: Value, to: ir.Type
) -> Value:
    array = context.make_array(kind)(context, builder, matrix)
    item = cgutils.get_item_pointer(context, builder, kind, array, [i, j][-kind.ndim :])
    return builder.bitcast(item, to.as_pointer())


def _row_pointers(
    context: Any, builder: Builder, signature: Any, args: Any, rows: int, to: ir.Type
) -> list[Value]:
    matrix, i, j = args[:3]
    starts = [builder.add(i, i.type(row)) for row in range(rows)]
    return [_pointer(context, builder, signature.args[0], matrix, start, j, to) for start in starts]


@intrinsic
def as_matrix(typing: Any, array: Any, start: Any, rows: Any, columns: Any) -> Typed:
    """`array.ravel()[start:][: rows * columns].reshape(rows, columns)`, at no cost."""
    kind = types.Array(array.dtype, 2, "C")

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        data = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        itemsize = args[1].type(array.dtype.bitwidth // 8)
        matrix = context.make_array(kind)(context, builder)
        strides = builder.mul(args[3], itemsize), itemsize
        populate_array(matrix, data, args[2:], strides, itemsize, meminfo=None)
        return matrix._getvalue()

    return kind(array, types.intp, types.intp, types.intp), emit


@operation
def load(typing: Any, matrix: Any, i: Any, j: Any, rows: Any, columns: Any) -> Typed:
    tile = Tile(matrix.dtype, rows.literal_value, columns.literal_value)

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        pointers = _row_pointers(context, builder, signature, args, tile.rows, tile.row_type)
        return cgutils.pack_array(builder, [builder.load(pointer, align=4) for pointer in pointers])

    return tile(matrix, types.intp, types.intp, rows, columns), emit


@operation
def store(typing: Any, matrix: Any, i: Any, j: Any, tile: Any) -> Typed:
    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> None:
        pointers = _row_pointers(context, builder, signature, args, tile.rows, tile.row_type)
        for row, pointer in zip(cgutils.unpack_tuple(builder, args[3]), pointers, strict=True):
            builder.store(row, pointer, align=4)

    return types.void(matrix, types.intp, types.intp, tile), emit


@operation
def masked(typing: Any, matrix: Any, i: Any, byte: Any, tile: Any) -> Typed:
    """`tile`, with zeros where the bits in a matrix of bytes are 0."""

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        word = ir.IntType(tile.columns if HAS_MASK_REGISTERS else 8)
        pointers = _row_pointers(context, builder, signature, args, tile.rows, word)
        rows = zip(cgutils.unpack_tuple(builder, args[3]), pointers, strict=True)
        mask = _select_by_bits if HAS_MASK_REGISTERS else _and_with_table
        return cgutils.pack_array(builder, [mask(builder, *each) for each in rows])

    return tile(matrix, types.intp, types.intp, tile), emit


def _select_by_bits(builder: Builder, row: Value, word: Value) -> Value:
    bits = builder.bitcast(
        builder.load(word, align=1), ir.VectorType(ir.IntType(1), row.type.count)
    )
    return builder.select(bits, row, ir.Constant(row.type, None))


def _and_with_table(builder: Builder, row: Value, first_byte: Value) -> Value:
    """Each byte's eight lanes come from a table, since working them out takes four instructions."""
    lanes, index = ir.VectorType(ir.IntType(32), 8), ir.IntType(64)
    if (table := builder.module.globals.get("spread_bits")) is None:
        entries = [ir.Constant(lanes, [-(n >> k & 1) for k in range(8)]) for n in range(256)]
        table = ir.GlobalVariable(builder.module, ir.ArrayType(lanes, 256), "spread_bits")
        table.initializer, table.global_constant = ir.Constant(table.value_type, entries), True
        table.linkage = "linkonce_odr"
    parts = []
    for k in range(row.type.count // 8):
        byte = builder.zext(builder.load(builder.gep(first_byte, [index(k)])), index)
        parts.append(builder.load(builder.gep(table, [index(0), byte])))
    mask = _join(builder, parts)
    return builder.bitcast(builder.and_(builder.bitcast(row, mask.type), mask), row.type)


@operation
def store_nonzero(typing: Any, matrix: Any, i: Any, byte: Any, tile: Any) -> Typed:
    """A bit for each lane of a tile that has no negative number."""

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> None:
        width = max(LANES, 8)  # a register at a time, since joining them costs shuffles
        word, zero = ir.IntType(width), ir.Constant(ir.VectorType(ir.IntType(32), width), None)
        pointers = _row_pointers(context, builder, signature, args, tile.rows, word)
        for row, pointer in zip(cgutils.unpack_tuple(builder, args[3]), pointers, strict=True):
            for k in range(tile.columns // width):
                part = shuffle(builder, row, row, range(k * width, (k + 1) * width))
                bits = builder.icmp_signed(">", builder.bitcast(part, zero.type), zero)
                builder.store(builder.bitcast(bits, word), builder.gep(pointer, [word(k)]), align=1)

    return types.void(matrix, types.intp, types.intp, tile), emit


@operation
def load_indirect(
    typing: Any, vector: Any, start: Any, places: Any, i: Any, j: Any, like: Any
) -> Typed:
    """Row k is at `vector[start + 2 * places[i + k, j]]`. An index is scaled by 8 for free."""

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        data = context.make_array(vector)(context, builder, args[0]).data
        pairs_of_floats = builder.bitcast(builder.gep(data, [args[1]]), ir.IntType(64).as_pointer())
        rows, whole, byte = [], args[3].type, ir.IntType(8)
        for k in range(like.rows):
            row = builder.add(args[3], whole(k))
            place = builder.load(_pointer(context, builder, places, args[2], row, args[4], byte))
            pointer = builder.gep(pairs_of_floats, [builder.zext(place, whole)])
            rows.append(builder.load(builder.bitcast(pointer, like.row_type.as_pointer()), align=4))
        return cgutils.pack_array(builder, rows)

    return like(vector, types.intp, places, types.intp, types.intp, like), emit


@operation
def first_lanes(typing: Any, count: Any, columns: Any) -> Typed:
    """A row that is true in its first `count` columns."""
    tile = Tile(types.bool_, 1, columns.literal_value)

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        lanes = ir.Constant(ir.VectorType(ir.IntType(32), tile.columns), list(range(tile.columns)))
        limit = builder.bitcast(args[0], ir.VectorType(ir.IntType(32), 1))
        limits = shuffle(builder, limit, limit, [0] * tile.columns)
        return cgutils.pack_array(builder, [builder.icmp_signed("<", lanes, limits)])

    return tile(types.int32, columns), emit


@operation
def load_transposed(typing: Any, matrix: Any, chosen: Any, first: Any, j: Any, count: Any) -> Typed:
    """`matrix[chosen[first : first + count], j : j + 4].T`. None chooses all rows in turn."""
    tile = Tile(matrix.dtype, 4, count.literal_value)
    quad = Tile(matrix.dtype, 1, 4).row_type

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        quads = []
        for row in range(tile.columns):
            index = builder.add(args[2], args[2].type(row))
            if chosen != types.none:
                indices = context.make_array(chosen)(context, builder, args[1]).data
                index = builder.load(builder.gep(indices, [index]))
                index = context.cast(builder, index, chosen.dtype, types.intp)
            pointer = _pointer(context, builder, matrix, args[0], index, args[3], quad)
            quads.append(builder.load(pointer, align=4))
        a, b, c, d = (_join(builder, quads[start::4]) for start in range(4))
        (ab0, ab1), (cd0, cd1) = _unzip(builder, a, b), _unzip(builder, c, d)
        (row0, row2), (row1, row3) = _unzip(builder, ab0, cd0), _unzip(builder, ab1, cd1)
        return cgutils.pack_array(builder, [row0, row1, row2, row3])

    return tile(matrix, chosen, types.intp, types.intp, count), emit


def _join(builder: Builder, vectors: Sequence[Value]) -> Value:
    if len(vectors) == 1:
        return vectors[0]
    middle = len(vectors) // 2
    low, high = _join(builder, vectors[:middle]), _join(builder, vectors[middle:])
    return shuffle(builder, low, high, range(2 * low.type.count))


def _unzip(builder: Builder, a: Value, b: Value) -> tuple[Value, Value]:
    """The even and the odd lanes of a and b, within each group of four: the cheapest shuffles."""
    width = a.type.count
    even = [group + lane for group in range(0, width, 4) for lane in (0, 2, width, width + 2)]
    return shuffle(builder, a, b, even), shuffle(builder, a, b, [lane + 1 for lane in even])


@operation
def zeros(typing: Any, rows: Any, columns: Any) -> Typed:
    tile = Tile(types.float32, rows.literal_value, columns.literal_value)
    return tile(rows, columns), lambda context, *_: context.get_constant_null(tile)


@operation
def pairs(typing: Any, a: Any, b: Any) -> Typed:
    """The product of each row of `a` with each row of `b`."""

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        left, right = (cgutils.unpack_tuple(builder, tile) for tile in args)
        products = [builder.fmul(x, y, flags=("contract",)) for x in left for y in right]
        return cgutils.pack_array(builder, products)

    return Tile(a.dtype, a.rows * b.rows, a.columns)(a, b), emit


@operation
def row_sums(typing: Any, tile: Any, columns: Any) -> Typed:
    """The sum of each row, laid out in up to four columns. Four sums share their shuffles."""
    sums = Tile(tile.dtype, tile.rows // columns.literal_value, columns.literal_value)

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        rows = cgutils.unpack_tuple(builder, args[0])
        results = []
        for start in range(0, tile.rows, 4):
            a, b, c, d = (rows[start : start + 4] * 4)[:4]
            halves = builder.fadd(*_unzip(builder, a, b)), builder.fadd(*_unzip(builder, c, d))
            four = _fold(builder, builder.fadd(*_unzip(builder, *halves)), Builder.fadd, 4)
            for lane in range(0, 4, sums.columns):
                results.append(shuffle(builder, four, four, range(lane, lane + sums.columns)))
        return cgutils.pack_array(builder, results[: sums.rows])

    return sums(tile, columns), emit


def _fold(builder: Builder, row: Value, combine: Function, width: int) -> Value:
    while (count := row.type.count) > width:
        halves = range(count // 2), range(count // 2, count)
        row = combine(builder, *(shuffle(builder, row, row, half) for half in halves))
    return row


@operation
def collapse(typing: Any, tile: Any) -> Typed:
    """One row as a scalar: the sum of floats, or the bitwise or of integers."""
    combine = Builder.fadd if tile.dtype == types.float32 else Builder.or_

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        single = _fold(builder, builder.extract_value(args[0], 0), combine, 1)
        return builder.extract_element(single, ir.IntType(32)(0))

    return tile.dtype(tile), emit


@operation
def split_rows(typing: Any, tile: Any) -> Typed:
    """A tuple of one-row tiles."""

    def emit(context: Any, builder: Builder, signature: Any, args: Any) -> Value:
        rows = cgutils.unpack_tuple(builder, args[0])
        return cgutils.pack_array(builder, [cgutils.pack_array(builder, [row]) for row in rows])

    return types.UniTuple(Tile(tile.dtype, 1, tile.columns), tile.rows)(tile), emit
