"""Geodesic distances on a lattice, by one fast marching solver.

Graph search on a lattice overestimates a distance by up to 8%, which is more than a good policy
loses. So this solves the eikonal equation |∇d| = cost over triangles of neighbors. It finalizes a
narrow band of nodes at a time in place of using a heap (Yatziv, Bartesaghi and Sapiro, 2006).

A node is an index into the flattened lattice, and distances are in lattice spacings.
"""

import math
import mmap
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import ArrayLike, DTypeLike

from qrover.core.arrays import Array
from qrover.core.jit import float32, inline, int64, kernel

_BAND_WIDTH = 0.4  # Nodes whose distances differ by less hardly depend on each other.


class DistanceField(NamedTuple):
    distances: Array  # float32 (rows, columns); inf where not reached.
    nodes: Array  # int32: those reached, nearest first.


class PathTree(NamedTuple):
    """The steepest-descent paths of a `DistanceField`. Each array has an element for each node."""

    parents: Array  # The next of a node's eight neighbors on its path; a root is its own parent.
    lengths: Array  # Of each node's path.
    path_counts: Array  # Of the paths that pass through each node.


def allocate_sparse(shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Return zeros of which only the pages that are written occupy memory.

    `np.zeros` requests huge pages, of which a thin diagonal corridor would touch every one.
    """
    memory = mmap.mmap(-1, int(np.prod(shape)) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(memory, dtype).reshape(shape)


@inline
def _get_distance(costs: Array, distances: Array, node: int) -> float:
    distance: float = distances[uint64(node)]
    return distance if costs[uint64(node)] else float32(math.inf)


@inline
def _interpolate_distance(distance: float, side_distance: float, cost: float) -> float:
    """Return the distance one step from a node, by a path between it and a node at its side."""
    drop = min(max(distance - side_distance, float32(0)), cost)
    if drop * drop < float32(0.5) * cost * cost:
        return distance + math.sqrt(cost * cost - drop * drop)
    return distance + float32(math.sqrt(2)) * cost - drop


@kernel
def _run_fast_marching(
    costs: Array, width: int, limit: float, distances: Array, queue: Array, end: int
) -> int:
    """Extend `distances` from the nodes in `queue[:end]`, and return how many were finalized."""
    start, front = 0, 0.0
    while start < end and front <= limit:
        front += _BAND_WIDTH
        for index in range(start, end):
            node = int64(queue[uint64(index)])
            distance = distances[uint64(node)]
            if distance > front:
                continue
            queue[uint64(index)], queue[uint64(start)] = queue[uint64(start)], node
            start += 1
            for step, side in ((-1, width), (1, width), (-width, 1), (width, 1)):
                neighbor = uint64(node + step)
                if not costs[neighbor] or distances[neighbor] <= distance:
                    continue
                if distances[neighbor] == math.inf:
                    queue[uint64(end)] = neighbor
                    end += 1
                side_distance = min(
                    _get_distance(costs, distances, node - side),
                    _get_distance(costs, distances, node + side),
                )
                candidate = _interpolate_distance(distance, side_distance, float32(costs[neighbor]))
                distances[neighbor] = min(distances[neighbor], candidate)
    for index in range(start, end):
        distances[queue[index]] = math.inf
    return start


def extend_distances(
    costs: Array, distances: Array, queue: Array, source_count: int, limit: float = math.inf
) -> Array:
    """Fill `distances` outward from the nodes `queue[:source_count]`; return the nodes reached.

    Its time and memory follow the nodes reached, not the lattice. `costs` is uint8 and 0 on its
    border. `distances` is inf at every passable node but the sources, and is ignored elsewhere.
    `queue` is int32 with room for every passable node.
    """
    node_count = _run_fast_marching(
        costs.ravel(), costs.shape[1], float(limit), distances.ravel(), queue, source_count
    )
    return queue[:node_count]


def compute_distance_field(
    costs: Array, sources: ArrayLike, source_distances: ArrayLike = 0.0, limit: float = math.inf
) -> DistanceField:
    """Return the least cost from the distinct nodes `sources` to each node, up to about `limit`.

    `costs` is (rows, columns), boolean or uint8: the cost of a unit of length at each node. 0 is
    impassable, and so is the lattice's border.
    """
    costs = np.pad(costs[1:-1, 1:-1].astype(np.uint8), 1)
    source_nodes = np.atleast_1d(sources)
    is_passable = costs.flat[source_nodes] > 0
    distances, queue = np.full(costs.shape, np.inf, np.float32), np.empty(costs.size, np.int32)
    distances.flat[source_nodes] = np.where(is_passable, source_distances, np.inf)
    source_count = int(np.count_nonzero(is_passable))
    queue[:source_count] = source_nodes[is_passable]
    return DistanceField(distances, extend_distances(costs, distances, queue, source_count, limit))


@kernel
def _trace_paths(distances: Array, width: int, nodes: Array, tree: PathTree) -> None:
    for node in nodes:
        parent, step_length, max_slope = int64(node), 0.0, 0.0
        for row_offset in range(-1, 2):
            for column_offset in range(-1, 2):
                neighbor = node + row_offset * width + column_offset
                length = math.sqrt(2) if row_offset and column_offset else 1.0
                slope = (distances[node] - distances[uint64(neighbor)]) / length
                # A node with no paths yet is impassable, or comes later in `nodes`.
                if slope > max_slope and tree.path_counts[uint64(neighbor)]:
                    parent, step_length, max_slope = neighbor, length, slope
        tree.parents[node], tree.path_counts[node] = parent, 1
        tree.lengths[node] = tree.lengths[parent] + step_length
    for index in range(len(nodes) - 1, -1, -1):
        if tree.parents[nodes[index]] != nodes[index]:
            tree.path_counts[tree.parents[nodes[index]]] += tree.path_counts[nodes[index]]


def build_path_tree(field: DistanceField) -> PathTree:
    """Return the paths from every node that `field` reached to its sources."""
    size, width = field.distances.size, field.distances.shape[1]
    tree = PathTree(*(allocate_sparse(size, dtype) for dtype in (np.int32, np.float32, np.int32)))
    _trace_paths(field.distances.ravel(), width, field.nodes, tree)
    return tree


@inline
def _find_root(parents: Array, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index


@kernel
def _label_components(nodes: Array, width: int, labels: Array) -> None:
    """Run union-find in `labels`, with each set's first index as its root."""
    below = 0
    for index in range(len(nodes)):
        is_joined = index > 0 and nodes[index - 1] == nodes[index] - 1
        labels[index] = labels[index - 1] if is_joined else index
        while nodes[below] < nodes[index] - width:
            below += 1
        if nodes[below] == nodes[index] - width:
            first, second = _find_root(labels, below), _find_root(labels, index)
            labels[max(first, second)] = min(first, second)
    count = 0
    for index in range(len(nodes)):
        is_root = labels[index] == index
        labels[index] = count if is_root else labels[labels[index]]
        count += is_root


def label_components(nodes: Array, width: int) -> Array:
    """Return the 4-connected component, from 0, of each of the sorted int32 interior `nodes`."""
    labels = np.empty(len(nodes), np.int32)
    _label_components(nodes, width, labels)
    return labels
