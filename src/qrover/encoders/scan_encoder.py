"""Encodes a scan and the goal's bearing as a state, with a few bits of memory.

A *threshold* is exceeded when one input is below its limit, and a *boundary* is crossed when any
of its thresholds is exceeded. Nested boundaries divide a *zone* around the robot into bins:

    state = 1 + Σ strides[crossed boundaries] + bearing bin × actions + code

The memory is the previous bearing bin and a *code*, which is usually the last action. With it the
bearing is unwrapped past ±π, so a robot that faces away from the goal knows which way it turned.

Kernels inline `encode_scan` through qrover.core.jit; it imports no Numba itself.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from qrover.core.arrays import Array, validate_array
from qrover.core.errors import InputError
from qrover.core.file_io import check_consistency
from qrover.encoders.encoder import MAX_RADIANS, UNKNOWN_STATE, extract_features
from qrover.encoders.scan_sectors import parse_sector

BEARING, DISTANCE = "goal_bearing", "goal_distance"
MAX_BOUNDARIES = 62  # Each is one bit of an integer.
_MAX_INPUTS, _ACTION_COUNT = 2 + 3600, 3
_DTYPES = {"readings": "u2", "limits": "f4", "lines": "u1", "strides": "u4", "bearings": "f8"}


class ScanThresholds(NamedTuple):
    """The field names are keys of policy.npz."""

    readings: Any  # For each threshold, the index of its input; 0 is the bearing.
    limits: Any  # For each threshold, in meters.
    lines: Any  # For each threshold, the index of its boundary.
    strides: Any  # For each boundary.
    bearings: Any  # The edges of the bearing's bins, increasing from at most -π to at least π.
    actions: int  # The number of memory codes.


def make_thresholds(
    readings: Any, limits: Any, lines: Any, strides: Any, bearings: Any, actions: Any
) -> ScanThresholds:
    """Return the thresholds in the types that kernels are compiled for."""
    arrays = map(
        np.array, (readings, limits, lines, strides, bearings), _DTYPES.values(), strict=True
    )
    return ScanThresholds._make([*arrays, int(actions)])


def encode_scan(thresholds: ScanThresholds, values: Any, memory: int) -> int:
    """Return the state of `values`, in the order of the inputs. NaN counts as an obstacle."""
    crossed = 0
    for index in range(len(thresholds.limits)):
        is_clear = values[thresholds.readings[index]] >= thresholds.limits[index]
        crossed |= int(not is_clear) << int(thresholds.lines[index])
    state = 1 + memory % thresholds.actions
    for boundary in range(len(thresholds.strides)):
        state += thresholds.strides[boundary] * (crossed >> boundary & 1)

    edges, previous_bin = thresholds.bearings, memory // thresholds.actions
    previous = (edges[previous_bin] + edges[previous_bin + 1]) / 2
    bearing = values[0] + math.tau * math.floor((previous - values[0]) / math.tau + 0.5)
    bearing += math.tau * (int(bearing < edges[0]) - int(bearing > edges[-1]))
    for edge in range(1, len(edges) - 1):
        state += thresholds.actions * (bearing >= edges[edge])
    return state


class ScanEncoder:
    """`inputs` are the goal's bearing and distance, then the ranges that have a threshold.

    A range's name states its direction (see `scan_sectors`). `arrival` is the goal tolerance.
    `transitions[whether boundary 0 is crossed, code, action]` is the next code. Without it, the
    next code is the action modulo the number of codes.
    """

    kind: ClassVar[str] = "zones"

    def __init__(
        self,
        inputs: Sequence[str],
        thresholds: ScanThresholds,
        arrival: float,
        transitions: Array | None = None,
    ) -> None:
        self.inputs, self.thresholds, self.arrival = list(inputs), thresholds, arrival
        self.sectors = [sector for sector in map(parse_sector, self.inputs[2:]) if sector]
        self._lists = lists = ScanThresholds(*(np.asarray(field).tolist() for field in thresholds))
        bin_count = len(lists.bearings) - 1
        self.state_count = 1 + bin_count * lists.actions + sum(lists.strides)
        self.initial_memory = bin_count // 2 * lists.actions  # The goal ahead, after a step.
        self.transitions = transitions
        self.memory_table = self._build_memory_table()

        self._memory_rows: list[list[int]] = self.memory_table.tolist()
        self._get_values = itemgetter(*inputs)
        self._lookup_tables = [self._build_lookup_table(index) for index in range(len(inputs))]
        self._bin_centers = ((thresholds.bearings[:-1] + thresholds.bearings[1:]) / 2).tolist()
        self._offsets: dict[int, int] = {}  # By the mask of crossed boundaries.

    def _build_memory_table(self) -> Array:
        """Return the next memory by [(state - 1) modulo the table's length, action].

        Its rows are ordered by the bin of the first zone, the bearing bin and the code.
        """
        code_count, bin_count = self.thresholds.actions, len(self.thresholds.bearings) - 1
        if self.transitions is None:
            codes = np.tile(np.arange(_ACTION_COUNT) % code_count, (3, code_count, 1))
        else:
            codes = self.transitions[[0, 0, 1]]
        table = codes[:, None] + code_count * np.arange(bin_count)[:, None, None]
        return table.reshape(-1, _ACTION_COUNT).astype(np.uint32)

    def _build_lookup_table(self, index: int) -> tuple[float, list[float], list[int]]:
        """Return an input's largest limit, and limits to bisect for the boundaries it crosses."""
        is_own = self.thresholds.readings == index
        limits, lines = (
            self.thresholds.limits[is_own].tolist(),
            self.thresholds.lines[is_own].tolist(),
        )
        pairs = sorted(zip(limits, lines, strict=True))
        masks = [sum({1 << line for _, line in pairs[start:]}) for start in range(len(pairs) + 1)]
        limits = [math.nextafter(limit, -math.inf) for limit, _ in pairs]
        return pairs[-1][0] if pairs else -math.inf, limits, masks

    def arrived(self, readings: Any) -> bool:
        return 0 <= extract_features(readings, [DISTANCE])[0] <= self.arrival

    def encode(self, readings: Any, memory: int | None = None) -> int:
        """Return what `encode_scan` does, by table lookups that suit the interpreter."""
        crossed = 0
        try:
            values = self._get_values(readings)
            for value, (max_limit, limits, masks) in zip(values, self._lookup_tables):  # noqa: B905
                if not value >= max_limit:
                    crossed |= masks[bisect_left(limits, float(value))]
            bearing = float(values[0])
        except InputError:
            raise
        except LookupError, TypeError, ValueError, OverflowError:
            raise self._make_input_error(readings) from None
        if not -MAX_RADIANS <= bearing <= MAX_RADIANS:
            return UNKNOWN_STATE
        if (offset := self._offsets.get(crossed)) is None:
            offset = self._compute_offset(crossed, values)

        edges, action_count = self._lists.bearings, self._lists.actions
        previous_bin, action = divmod(
            self.initial_memory if memory is None else memory, action_count
        )
        bearing += math.tau * (((self._bin_centers[previous_bin] - bearing) / math.tau + 0.5) // 1)
        if not edges[0] <= bearing <= edges[-1]:
            bearing -= math.copysign(math.tau, bearing)
        bearing_bin = bisect_right(edges, bearing, 1, len(edges) - 1) - 1
        return offset + bearing_bin * action_count + action

    def _compute_offset(self, crossed: int, values: Sequence[float]) -> int:
        """Return the first state with the boundaries in the mask `crossed`."""
        if self.sectors and all(value == 0 or math.isnan(value) for value in values[2:]):
            raise InputError(
                f"all {len(self.sectors)} ranges are 0 or NaN; check that the sensor is running"
            )
        strides = self._lists.strides
        offset: int = 1 + sum(stride for bit, stride in enumerate(strides) if crossed >> bit & 1)
        # A dead sensor crosses every boundary of the ranges, so that case is checked each time.
        if any(masks[0] & ~crossed for _, _, masks in self._lookup_tables[2:]):
            self._offsets[crossed] = offset
        return offset

    def _make_input_error(self, readings: Any) -> InputError:
        message = f"the policy needs a number for each of {', '.join(self.inputs)}"
        is_mapping = isinstance(readings, Mapping)
        if is_mapping and (missing := [name for name in self.inputs if name not in readings]):
            message += f", and lacks {', '.join(missing)}"
        return InputError(
            f"{message}; got {readings!r:.200}; qrover.scan_readings names the ranges of a scan "
            "by their angles, and omits those in which it has no beam"
        )

    def update_memory(self, state: int, column: int) -> int | None:
        """Return the memory after the action `column` in `state`; None after an unknown state."""
        rows = self._memory_rows
        return None if state == UNKNOWN_STATE else rows[(state - 1) % len(rows)][column]

    def decode_state(self, state: int) -> tuple[dict[str, float], int]:
        """Return readings of `state`, with an unwrapped bearing, and its memory code."""
        lists, values = self._lists, [math.inf] * len(self.inputs)
        remainder, is_crossed = state - 1, [False] * len(lists.strides)
        for stride in sorted(set(lists.strides), reverse=True):
            count, remainder = divmod(remainder, stride)
            end = lists.strides.index(stride) + lists.strides.count(stride)
            is_crossed[end - count : end] = [True] * count
        # Each reading is just inside the innermost crossed boundary, but outside all others.
        thresholds = list(zip(lists.readings, lists.limits, lists.lines, strict=True))
        for index, limit, boundary in thresholds:
            if is_crossed[boundary]:
                values[index] = min(values[index], 0.9 * limit)
        for index, limit, boundary in thresholds:
            if not is_crossed[boundary]:
                values[index] = max(values[index], limit)
        bearing_bin, action = divmod(remainder, lists.actions)
        values[0] = self._bin_centers[bearing_bin]
        return dict(zip(self.inputs, values, strict=True)), action

    def to_arrays(self) -> dict[str, Array]:
        arrays = {
            "inputs": np.array(self.inputs, "S"),
            "beam_angles_deg": np.array([sector.angle_deg for sector in self.sectors]),
            "arrival": np.array(self.arrival),
        } | {name: np.asarray(field) for name, field in self.thresholds._asdict().items()}
        return arrays if self.transitions is None else arrays | {"transitions": self.transitions}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        inputs, arrival = arrays["inputs"].astype(str).tolist(), float(arrays["arrival"])
        fields = [validate_array(arrays[name], dtype, (None,)) for name, dtype in _DTYPES.items()]
        readings, limits, lines, strides, bearings = fields
        actions = int(arrays["actions"])
        check_consistency(inputs[:2] == [BEARING, DISTANCE], all(map(parse_sector, inputs[2:])))
        if (transitions := arrays.get("transitions")) is not None:
            transitions = validate_array(transitions, np.uint8, (2, actions, _ACTION_COUNT))
            check_consistency(0 < actions < 256, transitions < actions)
            check_consistency(strides[:2] == actions * (len(bearings) - 1), len(strides) > 1)
        check_consistency(0 < arrival < math.inf, transitions is not None or actions in (1, 3))
        check_consistency(len(readings) == len(limits) == len(lines), np.isfinite(limits))
        check_consistency(len(inputs) <= _MAX_INPUTS, np.bincount(readings) <= MAX_BOUNDARIES)
        check_consistency(readings < len(inputs), lines < len(strides))
        check_consistency(0 < len(strides) <= MAX_BOUNDARIES, strides > 0)
        check_consistency(1 < len(bearings) < 100, abs(bearings) < 100, np.diff(bearings) > 0)
        thresholds = make_thresholds(readings, limits, lines, strides, bearings, actions)
        return cls(inputs, thresholds, arrival, transitions)
