"""Bit-packing of unsigned integer arrays, with random access to every entry.

An array is split into pages of 2**shift entries. Equal pages are stored once, and an index gives
the page of each segment of the array:

    page  = bits(index_offset + (i >> shift) × index_width, index_width)
    entry = bits(pages_offset + ((page << shift) + i mod 2**shift) × width, width)

Bits are little-endian. An array with few repeats is a single page, with an index of width 0.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from qrover.core.arrays import Array

_PAGE_SHIFTS = range(7)


class PackedOffsets(NamedTuple):
    """The location of one array in the bit string. Offsets and widths are in bits."""

    index_offset: int
    index_width: int
    shift: int
    pages_offset: int
    width: int


class PackedArrays(NamedTuple):
    bits: Array  # uint8, with one element per bit.
    offsets: dict[str, PackedOffsets]

    @property
    def size(self) -> int:
        """The length in bytes."""
        return -(-len(self.bits) // 8)

    def to_bytes(self, bits_per_byte: int = 8) -> bytes:
        """Return the bits, padded to a non-zero even byte count to keep AVR code aligned."""
        padded = np.pad(self.bits, (0, 2 * bits_per_byte - len(self.bits) % (2 * bits_per_byte)))
        return np.packbits(padded.reshape(-1, bits_per_byte), axis=1, bitorder="little").tobytes()


def pack_arrays(arrays: Mapping[str, Array]) -> PackedArrays:
    """Pack arrays with entries in [0, 2**32), each in row-major order at its best page size."""
    parts, offsets, offset = [], {}, 0
    for name, array in arrays.items():
        entries = array.ravel().astype(np.uint32)
        candidates = [(np.zeros(1, np.uint32), len(entries).bit_length(), entries)]
        candidates += [_split_into_pages(entries, shift) for shift in _PAGE_SHIFTS]
        index, shift, pages = min(candidates, key=lambda c: _count_bits(c[0]) + _count_bits(c[2]))
        pages_offset = offset + _count_bits(index)
        offsets[name] = PackedOffsets(
            offset, _get_width(index), shift, pages_offset, _get_width(pages)
        )
        parts += [_to_bits(index), _to_bits(pages)]
        offset = pages_offset + _count_bits(pages)
    return PackedArrays(np.concatenate(parts), offsets)


def deduplicate_rows(rows: Array) -> tuple[Array, Array]:
    """Return the distinct rows of a 2-D array, and the index among them of each input row."""
    rows = np.ascontiguousarray(rows)
    keys = rows.view((np.void, rows.shape[1] * rows.itemsize)).ravel()
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first_indices], inverse


def to_float_bits(values: Array) -> Array:
    """Return the float32 bit patterns of `values`, which C's `qrover_to_float` converts back."""
    return np.asarray(values, np.float32).ravel().view(np.uint32)


def _split_into_pages(entries: Array, shift: int) -> tuple[Array, int, Array]:
    rows = np.pad(entries, (0, -len(entries) % 2**shift)).reshape(-1, 2**shift)
    pages, index = deduplicate_rows(rows)
    return index, shift, pages.ravel()


def _get_width(entries: Array) -> int:
    return int(entries.max(initial=0)).bit_length()


def _count_bits(entries: Array) -> int:
    return len(entries) * _get_width(entries)


def _to_bits(entries: Array) -> Array:
    octets = entries.astype("<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(octets, axis=1, bitorder="little")[:, : _get_width(entries)].ravel()
