import numpy as np

from qrover.core.metrics import TERMINATED, TRUNCATED
from qrover.learning.env_batch import INACTIVE
from qrover.learning.rollout import GreedyActor, RolloutRunner
from qrover.tasks.gym.task import Gym


def make_runner(env_id, limit=None):
    env = Gym(env_id, limit).make_training_env(None, {})
    return RolloutRunner(env, 0), GreedyActor(np.ones(env.encoder.state_count, np.uint8))


def test_step_budget_is_exact_for_any_chunk_size():
    for chunk_steps in (7, 100, 10**6):
        runner, actor = make_runner("FrozenLake-v1", limit=5)
        runner.env.chunk_steps = chunk_steps
        runner.run(actor, steps=10_001)
        running_steps = (5 - runner.batch["remaining_steps"])[
            runner.batch["status"] != INACTIVE
        ].sum()
        assert runner.env_count == 64
        assert runner.episode_stats["actions"].sum() + running_steps == 10_001


def test_episode_budget_is_exact():
    runner, actor = make_runner("FrozenLake-v1", limit=5)
    runner.run(actor, episodes=1001)
    stats = runner.episode_stats
    assert stats["episodes"][TERMINATED] + stats["episodes"][TRUNCATED] == 1001
    assert stats["actions"][TRUNCATED] == 5 * stats["episodes"][TRUNCATED] > 0
