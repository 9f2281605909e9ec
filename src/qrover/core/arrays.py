"""The array type and array helpers. Docstrings give shapes and dtypes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_CACHE_LINE_BYTES = 64  # A vector that spans two cache lines is slow to access.


def allocate_aligned_record(dtype: np.dtype[Any]) -> Array:
    """Return a zeroed array of one record that starts on a cache line."""
    memory = np.zeros(dtype.itemsize + _CACHE_LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE_BYTES :][: dtype.itemsize].view(dtype)


def validate_array(array: Array, dtype: DTypeLike, shape: tuple[int | None, ...]) -> Array:
    """Return a loaded array as a C-contiguous one for kernels. None in `shape` matches any length.

    Another dtype or shape raises `TypeError` or `ValueError`.
    """
    if any(size not in (None, actual) for size, actual in zip(shape, array.shape, strict=True)):
        raise ValueError(f"expected the shape {shape}, got {array.shape}")
    return np.ascontiguousarray(array.astype(dtype, casting="equiv", copy=False))


def golden_ratio_sequence(count: int) -> Array:
    """Return `count` low-discrepancy numbers in [0, 1), which alias with no period in the data."""
    return np.arange(count) * 0.6180339887498949 % 1


def hash_rows(keys: Array) -> Array:
    """Hash each row of an integer matrix. Sorting the hashes is far faster than sorting rows."""
    hashes: Array = keys @ np.random.default_rng(0).integers(2**63, size=keys.shape[1])
    return hashes
