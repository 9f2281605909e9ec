"""Opening a run directory, whose files are untrusted. It imports no Numba."""

import csv
import io
import json
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import yaml
from pydantic import BaseModel, Field, TypeAdapter

from qrover.core.arrays import Array, validate_array
from qrover.core.errors import InputError
from qrover.core.file_io import (
    check_consistency,
    check_format,
    read_arrays,
    read_bytes,
    wrap_read_errors,
)
from qrover.core.validation import MAX_YAML_BYTES, NoAliasComposer
from qrover.learning.registry import LEARNERS
from qrover.runs.migration import upgrade_policy_arrays
from qrover.runs.policy_loading import load_policy
from qrover.runs.run import Run
from qrover.runs.run_directory import FILES, MAX_TEXT_BYTES, resolve_run_file
lazy from qrover.tasks.registry import restore_task
lazy from qrover.tasks.task import Task


class _TaskSchema(BaseModel):
    kind: str
    name: str
    robot: dict[str, Any] | None = None  # A string would be read as a path.


class _TuningSchema(BaseModel):
    train_steps: int | None


class _ResultSchema(BaseModel):
    """The part of result.json, beside the score, that commands rely on."""

    steps: int = Field(ge=0, lt=2**63)
    seed: int = Field(ge=0)
    states: int = Field(ge=0, lt=2**63)
    learner: Literal[tuple(LEARNERS)]  # type: ignore[valid-type]
    task: _TaskSchema
    tuning: _TuningSchema | None


class _SettingsLoader(NoAliasComposer, yaml.SafeLoader):
    pass


class SavedRun(Run):
    """A run that reads `q`, `task` and `trials` from its directory on first use."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.absolute()
        with wrap_read_errors(resolve_run_file(directory, "result.json")) as path:
            text = read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
            self.result = json.loads(text)
            check_format(self.result["format"], path)
            for schema in (_ResultSchema, type(self.score)):
                TypeAdapter(schema).validate_json(text, strict=True)
            repr(self)  # Raises if a number cannot be formatted.
        with wrap_read_errors(resolve_run_file(directory, "settings.yaml")) as path:
            self.settings = {**yaml.load(read_bytes(path, MAX_YAML_BYTES), _SettingsLoader)}
        with wrap_read_errors(resolve_run_file(directory, "policy.npz")) as path:
            self.policy = load_policy(upgrade_policy_arrays(read_arrays(path), self.result))

    @cached_property
    def q(self) -> Array:  # type: ignore[override]
        with wrap_read_errors(resolve_run_file(self.directory, "q.npz")) as path:
            q = validate_array(read_arrays(path)["q"], np.float32, self.policy.shape)
            check_consistency(np.isfinite(q))
            return q

    @cached_property
    def task(self) -> Task:  # type: ignore[override]
        arrays = read_arrays(resolve_run_file(self.directory, "task.npz"))
        with wrap_read_errors(f"the task in {self.directory}"):
            return restore_task(self.result["task"], arrays)

    @cached_property
    def trials(self) -> list[dict[str, Any]]:  # type: ignore[override]
        if not self.result["tuning"]:
            return []
        with wrap_read_errors(resolve_run_file(self.directory, "trials.csv")) as path:
            text = read_bytes(path, MAX_TEXT_BYTES).decode("utf-8-sig")
            rows = csv.DictReader(io.StringIO(text))
            return [{name: _parse_csv_cell(cell) for name, cell in row.items()} for row in rows]

    def _write_files(self, directory: Path) -> None:
        for name in FILES:
            if name != "trials.csv" or self.result["tuning"]:
                if not (path := resolve_run_file(self.directory, name)).is_file():
                    raise InputError(f"{path} is missing; copy or save the run again")
                shutil.copyfile(path, directory / name)


def _parse_csv_cell(cell: str) -> Any:
    """Return the value that `csv.writer` wrote as `cell`."""
    try:
        return json.loads(cell)
    except ValueError:
        return {"": None, "True": True, "False": False}.get(cell, cell)


def load(folder: str | Path) -> Run:
    """Open a run directory. Nothing in it is executed."""
    directory = Path(folder).expanduser()
    if not directory.exists():
        raise InputError(f"the run directory {directory} does not exist; check the path")
    if not directory.is_dir():
        raise InputError(f"{directory} is a file; name the run's directory")
    if not resolve_run_file(directory, "result.json").exists():
        raise InputError(f"{directory} is not a run directory: it has no result.json")
    return SavedRun(directory)
