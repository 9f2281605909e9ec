"""The simulator against naive geometry."""

import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import qrover
from qrover.tasks.navigation.discretization import build_pose_grid
from qrover.tasks.task import EvaluationBudget
from reference_geometry import cast_ray_naively, compute_obstacle_distance, make_map_from_text


def test_steps_match_naive_geometry_on_a_rotated_map():
    rows = ["#" * 12, *["#..........#", "#...#......#", "#......##..#"] * 2, "#" * 12]
    grid = make_map_from_text(*rows, origin=(-3, 2, 0.7))
    goal = grid.origin.to_map(0.5, 0.5)
    env = gymnasium.make("qrover/Navigation-v0", map=grid, goal=goal)
    rng, outcomes = np.random.default_rng(0), set()
    for seed in range(150):
        observation, terminated = env.reset(seed=seed)[0], False
        while not terminated:
            x, y, heading = (float(observation[name]) for name in ("x", "y", "heading"))
            action = rng.choice(3, p=[0.6, 0.3, 0.1])
            observation, _, terminated, _, info = env.step(action)
            if action == 0:
                x, y = x + 0.1 * math.cos(heading), y + 0.1 * math.sin(heading)
            yaw_error = observation["heading"] - heading - math.radians([0, 10, -10][action])
            assert math.remainder(yaw_error, math.tau) == pytest.approx(0, abs=1e-5)
            assert (observation["x"], observation["y"]) == pytest.approx((x, y), abs=1e-4)
            x, y = float(observation["x"]), float(observation["y"])
            collides = (
                compute_obstacle_distance(grid.cells != 0, 0.2, *grid.origin.to_grid(x, y)) < 0.1
            )
            assert info["collision"] == collides
            assert info["is_success"] == (not collides and math.dist((x, y), goal) <= 0.25)
        outcomes.add(info["collision"])
    assert outcomes == {True, False}


def test_observed_ranges_match_naive_ray_casting():
    env = gymnasium.make("qrover/Navigation-v0", map="room2", robot={"beams_deg": [0, 100]})
    grid = env.unwrapped.task.map
    for seed in range(3):
        observation = env.reset(seed=seed)[0]
        u, v = grid.origin.to_grid(observation["x"], observation["y"])
        angle = observation["heading"] + math.radians(100)
        expected = cast_ray_naively(grid.cells != 0, grid.resolution, u, v, angle, 3.5)
        assert observation["range_1"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("max_episode_steps", "expected"), [(None, 250), (1000, 1000), (9, 9)])
def test_max_episode_steps_replaces_the_limit(max_episode_steps, expected):
    env = gymnasium.make("qrover/Navigation-v0", max_episode_steps, map="room1", robot="turtlebot3")
    env.reset(seed=0)
    assert next(count for count in range(1, 2000) if env.step(1)[3]) == expected


def test_noise_has_the_stated_size_and_persists():
    env = gymnasium.make("qrover/Navigation-v0", map="room1", robot="turtlebot3", noise=True)
    robots, samples = env.unwrapped._simulator.robots[0], []
    for seed in range(1500):
        env.reset(seed=seed)
        x, y, first_error = (robots[name][0] for name in ("x", "y", "error_x"))
        env.step(0)
        distance = math.hypot(robots["x"][0] - x, robots["y"][0] - y)
        samples.append([distance, robots["error_yaw"][0], robots["error_x"][0], first_error])
    assert np.mean(samples, 0)[0] == pytest.approx(0.1, rel=0.01)
    assert np.std(samples, 0) == pytest.approx([0.01, math.radians(2), 0.02, 0.02], rel=0.07)
    # A step takes 0.1 m / 0.22 m/s, and the correlation time is 5 s.
    correlation = np.corrcoef(np.transpose(samples))[2, 3]
    assert correlation == pytest.approx(math.exp(-0.1 / 0.22 / 5), abs=0.02)


def test_tripters_turns_about_its_axle():
    env = gymnasium.make("qrover/Navigation-v0", map="room1")
    axle = env.unwrapped.task.robot.axle_m

    def get_axle_position(observation):
        heading = observation["heading"]
        return observation["x"] - axle * math.cos(heading), observation["y"] - axle * math.sin(
            heading
        )

    before, after = env.reset(seed=3)[0], env.step(1)[0]
    assert before["x"] != after["x"]
    assert get_axle_position(after) == pytest.approx(get_axle_position(before), abs=2e-4)


@pytest.mark.parametrize("noise", [False, True])
def test_env_passes_the_gymnasium_checker(noise):
    env = gymnasium.make("qrover/Navigation-v0", noise=noise, render_mode="rgb_array")
    check_env(env.unwrapped)
    env.reset(seed=0)
    first = env.render()
    env.reset(seed=1)
    assert first.shape[1:] == (640, 3)
    assert (first != env.render()).any()


def test_batch_step_and_policy_agree_on_actions():
    rows = ["#" * 30, *["#" + "." * 14 + "#" + "." * 13 + "#"] * 6, *["#" + "." * 28 + "#"] * 4]
    grid = make_map_from_text(*rows, "#" * 30, resolution=0.1, origin=(-3, 2, 0.7))
    task = qrover.Navigation(grid, grid.origin.to_map(0.5, 0.8), "tripters", limit=20)
    encoder, _ = build_pose_grid(task.free_space, 0.1, 36, 2)
    assert len(encoder.blocks), "the door should be split into finer cells"
    table = np.random.default_rng(0).integers(3, size=encoder.state_count, dtype=np.uint8)
    frame, matches = task.free_space.map.origin, []
    for trajectory in task.sample_trajectories(encoder, table, 300, seed=1):
        for (u, v, turns, _), action in zip(
            trajectory.steps.tolist(), trajectory.actions, strict=False
        ):
            x, y = frame.to_map(u, v)
            state = encoder.encode({"x": x, "y": y, "heading": frame.yaw + turns * math.tau})
            matches.append(table[state] == action)
    assert np.mean(matches) > 0.999  # The simulator rounds to float32.


def test_trajectories_are_the_episodes_of_an_evaluation(room, room_run):
    policy = room_run.policy
    stats, step_count = room.evaluate_policy(policy, EvaluationBudget(1200, 10**6), 7, noise=True)
    trajectories = list(room.sample_trajectories(policy.encoder, policy.table, 1200, 7, noise=True))
    assert sum(len(trajectory.actions) for trajectory in trajectories) == step_count
    outcomes = [trajectory.status for trajectory in trajectories]
    assert np.array_equal(np.bincount(outcomes, minlength=len(stats)), stats["episodes"])


def test_sonar_lowers_only_forward_values_that_face_a_near_wall():
    """With alpha 0, every change to Q comes from the paper's equation 2."""
    task = qrover.Navigation("room3")
    settings = {
        "alpha": 0,
        "initial_value": 0,
        "obstacle_reward": -10,
        "sonar_threshold": 0.3,
        "epsilon": 1,
    }
    run = qrover.train(task, "q", settings | {"cell": 0.1, "sectors": 8}, steps=300_000)

    def get_forward_value(x, y, degrees):
        state = run.policy.encoder.encode({"x": x, "y": y, "heading": math.radians(degrees)})
        return run.q[state, 0]

    assert not run.q[:, 1:].any()
    assert get_forward_value(1.5, 0.25, -70) < 0
    assert get_forward_value(1.5, 0.25, 70) == 0
    assert get_forward_value(3.4, 0.65, -70) == 0
