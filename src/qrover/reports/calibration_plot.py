"""A plot of measured against modeled velocity."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qrover.core.arrays import Array
from qrover.core.file_io import GENERATED_MARKER, open_output

_UNITS = {"linear": "m/s", "angular": "rad/s"}
_DETAIL_S = 6.0
_MAX_HOLD_S = 1.0  # A longer pause in the commands is drawn as a gap.


class VelocityTrace(NamedTuple):
    """`commands` are at `command_times`; `measured` and `modeled` are at `times`, in seconds."""

    command_times: Array
    commands: Array
    times: Array
    measured: Array
    modeled: Array


def plot_calibration(traces: Mapping[str, VelocityTrace], path: Path) -> None:
    """Write a PNG with a row for each axis: the whole recording, and its most varied seconds."""
    figure = Figure(figsize=(13, 0.6 + 2.8 * len(traces)), dpi=110, layout="constrained")
    rows = figure.subplots(len(traces), 2, squeeze=False, sharey="row", width_ratios=(2, 1))
    for (overview, detail), (name, trace) in zip(rows, traces.items(), strict=True):
        start = _find_max_variance_window(trace)
        _draw_trace(overview, trace, marker_size=1.5)
        _draw_trace(detail, trace, marker_size=3.5)
        error = np.sqrt(np.mean((trace.measured - trace.modeled) ** 2))
        overview.axvspan(start, start + _DETAIL_S, color="0.9", zorder=0)
        overview.set_title(f"{name.capitalize()} velocity: RMS error {error:.3f} {_UNITS[name]}")
        overview.set(xlim=(trace.times[0], trace.times[-1]), ylabel=_UNITS[name])
        detail.set(xlim=(start, start + _DETAIL_S), title="The shaded interval")
    handles, labels = rows[0, 1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    with open_output(path) as file:
        figure.savefig(file, format="png", metadata={"Software": GENERATED_MARKER})


def _draw_trace(axes: Axes, trace: VelocityTrace, marker_size: float) -> None:
    starts = trace.command_times
    ends = np.minimum(np.append(starts[1:], np.inf), starts + _MAX_HOLD_S)
    after_end = np.where(ends < np.append(starts[1:], np.inf), np.nan, trace.commands)
    axes.plot(
        np.column_stack([starts, ends, ends]).ravel(),
        np.column_stack([trace.commands, trace.commands, after_end]).ravel(),
        color="0.55", linewidth=0.8, label="commanded",
    )  # fmt: skip
    axes.plot(
        trace.times, trace.measured, ".", color="tab:blue", markersize=marker_size, label="measured"
    )
    axes.plot(trace.times, trace.modeled, color="tab:orange", linewidth=1, label="modeled")
    axes.set_xlabel("time (s)")


def _find_max_variance_window(trace: VelocityTrace) -> float:
    """Return the start of the window in which the modeled velocity changes most."""
    variation = np.cumsum(abs(np.diff(trace.modeled, prepend=trace.modeled[0])))
    at_end = np.interp(trace.times + _DETAIL_S, trace.times, variation)
    return float(trace.times[np.argmax(at_end - variation)])
