"""Where a few sonars should point for navigation without a map.

Every beam predicts collisions, so a filter method keeps too many. This is a wrapper method: it
trains a policy for each candidate layout and compares their scores.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from qrover.core.errors import InputError
from qrover.core.metrics import Score
from qrover.core.parallel import map_in_threads, resolve_worker_count
from qrover.core.progress import log_progress
from qrover.core.rng import derive_seed
from qrover.core.settings import resolve_settings
from qrover.core.validation import validate_integer
from qrover.learning.rollout import UNLIMITED
from qrover.robot.spec import Robot
from qrover.runs.learner_setup import resolve_learner
from qrover.selection.placement import (
    CORRELATION,
    EVEN_FRONT,
    EVEN_RING,
    SEARCH,
    LayoutScore,
    SensorPlacement,
)
from qrover.tasks.mapless.task import Mapless
from qrover.tasks.registry import TaskLike, open_task
from qrover.tasks.task import EvaluationBudget
from qrover.tuning.sensor_placement_correlation import rank_directions
from qrover.tuning.statistics import compute_t_interval

type Layout = tuple[float, ...]  # Ascending directions, in degrees to the left of straight ahead.

MAX_SENSORS = 12
_DEFAULT_TRAIN_STEPS, _DEFAULT_SEEDS = 500_000, 5
_EVALUATION = EvaluationBudget(2000, UNLIMITED)
_CORRELATION_CANDIDATES = tuple(map(float, range(-165, 181, 15)))
_HALF_SPANS_DEG = (20, 35, 50, 65, 80)  # Of the evenly spaced fans from which a search starts.
_COLLISION_WEIGHT = 10  # A collision cancels this many successes; a timeout cancels none.
_STEP_DEG = 10
_MAX_ANGLE_DEG = 120
# The sensor fields of a robot whose lidar is replaced by sonars like the HC-SR04.
_SONAR_FIELDS = {"beam_width_deg": 30.0, "range_min_m": 0.02, "lidar_x_m": 0.0, "lidar_y_m": 0.0}
_UNROTATED_MOUNT = {"lidar_fov_deg": 360.0, "lidar_yaw_deg": 0.0, "lidar_upside_down": False}


def optimize_sensor_placement(
    task: TaskLike,
    max_sensors: int,
    *,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> SensorPlacement:
    """Find the best directions for 1 to `max_sensors` sonars on the robot of a mapless `task`.

    Each policy trains for `steps` steps. The layouts found, those of the `correlation` selector and
    evenly spaced ones are then compared on `seeds` seeds that the search has not used.
    """
    max_sensors = validate_integer("max_sensors", max_sensors, 1, MAX_SENSORS)
    steps = validate_integer("steps", _DEFAULT_TRAIN_STEPS if steps is None else steps, 1000)
    seeds = validate_integer("seeds", _DEFAULT_SEEDS if seeds is None else seeds, 2)
    seed = validate_integer("seed", seed, 0)
    with open_task(task) as task:
        if not isinstance(task, Mapless):
            raise InputError(f"`max_sensors=` applies to the mapless task, got {task.name}")
        evaluator = _LayoutEvaluator(task, steps, resolve_worker_count(workers))
        search_seed = derive_seed(seed, "placement search")
        test_seeds = [derive_seed(seed, "placement test", index) for index in range(seeds)]
        all_sonars = task.with_sensors(_mount_sonars(task.robot, _CORRELATION_CANDIDATES))
        ranking = rank_directions(all_sonars, steps, search_seed)
        scores: list[LayoutScore] = []
        for count in range(1, max_sensors + 1):
            layouts = {
                SEARCH: _search_layout(evaluator, count, search_seed),
                CORRELATION: tuple(sorted(ranking[:count])),
                EVEN_FRONT: _make_fan(count, 90 * (count - 1) / count),
                EVEN_RING: _make_ring(count),
            }
            scores += _compare_layouts(evaluator, layouts, test_seeds)
        return SensorPlacement(
            _mount_sonars(task.robot, layouts[SEARCH]), tuple(scores), seeds, steps
        )


def _mount_sonars(robot: Robot, layout: Layout) -> Robot:
    """Return `robot` with sonars at `layout`. A robot that has sonars keeps their kind."""
    fields = (_SONAR_FIELDS if robot.has_lidar else {}) | _UNROTATED_MOUNT
    return Robot.model_validate(robot.model_dump() | fields | {"beams_deg": layout})


class _LayoutEvaluator:
    """Trains and scores layouts, and caches the scores."""

    def __init__(self, task: Mapless, train_steps: int, worker_count: int) -> None:
        self._task, self._train_steps, self._worker_count = task, train_steps, worker_count
        self._scores: dict[tuple[Layout, int], Score | None] = {}

    def evaluate_layouts(self, jobs: Iterable[tuple[Layout, int]]) -> list[Score | None]:
        """Return the noisy score of each (layout, seed); None if no sonar faces forward."""
        jobs = list(jobs)
        pending = [job for job in dict.fromkeys(jobs) if job not in self._scores]
        scores = map_in_threads(lambda job: self._train_policy(*job), pending, self._worker_count)
        self._scores |= dict(zip(pending, scores, strict=True))
        log_progress(
            f"layouts of {len(jobs[0][0])} sonars", len(self._scores) * self._train_steps, None
        )
        return [self._scores[job] for job in jobs]

    def _train_policy(self, layout: Layout, seed: int) -> Score | None:
        try:
            task = self._task.with_sensors(_mount_sonars(self._task.robot, layout))
        except InputError:
            return None
        spec = resolve_learner(task, None, {})
        settings = resolve_settings(task.get_setting_specs(spec, self._train_steps), {})
        learner = task.create_learner(spec, settings, seed, 1)
        learner.learn(self._train_steps)
        policy, _ = learner.extract_policy()
        stats, _ = task.evaluate_policy(policy, _EVALUATION, derive_seed(seed, "score"), noise=True)
        return task.compute_score(stats)


def _make_fan(count: int, half_span_deg: float) -> Layout:
    """Return `count` evenly spaced directions from -`half_span_deg` to `half_span_deg`."""
    angles = np.linspace(-half_span_deg, half_span_deg, count) if count > 1 else np.zeros(1)
    return tuple((angles.round() + 0.0).tolist())


def _make_ring(count: int) -> Layout:
    """Return `count` evenly spaced directions around the robot, one of them straight ahead."""
    return tuple(sorted(float(round(math.remainder(360 * i / count, 360))) for i in range(count)))


def _list_neighbors(layout: Layout) -> list[Layout]:
    """Return the layouts in which one mirrored pair of `layout` is a step wider or narrower."""
    neighbors = []
    for angle, change in product(layout, (-_STEP_DEG, _STEP_DEG)):
        if angle > 0 and 0 < angle + change <= _MAX_ANGLE_DEG and angle + change not in layout:
            others = [other for other in layout if abs(other) != angle]
            neighbors.append(tuple(sorted([*others, angle + change, -angle - change])))
    return neighbors


def _compute_objective(score: Score | None) -> float:
    return (score.success or 0) - _COLLISION_WEIGHT * (score.collision or 0) if score else -math.inf


def _search_layout(evaluator: _LayoutEvaluator, count: int, seed: int) -> Layout:
    """Hill-climb over symmetric layouts of `count` sonars, from the best evenly spaced fan."""

    def choose_best(layouts: Sequence[Layout]) -> Layout:
        scores = evaluator.evaluate_layouts((layout, seed) for layout in layouts)
        return layouts[int(np.argmax([*map(_compute_objective, scores)]))]

    best = choose_best([_make_fan(count, half_span) for half_span in _HALF_SPANS_DEG])
    while (neighbor := choose_best([best, *_list_neighbors(best)])) != best:
        best = neighbor
    return best


def _compare_layouts(
    evaluator: _LayoutEvaluator, layouts: dict[str, Layout], seeds: Sequence[int]
) -> list[LayoutScore]:
    """Score each method's layout on the same `seeds`. One that cannot drive never succeeds."""
    scores = evaluator.evaluate_layouts(product(layouts.values(), seeds))
    rates = [(score.success, score.collision) if score else (0, 0) for score in scores]
    success, collision = np.array(rates, float).T.reshape(2, len(layouts), len(seeds))
    gains = success[list(layouts).index(SEARCH)] - success
    return [
        LayoutScore(
            method, layout, compute_t_interval(success[index]), float(collision[index].mean()),
            compute_t_interval(gains[index]), tuple(success[index].tolist()),
        )
        for index, (method, layout) in enumerate(layouts.items())
    ]  # fmt: skip
