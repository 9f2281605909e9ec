"""The single-goal study's experiments on generated maps: tuning, and learning curves."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qrover.core.errors import Note
from qrover.core.metrics import Score, sum_episode_stats
from qrover.core.parallel import open_thread_pool
from qrover.core.progress import LOGGER, suppress_progress
from qrover.core.rng import derive_seed
from qrover.core.settings import Settings, resolve_settings
from qrover.learning.registry import get_learner_spec
from qrover.maps.generator import generate_plan
from qrover.runs.learner_setup import get_setting_specs
from qrover.tasks.navigation.complexity import Complexity
from qrover.tasks.navigation.predictor import extract_map_features
from qrover.tasks.navigation.settings import get_baseline_settings
from qrover.tasks.navigation.task import Navigation
from qrover.tasks.task import EvaluationBudget
from qrover.tuning.search_space import make_search_space
from qrover.tuning.tune import tune

AREA_RANGE_M2 = (10, 1000)
FIRST_SEED = 10_000  # Maps with lower seeds are held out.
_ROBOTS = ("tripters", "turtlebot3")
_MEMBERS_PER_MAP = 5
_TRAININGS_PER_TUNING = 5
_MAX_CURVE_POINT_COUNT = 8
_MIN_TUNED_SUCCESS_RATE = 0.5
_EVALUATION = EvaluationBudget(500, 250_000)
_FIXED_SETTINGS = {"pose_error": 0.4}  # It serves safety, which so few episodes cannot measure.


class LearnerDesign(NamedTuple):
    """The budgets and the portfolio with which one learner is studied."""

    tuning_steps_per_m2: tuple[float, float]  # `train_steps` is log-uniform in this range,
    max_tuning_steps: int  # up to this.
    curve_steps_per_state: tuple[int, int]  # A learning curve's steps double over this range,
    max_curve_steps: int  # up to this.
    grids: Sequence[tuple[float, int, int]]  # `cell`, `sectors` and `split`.
    variants: Sequence[Settings] = ({},)  # Each is combined with each grid.


DESIGNS = {
    "q": LearnerDesign(
        (2e4, 5e5), 4_000_000, (150, 6400), 24_000_000,
        [(0.3, 8, 1), (0.3, 8, 2), (0.24, 12, 1), (0.2, 12, 2), (0.15, 18, 1)],
        [{}, {"epsilon": 0.25}, {"alpha": 0.65}],
    ),
    "model": LearnerDesign(
        (2e3, 2e5), 2_000_000, (2, 48), 8_000_000,
        [(0.3, 8, 1), (0.3, 12, 2), (0.24, 12, 2), (0.2, 12, 2), (0.2, 18, 2), (0.15, 18, 1),
         (0.15, 18, 2), (0.15, 36, 2), (0.1, 18, 2), (0.07, 36, 2)],
    ),
}  # fmt: skip


class TunedSettings(NamedTuple):
    success: float
    settings: Settings


class CurvePoint(NamedTuple):
    """The score of a portfolio's member on a map. Half of the episodes had noise."""

    map_index: int
    member: int
    steps: int
    score: Score


class MapRecord(NamedTuple):
    complexity: Complexity
    features: list[float]
    limit: int  # The maximum episode length.


def generate_task(seed: int) -> Navigation:
    """Return a task on a generated map of log-uniform area. The robots alternate."""
    low, high = AREA_RANGE_M2
    fraction = np.random.default_rng(derive_seed(seed, "area")).random()
    generated = generate_plan(seed, low * (high / low) ** fraction)
    return Navigation(generated.map, generated.goal, _ROBOTS[seed % len(_ROBOTS)])


def map_over_tasks[Result](
    function: Callable[[Navigation, int], Result], map_count: int, workers: int
) -> Iterator[Result]:
    """Yield `function(task, map_index)` for each of the study's maps, in order."""

    def apply_function(map_index: int) -> Result:
        with suppress_progress():
            return function(generate_task(FIRST_SEED + map_index), map_index)

    with warnings.catch_warnings(action="ignore", category=Note), open_thread_pool(workers) as pool:
        for done, result in enumerate(pool.map(apply_function, range(map_count)), 1):
            LOGGER.info("map %d of %d", done, map_count, extra={"done": done, "total": map_count})
            yield result


