"""`calibrate`: from a bag of teleoperation to a robot file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from qrover.calibration.estimates import Estimate, mark_unobserved
from qrover.calibration.lidar import estimate_lidar
from qrover.calibration.motion import AxisFit, estimate_motion, fit_axes
from qrover.calibration.recording import read_recording
from qrover.calibration.robot_file import check_unedited, format_robot_file
from qrover.calibration.topics import Topics, select_topics
from qrover.core.errors import InputError, warn
from qrover.core.file_io import check_replaceable, wrap_write_errors, write_text
from qrover.core.validation import read_yaml
from qrover.logs.bag import open_bag
from qrover.robot.spec import ROBOTS, Robot, load_robot
lazy from qrover.reports.calibration_plot import VelocityTrace, plot_calibration

_DECIMALS = 3
_WATCHDOG_TEST_S = 2.0  # A pause in the commands this long would trigger any usual watchdog.


@dataclass(frozen=True)
class Calibration:
    """The result of `calibrate`.

    `values` holds the keys of the robot file, and `robot` is that file as loaded. `estimates`
    gives each key's status: "measured", "lower_bound" or "unobserved".
    """

    robot: Robot
    values: dict[str, Any]
    estimates: dict[str, Estimate]
    topics: Topics
    path: Path | None
    plot_path: Path | None

    @property
    def unobserved(self) -> dict[str, str]:
        """The reason for each key that the bag did not determine, lower bounds included."""
        estimates = self.estimates.items()
        return {key: each.reason for key, each in estimates if each.status != "measured"}


def calibrate(
    bag: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    robot: str | Path | Mapping[str, Any] | None = None,
    cmd_vel: str | None = None,
    odom: str | None = None,
    scan: str | None = None,
) -> Calibration:
    """Estimate a robot's limits, latency, slip and lidar geometry from a ROS 1 or ROS 2 bag.

    `out` is the robot file to write; a plot of measured against modeled velocity is written
    beside it. `robot`, a built-in name, a robot file or a dict, supplies the keys that the bag
    does not determine, such as the footprint. `cmd_vel`, `odom` and `scan` name topics, and are
    needed only if the bag has several candidates.
    """
    path = plot_path = None
    if out is not None:
        path = Path(out).expanduser()
        if path.suffix.lower() not in (".yaml", ".yml"):
            raise InputError(f"`out=` must end in .yaml or .yml, got {str(out)!r}")
        plot_path = path.with_name(f"{path.stem}-calibration.png")
        check_unedited(path)
        check_replaceable(plot_path)
    base_values = {} if robot is None else _read_base_values(robot)
    with open_bag(bag) as opened:
        topics = select_topics(opened, cmd_vel, odom, scan)
        recording = read_recording(opened, topics)
        lidar = estimate_lidar(opened, topics.scan, recording.base_frame)
    fits = fit_axes(recording)
    _check_watchdog(fits)
    estimates = estimate_motion(fits) | lidar
    if base_values.keys().isdisjoint(("radius_m", "footprint")):
        estimates |= mark_unobserved("no bag shows the body; set this or footprint", "radius_m")
    estimates = {key: _round_estimate(estimate) for key, estimate in estimates.items()}
    values = _merge_values(base_values, estimates)
    calibrated = load_robot({"name": path.stem if path else Path(bag).stem} | values)
    result = Calibration(calibrated, values, estimates, topics, path, plot_path)
    if path and plot_path:
        with wrap_write_errors(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        plot_calibration({name: _build_trace(fit) for name, fit in fits.items()}, plot_path)
        write_text(path.resolve(), format_robot_file(values, estimates))
    return result


def _read_base_values(source: str | Path | Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys that a robot file states, without the defaults of those that it omits."""
    values = load_robot(source).model_dump(mode="json")
    if isinstance(source, str | Path):
        source = read_yaml(ROBOTS.get(str(source), Path(source).expanduser()))
    return {key: values[key] for key in dict(source) if key != "name"}


def _round_estimate(estimate: Estimate) -> Estimate:
    if isinstance(estimate.value, float):
        return estimate._replace(value=round(float(estimate.value), _DECIMALS) + 0.0)
    return estimate


def _merge_values(base_values: dict[str, Any], estimates: dict[str, Estimate]) -> dict[str, Any]:
    """A measurement overrides a stated value, which overrides a lower bound."""
    measured, bounded = (
        {key: each.value for key, each in estimates.items() if each.status == status}
        for status in ("measured", "lower_bound")
    )
    return bounded | base_values | measured


def _check_watchdog(fits: dict[str, AxisFit]) -> None:
    """Warn if the base was seen to keep moving without commands."""
    for fit in fits.values():
        if math.isinf(fit.model.timeout) and fit.is_worse(
            fit.model._replace(timeout=_WATCHDOG_TEST_S)
        ):
            warn(
                f"the base kept moving for over {_WATCHDOG_TEST_S:g} s after cmd_vel stopped, so "
                "it will not stop if its controller dies; enable the driver's command timeout"
            )
            return


def _build_trace(fit: AxisFit) -> VelocityTrace:
    axis = fit.axis
    return VelocityTrace(
        axis.command_times,
        axis.commands,
        axis.times,
        axis.velocities,
        axis.simulate_velocities(fit.model),
    )
