"""The experiments. Each returns a record, in which `goals` are out of 250, as in the paper."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from statistics import fmean
from typing import Any, NamedTuple

from qrover.core.metrics import Score
from qrover.papers.jobs import Job, Record
from qrover.papers.kamei.reference_values import (
    DEFAULT_GOAL_WEIGHT,
    EPISODES_PER_INDIVIDUAL,
    GOAL_SCALE,
    GOAL_WEIGHTS,
    PERTURBATIONS,
    ROOMS,
    TABLE_2,
    TABLE_4,
)
from qrover.runs.online_evaluation import practise
from qrover.runs.run import Run
from qrover.tasks.navigation.task import Navigation
from qrover.tuning.perturbation import perturb_value
from qrover.tuning.tune import tune

PUBLISHED, REWEIGHTED, DEFAULT_TUNER = "published", "reweighted", "default"
NO_SONAR, NO_INHERITANCE = "without sonar", "without inheritance"

# The stored keys of a record. These hold the scores of additional learning from the best table:
LONG_RUN, SHORT_RUN, PERTURBED = "long", "short", "changed"
# And these, learning curves from an empty table:
FROM_SCRATCH, REDUCED_GAMMA = "afresh", "short_sighted"
TABLE_2_RUN, TABLE_2_RUN_WITHOUT_SONAR = "theirs", "theirs_without_sonar"

_NOISE_FREE = {"slip": 0.0, "pose_error": 0.0}  # The paper's robot knows its pose exactly.
_SONAR_OFF = {"obstacle_reward": 0.0}
_TOP_COUNT = 10
_EVALUATION_SEED_OFFSET = 1_000_000  # Gives start poses that the tuner has not seen.


class ExperimentConfig(NamedTuple):
    """The size of the experiments. The defaults are the paper's, where it states one."""

    seeds: int = 8
    generations: int = 50
    max_episode_steps: int = 250
    long_episodes: int = 10_000  # Of additional learning, for table 1.
    short_episodes: int = 2000  # Of additional learning, for tables 3 and 4.
    rounds: int = 12  # Of `short_episodes` each, in a training from an empty table.
    default_steps: int | None = None  # The default tuner's budget.
    repeats: int = 16  # Of each additional learning after the published method.


QUICK_CONFIG = ExperimentConfig(2, 1, 30, 200, 100, 3, 200_000, 2)


