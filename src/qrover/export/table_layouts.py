"""The most compact export layout of a table policy, for each kind of encoder."""

import json
import math

import numpy as np

from qrover.core.arrays import Array
from qrover.encoders.bin_encoder import BinEncoder
from qrover.encoders.encoder import UNKNOWN_STATE
from qrover.encoders.features import parse_path
from qrover.encoders.pose_encoder import BLOCK, PoseGrid
from qrover.encoders.scan_encoder import ScanEncoder, ScanThresholds, encode_scan
from qrover.export.layout import BIN_CODE_SIZE, ExportLayout, exceeds_float32_precision
from qrover.export.packing import deduplicate_rows, pack_arrays, to_float_bits

_CODE_SIZE_PER_AXIS = 128
_MAX_WORD_VALUE = 2**30  # MicroPython allocates no memory for integers below this.
_MAX_DENSE_KEY_COUNT = 2**21


def build_pose_layout(grid: PoseGrid, table: Array) -> ExportLayout:
    """Store each distinct row of per-heading actions once, and index the rows by cell.

    An entry of `cells` is an index into `action_rows`, or their count plus an index into `blocks`.
    A block holds the row indices of the `block_side` × `block_side` parts of a refined cell.
    """
    fallback_row = np.full(grid.sectors, table[UNKNOWN_STATE])
    action_rows, row_index = deduplicate_rows(
        np.append(fallback_row, table[1:]).reshape(-1, grid.sectors)
    )
    blocks, side = row_index[grid.blocks], BLOCK
    while side > 1 and (blocks == blocks[:, ::2, ::2].repeat(2, 1).repeat(2, 2)).all():
        blocks, side = blocks[:, ::2, ::2], side // 2
    blocks, block_index = deduplicate_rows(blocks.reshape(-1, side**2))
    cells, is_refined = row_index[grid.squares.clip(0)], grid.squares < 0
    cells[is_refined] = len(action_rows) + block_index[~grid.squares[is_refined]]

    row_count, column_count = cells.shape
    corners = grid.frame.to_map(
        grid.size * np.array([0, column_count] * 2), grid.size * np.repeat([0, row_count], 2)
    )
    max_coordinate = float(np.abs(corners).max())
    needs_doubles = exceeds_float32_precision(max_coordinate)
    c_error = (
        f"the map has coordinates up to {max_coordinate:,.0f} m, where the float readings of a C "
        f"export have steps of {np.spacing(np.float32(max_coordinate)):.2g} m; export with "
        "`to='python'`, or train on the map with its origin moved near zero"
    )
    constants = {
        "frame": grid.frame, "cos": math.cos(grid.frame.yaw), "sin": math.sin(grid.frame.yaw),
        "goal": grid.goal, "axle": grid.axle, "cell_size": grid.size,
        "heading_bins": grid.sectors, "row_count": row_count, "column_count": column_count,
        "action_row_count": len(action_rows), "block_side": side, "needs_doubles": needs_doubles,
    }  # fmt: skip
    arrays = {"cells": cells, "blocks": blocks, "action_rows": action_rows}
    return ExportLayout(
        "pose_grid", arrays, {}, constants, c_error=c_error if needs_doubles else None
    )


def build_scan_layout(encoder: ScanEncoder, table: Array) -> ExportLayout:
    """For C, tabulate the bearing's bin by its previous bin and its interval within ±2π.

    Each interval edge is stored as the sum of two floats, so that a chip whose doubles have 32
    bits still puts every float on the correct side of it.
    """
    thresholds = encoder.thresholds
    bearing_edges = thresholds.bearings
    opposites = (bearing_edges[:-1] + bearing_edges[1:]) / 2 + math.pi
    edges = np.append(bearing_edges, opposites) % math.tau
    edges = np.sort(np.concatenate([edges - math.tau, edges, [-math.tau, math.tau]]))
    edges = edges[np.diff(edges, prepend=-math.inf) > 1e-12]
    bearing_only = ScanThresholds([], [], [], [], bearing_edges.tolist(), 1)
    bin_count = len(bearing_edges) - 1
    bearing_bins = [
        [encode_scan(bearing_only, [midpoint], previous) - 1 for previous in range(bin_count)]
        for midpoint in (edges[:-1] + edges[1:]) / 2
    ]
    rounded_edges = edges[1:-1].astype(np.float32)
    c_arrays = {
        "threshold_input": thresholds.readings,
        "threshold_range": to_float_bits(thresholds.limits),
        "threshold_boundary": thresholds.lines,
        "stride": thresholds.strides,
        "edge": to_float_bits(rounded_edges),
        "edge_residual": to_float_bits(edges[1:-1] - rounded_edges),
        "bearing_bin": np.array(bearing_bins),
    }
    columns = (thresholds.readings, thresholds.limits, thresholds.lines)
    constants = {
        "thresholds": list(zip(*(column.tolist() for column in columns), strict=True)),
        "beams": list(zip(encoder.inputs[2:], encoder.sectors, strict=False)),
        "strides": thresholds.strides.tolist(),
        "bearing_edges": bearing_edges.tolist(),
        "edge_count": len(rounded_edges),
        "memory_actions": thresholds.actions,
        "has_transitions": encoder.transitions is not None,
        "initial_memory": encoder.initial_memory,
        "goal_tolerance": encoder.arrival,
        "has_floats": True,
    }
    arrays = {"table": table[1:]}
    if encoder.transitions is not None:
        arrays["next_code"] = encoder.transitions
    return ExportLayout("scan", arrays, c_arrays, constants)


def build_bin_layout(encoder: BinEncoder, table: Array) -> ExportLayout:
    """Combine the bins of all axes, as mixed-radix digits, into a key of one or more words.

    The table is dense, or sparse with sorted `keys`, whichever is smaller. The sparse form omits
    the states whose action is that of an unknown state.
    """
    saved = encoder.to_arrays()
    paths = [parse_path(axis[1]) for axis in json.loads(str(saved["axes"]))]  # As built-in types.
    words = np.zeros((len(saved["keys"]), len(encoder.axes) + 1), np.int64)
    axes, word, stride = [], 0, 1
    for axis, digits in zip(encoder.axes, saved["keys"].T, strict=True):
        if stride > 1 and stride * axis.bins > _MAX_WORD_VALUE:
            word, stride = word + 1, 1
        scale = axis.bins / (axis.high - axis.low)
        axes.append((axis.low, scale, axis.bins - 1, word, stride))
        words[:, word] += digits.astype(np.int64) * stride
        stride *= axis.bins

    non_default_mask = table[1:] != table[UNKNOWN_STATE]
    keys, columns = words[non_default_mask, : word + 1], table[1:][non_default_mask]
    order = np.lexsort(keys.T[::-1])
    arrays = {"keys": keys[order], "table": columns[order]}
    if word == 0 and stride <= _MAX_DENSE_KEY_COUNT:
        dense = np.full(stride, table[UNKNOWN_STATE])
        dense[keys[:, 0]] = columns
        arrays = min({"table": dense}, arrays, key=lambda candidate: pack_arrays(candidate).size)
    constants = {"axes": axes, "paths": paths, "word_count": word + 1, "key_count": len(keys)}
    constants["lengths"] = parse_path(json.loads(str(saved.get("lengths", "[]"))))
    used_axis_count = sum(axis.bins > 1 for axis in encoder.axes)
    code_size = BIN_CODE_SIZE + _CODE_SIZE_PER_AXIS * used_axis_count
    return ExportLayout("bins", arrays, {}, constants, code_size)
