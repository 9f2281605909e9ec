"""`export_policy`: from a policy, a run or an agent to a source file."""

from pathlib import Path
from typing import Any, NamedTuple

from qrover.core.errors import InputError, format_unknown_name
from qrover.core.file_io import check_replaceable, open_output, wrap_read_errors, wrap_write_errors
from qrover.export.codegen import SUFFIXES, render_source
from qrover.export.readiness import assess_readiness
from qrover.export.registry import build_layout
from qrover.export.sizes import parse_size
from qrover.learning.policy import Policy


class Export(NamedTuple):
    """Sizes are in bytes. `size` is an upper bound on the compiled C, or the Python file's size."""

    path: Path
    language: str
    size: int
    table_size: int
    inputs: list[str]


def export_policy(
    policy: Any,
    out: str | Path | None = None,
    to: str | None = None,
    force: bool = False,
    max_size: int | str | None = None,
) -> Export:
    """Write a policy or a navigator, or that of a run or an agent, as C or Python source.

    `to` is "c" or "python". It defaults to the language of the suffix of `out`, and `out` to
    policy.h or policy.py. An earlier export is replaced, but no other file. A run that is not
    ready for a robot is exported only if `force` is true. `max_size`, in bytes or as text such as
    "64KB", limits the size of the compiled C; a navigator's routes are simplified to fit.
    """
    controller = getattr(policy, "policy", policy)
    if not isinstance(controller, Policy) and not hasattr(controller, "compute_command"):
        raise InputError(
            f"policy must be a Policy, a Navigator, a Run or an Agent, got "
            f"{type(policy).__name__}; qrover.load opens a run directory"
        )
    language = _resolve_language(to, Path(out or "").suffix.lower())
    path = Path(out or f"policy{SUFFIXES[language]}").expanduser()
    check_replaceable(path)
    robot = None
    if result := getattr(policy, "result", None):
        with wrap_read_errors("the run's result.json"):
            readiness, robot = assess_readiness(result), result["task"].get("robot")
            robot = robot and {key: float(robot[key]) for key in ("step_m", "turn_deg")}
            max_size = (result["tuning"] or {}).get("max_size") if max_size is None else max_size
        if readiness.ready is False and not force:
            raise InputError(f"{readiness.summary} To export it anyway, use `force=True`")
    layout = build_layout(policy, None if max_size is None else parse_size("max_size", max_size))
    source = render_source(layout, language, robot)
    with wrap_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with open_output(path) as file:
        file.write(source.text.encode())
    return Export(path, language, source.size, source.table_size, layout.constants["inputs"])


def _resolve_language(to: str | None, suffix: str) -> str:
    implied = next((language for language in SUFFIXES if SUFFIXES[language] == suffix), None)
    if to is None:
        if implied is None:
            raise InputError("the export needs a language: give `to='c'` or `to='python'`")
        return implied
    if (language := str(to).lower()) == "ros2":
        raise InputError("a ROS 2 node is written by qrover.export_node(run_directory)")
    if language not in SUFFIXES:
        raise InputError(format_unknown_name("language", to, [*SUFFIXES, "ros2"]))
    if implied not in (None, language):
        raise InputError(f"`out=` must end with {SUFFIXES[language]} for {language}, got {suffix}")
    return language