def create_jobs(config: ExperimentConfig) -> list[Job]:
    """Return the jobs in seed order. Arms with a large effect or no variance get fewer seeds."""
    jobs: list[Job] = []
    for seed in range(config.seeds):
        experiments = [run_published_method]
        if seed < max(config.seeds // 2, 2):
            experiments.append(run_without_sonar)
        if seed < max(config.seeds // 4, 2):
            experiments += [run_without_inheritance, run_default_tuner]
        jobs += [partial(run, config, room, seed) for run in experiments for room in ROOMS]
        jobs += [
            partial(run_with_goal_weight, config, room, seed, weight)
            for room in ROOMS[:2]
            for weight in GOAL_WEIGHTS
            if weight != DEFAULT_GOAL_WEIGHT
        ]
    return jobs


def run_published_method(config: ExperimentConfig, room: str, seed: int) -> Record:
    """Run the genetic algorithm, and each of the paper's experiments on its best individual."""
    run, record = _run_genetic_algorithm(PUBLISHED, config, room, seed)
    table_2 = run.settings | {name: row[ROOMS.index(room)] for name, row in TABLE_2.items()}

    def perturb_setting(name: str, change: float) -> dict[str, float]:
        return {name: perturb_value(run.settings[name], change, name in ("alpha", "gamma"))}

    def continue_training(episodes: int, overrides: Mapping[str, float] | None = None) -> Record:
        return _continue_training(config, run, episodes, overrides, config.repeats)

    def train(settings: Mapping[str, Any], room: str = room) -> list[Record]:
        return _train_from_scratch(config, room, settings, run.seed)

    return record | {
        SHORT_RUN: continue_training(config.short_episodes),
        LONG_RUN: continue_training(config.long_episodes),
        PERTURBED: {
            name: [
                continue_training(config.short_episodes, perturb_setting(name, change))
                for change in PERTURBATIONS
            ]
            for name in TABLE_4["goals"]
        },
        FROM_SCRATCH: {other: train(run.settings, other) for other in ROOMS},
        REDUCED_GAMMA: train(run.settings | perturb_setting("gamma", min(PERTURBATIONS))),
        TABLE_2_RUN: train(table_2),
        TABLE_2_RUN_WITHOUT_SONAR: train(table_2 | _SONAR_OFF),
    }


def run_with_goal_weight(config: ExperimentConfig, room: str, seed: int, weight: int) -> Record:
    run, record = _run_genetic_algorithm(REWEIGHTED, config, room, seed, weight)
    return record | {LONG_RUN: _continue_training(config, run, config.long_episodes)}


def run_without_sonar(config: ExperimentConfig, room: str, seed: int) -> Record:
    return _run_genetic_algorithm(NO_SONAR, config, room, seed, fixed=_SONAR_OFF)[1]


def run_without_inheritance(config: ExperimentConfig, room: str, seed: int) -> Record:
    run, record = _run_genetic_algorithm(NO_INHERITANCE, config, room, seed, inherit=False)
    return record | {
        FROM_SCRATCH: {room: _train_from_scratch(config, room, run.settings, run.seed)}
    }


def run_default_tuner(config: ExperimentConfig, room: str, seed: int) -> Record:
    task = _get_task(room, config.max_episode_steps)
    run = tune(task, steps=config.default_steps, seed=seed, workers=1)
    return _describe_run(DEFAULT_TUNER, seed, run) | {"score": _to_counts(run.score)}


def compute_top_ten_curves(trials: Sequence[Mapping[str, Any]]) -> dict[str, list[float]]:
    """Return figures 5 and 6: the means of the ten fittest individuals in each generation.

    Survivors keep their fitness, so those are the ten fittest of all generations so far.
    """
    ranked = sorted(trials, key=lambda row: (row["merit"], row["trial"]), reverse=True)
    elites = [
        [row for row in ranked if row["generation"] <= generation][:_TOP_COUNT]
        for generation in range(trials[-1]["generation"] + 1)
    ]
    return {
        "goals": [GOAL_SCALE * fmean(row["success"] for row in rows) for rows in elites],
        "actions": [fmean(row["actions"] for row in rows) for rows in elites],
    }


def count_lineage(trials: Sequence[Mapping[str, Any]], number: int) -> int:
    """Return how many trainings produced the table of trial `number`, including its own."""
    parent = trials[number - 1]["parent"]
    return 1 + (count_lineage(trials, parent) if parent else 0)


@cache
def _get_task(room: str, max_episode_steps: int) -> Navigation:
    return Navigation(room, limit=max_episode_steps)


def _run_genetic_algorithm(
    experiment: str,
    config: ExperimentConfig,
    room: str,
    seed: int,
    weight: int = DEFAULT_GOAL_WEIGHT,
    fixed: Mapping[str, float] | None = None,
    inherit: bool = True,
) -> tuple[Run, Record]:
    # Arms in one room share a tuner seed, so that they are paired. Rooms must be independent.
    tuner_seed = seed * len(ROOMS) + ROOMS.index(room)
    run = tune(
        _get_task(room, config.max_episode_steps), tuner="genetic", seed=tuner_seed, workers=1,
        settings={**_NOISE_FREE, **(fixed or {})},
        goal_weight=weight, inherit=inherit, generations=config.generations,
    )  # fmt: skip
    return run, _describe_run(experiment, seed, run) | {
        "weight": weight,
        "individuals": len(run.trials),
        "lineage": count_lineage(run.trials, run.result["tuning"]["winner"]) if inherit else 1,
        "top_ten": compute_top_ten_curves(run.trials),
        SHORT_RUN: _continue_training(config, run, config.short_episodes),
    }


def _describe_run(experiment: str, seed: int, run: Run) -> Record:
    return {
        "experiment": experiment,
        "room": run.task.name,
        "seed": seed,
        "steps": run.steps,
        "seconds": run.result["seconds"],
        "settings": {name: run.settings.get(name) for name in TABLE_2},
    }


def _continue_training(
    config: ExperimentConfig,
    run: Run,
    episodes: int,
    overrides: Mapping[str, float] | None = None,
    repeats: int = 1,
) -> Record:
    """Return the mean score of `repeats` additional learnings from the table of `run`.

    One in which the policy fails for a while can lose 50 goals, and a repeat costs far less than
    another run of the genetic algorithm. All `overrides` get the same starts.
    """
    first_episode = (config.generations + 1) * EPISODES_PER_INDIVIDUAL
    counts = []
    for repeat in range(1, repeats + 1):
        seed = run.seed + repeat * _EVALUATION_SEED_OFFSET
        [score] = practise(
            run.task, episodes, overrides, start=run, first_episode=first_episode, seed=seed
        )
        counts.append(_to_counts(score))
    return {key: fmean(each[key] for each in counts) for key in counts[0]}


def _train_from_scratch(
    config: ExperimentConfig, room: str, settings: Mapping[str, Any], seed: int
) -> list[Record]:
    """Return the score of each round of learning from an empty table."""
    task, seed = _get_task(room, config.max_episode_steps), seed + _EVALUATION_SEED_OFFSET
    scores = practise(task, config.short_episodes, settings, rounds=config.rounds, seed=seed)
    return [_to_counts(score) for score in scores]


def _to_counts(score: Score) -> Record:
    return {
        "goals": GOAL_SCALE * (score.success or 0),
        "collisions": GOAL_SCALE * (score.collision or 0),
        "timeouts": GOAL_SCALE * score.timeout,
        "actions": score.actions,
    }
