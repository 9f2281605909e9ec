"""`qrover train` on Gymnasium's discrete tasks, scored in the real environment.

python benchmarks/gym_tasks.py [ID]... [-- OPTION...]

deep_rl.py covers the continuous tasks.
"""

import os
import statistics
import subprocess
import sys
import tempfile

import gymnasium

import qrover

TEST_EPISODES = {
    "Taxi-v4": 300,
    "FrozenLake8x8-v1": 5000,
    "CliffWalking-v1": 10,
    "Blackjack-v1": 200_000,
}
MAX_EPISODE_STEPS = 10_000


def time_training(env_id: str, output_directory: str, *options: str) -> float:
    """Return the CPU seconds of the whole command."""
    command = [sys.executable, "-m", "qrover", "train", f"gym:{env_id}", "--out", output_directory]
    start = sum(os.times()[:4])
    subprocess.run([*command, *options], check=True, capture_output=True)
    return sum(os.times()[:4]) - start


def compute_returns(policy: qrover.Policy, env_id: str) -> list[float]:
    """Taxi is deterministic, so each of its initial states is used once."""
    env, returns = gymnasium.make(env_id), []
    env.reset(seed=10**6)
    for episode in range(TEST_EPISODES[env_id]):
        observation, total = env.reset()[0], 0.0
        if env_id == "Taxi-v4":
            initial_states = env.unwrapped.initial_state_distrib.nonzero()[0]
            observation = env.unwrapped.s = int(initial_states[episode])
        for _ in range(MAX_EPISODE_STEPS):
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            total += float(reward)
            if terminated or truncated:
                break
        returns.append(total)
    return returns


def main() -> None:
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    print("| Task | Mean return | CPU seconds |\n| --- | ---: | ---: |")
    for env_id in sys.argv[1:split] or TEST_EPISODES:
        with tempfile.TemporaryDirectory() as output_directory:
            time_training(env_id, output_directory, "--steps", "20000")  # Compiles the kernels.
            seconds = time_training(env_id, output_directory, *sys.argv[split + 1 :])
            returns = compute_returns(qrover.load(output_directory).policy, env_id)
        mean, error = statistics.mean(returns), statistics.stdev(returns) / len(returns) ** 0.5
        margin = "" if env_id == "Taxi-v4" else f" ± {error:.1g}"
        print(f"| {env_id} | {mean:.4g}{margin} | {seconds:.1f} |", flush=True)


if __name__ == "__main__":
    main()
