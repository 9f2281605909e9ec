import pytest

import qrover
from qrover.tasks.gym.hints import TileHints

OPTIONS = {"task": "gym:CartPole-v1", "learner": "tiles", "steps": 8000, "workers": 1}


def test_last_trial_has_the_experience_of_all(monkeypatch, tmp_path, on_job, assert_same_run):
    monkeypatch.setattr(qrover.Gym, "get_tuning_hints", lambda *_: TileHints())
    step_counts = []

    def count_steps(study):
        step_counts.append(study.trials[-1].artifacts.warm_start.steps)
        step_counts.append(sum(trial.training_steps for trial in study.trials))

    on_job(10, count_steps)
    run = qrover.tune(**OPTIONS)
    assert (run.result["tuning"]["strategy"], len(run.trials)) == ("continuation", 10)
    assert run.trials[0]["alpha"] == qrover.defaults("gym:CartPole-v1", "tiles")["alpha"]
    assert step_counts[0] == pytest.approx(step_counts[1], rel=0.01)
    assert step_counts[0] > 0.85 * run.steps

    on_job(4)
    with pytest.warns(qrover.Note, match="Ctrl-C"):
        qrover.tune(**OPTIONS, out=tmp_path)
    assert_same_run(qrover.tune(**OPTIONS, out=tmp_path, resume=True), run)
