"""Exports select the same actions as their policies."""

import dataclasses
import functools
import math

import numpy as np
import pytest

import qrover
from export_runners import (
    measure_binary_size,
    mix_pool_rows,
    run_avr_export,
    run_c_export,
    run_micropython_export,
    run_policy,
    run_python_export,
)
from export_samples import generate_edge_case_observations
from qrover.encoders.bin_encoder import Axis, BinEncoder
from qrover.export.registry import compute_flash_size
from qrover.learning.policy import TablePolicy
from qrover.maps.grid import Pose2D
from qrover.tasks.mapless.encoder_factory import build_scan_encoder
from qrover.tasks.navigation.discretization import build_pose_grid

LARGE_COUNT, SMALL_COUNT = 100_000, 5000


def make_random_policy(encoder, choices=(0, 1, 2)):
    """Neighbouring states of a learned table mostly agree, which would hide a wrong one."""
    table = np.random.default_rng(0).integers(len(choices), size=encoder.state_count)
    return TablePolicy(encoder, table, np.array(choices))


def make_pose_policy(robot, yaw, *discretization):
    grid = dataclasses.replace(qrover.load_map("room2"), origin=Pose2D(-3.3, 20.0, yaw))
    task = qrover.Navigation(grid, grid.origin.to_map(3.7, 3.7), robot)
    return make_random_policy(build_pose_grid(task.free_space, *discretization)[0])


def make_scan_policy(robot="turtlebot3", **settings):
    task = qrover.Mapless(robot=robot)
    return make_random_policy(build_scan_encoder(task.robot, qrover.defaults(task) | settings))


def make_bin_policy(counts, key_count, choices):
    axes = [Axis(f"r{i}", (i,), -0.3 * i, 0.7 + i, bins) for i, bins in enumerate(counts)]
    keys = np.random.default_rng(0).integers(counts, size=(key_count, len(counts)))
    return make_random_policy(BinEncoder(axes, dict.fromkeys(map(tuple, keys.tolist()))), choices)


def make_agent_policy(reward_scale):
    rng = np.random.default_rng(0)
    agent = qrover.Agent({"left": 20, "lidar": (0.0, 3.5), "spare": 3}, actions=3)
    for _ in range(1500):
        readings = {"left": rng.integers(20), "lidar": rng.uniform(0, 3.5), "spare": 1}
        action = agent.act(readings)
        agent.learn(
            reward_scale * (action == (readings["lidar"] < 1.75) + readings["left"] % 2), readings
        )
    return agent.policy


# The number of observations, and the policy's factory.
KINDS = {
    "map": (LARGE_COUNT, lambda: make_pose_policy("turtlebot3", 0.0, 0.1, 36, 2)),
    "rotated map, rear axle": (SMALL_COUNT, lambda: make_pose_policy("tripters", -2.1, 0.2, 7, 4)),
    "rear axle, no split": (SMALL_COUNT, lambda: make_pose_policy("tripters", 0.0, 0.25, 8, 1)),
    "mapless": (LARGE_COUNT, make_scan_policy),
    "mapless, turns": (
        SMALL_COUNT,
        lambda: make_scan_policy(memory="turns", goal_near=0.7, sectors=1),
    ),
    "mapless, no memory": (SMALL_COUNT, lambda: make_scan_policy(memory="none", bearings=1)),
    "mapless, three beams": (SMALL_COUNT, lambda: make_scan_policy("tripters")),
    "mapless, sonars": (
        SMALL_COUNT,
        lambda: make_scan_policy({"beams_deg": [0, 120, 240], "beam_width_deg": 30}),
    ),
    "gymnasium": (
        LARGE_COUNT,
        lambda: qrover.train("gym:CartPole-v1", "model", steps=10_000).policy,
    ),
    "agent": (LARGE_COUNT, lambda: make_agent_policy(1)),
    "compiled task": (
        LARGE_COUNT,
        lambda: make_random_policy(
            BinEncoder.from_discrete_axis(Axis.from_integer_range("state", (), 5, 500))
        ),
    ),
    "keys of many message": (
        SMALL_COUNT,
        lambda: make_bin_policy([20] * 17 + [1, 2**31 - 1], 900, [-1, 0, 1]),
    ),
    "300 actions": (SMALL_COUNT, lambda: make_bin_policy([9, 1, 9], 70, range(-40_000, -39_700))),
}


@functools.cache
def get_policy(kind):
    return KINDS[kind][1]()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("runner", "dtype", "fraction"),
    [
        (run_c_export, np.float32, 1),
        (run_python_export, np.float64, 1),
        (run_micropython_export, np.float64, 0.2),
    ],
    ids=["c", "python", "micropython"],
)
def test_export_matches_policy_actions_and_arrivals(kind, runner, dtype, fraction, tmp_path):
    policy = get_policy(kind)
    rows = generate_edge_case_observations(policy, int(fraction * KINDS[kind][0]), dtype)
    actual, expected = runner(policy, rows, tmp_path), run_policy(policy, rows)
    assert len(set(expected[:, 0])) > 1
    assert expected[:, 1].any() == (policy.encoder.kind != "bins")
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("runner", [run_c_export, run_python_export, run_micropython_export])
def test_constant_policy_export_matches_policy(runner, tmp_path):
    inputless = make_agent_policy(0)
    assert inputless.inputs == []
    for policy in (inputless, make_bin_policy([4, 4], 3, [7]), make_bin_policy([1], 1, [0, 1])):
        rows = generate_edge_case_observations(policy, 200, np.float32)
        np.testing.assert_array_equal(runner(policy, rows, tmp_path), run_policy(policy, rows))


@pytest.mark.slow
def test_mapless_export_matches_policy_on_atmega328p(mapless_policy, tmp_path):
    for policy in (mapless_policy, get_policy("mapless")):
        pool = generate_edge_case_observations(policy, 256, np.float32)
        bearings = pool[:, 0]  # Beyond one turn, 32 bits cannot take the turns off exactly.
        bearings[(abs(bearings) > math.tau) & (abs(bearings) <= 1e7)] = -math.pi
        actual = run_avr_export(policy, pool, 1000, tmp_path)
        np.testing.assert_array_equal(actual, run_policy(policy, mix_pool_rows(pool, 1000)))
    flash, ram = measure_binary_size(mapless_policy, tmp_path, "atmega328p")
    assert flash < 8 * 1024
    assert ram <= 4


def test_table_beyond_64_kb_is_read_on_atmega2560(tmp_path):
    policy = make_pose_policy("turtlebot3", 0.0, 0.04, 36, 1)
    assert compute_flash_size(policy) > 80 * 1024
    corner = (-3.3, 20, -4)  # Well inside cells and sectors, since the chip's doubles are floats.
    pool = np.float32(corner + np.random.default_rng(0).uniform(0, 4.4, (100, 3)))
    actual = run_avr_export(policy, pool, 500, tmp_path, "atmega2560")
    np.testing.assert_array_equal(actual, run_policy(policy, mix_pool_rows(pool, 500)))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "300 actions"])
def test_stated_size_bounds_compiled_size(kind, tmp_path):
    policy = get_policy(kind)
    flash, _ = measure_binary_size(policy, tmp_path, "atmega2560")
    stated = qrover.export_policy(policy, tmp_path / "policy.h").size
    assert flash <= stated == compute_flash_size(policy) < flash + 2048
