"""The strategy for navigators, on a synthetic task whose optimum is known, and on a real one."""

import numpy as np
import pytest

import qrover
from qrover import InputError
from qrover.core.metrics import COLLIDED, EPISODE_STATS_DTYPE, GOAL_WEIGHT, TERMINATED, Score
from qrover.core.settings import Range, Setting
from qrover.tasks.point_goal.hints import PointGoalHints
from qrover.tasks.point_goal.learner import NavigatorLearner
from qrover.tasks.task import Budgets, EvaluationBudget, Task
from qrover.tuning.response_surface import Block, estimate_maximum
from qrover.tuning.tuners.paired import assess_pairs

pytestmark = pytest.mark.filterwarnings("ignore::qrover.Note")
EPISODE_STEPS = 100


def summarize_episode(efficiency, status=TERMINATED):
    stats = np.zeros(COLLIDED + 1, EPISODE_STATS_DTYPE)
    episode_return = {TERMINATED: GOAL_WEIGHT + efficiency, COLLIDED: -GOAL_WEIGHT}[status]
    stats[status] = 1, EPISODE_STEPS, episode_return, episode_return**2
    return stats


class QuadraticTask(Task):
    """Efficiency peaks at speed `optimum`. Above `max_safe_speed`, half the episodes collide."""

    kind = name = "quadratic"
    limit = EPISODE_STEPS
    budgets = Budgets(test=EvaluationBudget(10, 10 * EPISODE_STEPS), tuning_steps=12_000)

    def __init__(self, optimum, max_safe_speed=1.0):
        self.optimum, self.max_safe_speed = optimum, max_safe_speed

    def get_setting_specs(self, learner, steps):
        return {name: Setting(0.3, float, Range(0.0, 1.0)) for name in ("speed", "unused")}

    def create_learner(self, learner, settings, seed, workers):
        return NavigatorLearner(settings)

    def get_tuning_hints(self, learner):
        return PointGoalHints(self)

    def evaluate_policy(self, policy, budget, seed, noise=False):
        if budget.steps < EPISODE_STEPS:
            return np.zeros(COLLIDED + 1, EPISODE_STATS_DTYPE), budget.steps
        speed, (difficulty, chance) = (
            policy.settings["speed"],
            np.random.default_rng(seed).random(2),
        )
        error = np.random.default_rng([seed, int(1e6 * speed)]).normal(0, 0.01)
        efficiency = 0.9 - 0.3 * difficulty - 0.3 * (speed - self.optimum) ** 2 + error
        collides = speed > self.max_safe_speed and chance < 0.5
        return summarize_episode(efficiency, COLLIDED if collides else TERMINATED), EPISODE_STEPS

    def compute_score(self, episode_stats):
        score, counts = Score.from_returns(episode_stats), episode_stats["episodes"]
        success, collision = counts[[TERMINATED, COLLIDED]] / max(counts.sum(), 1)
        return Score(**vars(score) | {"success": success, "collision": collision})

    def to_metadata(self):
        return {"name": self.name, "limit": self.limit}


@pytest.mark.parametrize("seed", range(3))
def test_search_finds_the_optimum_despite_scenario_variance(seed):
    run = qrover.tune(QuadraticTask(optimum=0.8), seed=seed)
    assert run.result["tuning"]["confirmation"]["accepted"]
    assert run.settings["speed"] == pytest.approx(0.8, abs=0.1)


def test_optimal_defaults_are_kept():
    runs = [qrover.tune(QuadraticTask(optimum=0.3), seed=seed) for seed in range(10)]
    assert sum(run.settings != {"speed": 0.3, "unused": 0.3} for run in runs) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_faster_settings_that_collide_never_win(seed):
    run = qrover.tune(QuadraticTask(optimum=1.0, max_safe_speed=0.5), seed=seed)
    assert run.settings["speed"] <= 0.5


def test_stopped_search_returns_defaults_and_resumes(tmp_path, on_job):
    task, expected = QuadraticTask(0.8), qrover.tune(QuadraticTask(0.8), steps=10_050)
    assert expected.steps <= 10_050
    for job_count in (20, 90):  # In the search, and in the confirmation.
        on_job(job_count)
        stopped = qrover.tune(task, steps=10_050, out=tmp_path, resume=True)
        assert stopped.settings["speed"] == 0.3
    assert qrover.tune(task, steps=10_050, out=tmp_path, resume=True).trials == expected.trials


def test_one_more_collision_outweighs_any_gain():
    def make_score(*arguments):
        return QuadraticTask(0).compute_score(summarize_episode(*arguments))

    pairs = [(make_score(0.3), make_score(0.9))] * 40
    assert assess_pairs(pairs)["accepted"]
    assert not assess_pairs(pairs[:4])["accepted"]
    confirmation = assess_pairs([*pairs, (make_score(0.3), make_score(0, COLLIDED))])
    assert confirmation["gain"]["low"] > 0
    assert (confirmation["collisions"], confirmation["accepted"]) == ([0, 1], False)


def test_response_surface_ignores_block_effects():
    rng, center, optimum = np.random.default_rng(0), np.full(2, 0.5), np.array([0.2, 0.7])
    blocks = [
        Block(points, 100 * rng.normal() - ((points - optimum) ** 2).sum(1))
        for points in rng.random((20, 6, 2))
    ]
    assert estimate_maximum(center, blocks) == pytest.approx(optimum, abs=0.02)
    assert estimate_maximum(center, []) == pytest.approx(center)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tuner": "genetic"}, "'genetic' cannot tune quadratic"),
        ({"target": "settings", "train_steps": 100}, "needs no training"),
    ],
)
def test_inapplicable_arguments_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        qrover.tune(QuadraticTask(0.5), **options)


@pytest.mark.slow
def test_real_navigator_is_tuned_and_saved(tmp_path):
    task = qrover.PointGoal("room1", "turtlebot4", scenario="static")
    task.budgets = task.budgets._replace(test=EvaluationBudget(2, 2000))
    run = qrover.tune(task, steps=4000, out=tmp_path)
    assert (run.result["tuning"]["strategy"], run.steps, run.score.success) == ("paired", 4000, 1)
    assert len({trial["clearance_cost"] for trial in run.trials}) > 1
    assert qrover.load(tmp_path).navigator.settings == run.settings
