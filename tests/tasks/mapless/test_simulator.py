"""The simulator, called uncompiled, against naive geometry."""

import math

import numpy as np
import pytest

import qrover
from qrover.core.metrics import COLLIDED, RUNNING, TERMINATED
from qrover.robot.spec import FORWARD, LEFT, RIGHT, load_robot
from qrover.tasks.mapless.encoder_factory import build_scan_encoder
from qrover.tasks.mapless.env_factory import build_simulator
from qrover.tasks.mapless.rewards import make_rewards
from qrover.tasks.mapless.scenario_sampler import lookup_goal_distance
from qrover.tasks.mapless.scenarios import build_scenarios
from reference_geometry import cast_ray_naively, compute_obstacle_distance, make_map_from_text

ROBOT = load_robot("turtlebot3")
DEFAULTS = qrover.defaults("mapless")
# Two corridors 0.8 m wide that meet at the right. With the border, the wall between them spans
# y = 1.2 to 1.6 and ends at x = 7.6.
HAIRPIN = make_map_from_text(
    "." * 20, "." * 20, "#" * 18 + "..", "." * 20, "." * 20, resolution=0.4
).crop(0.4)
OCCUPIED = HAIRPIN.cells != 0
BITS = np.uint64(2)

# Uncompiled, unsigned arithmetic warns where a kernel's wraps silently.
pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")


@pytest.fixture(scope="module")
def scenario_set():
    return build_scenarios([HAIRPIN], ROBOT.radius_m, 40, for_training=True)


def make_simulator(scenario_set, **overrides):
    settings = DEFAULTS | overrides
    encoder = build_scan_encoder(ROBOT, settings)
    rewards, margin = make_rewards(settings), settings["margin"]
    return build_simulator(scenario_set, ROBOT, encoder, rewards, 0, margin), encoder


def test_scenarios_have_clearance_and_a_short_path(scenario_set):
    scenarios = scenario_set.scenarios[::16]
    distances = np.hypot(scenarios.x - scenarios.goal_x, scenarios.y - scenarios.goal_y)
    assert 1 < distances.min() < 1.2
    assert 3.8 < distances.max() < 4
    for scenario in scenarios:
        assert compute_obstacle_distance(OCCUPIED, 0.4, scenario.x, scenario.y) >= 0.15
        assert compute_obstacle_distance(OCCUPIED, 0.4, scenario.goal_x, scenario.goal_y) >= 0.15
    crossing = scenarios[(scenarios.y > 1.4) != (scenarios.goal_y > 1.4)]
    assert len(crossing)
    assert (2 * 7.6 - crossing.x - crossing.goal_x < 6.3).all()


def test_goal_field_measures_the_path_around_the_wall(scenario_set):
    scenarios, fields, errors = scenario_set.scenarios, scenario_set.goal_fields, []
    for scenario in scenarios[(scenarios.x < 7) & (scenarios.goal_x < 7)][::16]:
        start, goal = (scenario.x, scenario.y), (scenario.goal_x, scenario.goal_y)
        expected = math.dist(start, goal)
        if (scenario.y > 1.4) != (scenario.goal_y > 1.4):
            to_corners = (math.hypot(7.6 - x, abs(y - 1.4) - 0.35) for x, y in (start, goal))
            expected = sum(to_corners) + 0.4 + 0.15 * math.pi
        distance = lookup_goal_distance(fields, scenario.field_index, *np.subtract(start, goal))
        if distance >= 0:
            errors.append(abs(distance - expected))
    assert len(errors) > 100
    assert max(errors) < 0.2
    assert lookup_goal_distance(fields, 0, 0, 0) == 0
    assert lookup_goal_distance(fields, 0, 30, 0) < 0


def test_rewards_match_a_worked_episode(scenario_set):
    simulator, _ = make_simulator(scenario_set)
    state, robot = simulator.reset(0, np.uint64(1)), simulator.robots[0]
    assert simulator.step(0, state, LEFT, BITS)[1:] == (DEFAULTS["turn_reward"], RUNNING)
    expected = DEFAULTS["turn_reward"] + DEFAULTS["reversal_reward"]
    assert simulator.step(0, state, RIGHT, BITS)[1] == expected

    robot.x, robot.y, robot.yaw = robot.goal_x - 0.34, robot.goal_y, 0
    assert simulator.step(0, state, FORWARD, BITS)[1:] == (DEFAULTS["goal_reward"], TERMINATED)
    # Toward the wall at y = 0.4, ending within the margin.
    robot.x, robot.y, robot.yaw = 4, 0.4 + 0.2 + 0.9 * DEFAULTS["margin"], -math.pi / 2
    assert simulator.step(0, state, FORWARD, BITS)[1:] == (DEFAULTS["collision_reward"], COLLIDED)


@pytest.mark.parametrize(("front_range", "is_blocked"), [(3, False), (0.5, False), (0.25, True)])
def test_step_into_a_blocked_corridor_is_penalized(scenario_set, front_range, is_blocked):
    simulator, encoder = make_simulator(scenario_set, progress_reward=0)
    simulator.reset(0, np.uint64(1))
    simulator.robots[0].x, simulator.robots[0].y = 7.95, 1.4
    state = encoder.encode(dict.fromkeys(encoder.inputs, 3.0) | {"range_0": front_range})
    expected = DEFAULTS["forward_reward"] + is_blocked * DEFAULTS["blocked_reward"]
    assert simulator.step(0, state, FORWARD, BITS)[1] == expected


def test_simulator_and_policy_agree_on_states(scenario_set):
    simulator, encoder = make_simulator(scenario_set, goal_near=2.0, memory="turns")
    state, robot, memory, matches = simulator.reset(0, np.uint64(5)), simulator.robots[0], None, []
    for action in np.random.default_rng(0).choice(3, 25, p=[0.1, 0.8, 0.1]).tolist():
        dx, dy = robot.goal_x - robot.x, robot.goal_y - robot.y
        readings = {
            f"range_{beam}": cast_ray_naively(OCCUPIED, 0.4, robot.x, robot.y, angle, 1)
            for beam, angle in enumerate(robot.yaw + np.radians(ROBOT.beams_deg))
        }
        readings["goal_bearing"] = math.remainder(math.atan2(dy, dx) - robot.yaw, math.tau)
        readings["goal_distance"] = math.hypot(dx, dy)
        matches.append(encoder.encode(readings, memory) == state)
        memory = encoder.update_memory(state, action)
        state = simulator.step(0, state, action, BITS)[0]
    assert np.mean(matches) > 0.9  # The naive ranges are up to 2 mm too long.
