"""Steps per CPU second of the q learner, beside Q-learning in JAX and in plain Python.

    python benchmarks/speed.py

All learners use the same alpha, gamma and epsilon. qrover's time covers the whole call to `train`,
including making the environment and scoring the policy. JAX's excludes compilation and drawing the
random numbers. Each figure is the best of three.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

import qrover
from qrover.core.progress import format_count
from qrover.tasks.navigation.hints import PAPER_SETTINGS

ENV_IDS = ("Taxi-v4", "FrozenLake8x8-v1", "CliffWalking-v1")
ALPHA, GAMMA, EPSILON = 0.1, 0.99, 0.1
SETTINGS = {"alpha": ALPHA, "gamma": GAMMA, "epsilon": EPSILON}
ROOM_SETTINGS = PAPER_SETTINGS | {
    "cell": 0.2, "forward_reward": -0.1, "turn_reward": -2, "collision_reward": -190,
    "alpha": 0.3, "gamma": 0.9999, "sonar_threshold": 0.2, "slip": 0, "pose_error": 0,
}  # fmt: skip


def measure_rate(function: Callable[[], object], steps: int) -> float:
    start = time.process_time()
    function()
    return steps / (time.process_time() - start)


def measure_qrover(task, settings: dict, steps: int) -> float:
    return measure_rate(lambda: qrover.train(task, "q", settings, steps), steps)


def measure_python_loop(env_id: str, steps: int) -> float:
    """Time the textbook loop over the environment's own `step`."""
    env, rng = gymnasium.make(env_id), np.random.default_rng(0)
    q = np.zeros((env.observation_space.n, env.action_space.n))

    def run_loop() -> None:
        state, _ = env.reset(seed=0)
        for _ in range(steps):
            explores = rng.random() < EPSILON
            action = int(rng.integers(env.action_space.n) if explores else np.argmax(q[state]))
            next_state, reward, terminated, truncated, _ = env.step(action)
            td_target = reward if terminated else reward + GAMMA * np.max(q[next_state])
            q[state, action] += ALPHA * (td_target - q[state, action])
            state = env.reset()[0] if terminated or truncated else next_state

    return measure_rate(run_loop, steps)


def measure_jax(env_id: str, steps: int) -> float:
    """Time one XLA loop over the transition table, whose outcomes must be equiprobable."""
    env = gymnasium.make(env_id)
    table, limit = env.unwrapped.P, env.spec.max_episode_steps or steps
    state_count, action_count = int(env.observation_space.n), int(env.action_space.n)
    outcome_count = max(len(outcomes) for row in table.values() for outcomes in row.values())
    outcomes = np.empty((state_count, action_count, outcome_count, 4))
    for state, action in np.ndindex(state_count, action_count):
        outcomes[state, action] = table[state][action]  # A single outcome is broadcast.
    next_states = jnp.array(outcomes[..., 1], jnp.int32)
    rewards = jnp.array(outcomes[..., 2], jnp.float32)
    discounts = jnp.array(GAMMA * (1 - outcomes[..., 3]), jnp.float32)

    def apply_step(carry, draws):
        # Carrying the state's row lets XLA update the table in place.
        q, action_values, state, length = carry
        random_action, outcome, initial_state = draws
        action = jnp.where(random_action < 0, jnp.argmax(action_values), random_action)
        index = state, action, outcome
        td_target = rewards[index] + discounts[index] * jnp.max(q[next_states[index]])
        q = q.at[state, action].add(ALPHA * (td_target - action_values[action]))
        continues = (discounts[index] > 0) & (length < limit)
        state = jnp.where(continues, next_states[index], initial_state)
        return (q, q[state], state, continues * length + 1), None

    def train(draws):
        q = jnp.zeros((state_count, action_count))
        return jax.lax.scan(apply_step, (q, q[0], draws[2][0], 1), draws)[0][0]

    rng = np.random.default_rng(0)
    columns = (
        np.where(rng.random(steps) < EPSILON, rng.integers(action_count, size=steps), -1),
        rng.integers(outcome_count, size=steps),
        rng.choice(state_count, steps, p=env.unwrapped.initial_state_distrib),
    )
    draws = tuple(jnp.array(column, jnp.int32) for column in columns)
    compiled = jax.jit(train).lower(draws).compile()
    return measure_rate(lambda: compiled(draws).block_until_ready(), steps)


def measure_best(*measurements: Callable[[], float]) -> list[float]:
    """Interleave three runs of each, so that background load affects all alike."""
    repeats = [[measure() for measure in measurements] for _ in range(3)]
    return np.max(repeats, axis=0).tolist()


def main() -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    print("| Task | qrover | JAX | Ratio | qrover, real `step` | Python loop | Ratio |")
    print("| --- |" + " ---: |" * 6)
    ratios = []
    for env_id in ENV_IDS:
        uncompiled_env = gymnasium.make(env_id)
        uncompiled_env.unwrapped.step = uncompiled_env.unwrapped.step  # Disables its table.
        table_rate, jax_rate, callback_rate, loop_rate = measure_best(
            partial(measure_qrover, f"gym:{env_id}", SETTINGS, 100_000_000),
            partial(measure_jax, env_id, 10_000_000),
            partial(measure_qrover, uncompiled_env, SETTINGS, 300_000),
            partial(measure_python_loop, env_id, 100_000),
        )
        ratios.append(table_rate / jax_rate)
        print(
            f"| {env_id} | {format_count(table_rate)} | {format_count(jax_rate)} "
            f"| {ratios[-1]:.1f} | {format_count(callback_rate)} | {format_count(loop_rate)} "
            f"| {callback_rate / loop_rate:.2f} |"
        )
    print(f"\nGeometric mean against JAX: {geometric_mean(ratios):.1f}")
    rate, sonar_rate = measure_best(
        partial(measure_qrover, "room2", ROOM_SETTINGS, 100_000_000),
        partial(measure_qrover, "room2", ROOM_SETTINGS | {"obstacle_reward": -50}, 40_000_000),
    )
    print(
        f"The paper's learner in room2: {format_count(rate)}, "
        f"and {format_count(sonar_rate)} with sonar"
    )


if __name__ == "__main__":
    main()
