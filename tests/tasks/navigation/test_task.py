import collections
import json
import math
import re

import numpy as np
import pytest

import qrover
from qrover import InputError, Navigation, Note
from reference_geometry import compute_obstacle_distance, make_map_from_text, run_reference_episode

TWO_ROOMS = make_map_from_text(
    "######################",
    "#..............#...#??",
    "#..............#...#??",
    "#......#.......#...#??",
    "#......#.......#####??",
    "#......#.......#??????",
    "#......#.......#??????",
    "######################",
    origin=(-5, -4, 0),
)
CORRIDOR = make_map_from_text("#" * 27, *["#" + "." * 25 + "#"] * 4, "#" * 27, resolution=0.1)


@pytest.mark.filterwarnings("ignore::qrover.Note")
@pytest.mark.parametrize(
    ("goal", "cause"),
    [
        ((-3.5, -3.5), "in a wall"),
        ((40, 2), "off the map"),
        ((-1.0, -3.5), "unexplored"),
        ((-4.76, -3.5), "too close to a wall"),
        ((-1.5, -2.9), "shut in"),
    ],
)
def test_invalid_goal_reports_its_cause_and_a_valid_goal(goal, cause):
    with pytest.raises(InputError, match=cause) as error:
        Navigation(TWO_ROOMS, goal)
    suggested_goal = tuple(
        map(float, re.search(r"`goal=\((\S+), (\S+)\)`$", str(error.value)).groups())
    )
    assert Navigation(TWO_ROOMS, suggested_goal).goal == suggested_goal


@pytest.mark.parametrize(
    "goal", [None, "12", (1,), ("a", 2), (math.nan, 1), (1, math.nan), (math.inf, 1)]
)
def test_goal_must_be_two_finite_numbers(goal):
    with pytest.raises(InputError, match="goal"):
        Navigation(TWO_ROOMS, goal)


def test_unreachable_area_is_reported_and_not_scored():
    rows = ["#" * 25, *["#" + "." * 12 + "#" + "." * 10 + "#"] * 8, "#" * 25]
    with pytest.warns(Note, match=r"2\.2 m² of free space has no path"):
        task = Navigation(make_map_from_text(*rows), (1, 1))
    run = qrover.train(task, steps=2_000_000)
    assert run.result["task"]["unreachable_m2"] == pytest.approx(1.7 * 1.3, rel=0.03)
    assert run.score.success > 0.999


@pytest.mark.filterwarnings("ignore::qrover.Note")
@pytest.mark.parametrize("yaw", [0, 2.1])
def test_policy_succeeds_in_the_reference_simulator(yaw):
    grid = qrover.Map("turned", TWO_ROOMS.cells, 0.2, TWO_ROOMS.origin._replace(yaw=yaw))
    goal, rng = grid.origin.to_map(0.6, 0.6), np.random.default_rng(0)
    policy, outcomes = qrover.train(Navigation(grid, goal)).policy, collections.Counter()
    for u, v, heading in rng.uniform((0.2, 0.2, -20), (3, 1.4, 20), (150, 3)):
        if compute_obstacle_distance(grid.cells != 0, 0.2, u, v) >= 0.15:
            outcomes[
                run_reference_episode(policy, grid, goal, (*grid.origin.to_map(u, v), heading))
            ] += 1
    assert list(outcomes) == ["success"]


def test_act_returns_fallback_action_for_unknown_pose(room_run):
    for x in (-50, math.nan, math.inf):
        assert room_run.policy.act({"x": x, "y": 1, "heading": 0}) == 1
    with pytest.raises(InputError, match="x, y, heading"):
        room_run.policy.act({"x": 1, "y": 1})


@pytest.mark.parametrize("learner", ["model", "q"])
def test_rewards_that_favor_collision_warn_and_score_as_collisions(learner):
    task = Navigation(CORRIDOR, (2.4, 0.3))
    settings = {"goal_reward": 10, "collision_reward": -5, "gamma": 0.9, "margin": 0}
    with pytest.warns(Note, match="will learn crashing"):
        policy = qrover.train(task, learner, settings, steps=2_000_000).policy
    assert run_reference_episode(policy, CORRIDOR, task.goal, (0.25, 0.25, -1.4)) == "collision"
    assert qrover.evaluate(policy, task).collision > 0.2


