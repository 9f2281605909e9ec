import numpy as np
import pytest

from qrover.tuning.optimization import Optimizer


@pytest.fixture
def assert_same_run():
    def compare_runs(run, other):
        assert (run.trials, run.settings, run.score) == (other.trials, other.settings, other.score)
        assert (run.steps, run.result["curve"]) == (other.steps, other.result["curve"])
        assert np.array_equal(run.q, other.q)

    return compare_runs


@pytest.fixture
def on_job(monkeypatch):
    """Call `on_job(count, callback)` to run `callback(study)` once, after the count-th job."""
    original, callbacks = Optimizer.on_job_complete, {}

    def on_job_complete(optimizer):
        original(optimizer)
        if callback := callbacks.pop(len(optimizer.study.results), None):
            callback(optimizer.study)

    def raise_interrupt(_):
        raise KeyboardInterrupt

    def register_callback(job_count, callback=raise_interrupt):
        callbacks[job_count] = callback

    monkeypatch.setattr(Optimizer, "on_job_complete", on_job_complete)
    return register_callback
