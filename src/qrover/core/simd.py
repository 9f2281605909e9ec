"""Operations on a whole batch that the compiler cannot vectorize by itself, for any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from qrover.core.arrays import Array
from qrover.core.jit import inline

_GROUP_ROWS, _GROUP_COLUMNS = 8, 4
_FLOAT = ir.FloatType()


@inline
def gather_rows(table: Array, columns: Any, indices: Array, count: int, out: Array) -> None:
    """Set `out[column, i] = table[indices[i], column]` for each i below `count`.

    `table` and `out` are C-contiguous float32 matrices, and `indices` is uint32. `columns` has an
    element for each column of `table`; only a tuple, whose length is constant, is vectorized. Rows
    are then loaded whole and transposed in registers.
    """
    for index in range(_gather_groups(table, columns, indices, count, out), count):
        for column in range(len(columns)):
            out[column, index] = table[indices[index], column]


@intrinsic  # type: ignore[untyped-decorator]
def _gather_groups(
    typing_context: Any, table: Any, columns: Any, indices: Any, count: Any, out: Any
) -> Any:
    """Do `gather_rows` for whole groups of rows, and return the number of rows done."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        constant = cgutils.intp_t
        if not isinstance(columns, types.BaseTuple):
            return constant(0)
        source, row_indices, target = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 2, 4)
        )
        end = builder.and_(arguments[3], constant(-_GROUP_ROWS))
        width, target_width = len(columns), builder.extract_value(target.shape, 1)
        group_loop = cgutils.for_range_slice(builder, constant(0), end, constant(_GROUP_ROWS))
        with group_loop as (start, _):
            rows = []
            for offset in range(_GROUP_ROWS):
                pointer = builder.gep(row_indices.data, [builder.add(start, constant(offset))])
                index = builder.zext(builder.load(pointer), constant)
                rows.append(builder.gep(source.data, [builder.mul(index, constant(width))]))
            for first in range(0, width, _GROUP_COLUMNS):
                size = min(width - first, _GROUP_COLUMNS)
                vectors = [_load_vector(builder, row, first, size) for row in rows]
                for column, vector in enumerate(_transpose_vectors(builder, vectors)[:size], first):
                    position = builder.add(builder.mul(target_width, constant(column)), start)
                    pointer = builder.gep(target.data, [position])
                    builder.store(vector, builder.bitcast(pointer, vector.type.as_pointer()), 4)
        return end

    return types.intp(table, columns, indices, types.intp, out), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def pack_nonzero(typing_context: Any, values: Any) -> Any:
    """Return a uint64 with bit i set if `values[i]`, a record field of 64 integers, is not 0."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        vector_type = ir.VectorType(context.get_data_type(values.dtype), 64)
        vector = builder.load(builder.bitcast(data, vector_type.as_pointer()), align=1)
        flags = builder.icmp_unsigned("!=", vector, ir.Constant(vector_type, None))
        return builder.bitcast(flags, ir.IntType(64))

    return (types.uint64(values), generate_code) if values.shape == (64,) else None


def _shuffle_vectors(builder: Any, left: Any, right: Any, indices: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)
    return builder.shuffle_vector(left, right, mask)


def _load_vector(builder: Any, row: Any, first: int, size: int) -> Any:
    """Load `size` floats from `row[first]`, padded to `_GROUP_COLUMNS`."""
    pointer = builder.gep(row, [cgutils.intp_t(first)])
    vector_pointer = builder.bitcast(pointer, ir.VectorType(_FLOAT, size).as_pointer())
    vector = builder.load(vector_pointer, align=4)
    padding = ir.Constant(vector.type, ir.Undefined)
    return _shuffle_vectors(builder, vector, padding, [min(i, size) for i in range(_GROUP_COLUMNS)])


def _transpose_vectors(builder: Any, rows: list[Any]) -> list[Any]:
    """Turn eight vectors of four floats into four of eight, without crossing 128-bit lanes."""
    pairs = [_shuffle_vectors(builder, rows[i], rows[i + 4], list(range(8))) for i in range(4)]
    columns = []
    for interleave in ([0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]):
        low, high = (_shuffle_vectors(builder, pairs[i], pairs[i + 1], interleave) for i in (0, 2))
        for merge in ([0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]):
            columns.append(_shuffle_vectors(builder, low, high, merge))
    return columns
