"""The registry of export layouts. A new kind of policy adds one entry and two templates."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from qrover.core.errors import InputError
from qrover.encoders.encoder import UNKNOWN_STATE, GoalEncoder
from qrover.export.layout import ExportLayout
from qrover.export.packing import deduplicate_rows, to_float_bits
from qrover.export.sizes import format_size
from qrover.export.table_layouts import build_bin_layout, build_pose_layout, build_scan_layout
from qrover.learning.policy import Policy, TablePolicy
lazy from qrover.export.navigator_layout import build_navigator_layout
lazy from qrover.export.tile_layout import build_tile_layout

_TABLE_LAYOUTS: dict[str, Callable[..., ExportLayout]] = {  # By the encoder's kind.
    "poses": build_pose_layout,
    "zones": build_scan_layout,
    "bins": build_bin_layout,
}
_POLICY_LAYOUTS: dict[str, Callable[..., ExportLayout]] = {  # By the kind of any other policy.
    "tiles": lambda policy: build_tile_layout(policy),  # Keeps the import lazy.
}


def build_layout(source: Any, max_size: int | None = None) -> ExportLayout:
    """Return what the source code of a policy, a navigator, a run or an agent is generated from.

    Raise `InputError` if the compiled C cannot fit in `max_size` bytes.
    """
    policy = getattr(source, "policy", source)
    if not isinstance(policy, Policy):
        return build_navigator_layout(policy, max_size)
    if getattr(policy, "kind", None) == "navigator" and policy is not source:
        return build_navigator_layout(source.navigator, max_size)
    if isinstance(policy, TablePolicy):
        layout = _build_table_layout(policy)
    elif build := _POLICY_LAYOUTS.get(getattr(policy, "kind", "")):
        layout = build(policy)
    else:
        raise InputError(f"a {type(policy).__name__} cannot be exported; pass its run instead")
    layout = _add_policy_interface(layout, policy)
    if max_size is not None and (size := layout.compute_flash_size()) > max_size:
        raise InputError(
            f"`max_size=` is {format_size(max_size)}, but the policy takes {format_size(size)}; "
            "tune with that limit to learn a smaller one"
        )
    return layout


def compute_flash_size(policy: Policy) -> int:
    """Return an upper bound on the size of the compiled C export, in bytes."""
    return build_layout(policy).compute_flash_size()


def compute_export_size(task: Any, policy: Any, max_size: int | None = None) -> int:
    """As `compute_flash_size`, for any task. A navigator's routes are simplified to `max_size`."""
    if getattr(policy, "kind", None) != "navigator":
        return compute_flash_size(policy)
    return build_layout(task.create_navigator(policy.settings), max_size).compute_flash_size()


def _build_table_layout(policy: TablePolicy) -> ExportLayout:
    """With a ranking, the table holds indices into `ranking`: the action, then all by value."""
    table, arrays = policy.table, {}
    if policy.ranking is not None:
        arrays["ranking"], table = deduplicate_rows(np.column_stack([table, policy.ranking]))
    layout = _TABLE_LAYOUTS[policy.encoder.kind](policy.encoder, table)
    has_goal = isinstance(policy.encoder, GoalEncoder)
    constants = {
        "fallback": int(table[UNKNOWN_STATE]),
        "fallback_column": int(policy.table[UNKNOWN_STATE]),
        "has_goal": has_goal,
        "has_masks": not has_goal,
    }
    return layout._replace(arrays=layout.arrays | arrays, constants=layout.constants | constants)


def _add_policy_interface(layout: ExportLayout, policy: Any) -> ExportLayout:
    """Add what policy.h.jinja and policy.py.jinja need: the input names and the actions."""
    choices, c_arrays = policy.choices, dict(layout.c_arrays)
    constants = (
        dict.fromkeys(("has_goal", "has_masks", "selects_with_mask", "has_floats"), False)
        | layout.constants
    )
    if choices.ndim > 1 or choices.dtype.kind not in "iu" or np.abs(choices).max() >= 2**30:
        c_arrays["values"], constants["has_floats"] = to_float_bits(choices), True
    elif not np.array_equal(choices, np.arange(len(choices))):
        c_arrays["choices"] = choices.astype(int) - int(choices.min())
    # The round trip converts subclasses of str, whose repr could be anything.
    constants |= {"inputs": json.loads(json.dumps(policy.inputs)), "choices": choices}
    return layout._replace(c_arrays=c_arrays, constants=constants)
