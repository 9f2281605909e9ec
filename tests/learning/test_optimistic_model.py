import pytest

import qrover


def step_with_free_idling(state, action, random):
    """Action 0 idles for free. Of the two that cost 0.1, one advances and one goes back by 2."""
    if action == 0:
        return state, 0.0, False
    next_state = state + 1 if action == 1 + state % 2 else max(state - 2, 0)
    return next_state, 10.0 if next_state == 30 else -0.1, next_state == 30


def test_free_idling_does_not_stop_exploration():
    task = qrover.CompiledTask(lambda random: 0, step_with_free_idling, 31, 3, limit=200)
    for seed in range(5):
        score = qrover.train(task, "model", steps=20_000, seed=seed).score
        assert score.mean_return == pytest.approx(10 - 2.9)
