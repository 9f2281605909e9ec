"""The `tiles` learner on Gymnasium's continuous tasks, and its CPU time beside Stable-Baselines3.

python benchmarks/deep_rl.py train [ID]...    `train` with default options
python benchmarks/deep_rl.py tune [ID]...     `tune` with each task's budget
python benchmarks/deep_rl.py race [ID]... --sb3-python PATH

PATH is an interpreter that has stable-baselines3 and gymnasium[box2d]. It needs no qrover.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium


class Target(NamedTuple):
    mean_return: float  # For the median seed of `tune`.
    tuning_steps: int
    threshold: float  # Gymnasium's reward_threshold; Pendulum declares none.
    test_episodes: int


TARGETS = {
    "LunarLander-v3": Target(250, 1_000_000, 200, 100),
    "Acrobot-v1": Target(-72, 200_000, -100, 200),
    "MountainCar-v0": Target(-101, 200_000, -110, 200),
    "MountainCarContinuous-v0": Target(94, 200_000, 90, 50),
    "Pendulum-v1": Target(-155, 200_000, -200, 200),
    "CartPole-v1": Target(500, 100_000, 475, 50),
}

# PPO's hyperparameters in the RL Baselines3 Zoo, where it has 16 environments and 1M steps.
PPO_OPTIONS: dict[str, dict[str, Any]] = {
    "LunarLander-v3": {"n_steps": 1024, "gae_lambda": 0.98, "gamma": 0.999, "ent_coef": 0.01},
    "Acrobot-v1": {"n_steps": 256, "gae_lambda": 0.94, "gamma": 0.99},
}
PPO_NORMALIZED = {"Acrobot-v1"}
RACE_RETURNS = {"LunarLander-v3": (200, 240), "Acrobot-v1": (-100, -80)}
RACE_EPISODES, RACE_MAX_STEPS = 20, 1_000_000
RACE_GROWTH = 1.25  # Of the step count between evaluations.
TEST_SEED = 10**6

Policy = Callable[[Any], Any]
Checkpoints = Iterator[tuple[int, Policy]]  # The steps so far, and the greedy policy.


def compute_mean_return(policy: Policy, env_id: str, episodes: int) -> float:
    """Return the mean over episodes whose seeds no training uses."""
    total = 0.0
    with gymnasium.make(env_id) as env:
        for episode in range(episodes):
            observation, is_done = env.reset(seed=TEST_SEED + episode)[0], False
            while not is_done:
                observation, reward, terminated, truncated, _ = env.step(policy(observation))
                total, is_done = total + float(reward), terminated or truncated
    return total / episodes


def print_returns(command: str, env_ids: list[str], seeds: list[int]) -> None:
    import qrover

    print("| Task | Target | Median | Worst | Seeds past the threshold | Steps | CPU seconds |")
    print("| --- |" + " ---: |" * 6)
    for env_id in env_ids:
        target, results = TARGETS[env_id], []
        for seed in seeds:
            start = time.process_time()
            if command == "tune":
                run = qrover.tune(f"gym:{env_id}", steps=target.tuning_steps, seed=seed, workers=1)
            else:
                run = qrover.train(f"gym:{env_id}", seed=seed)
            seconds = time.process_time() - start
            mean_return = compute_mean_return(run.policy.act, env_id, target.test_episodes)
            results.append((mean_return, run.steps, seconds))
            print(f"{env_id}, seed {seed}: {results[-1]}", file=sys.stderr, flush=True)
        returns, steps, cpu_seconds = zip(*results, strict=True)
        print(
            f"| {env_id} | {target.mean_return if command == 'tune' else target.threshold} "
            f"| {statistics.median(returns):.1f} | {min(returns):.1f} "
            f"| {sum(value >= target.threshold for value in returns)} of {len(seeds)} "
            f"| {statistics.median(steps):,.0f} | {statistics.median(cpu_seconds):.0f} |",
            flush=True,
        )


def train_tiles(env_id: str, seed: int) -> Checkpoints:
    import qrover
    from qrover.learning.tile_learner import SPEC

    qrover.train(f"gym:{env_id}", steps=5000)  # Loads the compiled kernels.
    task, steps = qrover.Gym(env_id), 0
    learner = task.create_learner(SPEC, qrover.defaults(task, "tiles"), seed, 1)
    while True:
        yield steps, learner.extract_policy()[0].act
        steps += learner.learn(max(int(steps * (RACE_GROWTH - 1)), 4096))


def train_ppo(env_id: str, seed: int) -> Checkpoints:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    torch.set_num_threads(1)
    env, options = make_vec_env(env_id, n_envs=16, seed=seed), PPO_OPTIONS[env_id]
    if is_normalized := env_id in PPO_NORMALIZED:
        env = VecNormalize(env, gamma=options["gamma"])
    model = PPO("MlpPolicy", env, n_epochs=4, seed=seed, device="cpu", **options)

    def select_action(observation: Any) -> int:
        observation = env.normalize_obs(observation) if is_normalized else observation
        return int(model.predict(observation, deterministic=True)[0])

    while True:
        yield model.num_timesteps, select_action
        steps = max(int(model.num_timesteps * (RACE_GROWTH - 1)), 4096)
        model.learn(steps, reset_num_timesteps=False)


def measure_times_to_returns(checkpoints: Checkpoints, env_id: str) -> list[tuple[int, float]]:
    """Return the steps and training CPU seconds at which each of RACE_RETURNS was first reached."""
    pending, reached, seconds = list(RACE_RETURNS[env_id]), [], 0.0
    steps, _ = next(checkpoints)  # Imports and construction are not timed.
    while pending and steps < RACE_MAX_STEPS:
        start = time.process_time()
        steps, policy = next(checkpoints)
        seconds += time.process_time() - start
        # Three episodes rule out the early policies, whose episodes are the longest.
        is_close = compute_mean_return(policy, env_id, 3) >= pending[0] - abs(pending[0]) / 2
        mean_return = compute_mean_return(policy, env_id, RACE_EPISODES) if is_close else None
        print(f"{env_id}: {steps} steps, {seconds:.1f} s, {mean_return}", file=sys.stderr)
        while pending and mean_return is not None and mean_return >= pending[0]:
            reached.append((steps, seconds))
            del pending[0]
    return reached


def print_race(env_ids: list[str], seeds: list[int], sb3_python: str) -> None:
    print("| Task | Seed | Return | tiles: steps, CPU seconds | PPO: steps, CPU seconds | Ratio |")
    print("| --- |" + " ---: |" * 5)
    for env_id in env_ids:
        for seed in seeds:
            tiles = measure_times_to_returns(train_tiles(env_id, seed), env_id)
            command = [sb3_python, __file__, "ppo", env_id, "--seeds", str(seed)]
            ppo = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            for index, mean_return in enumerate(RACE_RETURNS[env_id]):
                results = [each[index] if index < len(each) else None for each in (tiles, ppo)]
                cells = [f"{r[0]:,}, {r[1]:.1f}" if r else "not reached" for r in results]
                ratio = f"{tiles[index][1] / ppo[index][1]:.2f}" if all(results) else ""
                print(f"| {env_id} | {seed} | {mean_return} | {' | '.join(cells)} | {ratio} |")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("command", choices=["train", "tune", "race", "ppo"])
    parser.add_argument("env_ids", nargs="*", choices=list(TARGETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    parser.add_argument("--sb3-python", default=sys.executable)
    options = parser.parse_args()
    if options.command == "ppo":  # The half of `race` that runs in the other interpreter.
        (env_id,), (seed,) = options.env_ids, options.seeds
        print(json.dumps(measure_times_to_returns(train_ppo(env_id, seed), env_id)))
    elif options.command == "race":
        print_race(options.env_ids or list(PPO_OPTIONS), options.seeds, options.sb3_python)
    else:
        print_returns(options.command, options.env_ids or list(TARGETS), options.seeds)


if __name__ == "__main__":
    main()