@pytest.mark.filterwarnings("error::qrover.Note")
@pytest.mark.parametrize("learner", ["model", "q"])
def test_no_searched_setting_favors_collision_or_spinning(learner):
    task = Navigation(
        make_map_from_text("#" * 900, *["#" + "." * 898 + "#"] * 3, "#" * 900), (0.5, 0.5)
    )
    space = qrover.search_space(task, learner)
    for fraction in (0, 0.5, 1):
        settings = {name: bounds.from_unit(fraction) for name, bounds in space.items()}
        task.check_settings(qrover.defaults(task, learner) | settings)


@pytest.mark.parametrize("learner", ["model", "q"])
def test_both_learners_converge_without_a_budget(room, learner):
    run = qrover.train(room, learner)
    assert run.score.success > 0.99
    assert run.result["with_noise"]["success"] > 0.97


def test_robot_file_sets_the_defaults(tmp_path):
    path = tmp_path / "wide.yaml"
    path.write_text("radius_m: 0.2\nturn_deg: 15\n")
    task = Navigation("room1", robot=path)
    assert (task.robot.name, task.robot.step_m, qrover.suggest(task)["sectors"]) == (
        "wide",
        0.1,
        24,
    )
    assert qrover.train(task, steps=2_000_000).score.success > 0.99
    path.write_text("radius: 0.2\n")
    with pytest.raises(InputError, match="did you mean 'radius_m'"):
        Navigation("room1", robot=path)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sectros": 8}, "unknown setting 'sectros'; did you mean 'sectors'"),
        ({"gamma": 95}, "gamma should be less than or equal to 1, got 95"),
        ({"margin": math.nan}, "margin should be"),
        ({"samples": "many"}, "samples should be"),
    ],
)
def test_invalid_settings_are_rejected(room, settings, message):
    with pytest.raises(InputError, match=message):
        qrover.train(room, settings=settings)


@pytest.mark.slow
def test_real_house_is_solved(data):
    run = qrover.train(Navigation(data / "ros/tb3_house/house.yaml", (5.43, -4.77)))
    assert run.score.success >= 0.998
    assert run.result["with_noise"]["collision"] <= 0.003
    assert run.score.actions < 150


def test_goal_behind_a_narrow_door_reports_both_widths():
    wall, door = "#" + "." * 40 + "#" + "." * 120 + "#", "#" + "." * 161 + "#"
    rows = ["#" * 163, *[wall] * 20, *[door] * 16, *[wall] * 20, "#" * 163]
    with pytest.raises(InputError, match=r"gap of 0\.[78]\d m; .* requires 1\.00 m") as error:
        Navigation(make_map_from_text(*rows, resolution=0.05), (1, 1), {"radius_m": 0.334})
    assert "goal=" not in str(error.value)


def test_stray_free_pixel_does_not_enlarge_the_problem():
    cells = np.full((2000, 2000), -1, np.int8)
    cells[10:70, 10:70] = cells[-5, -5] = 0
    task = Navigation(qrover.Map("speck", cells, 0.05, CORRIDOR.origin), (2, 2))
    assert max(task.free_space.map.size) < 4


@pytest.mark.slow
def test_diagonal_corridor_with_a_large_bounding_box_is_accepted():
    cells = np.full((5200, 5200), -1, np.int8)
    for row in range(5170):
        cells[row, row : row + 30] = 0
    task = Navigation(qrover.Map("diagonal", cells, 0.05, CORRIDOR.origin), (1.75, 1))
    assert task.free_space.max_path_length == pytest.approx(258 * math.sqrt(2), rel=0.01)


def test_arrived_rejects_another_goal(room, room_run):
    pose = {"x": room.goal[0], "y": room.goal[1], "heading": 0}
    assert room_run.policy.arrived(pose | {"goal_distance": 0.05})
    with pytest.raises(InputError, match="another goal"):
        room_run.policy.arrived(pose | {"goal_distance": 2})


def test_numpy_arguments_give_the_same_metadata():
    expected = Navigation(CORRIDOR, (2.4, 0.3), limit=300).to_metadata()
    task = Navigation(CORRIDOR, np.float32([2.4, 0.3]), limit=np.int64(300))
    assert json.dumps(task.to_metadata()) == json.dumps(expected)


def test_defaults_are_safe_under_a_large_persistent_pose_error():
    task = Navigation("room2", robot={"position_error_m": 0.07, "heading_error_deg": 4})
    noisy_score = qrover.train(task, steps=2_000_000).result["with_noise"]
    assert noisy_score["collision"] <= 0.002
    assert noisy_score["success"] >= 0.99