def tune_on_map(task: Navigation, map_index: int) -> dict[str, TunedSettings]:
    """Return each learner's tuned settings on one map, for a random budget."""
    tuned, rng = {}, np.random.default_rng(derive_seed(map_index, "budgets"))
    task.budgets = task.budgets._replace(
        validation=_EVALUATION, trial=_EVALUATION, test=_EVALUATION
    )
    for learner_name, design in DESIGNS.items():
        steps_per_m2 = math.exp(rng.uniform(*np.log(design.tuning_steps_per_m2)))
        steps = min(int(steps_per_m2 * task.free_space.area), design.max_tuning_steps)
        run = tune(
            task, learner_name, target="settings", cold=True, steps=_TRAININGS_PER_TUNING * steps,
            seed=map_index, train_steps=steps, workers=1, settings=_FIXED_SETTINGS,
        )  # fmt: skip
        tuned[learner_name] = TunedSettings(run.score.success or 0, run.settings)
    return tuned


def build_portfolio(learner_name: str, tuned: Sequence[TunedSettings]) -> list[Settings]:
    """Return the baseline settings, and then the mean tuned settings on each grid and variant.

    One map's result is mostly sampling noise, hence the mean. The tuner's short trainings favor
    coarse grids and little exploration, and a mean hides that small budgets need a high learning
    rate, so the design varies those.
    """
    task, learner, design = (
        Navigation("flat"),
        get_learner_spec(learner_name),
        DESIGNS[learner_name],
    )
    space = make_search_space(get_setting_specs(task, learner, None), _FIXED_SETTINGS, {})
    successful = [result for result in tuned if result.success >= _MIN_TUNED_SUCCESS_RATE]
    mean = space.extrapolate_mean([result.settings for result in successful or tuned], factor=1)
    return [get_baseline_settings(task.free_space, learner, None)] + [
        mean | variant | {"cell": cell, "sectors": sectors, "split": split}
        for cell, sectors, split in design.grids
        for variant in design.variants
    ]


def measure_learning_curves(
    task: Navigation, map_index: int, portfolios: dict[str, list[Settings]]
) -> tuple[MapRecord, dict[str, list[CurvePoint]]]:
    """Return the map's measures, and the curves of a few random members of each portfolio."""
    rng, points = np.random.default_rng(derive_seed(map_index, "members")), {}
    for learner_name, members in portfolios.items():
        points[learner_name] = [
            CurvePoint(map_index, member, steps, score)
            for member in rng.permutation(len(members))[:_MEMBERS_PER_MAP].tolist()
            for steps, score in _measure_curve(task, learner_name, members[member], map_index)
        ]
    features = extract_map_features(task.complexity, task.robot)
    return MapRecord(task.complexity, features, task.limit), points


def _measure_curve(
    task: Navigation, learner_name: str, overrides: Settings, seed: int
) -> Iterator[tuple[int, Score]]:
    spec, design = get_learner_spec(learner_name), DESIGNS[learner_name]
    settings = resolve_settings(get_setting_specs(task, spec, None), overrides)
    learner = task.create_learner(spec, settings, seed, 1)
    state_count = task.make_training_env(spec, settings).encoder.state_count
    min_steps, max_steps = (rate * state_count for rate in design.curve_steps_per_state)
    max_steps, trained_steps = min(max_steps, design.max_curve_steps), 0
    for halving_count in reversed(range(_MAX_CURVE_POINT_COUNT)):
        if (steps := max_steps >> halving_count) >= min_steps:
            trained_steps += learner.learn(steps - trained_steps)
            policy, _ = learner.extract_policy()
            stats = [task.evaluate_policy(policy, _EVALUATION, seed, n)[0] for n in (False, True)]
            yield steps, task.compute_score(sum_episode_stats(stats))
