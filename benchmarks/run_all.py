"""Run benchmarks one after another, on built-in and generated inputs, and print their tables.

python benchmarks/run_all.py [NAME]...

Without names it leaves out the studies over many seeds. Each script's docstring lists its optional
inputs.
"""

import subprocess
import sys
from pathlib import Path

DEFAULT_COMMANDS = {
    "navigator": "navigator.py",
    "microcontroller": "export.py",
    "mujoco": "mujoco_room.py",
    "single-goal": "navigation.py train",
    "mapless": "mapless.py train",
    "speed": "speed.py",
    "toy-text": "gym_tasks.py",
    "sensors-speed": "sensors_speed.py",
    "bags": "bag_memory.py",
    "workers": "workers.py",
    "features": "features.py",
    "scale": "scale.py",
}
COMMANDS = DEFAULT_COMMANDS | {
    "navigator-tuning": "navigator_tuning.py",
    "prediction": "prediction.py",
    "tiles": "deep_rl.py tune Acrobot-v1 MountainCar-v0 Pendulum-v1 CartPole-v1",
    "tuners-policy": "tuners.py policy",
    "tuners-settings": "tuners.py settings",
    "sensors": "sensors.py",
}


def main() -> None:
    names, failures = sys.argv[1:] or list(DEFAULT_COMMANDS), []
    if unknown := [name for name in names if name not in COMMANDS]:
        sys.exit(f"unknown benchmark {unknown[0]!r}; choose from {', '.join(COMMANDS)}")
    for name in names:
        print(f"\n## {name}: `python benchmarks/{COMMANDS[name]}`\n", flush=True)
        script, *arguments = COMMANDS[name].split()
        if subprocess.call([sys.executable, Path(__file__).with_name(script), *arguments]):
            failures.append(name)
    if failures:
        sys.exit(f"failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
