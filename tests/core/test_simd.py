import numba
import numpy as np
import pytest

from qrover.core.simd import gather_rows, pack_nonzero


@numba.njit
def call_gather_rows(table, columns, indices, count, out):
    gather_rows(table, columns, indices, count, out)


@numba.njit
def call_pack_nonzero(records):
    return pack_nonzero(records[0].values)


@pytest.mark.parametrize("columns", [(0,), (0,) * 3, (0,) * 6, (0,) * 8, np.zeros(11)], ids=len)
def test_gather_rows_matches_indexing_and_writes_nothing_else(columns):
    rng = np.random.default_rng(0)
    table = rng.random((50, len(columns)), np.float32)
    indices = rng.integers(50, size=64, dtype=np.uint32)
    for count in (0, 1, 8, 21, 64):
        out, expected = np.zeros((2, 12, 64), np.float32)
        expected[: len(columns), :count] = table[indices[:count]].T
        call_gather_rows(table, columns, indices, count, out)
        assert np.array_equal(out, expected)


def test_pack_nonzero_sets_one_bit_for_each_element():
    records = np.zeros(1, [("values", "u4", 64)])
    records["values"][0, [0, 5, 63]] = 1, 4, 2**31
    assert call_pack_nonzero(records) == 1 + 2**5 + 2**63
