"""The command that estimates a robot file from a bag."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import qrover
from qrover.cli import options
from qrover.cli.console import print_result, show_progress
lazy from qrover.calibration.calibrate import Calibration

_Topic = Annotated[
    str | None,
    Option(metavar="TOPIC", help="Needed only if several fit.", rich_help_panel="Topics"),
]


def calibrate(
    bag: Annotated[
        Path, Argument(metavar="BAG", help="A .bag, .db3 or .mcap file, or a ROS 2 bag directory.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The robot file to write.")] = Path(
        "robot.yaml"
    ),
    robot: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE", help="Supplies what the bag cannot show, such as the footprint."
        ),
    ] = None,
    cmd_vel: _Topic = None,
    odom: _Topic = None,
    scan: _Topic = None,
    as_json: options.Json = False,
) -> None:
    """Estimate a robot's limits, latency, slip and lidar geometry from a bag of teleoperation."""
    with show_progress():
        result = qrover.calibrate(bag, out, robot=robot, cmd_vel=cmd_vel, odom=odom, scan=scan)
    summary = {
        "values": result.values,
        "status": {key: estimate.status for key, estimate in result.estimates.items()},
        "unobserved": result.unobserved,
        "topics": result.topics._asdict(),
        "path": str(result.path),
        "plot": str(result.plot_path),
    }
    print_result(as_json, summary, *_format_lines(result))


def _format_lines(result: Calibration) -> list[str]:
    width = max(map(len, result.estimates))
    sections: dict[str, list[str]] = {"measured": [], "lower_bound": [], "unobserved": []}
    for key, estimate in result.estimates.items():
        value = getattr(result.robot, key)
        text = str(value).lower() if isinstance(value, bool) else f"{value:g}"
        if estimate.status == "lower_bound" and value != estimate.value:
            text += f" as given, and at least {estimate.value:g}"
        elif estimate.status == "unobserved":
            text += " as given" if key in result.values else " by default"
        reason = f" ({estimate.reason})" if estimate.reason else ""
        sections[estimate.status].append(f"  {key:<{width}}  {text}{reason}")
    titles = {
        "measured": "Measured:",
        "lower_bound": "Limits that were not reached, so these are lower bounds:",
        "unobserved": "Not observed; check these before driving:",
    }
    lines = [f"Topics: {', '.join(repr(topic) for topic in result.topics if topic)}"]
    for status, rows in sections.items():
        lines += [titles[status], *rows] if rows else []
    return [*lines, f"Robot file: {result.path}", f"Plot: {result.plot_path}"]
