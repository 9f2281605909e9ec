"""A min-heap of int64 entries in a preallocated array, whose element 0 holds the entry count."""

from qrover.core.arrays import Array
from qrover.core.jit import inline, int64


@inline
def push_entry(heap: Array, entry: int) -> None:
    """Insert `entry`. The caller ensures that there is room."""
    heap[0] += 1
    index = heap[0]
    while index > 1 and heap[index >> 1] > entry:
        heap[index] = heap[index >> 1]
        index >>= 1
    heap[index] = entry


@inline
def pop_entry(heap: Array) -> int:
    """Remove and return the smallest entry, which is `heap[1]`."""
    count = heap[0]
    smallest, last = heap[1], heap[count]
    heap[0] = count - 1
    index, child = 1, 2
    while child < count:
        child += heap[child + 1] < heap[child]
        if heap[child] >= last:
            break
        heap[index] = heap[child]
        index, child = child, 2 * child
    heap[index] = last
    return int64(smallest)
