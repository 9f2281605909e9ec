"""Agent files. Format 1 has its own names for arrays and fields, which this module translates."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from qrover.agent.online_model_kernels import (
    MODEL_STATS_DTYPE,
    STATE_ACTION_DTYPE,
    SUCCESSOR_DTYPE,
)
from qrover.agent.options import AgentState
from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.file_io import read_arrays, write_arrays

_METADATA_KEY = "agent"
# From the name in the code to the stored one, where they differ.
_STORED_ARRAY_KEYS = {
    "replay_buffer": "history",
    "successors": "edges",
    "model_stats": "book",
    "full_q": "full",
    "projected_q": "few",
    "correlation_keys": "levels",
    "reward_stats": "rewards",
    "moments": "sums",
}
_STORED_STATE_KEYS = {
    "selected_sensors": "in_use",
    "auto_bin_count": "bins",
    "termination_count": "endings",
    "change_steps": "changes",
    "last_switch_step": "settled_at",
    "next_selection_step": "review_at",
    "reward_range": "usual_rewards",
    "next_alarm_step": "check_at",
    "false_alarm_count": "false_alarms",
    "pending_step": "pending",
}
# For each structured array: its type in the code, and the stored names of its fields in order.
_STORED_FIELDS = {
    "pairs": (STATE_ACTION_DTYPE, "tries reward squares endings followed strain since edge edges"),
    "successors": (SUCCESSOR_DTYPE, "after link count"),
    "model_stats": (
        MODEL_STATS_DTYPE,
        "seed gamma epsilon states edges cursor change unrest action held_until rise rise_since "
        "fall fall_since squares repeats noise varied repeated fickle low high running_low "
        "running_high hope",
    ),
}


class SavedAgent(NamedTuple):
    sensors: Mapping[str, Any]
    options: Mapping[str, Any]
    state: AgentState
    last_observation: list[float]
    arrays: Mapping[str, Array]


def _rename_keys[Value](values: Mapping[str, Value], names: Mapping[str, str]) -> dict[str, Value]:
    return {names.get(key, key): value for key, value in values.items()}


def _invert_mapping(names: Mapping[str, str]) -> dict[str, str]:
    return {stored: name for name, stored in names.items()}


def _build_stored_dtype(key: str) -> np.dtype[Any]:
    dtype, stored_names = _STORED_FIELDS[key]
    return np.dtype([(name, dtype[index]) for index, name in enumerate(stored_names.split())])


def write_agent_file(path: Path, saved: SavedAgent) -> None:
    metadata = {
        "sensors": saved.sensors,
        "options": saved.options,
        "progress": _rename_keys(asdict(saved.state), _STORED_STATE_KEYS),
        "last": saved.last_observation,
    }
    arrays = {_METADATA_KEY: np.array(json.dumps(metadata)), **saved.arrays}
    for key in _STORED_FIELDS.keys() & arrays:
        arrays[key] = arrays[key].view(_build_stored_dtype(key))
    write_arrays(path, _rename_keys(arrays, _STORED_ARRAY_KEYS))


def read_agent_file(path: Path) -> SavedAgent:
    """Read a file that `write_agent_file` wrote. Call this within `wrap_read_errors`."""
    arrays = _rename_keys(read_arrays(path), _invert_mapping(_STORED_ARRAY_KEYS))
    if _METADATA_KEY not in arrays:
        raise InputError(f"{path} does not hold an agent; pass a file written by Agent.save")
    metadata = json.loads(str(arrays.pop(_METADATA_KEY)))
    for key in _STORED_FIELDS.keys() & arrays:
        stored = arrays[key].astype(_build_stored_dtype(key), casting="equiv")
        arrays[key] = stored.view(_STORED_FIELDS[key][0])
    fields = _rename_keys(metadata["progress"], _invert_mapping(_STORED_STATE_KEYS))
    state = TypeAdapter(AgentState).validate_python(fields)
    return SavedAgent(metadata["sensors"], metadata["options"], state, metadata["last"], arrays)
