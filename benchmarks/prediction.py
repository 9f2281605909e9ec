"""Predicted settings beside the best single setting and each map's own tuned ones.

    python benchmarks/prediction.py [GOALS.tsv] [--generated N] [--learners NAME...]

It runs on generated maps that the study never saw, and on the real maps of GOALS.tsv. Fitness is
the mean over maps, from training seeds and episodes that no tuner has seen.
"""

import argparse
import csv
import warnings
from pathlib import Path
from statistics import mean

import qrover
from qrover.core.parallel import get_core_count, map_in_threads
from qrover.core.progress import format_count
from qrover.tuning.prediction.dataset import generate_task

BUDGETS = {"q": 12_000_000, "model": 2_000_000}
OWN_TUNING, COLD_TUNING = 10, 6  # In budgets.


def measure_case(task: qrover.Navigation, learner: str) -> dict[str, float]:
    steps = BUDGETS[learner]
    # Shorter scores, or they would take most of the time.
    task.budgets = task.budgets._replace(
        test=task.budgets.test._replace(episodes=1000, steps=600_000)
    )

    def score_settings(settings: dict) -> list[qrover.Score]:
        return [qrover.train(task, learner, settings, steps, seed).score for seed in (91, 92)]

    def run_tuning(multiple: float, **options) -> qrover.Run:
        return qrover.tune(task, learner, steps=multiple * steps, workers=1, **options)

    suggestion = qrover.predict(task, learner, steps)
    scores = {
        "default": score_settings(qrover.defaults(task, learner)),
        "predicted": score_settings(suggestion.settings),
        "own": score_settings(
            run_tuning(OWN_TUNING, target="settings", train_steps=steps).settings
        ),
        "cold": [run_tuning(COLD_TUNING, cold=True).score],
        "warm": [run_tuning(COLD_TUNING / 2).score],
    }
    row = {name: mean(score.fitness for score in values) for name, values in scores.items()}
    success = mean(score.success for score in scores["predicted"])
    return row | {
        "is_in_range": suggestion.expected is not None,
        "is_accurate": suggestion.expected is not None
        and abs(suggestion.expected.success - success) <= 0.03,
    }


def is_accurate_without_budget(task: qrover.Navigation) -> bool:
    expected = qrover.predict(task).expected
    return expected is not None and abs(expected.success - qrover.train(task).score.success) <= 0.03


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("goals", nargs="?", type=Path)
    parser.add_argument("--generated", type=int, default=30)
    parser.add_argument("--learners", nargs="+", choices=list(BUDGETS), default=list(BUDGETS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qrover.Note)
    suites = {"generated": list(map(generate_task, range(arguments.generated)))}
    if path := arguments.goals:
        with path.open() as file:
            suites["real"] = [
                qrover.Navigation(path.parent / row["yaml"], (row["goal_x"], row["goal_y"]))
                for row in csv.DictReader(file, delimiter="\t")
            ]
    print(
        "| Maps | Learner | Budget | Default | Predicted | Own tuned | Gap closed "
        "| `tune --cold` | `tune`, half the steps | Within the study | Success within 3 points |\n"
        "| --- | --- |" + " ---: |" * 9
    )
    for suite, tasks in suites.items():
        for learner in arguments.learners:
            steps = BUDGETS[learner]
            rows = map_in_threads(
                lambda task, name=learner: measure_case(task, name), tasks, get_core_count()
            )
            m = {key: mean(row[key] for row in rows) for key in rows[0]}
            closed = (m["predicted"] - m["default"]) / (m["own"] - m["default"])
            print(
                f"| {len(tasks)} {suite} | {learner} | {format_count(steps)} | {m['default']:.2f} "
                f"| {m['predicted']:.2f} | {m['own']:.2f} | {closed:.0%} | {m['cold']:.2f} "
                f"| {m['warm']:.2f} | {m['is_in_range']:.0%} | {m['is_accurate']:.0%} |",
                flush=True,
            )
        accuracy = mean(map(is_accurate_without_budget, tasks))
        print(
            f"| {len(tasks)} {suite} | model | none |" + " |" * 7 + f" {accuracy:.0%} |", flush=True
        )


if __name__ == "__main__":
    main()
