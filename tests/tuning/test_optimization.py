"""Stopping and resuming a tuning."""

import json

import numpy as np
import pytest

import qrover
from qrover import InputError, Note
from qrover.tuning.optimization import Optimizer

pytestmark = pytest.mark.filterwarnings("ignore::qrover.Note")
LAKE = "gym:FrozenLake-v1"


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (LAKE, {"learner": "q", "steps": 200_000}),
        (LAKE, {"learner": "model", "steps": 200_000}),
        (LAKE, {"tuner": "genetic", "steps": 200_000}),
        (LAKE, {"target": "settings", "steps": 400_000}),
        ("gym:CartPole-v1", {"learner": "model", "steps": 30_000, "workers": 1}),
        ("room3", {"learner": "q", "steps": 1_000_000}),
        ("room3", {"steps": 2_000_000, "cold": True}),
    ],
)
def test_resumed_tuning_equals_uninterrupted_one(
    task, options, tmp_path, monkeypatch, on_job, assert_same_run
):
    expected, directory = qrover.tune(task, **options), tmp_path / "run"
    for job_count in (3, len(expected.trials) * 3 // 4):
        on_job(job_count)
        qrover.tune(task, out=directory, resume=True, **options)
        stopped = qrover.load(directory)
        assert stopped.result["tuning"]["stopped_by"] == "Ctrl-C"
        assert len(stopped.trials) <= job_count
    job_counts = []
    monkeypatch.setattr(
        Optimizer, "on_job_complete", lambda self: job_counts.append(len(self.study.results))
    )
    assert_same_run(qrover.tune(task, out=directory, resume=True, **options), expected)
    assert job_counts[0] == job_count + 1
    assert not (directory / "checkpoint.npz").exists()
    assert list(tmp_path.iterdir()) == [directory]


def test_checkpoint_is_kept_and_rejects_other_arguments(tmp_path):
    options = {"task": LAKE, "steps": 100_000, "out": tmp_path}
    with pytest.warns(Note, match="stopped by the time limit"):
        assert len(qrover.tune(**options, seconds=1e-9).trials) == 1
    with pytest.raises(InputError, match="`resume=True`"):
        qrover.tune(**options)
    with pytest.raises(InputError, match=r"started with another seed \(0, not 1\)"):
        qrover.tune(**options, seed=1, resume=True)
    with np.load(tmp_path / "checkpoint.npz") as arrays:
        assert {"1 policy q", "1 heritage episodes", "1 experience episodes"} <= arrays.keys()
        (result,) = json.loads(arrays["record"].tobytes())["outcomes"]
    assert result.keys() == {"steps", "settings", "checks", "practice", "pools", "error", "size"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_interrupted_tuning_keeps_finished_run_unless_overwritten(overwrite, tmp_path, on_job):
    finished = qrover.tune(LAKE, steps=20_000, out=tmp_path / "run")
    on_job(2)
    qrover.tune(LAKE, steps=20_000, seed=1, out=tmp_path / "run", overwrite=overwrite)
    assert qrover.load(tmp_path / "run").seed == 1
    siblings = [qrover.load(path).result for path in tmp_path.iterdir() if path.name != "run"]
    assert siblings == ([] if overwrite else [json.loads(json.dumps(finished.result))])


def test_interrupted_final_training_returns_best_trial(tmp_path, monkeypatch, assert_same_run):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    options = {"task": LAKE, "target": "settings", "steps": 100_000}
    with monkeypatch.context() as patch:
        patch.setattr("qrover.tuning.tune.train_for_steps", raise_interrupt)
        assert qrover.tune(**options, out=tmp_path).result["tuning"]["stopped_by"] == "Ctrl-C"
    assert_same_run(qrover.tune(**options, out=tmp_path, resume=True), qrover.tune(**options))
