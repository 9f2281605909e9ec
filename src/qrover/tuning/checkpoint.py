"""The file from which a stopped study resumes.

A study's jobs follow from its seed and the results so far. So a checkpoint holds only those
results, in order, and the artifacts still in use. Resuming tells the results to a new study
without running their jobs.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from qrover.core.arrays import Array, validate_array
from qrover.core.errors import InputError, warn
from qrover.core.file_io import check_consistency, read_arrays, wrap_read_errors, write_arrays
from qrover.core.metrics import COLLIDED
from qrover.learning.warm_start import restore_warm_start
from qrover.runs.policy_loading import load_policy
from qrover.runs.run_directory import CHECKPOINT, acquire_run_directory
from qrover.tasks.task import Task
from qrover.tuning.jobs import JobArtifacts, JobContext, JobResult

RESTART_HINT = "delete it to restart"

# From attribute names to the keys in the file.
_RESULT_KEYS = {
    "steps": "steps",
    "settings": "settings",
    "evaluation_stats": "checks",
    "training_stats": "practice",
    "shares_experience": "pools",
    "error": "error",
    "size": "size",
}
_WARM_START_KEYS = {"warm_start": "heritage", "experience": "experience"}
_SCALAR_FIELDS = TypeAdapter(
    tuple[int, int, dict[str, Any], bool, str | None], config={"defer_build": True}
)
_MAX_STATISTIC = 1e100  # Squares of larger values would overflow.
_MAX_EPISODE_COUNT = 2**53


class Checkpoint(NamedTuple):
    results: list[JobResult]
    artifacts: dict[int, JobArtifacts]  # By trial number.


class CheckpointFile(NamedTuple):
    """`request` holds, as JSON values, every argument on which the study's jobs depend."""

    path: Path
    request: Mapping[str, Any]

    def write_checkpoint(self, checkpoint: Checkpoint) -> None:
        results = [
            {key: getattr(result, name) for name, key in _RESULT_KEYS.items()}
            for result in checkpoint.results
        ]
        text = json.dumps({"request": self.request, "outcomes": results}, default=np.ndarray.tolist)
        arrays = {"record": np.frombuffer(text.encode(), np.uint8)}
        for number, artifacts in checkpoint.artifacts.items():
            groups = {"policy": artifacts.policy.to_arrays() | {"q": artifacts.q}}
            for name, key in _WARM_START_KEYS.items():
                if warm_start := getattr(artifacts, name):
                    groups[key] = warm_start.to_arrays()
            for key, group in groups.items():
                arrays |= {f"{number} {key} {name}": array for name, array in group.items()}
        write_arrays(self.path, arrays, compress=False)

    def read_checkpoint(self, context: JobContext) -> Checkpoint:
        """Return the validated content, which is empty if the file does not exist."""
        if not self.path.exists():
            return Checkpoint([], {})
        arrays = read_arrays(self.path)
        with wrap_read_errors(self.path, RESTART_HINT):
            record = json.loads(arrays.pop("record").tobytes())
            self._check_request(record["request"])
            trials: dict[int, dict[str, dict[str, Array]]] = defaultdict(lambda: defaultdict(dict))
            for array_name, array in arrays.items():
                number, key, name = array_name.split(maxsplit=2)
                trials[int(number)][key][name] = array
            return Checkpoint(
                [_parse_result(fields, context) for fields in record["outcomes"]],
                {number: _parse_artifacts(groups) for number, groups in trials.items()},
            )

    def _check_request(self, saved_request: Mapping[str, Any]) -> None:
        for name, value in json.loads(json.dumps(self.request)).items():
            if (saved := saved_request[name]) != value:
                is_scalar = not isinstance(value, list | dict)
                values = f" ({saved!r}, not {value!r})" if is_scalar else ""
                raise InputError(
                    f"{self.path} was started with another {name}{values}; pass the original "
                    f"arguments, or {RESTART_HINT}"
                )


def _parse_artifacts(groups: Mapping[str, Mapping[str, Array]]) -> JobArtifacts:
    policy = load_policy(groups["policy"])
    q = validate_array(groups["policy"]["q"], np.float32, policy.shape)
    check_consistency(np.isfinite(q))
    warm_starts = {
        name: restore_warm_start(groups[key], policy)
        for name, key in _WARM_START_KEYS.items()
        if key in groups
    }
    return JobArtifacts(policy, q, **warm_starts)


def _parse_result(fields: Mapping[str, Any], context: JobContext) -> JobResult:
    task = context.task
    result = JobResult(**{name: fields[key] for name, key in _RESULT_KEYS.items()})
    _SCALAR_FIELDS.validate_python(
        (result.steps, result.size, result.settings, result.shares_experience, result.error),
        strict=True,
    )
    check_consistency(len(result.evaluation_stats) in (0, len(context.noise_modes)))
    result.evaluation_stats = [_parse_episode_stats(rows, task) for rows in result.evaluation_stats]
    if result.training_stats is not None:
        result.training_stats = _parse_episode_stats(result.training_stats, task)
    return result


def _parse_episode_stats(rows: Any, task: Task) -> Array:
    expected_shape = (COLLIDED + 1, len(task.episode_stats_dtype.names or ()))
    check_consistency(np.shape(rows) == expected_shape, np.abs(rows) < _MAX_STATISTIC)
    stats = np.array(list(map(tuple, rows)), task.episode_stats_dtype)
    check_consistency(stats["episodes"] >= 0, stats["episodes"] < _MAX_EPISODE_COUNT)
    return stats


@contextmanager
def open_checkpoint_file(
    directory: str | Path | None, request: Mapping[str, Any], resume: bool
) -> Iterator[CheckpointFile | None]:
    """Lock the run `directory` against other writers, and yield its checkpoint file."""
    if directory is None:
        if resume:
            raise InputError("`resume=True` needs `out=`, the directory of the stopped tuning")
        yield None
        return
    path = Path(directory).expanduser() / CHECKPOINT
    with acquire_run_directory(path.parent):
        if path.exists() and not resume:
            raise InputError(
                f"{directory} holds an unfinished tuning; continue it with `resume=True`, or "
                "choose another `out=`"
            )
        if resume and not path.exists():
            warn(f"{directory} has no checkpoint, so the tuning starts from the beginning")
        yield CheckpointFile(path, request)
