"""`export_node`: the ROS 2 node for a run, as one Python file."""

import re
import sys
from pathlib import Path

from qrover.core.errors import InputError
from qrover.core.file_io import GENERATED_MARKER, open_output, wrap_write_errors
from qrover.export.readiness import assess_readiness
from qrover.runs.loading import load
from qrover.tasks.point_goal.task import PointGoal

DEFAULT_NODE_FILE = "qrover_node.py"
_SOURCE_DIRECTORY = Path(__file__).with_name("standalone")
_SIBLING_IMPORT = re.compile(
    r"^from qrover\.ros\.standalone\.(\w+) import (?:\([^)]*\)|.*)\n", re.MULTILINE
)
_PATHS_ASSIGNMENT = 'EXPORTED_PATHS = ("", "", "")'


def export_node(run: str | Path, out: str | Path | None = None, force: bool = False) -> Path:
    """Write a ROS 2 node that drives with the navigator saved in the directory `run`.

    The file runs on the ROS distribution's Python, and starts this interpreter as a child process.
    A run that is not ready for a robot is exported only if `force` is true. Returns the path.
    """
    if not isinstance(run, str | Path):
        raise InputError(f"run must be the directory of a saved run, got {type(run).__name__}")
    path = Path(out or DEFAULT_NODE_FILE).expanduser()
    if path.suffix != ".py":
        raise InputError(f"`out=` must end with .py for a ROS 2 node, got {str(path)!r}")
    loaded = load(run)
    if not isinstance(loaded.task, PointGoal):
        raise InputError(
            f"a ROS 2 node requires a navigator, but {run} holds a policy; train on a map "
            "without a goal"
        )
    if not force and (readiness := assess_readiness(loaded.result)).ready is False:
        raise InputError(f"{readiness.summary} To export it anyway, use `force=True`")
    with wrap_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with open_output(path) as file:
        file.write(render_node(Path(run).expanduser().resolve()).encode())
    return path


def render_node(run_directory: Path) -> str:
    """Return the source of the node, with the paths that it needs to start its child process."""
    paths = str(run_directory), sys.executable, str(Path(__file__).parents[2])
    source = _inline_imports("node", set()).replace(
        _PATHS_ASSIGNMENT, f"EXPORTED_PATHS = {paths!a}"
    )
    return f"# {GENERATED_MARKER}. Export it again after upgrading qrover.\n{source}"


def _inline_imports(module: str, included: set[str]) -> str:
    """Return the source of `module`, with each sibling's source in place of its first import."""
    if module in included:
        return ""
    included.add(module)
    source = (_SOURCE_DIRECTORY / f"{module}.py").read_text(encoding="utf-8")
    return _SIBLING_IMPORT.sub(lambda match: _inline_imports(match[1], included), source) + "\n\n"
