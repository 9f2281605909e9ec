import itertools
import json

import numpy as np
import pytest

import qrover
from qrover import InputError
from qrover.core.metrics import COLLIDED, TERMINATED
from qrover.maps.grid import Pose2D
from qrover.tasks.point_goal.episodes import Episode
from qrover.tasks.point_goal.score import NavigatorScore, summarize_episode
from qrover.tasks.registry import make_task
from qrover.tasks.task import EvaluationBudget

GOALS = {"dock": (0.5, 0.5, 1.5), "desk": (3.5, 3.5)}
KEEPOUT = qrover.Map("mask", np.full((10, 10), 100, np.int8), 0.1, Pose2D(2.8, 0.2))


@pytest.fixture(scope="module")
def run():
    task = qrover.PointGoal("room1", "turtlebot4", keepout=KEEPOUT, goals=GOALS)
    task.budgets = task.budgets._replace(test=task.budgets.test._replace(episodes=4))
    return qrover.train(task, settings={"horizon": 2})


def test_score_is_in_seconds_and_metres(run):
    for score in (run.result, run.result["with_noise"]):
        assert (score["success"], score["collision"], score["episodes"]) == (1, 0, 4)
        assert 0.2 < score["episode_metres"] / score["episode_seconds"] < 0.5
    assert " m in " in run.score.headline


def test_saved_run_restores_navigator_and_task(run, tmp_path):
    loaded = qrover.load(run.save(tmp_path))
    assert loaded.score == run.score
    navigator = loaded.navigator
    assert (navigator.goals, navigator.settings["horizon"]) == (GOALS, 2)
    assert navigator.robot == run.task.robot
    assert np.array_equal(navigator.keepout.cells, KEEPOUT.cells)
    expected = qrover.evaluate(run.policy, run.task, 1, noise=True)
    assert qrover.evaluate(loaded.policy, loaded.task, 1, noise=True) == expected


def test_episodes_avoid_keepout_zone(run):
    for episode in itertools.islice(run.task.simulate_episodes(run.policy, 3), 3):
        assert episode.status == TERMINATED
        assert (abs(episode.poses[:, :2] - (3.3, 0.7)).max(axis=1) > 0.5).all()


def test_step_budget_is_exact_and_leaves_out_unfinished_episode(run):
    stats, steps = run.task.evaluate_policy(run.policy, EvaluationBudget(5, 10), 0)
    assert (stats["episodes"].sum(), steps) == (0, 10)


def test_score_of_worked_episodes():
    def make_stats(status, seconds):
        poses, velocities = np.array([[0, 0, 0], [3, 4, 0]]), np.array([[0, 0], [0, 2]])
        episode = Episode(status, (3, 4), [0, seconds], poses, velocities, None, [], None, None, 4)
        return summarize_episode(episode, max_linear_mps=0.5)

    stats = make_stats(TERMINATED, 10)
    stats[COLLIDED] = make_stats(COLLIDED, 1)[COLLIDED]
    score = NavigatorScore.from_episode_stats(stats)
    assert (score.success, score.collision, score.fitness) == pytest.approx((0.5, 0.5, 0.4))
    assert (score.episode_seconds, score.episode_metres) == (10, 5)
    assert (score.time_ratio, score.mean_angular_accel) == (1.25, 0.2)


def test_options_choose_kind_of_task():
    assert make_task("room1").kind == make_task("room1", goal=(0.5, 0.5)).kind == "navigation"
    for options in ({"any_goal": True}, {"goals": GOALS}, {"keepout": KEEPOUT}):
        assert make_task("room1", **options).kind == "point_goal"
    assert make_task(qrover.load_map("room1")).kind == "point_goal"
    with pytest.raises(InputError, match="`goals=` does not apply to a map with one goal"):
        make_task("room1", goal=(0.5, 0.5), goals=GOALS)


def test_mismatched_use_is_explained(run, room_run):
    with pytest.raises(InputError, match="compute_command"):
        run.policy.act({"x": 1, "y": 1, "heading": 0})
    with pytest.raises(InputError, match="no navigator"):
        room_run.navigator  # noqa: B018
    with pytest.raises(InputError, match="not a navigator"):
        qrover.evaluate(room_run.policy, run.task)
    with pytest.raises(InputError, match="`learner='q'` does not apply"):
        qrover.train(run.task, "q")
    with pytest.raises(InputError, match="goal 'roof'"):
        qrover.train(qrover.PointGoal("room1", goals={"roof": (50, 50)}))


def test_command_evaluates_on_another_map(run, run_python, tmp_path):
    run.save(tmp_path / "run")
    process = run_python(
        *["-m", "qrover", "evaluate", "run", "--on", "room3", "--episodes", "1", "--json"]
    )
    score = json.loads(process.stdout)
    assert (score["success"], score["episodes"]) == (1, 1)
    assert score["episode_metres"] > 0.5
