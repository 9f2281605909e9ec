"""A run, and the files that it is saved as."""

import csv
import io
import json
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.file_io import write_arrays, write_text, write_yaml
from qrover.core.metrics import Score
from qrover.learning.policy import Policy
from qrover.runs.run_directory import CHECKPOINT, read_result, replace_run_directory
from qrover.runs.scores import parse_score
lazy from qrover.control.navigator import Navigator
lazy from qrover.core.settings import Settings
lazy from qrover.reports.page import render_report
lazy from qrover.reports.sections import simulate_report_section
lazy from qrover.tasks.point_goal.task import PointGoal
lazy from qrover.tasks.task import Task


class Run:
    """A policy with its settings, task and score.

    `result` is the content of result.json, `q` the (states, actions) action values behind the
    policy, and `trials` has a row for each of a tuner's trials.
    """

    def __init__(
        self, policy: Policy, settings: Settings, result: dict[str, Any], q: Array, task: Task
    ) -> None:
        self.policy, self.settings, self.result = policy, settings, result
        self.q, self.task = q, task
        self.trials: list[dict[str, Any]] = []

    @property
    def steps(self) -> int:
        return int(self.result["steps"])

    @property
    def seed(self) -> int:
        return int(self.result["seed"])

    @property
    def sensors(self) -> list[str]:
        return self.policy.inputs

    @property
    def score(self) -> Score:
        """The score on test episodes, which neither training nor tuning has used."""
        return parse_score(self.result)

    @cached_property
    def navigator(self) -> Navigator:
        """The navigator of a `PointGoal` run, with the run's map, robot and settings."""
        if not isinstance(self.task, PointGoal):
            raise InputError(
                f"the run on {self.task.name} has a policy but no navigator; for one, train on a "
                "map without `goal=`"
            )
        return self.task.create_navigator(self.settings)

    def __repr__(self) -> str:
        return f"<Run on {self.result['task']['name']}: {self.score.headline}>"

    def save(self, folder: str | Path, overwrite: bool = False) -> Path:
        """Write the run directory, and return its path.

        An earlier run in it moves to a numbered sibling, or with `overwrite` is discarded. A
        directory that holds anything else is refused.
        """
        directory = Path(folder).expanduser()
        with replace_run_directory(directory, keep_previous=not overwrite) as staging:
            self._write_files(staging)
        return directory

    def _write_files(self, directory: Path) -> None:
        write_arrays(directory / "policy.npz", self.policy.to_arrays())
        write_arrays(directory / "q.npz", {"q": self.q}, compress=False)
        write_arrays(directory / "task.npz", self.task.to_arrays())
        write_yaml(directory / "settings.yaml", self.settings)
        write_text(directory / "result.json", json.dumps(self.result, indent=2) + "\n")
        page = render_report(self.result, self.settings, self.trials, simulate_report_section(self))
        write_text(directory / "report.html", page)
        if self.trials:
            write_text(directory / "trials.csv", _format_csv(self.trials))


def _format_csv(rows: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


class RunSaveError(InputError):
    """A finished run, `run`, could not be saved in its directory."""

    run: Run


def save_with_fallback(
    run: Run, directory: Path, overwrite: bool = False, resumed: bool = False
) -> None:
    """Save `run`. If that fails, save it in a temporary directory and raise `RunSaveError`.

    `resumed` says that `run` went on from the directory's checkpoint. It then supersedes the run
    that the same tuning saved when it was stopped.
    """
    try:
        run.save(directory, overwrite or (resumed and _is_stopped_stage(directory, run)))
    except InputError as error:
        hint = " and pass `resume=True`" if (directory / CHECKPOINT).exists() else ""
        message = f"{error}; no other directory could take the run, so free disk space{hint}"
        with suppress(InputError, OSError):
            fallback = run.save(Path(tempfile.gettempdir(), f"qrover-{secrets.token_hex(4)}"))
            message = f"{error}; the run is saved in {fallback} instead, so move it from there"
        save_error = RunSaveError(message)
        save_error.run = run
        raise save_error from error


def _is_stopped_stage(directory: Path, run: Run) -> bool:
    """Return whether `directory` holds a stopped tuning with `run`'s task, learner and seed."""
    previous, current = read_result(directory) or {}, json.loads(json.dumps(run.result))
    tuning = previous.get("tuning")
    is_stopped = isinstance(tuning, dict) and bool(tuning.get("stopped_by"))
    return is_stopped and all(
        previous.get(key) == current[key] for key in ("task", "learner", "seed")
    )
