"""The command that writes a policy or a navigator as source."""

from pathlib import Path
from typing import Annotated
lazy from zipfile import is_zipfile

from typer import Argument, Option

import qrover
from qrover.cli import options as o
from qrover.cli.console import print_result, show_progress
from qrover.core.errors import InputError
from qrover.export.sizes import format_size
from qrover.runs.run_directory import FILES
lazy from qrover.ros.node_file import export_node


def export(
    run: Annotated[Path, Argument(metavar="RUN", help="A run directory, or an agent's file.")],
    to: Annotated[
        str | None, Option(metavar="c|python|ros2", help="Default: from the suffix of --out.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Default: policy.h, policy.py or qrover_node.py.")
    ] = None,
    max_size: Annotated[
        str | None, Option(metavar="SIZE", help="The flash that the export may take, such as 64KB.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Export a policy that is not ready for a robot.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Write a C header, a module for Python or MicroPython, or a ROS 2 node."""
    if to and to.lower() == "ros2":
        if max_size:
            raise InputError("--max-size applies to --to c and --to python, got --to ros2")
        path = export_node(run, out, force)
        hint = f"{path}: start it with ROS 2's own Python, as `python3 {path}`"
        print_result(as_json, {"path": str(path), "language": "ros2"}, hint)
        return
    is_agent = run.name not in FILES and (run.suffix == ".npz" or is_zipfile(run.expanduser()))
    source = qrover.Agent.load(run) if is_agent else qrover.load(run)
    with show_progress():
        exported = qrover.export_policy(source, out, to, force=force, max_size=max_size)
    size = format_size(exported.size)
    if exported.language == "c":
        size = f"at most {size} of flash, of which {format_size(exported.table_size)} is the table"
    print_result(
        as_json,
        exported._asdict() | {"path": str(exported.path)},
        f"{exported.path}: {size}",
        f"Readings: {', '.join(exported.inputs) or 'none'}",
    )
