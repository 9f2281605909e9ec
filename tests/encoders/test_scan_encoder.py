import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrover
from qrover.encoders.scan_encoder import ScanEncoder, encode_scan, make_thresholds
from qrover.learning.policy import TablePolicy
from qrover.robot.spec import load_robot
from qrover.tasks.mapless.encoder_factory import build_scan_encoder
from qrover.tasks.mapless.settings import limit_state_count

TASK = qrover.Mapless()
DEFAULTS = qrover.defaults(TASK)
SPACE = qrover.search_space(TASK)
OPEN = {f"range_{beam}": 3.5 for beam in range(24)} | {"goal_bearing": 0.0, "goal_distance": 2.0}
SETTINGS = st.fixed_dictionaries(
    {name: st.floats(0, 1).map(bounds.from_unit) for name, bounds in SPACE.items()}
)


def make_encoder(**changes):
    return build_scan_encoder(TASK.robot, DEFAULTS | changes)


def make_left_turn_policy(encoder):
    return TablePolicy(encoder, np.ones(encoder.state_count, np.uint8), np.arange(3))


def test_state_matches_a_worked_example():
    # Three bearing bins and three actions make 9; range_0 has two boundaries and range_6 one.
    thresholds = make_thresholds(
        [2, 2, 3], [0.5, 1, 0.5], [0, 1, 2], [9, 9, 27], [-math.pi, -1, 1, math.pi], 3
    )
    encoder = ScanEncoder(["goal_bearing", "goal_distance", "range_0", "range_6"], thresholds, 0.25)
    assert encoder.state_count == 1 + 9 * 3 * 2
    assert encoder.encode(OPEN) == 1 + 3
    state = encoder.encode(OPEN | {"goal_bearing": 2, "range_0": 0.7, "range_6": 0.4})
    assert state == 1 + 6 + 9 + 27
    assert (
        encoder.encode(OPEN | {"range_0": 0.4}, encoder.update_memory(state, 2)) == 1 + 3 + 18 + 2
    )


@pytest.mark.parametrize(
    ("memory", "expected_deg"), [("action", -160), ("side", 200), ("turns", 200), ("none", -160)]
)
def test_bearing_is_unwrapped_as_far_as_the_memory_allows(memory, expected_deg):
    encoder, memory_value = make_encoder(memory=memory), None
    for degrees in range(0, 201, 10):
        bearing = math.remainder(math.radians(degrees), math.tau)
        state = encoder.encode(OPEN | {"goal_bearing": bearing}, memory_value)
        memory_value = encoder.update_memory(state, 2)
    assert math.degrees(encoder.decode_state(state)[0]["goal_bearing"]) == pytest.approx(
        expected_deg, abs=30
    )


def test_reset_clears_the_memory():
    encoder = make_encoder()
    policy = make_left_turn_policy(encoder)
    policy.table[encoder.encode(OPEN)] = 2
    assert [policy.act(OPEN), policy.act(OPEN)] == [2, 1]
    policy.reset()
    assert policy.act(OPEN) == 2


def test_invalid_range_counts_as_an_obstacle():
    encoder = make_encoder()
    blocked_state = encoder.encode(OPEN | {"range_0": 0.12})
    assert encoder.encode(OPEN | {"range_0": math.inf}) == encoder.encode(OPEN) != blocked_state
    for value in (0.0, math.nan, -math.inf):
        assert encoder.encode(OPEN | {"range_0": value}) == blocked_state


def test_nan_bearing_is_the_unknown_state():
    assert make_encoder().encode(OPEN | {"goal_bearing": math.nan}) == 0


@pytest.mark.parametrize(
    ("readings", "message"),
    [
        ({"x": 1}, "lacks goal_bearing, goal_distance"),
        (OPEN | {"range_0": "0.5"}, "needs a number"),
        ([1.0] * 7, "needs a number"),
        ("forward", "needs a number"),
        (dict.fromkeys(OPEN, 0.0), "sensor is running"),
    ],
)
def test_invalid_readings_are_rejected(readings, message):
    encoder = make_encoder()
    encoder.encode(dict.fromkeys(OPEN, 0.01))  # The same boundaries as a dead sensor crosses.
    with pytest.raises(qrover.InputError, match=message):
        encoder.encode(readings)


def test_reading_at_the_minimum_range_blocks_the_corridor():
    encoder = build_scan_encoder(load_robot({"range_min_m": 0.45}), DEFAULTS)
    assert encoder.encode(OPEN | {"range_0": 0.45}) == encoder.encode(OPEN | {"range_0": -math.inf})


def test_three_lidars_give_one_state():
    encoder, states = make_encoder(side_rbounds=0.6), set()
    for count, first, index in ((360, 0, 90), (240, 0, 60), (240, -math.pi, 180)):
        ranges = [0.5 if beam == index else 3.5 for beam in range(count)]
        states.add(encoder.encode(OPEN | qrover.scan_readings(ranges, first, math.tau / count)))
    assert states == {encoder.encode(OPEN | {"range_6": 0.5})} != {encoder.encode(OPEN)}


@given(SETTINGS, st.integers(0, 2**32))
def test_any_searched_encoder_is_small_and_agrees_with_the_kernel(settings, seed):
    encoder = build_scan_encoder(TASK.robot, limit_state_count(TASK.robot, DEFAULTS | settings))
    copy = ScanEncoder.from_arrays(encoder.to_arrays())
    assert encoder.state_count <= 24_000
    rng, memory = np.random.default_rng(seed), None
    for _ in range(20):
        readings = dict(zip(OPEN, rng.exponential(1, len(OPEN)), strict=True))
        readings["goal_bearing"] = rng.uniform(-20, 20)
        state = encoder.encode(readings, memory)
        assert 0 < state < encoder.state_count
        assert copy.encode(readings, memory) == state
        values = [readings[name] for name in encoder.inputs]
        assert (
            encode_scan(
                encoder.thresholds, values, encoder.initial_memory if memory is None else memory
            )
            == state
        )
        memory = encoder.update_memory(state, int(rng.integers(3)))


@pytest.mark.parametrize(
    "changes",
    [{"readings": np.uint16([99])}, {"strides": np.uint32([1])}, {"bearings": np.array([0.0])}],
)
def test_inconsistent_arrays_are_rejected(changes):
    with pytest.raises(ValueError, match="inconsistent"):
        ScanEncoder.from_arrays(make_encoder().to_arrays() | changes)


def test_too_many_states_are_rejected():
    with pytest.raises(qrover.InputError, match="fewer `sectors` or `bins`"):
        make_encoder(sectors=6, bins=5)
