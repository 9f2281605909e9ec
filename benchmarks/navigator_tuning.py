"""A navigator's tuned settings beside its defaults, a study's predictions and Optuna's TPE.

    python benchmarks/navigator_tuning.py [MAP.yaml...] [--study FILE] [--tpe] [--judge DIRECTORY]

Each case is a generated robot that no study uses, in the next MAP or in a generated map. All
settings drive the same fresh episodes: those of PointGoal, or with --judge those of the suites
`clutter` and `people` of DIRECTORY/closed_loop_judge.py. A cell is the time ratio, with any
timeouts and collisions. --study takes the file of `qrover study --navigator`. TPE gets twice the
steps, as trials of three paired episodes.
"""

import argparse
import importlib
import json
import math
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import qrover
from qrover.tasks.point_goal.policy import NavigatorPolicy
from qrover.tasks.task import EvaluationBudget
from qrover.tuning.prediction.navigator_study import NavigatorPredictor
from qrover.tuning.prediction.robot_generator import generate_robot
from qrover.tuning.statistics import compute_t_interval

JUDGE_LATENCY_S = 0.15
TPE_EPISODE_COUNT = 3


def tune_with_tpe(task, steps, seed):
    import optuna
    from tuners import create_tpe_study, get_distributions

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, defaults = create_tpe_study(seed), qrover.defaults(task)
    distributions = get_distributions(qrover.search_space(task))
    study.enqueue_trial({name: defaults[name] for name in distributions})
    budget = EvaluationBudget(TPE_EPISODE_COUNT, TPE_EPISODE_COUNT * task.limit)
    while steps > 0:
        trial = study.ask(distributions)
        stats, used_steps = task.evaluate_policy(NavigatorPolicy(trial.params), budget, seed, True)
        study.tell(trial, task.compute_score(stats).fitness)
        steps -= used_steps
    return study.best_params


def score_in_simulator(task, settings, episode_count):
    """Return the time ratio, and the numbers of timeouts and collisions."""
    score = qrover.evaluate(NavigatorPolicy(settings), task, episode_count, seed=999, noise=True)
    return score.time_ratio, score.timeout * episode_count, score.collision * episode_count


def score_with_judge(task, settings, episode_count, map_path):
    judge, robot = importlib.import_module("closed_loop_judge"), task.robot
    body = (*robot.footprint[0], 0) if robot.footprint else (0, 0, robot.radius_m)
    judged_robot = judge.Robot(
        robot.name, *body, robot.max_linear_mps, robot.max_reverse_mps, robot.max_angular_radps,
        robot.max_linear_accel_mps2, robot.max_angular_accel_radps2, 360,
        math.radians(robot.lidar_fov_deg), robot.range_min_m, robot.range_m,
    )  # fmt: skip
    count = episode_count // 2
    scores = [
        judge.score_suite(
            lambda *_: task.create_navigator(settings), suite, map_path, judged_robot, count, seed
        )
        for seed, suite in enumerate(("clutter", "people"))
    ]
    collisions = sum(count * score["collision"] for score in scores)
    failures = sum(count * (1 - score["success"]) for score in scores)
    return np.mean([score["time_ratio"] for score in scores]), failures - collisions, collisions


def measure_case(index, arguments):
    """Return the row's label, and the scores by column."""
    maps, robot = arguments.maps, generate_robot(index)
    grid = maps[index % len(maps)] if maps else qrover.generate_plan(index, 100).map
    if arguments.judge:
        robot = robot.model_copy(update={"latency_s": JUDGE_LATENCY_S})
    task = qrover.PointGoal(grid, robot)
    task.budgets = task.budgets._replace(test=task.budgets.test._replace(episodes=1))
    start_time = time.process_time()
    run = qrover.tune(task, steps=arguments.steps, seed=index, workers=1)
    cpu_seconds = time.process_time() - start_time
    columns = {"Default": qrover.defaults(task), "Tuned": run.settings}
    if arguments.study:
        predictors = json.loads(arguments.study.read_text())["predictors"]
        for column, group in (("Best single", "none"), ("Predicted", "robot")):
            columns[column] = NavigatorPredictor(**predictors[group]).predict_settings(robot)
    if arguments.tpe:
        columns["TPE"] = tune_with_tpe(task, 2 * run.steps, index)
    scores = {}
    for column, settings in columns.items():
        if column != "Default" and settings == columns["Default"]:
            scores[column] = scores["Default"]
        elif arguments.judge:
            scores[column] = score_with_judge(task, settings, arguments.episodes, grid)
        else:
            scores[column] = score_in_simulator(task, settings, arguments.episodes)
    confirmation = run.result["tuning"]["confirmation"]
    label = (
        f"{task.name} | {robot.radius_m:.2f} m, {robot.max_linear_mps:.2f} m/s | {cpu_seconds:.0f} "
        f"| {'yes' if confirmation['accepted'] else 'no'}"
    )
    return label, scores


def format_score(time_ratio, timeouts, collisions):
    counts = {"timeouts": round(timeouts), "collisions": round(collisions)}
    return f"{time_ratio:.3f}" + "".join(f", {n} {name}" for name, n in counts.items() if n)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("maps", nargs="*", metavar="MAP.yaml")
    parser.add_argument("--cases", type=int, default=8)
    parser.add_argument("--episodes", type=int, default=40)
    parser.add_argument("--steps", type=int, help="default: that of tune")
    parser.add_argument("--study", type=Path)
    parser.add_argument("--tpe", action="store_true")
    parser.add_argument("--judge", metavar="DIRECTORY")
    arguments = parser.parse_args()
    if arguments.judge:
        if not arguments.maps:
            parser.error("--judge needs at least one MAP.yaml")
        sys.path.append(arguments.judge)
    warnings.simplefilter("ignore", qrover.Note)
    rows = []
    for index in range(arguments.cases):
        label, scores = measure_case(index, arguments)
        if not rows:
            print(f"| Map | Robot | CPU s | Confirmed | {' | '.join(scores)} |")
            print("| --- | --- | ---: | --- |" + " ---: |" * len(scores))
        rows.append({column: score[0] for column, score in scores.items()})
        print(f"| {label} | {' | '.join(format_score(*s) for s in scores.values())} |", flush=True)
    print()
    for column, reference in (
        ("Tuned", "Default"),
        ("Predicted", "Default"),
        ("Tuned", "Best single"),
        ("Predicted", "Best single"),
        ("Tuned", "TPE"),
    ):
        if len(rows) > 1 and {column, reference} <= rows[0].keys():
            gain, low, high = compute_t_interval(row[reference] - row[column] for row in rows)
            excess = np.mean([row[reference] - 1 for row in rows])
            print(
                f"{column} against {reference}: the time ratio falls by {gain:.3f} "
                f"({low:.3f} to {high:.3f}), which is {gain / excess:.0%} of the excess time."
            )


if __name__ == "__main__":
    main()
