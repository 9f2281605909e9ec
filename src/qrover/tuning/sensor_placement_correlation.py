"""Ranking of sonar directions by the method of Kishima, Kurashige and Numata (2012)."""

import numpy as np
from numpy import uint64

from qrover.core import env as envs
from qrover.core.arrays import Array
from qrover.core.jit import int64, kernel
from qrover.core.metrics import RUNNING
from qrover.core.rng import derive_seed, derive_stream, hash_uint64, sample_integer
from qrover.core.settings import resolve_settings
from qrover.learning.policy import TablePolicy
from qrover.logs.imputation import impute_missing
from qrover.robot.beams import list_beams
from qrover.robot.spec import ACTIONS
from qrover.runs.learner_setup import resolve_learner
from qrover.selection.binned_features import bin_column
from qrover.selection.correlation import compute_state_correlations
from qrover.tasks.mapless.simulator import MaplessSimulator
from qrover.tasks.mapless.task import Mapless

_EPSILON = 0.1  # The paper's table 1.
_RECORDED_STEPS = 50_000
_BIN_COUNT = 4  # For each range, to define the distinct states of equation 1.
_ACTION_COUNT = len(ACTIONS)


@kernel
def _record_steps(
    env: MaplessSimulator,
    table: Array,
    max_episode_steps: int,
    seed: uint64,
    observations: Array,
    rewards: Array,
) -> None:
    """Follow `table` epsilon-greedily, and record each observation and the reward that follows."""
    state = remaining_steps = 0
    for step in range(len(rewards)):
        bits = derive_stream(seed, step)
        if not remaining_steps:
            state, remaining_steps = envs.reset(env, 0, derive_stream(bits, 1)), max_episode_steps
        for index in range(observations.shape[1]):
            observations[step, index] = env.observation[index]
        is_random = (bits >> uint64(32)) < _EPSILON * 2**32
        action = sample_integer(bits, _ACTION_COUNT) if is_random else int64(table[state])
        state, rewards[step], status = envs.step(env, 0, state, action, hash_uint64(bits))
        remaining_steps = remaining_steps - 1 if status == RUNNING else 0


def rank_directions(task: Mapless, train_steps: int, seed: int) -> list[float]:
    """Return the robot's `beams_deg` by descending absolute correlation with the reward.

    The rewards are those of a policy that has trained on all beams for `train_steps` steps.
    """
    spec = resolve_learner(task, None, {})
    settings = resolve_settings(task.get_setting_specs(spec, train_steps), {"view": 180})
    learner = task.create_learner(spec, settings, seed, 1)
    learner.learn(train_steps)
    policy, _ = learner.extract_policy()
    env = task.make_training_env(spec, settings).env
    assert isinstance(policy, TablePolicy)
    assert isinstance(env, MaplessSimulator)
    observations, rewards = (
        np.empty((_RECORDED_STEPS, len(policy.inputs))),
        np.empty(_RECORDED_STEPS),
    )
    recording_seed = uint64(derive_seed(seed, "correlation"))
    _record_steps(env, policy.table, task.limit, recording_seed, observations, rewards)

    names = [beam.sector.name for beam in list_beams(task.robot)]
    ranges = [impute_missing(observations[:, policy.inputs.index(name)]) for name in names]
    states = np.vstack([bin_column(column, [_BIN_COUNT]) for column in ranges]).T
    correlations = compute_state_correlations(states.astype(float), rewards)
    return [task.robot.beams_deg[index] for index in np.argsort(-abs(correlations), kind="stable")]
