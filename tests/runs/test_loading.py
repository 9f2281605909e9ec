import json
from pathlib import Path

import numpy as np
import pytest

import qrover
from qrover import InputError
from qrover.core.file_io import FORMAT, read_arrays, write_arrays

SAVED = Path(__file__).parents[1] / "saved"


@pytest.fixture
def directory(room_run, tmp_path):
    return room_run.save(tmp_path / "run")


def test_moved_run_loads_completely(room_run, directory, tmp_path):
    loaded = qrover.load(directory.rename(tmp_path / "moved"))
    assert (loaded.settings, loaded.result) == (room_run.settings, room_run.result)
    assert np.array_equal(loaded.q, room_run.q)
    assert loaded.sensors == ["x", "y", "heading"]
    score = qrover.evaluate(loaded.policy, loaded.task, noise=True)
    assert score == qrover.evaluate(room_run.policy, room_run.task, noise=True)
    copy = loaded.save(tmp_path / "copy")
    assert (copy / "report.html").read_bytes() == (tmp_path / "moved/report.html").read_bytes()


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*/")), ids=lambda path: f"{path.parent.name}-{path.name}"
)
def test_run_of_released_format_loads_and_reproduces_its_score(path):
    run = qrover.load(path)
    score = qrover.evaluate(run.policy, run.task, episodes=min(run.score.episodes, 300))
    assert abs(score.fitness - run.score.fitness) < 4 * (score.error + run.score.error) + 0.05
    assert run.q.shape == run.policy.shape
    assert len(run.trials) == (run.result["tuning"] or {"trials": 0})["trials"]


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/agent.npz")), ids=lambda path: path.parent.name
)
def test_agent_of_released_format_loads(path):
    agent = qrover.Agent.load(path)
    assert (agent.sensors, agent.steps) == (["left"], 200)
    assert [agent.policy.act({"left": left}) for left in range(4)] == [1, 1, 0, 0]


def test_saved_policy_acts_without_importing_numba(room_run, directory, run_python):
    pose = {"x": 0.5, "y": 0.5, "heading": 2}
    code = (
        f"import sys, qrover; print(qrover.load('run').policy.act({pose}), 'numba' in sys.modules)"
    )
    assert run_python("-c", code).stdout.split() == [str(room_run.policy.act(pose)), "False"]


def test_arrays_are_saved_exactly(tmp_path):
    write_arrays(tmp_path / "q.npz", {"q": np.array([[0.1, -2.5], [1 / 3, 3.0]])})
    with np.load(tmp_path / "q.npz", allow_pickle=False) as arrays:
        assert arrays["q"].tolist() == [[0.1, -2.5], [0.3333333333333333, 3.0]]


def test_run_contains_no_pickle(directory):
    for name in ("policy.npz", "q.npz", "task.npz"):
        with np.load(directory / name, allow_pickle=False) as arrays:
            assert all(array.dtype != object for array in arrays.values())


def test_newer_format_error_names_both_versions(directory):
    result = json.loads((directory / "result.json").read_text())
    (directory / "result.json").write_text(json.dumps(result | {"format": FORMAT + 1}))
    with pytest.raises(InputError, match=f"format {FORMAT + 1}, but .* format {FORMAT};"):
        qrover.load(directory)


@pytest.mark.parametrize("name", ["policy.npz", "result.json", "q.npz"])
def test_truncated_file_is_named(directory, name):
    content = (directory / name).read_bytes()
    (directory / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=f"{name} is .* damaged"):
        qrover.load(directory).q  # noqa: B018


def test_policy_with_short_table_is_rejected(directory):
    arrays = read_arrays(directory / "policy.npz")
    write_arrays(directory / "policy.npz", arrays | {"table": arrays["table"][:-1]})
    with pytest.raises(InputError, match=r"policy\.npz is .* damaged"):
        qrover.load(directory)
