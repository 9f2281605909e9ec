import numpy as np
import pytest

import qrover
from qrover.encoders.scan_encoder import ScanEncoder
from qrover.robot.spec import load_robot
from qrover.tasks.mapless.encoder_factory import build_scan_encoder
from qrover.tasks.mapless.obstacle_memory import build_memory_machine

SONAR = load_robot({"beams_deg": [0], "beam_width_deg": 30})
THIN_BEAM = load_robot({"beams_deg": [0]})
SETTINGS = {"memory": "side", "stop_margin": 0.21}


def run_machine(machine, actions):
    """Return the code after `actions`, of F, L and R. Lower case is with a blocked corridor."""
    code = 0
    for action in actions:
        code = machine.transitions[int(action.islower()), code, "FLR".index(action.upper())]
    return code


@pytest.mark.parametrize(
    ("robot", "actions", "expected"),
    [
        (SONAR, "", False),
        (SONAR, "LLLL", False),
        (SONAR, "LLLLRR", True),
        (SONAR, "LLRRRRLL", True),
        (SONAR, "lLLLRR", False),
        (SONAR, "LLLLRRFFFF", True),
        (SONAR, "LLLLRRFL", False),
        (THIN_BEAM, "LLLLRRF", True),
        (THIN_BEAM, "LLLLRRFF", False),
    ],
)
def test_sweep_allows_a_step_only_with_both_sides_seen_clear(robot, actions, expected):
    machine = build_memory_machine(robot, SETTINGS | {"sweep": 2})
    assert machine.allows_step[run_machine(machine, actions)] == expected


@pytest.mark.parametrize(
    ("actions", "is_remembered"), [("l", True), ("lLF", True), ("lLFF", False), ("lLRF", True)]
)
def test_obstacle_is_remembered_until_the_robot_has_moved_on(actions, is_remembered):
    machine = build_memory_machine(SONAR, SETTINGS | {"obstacle_memory": 3})
    assert (run_machine(machine, actions) != run_machine(machine, actions.upper())) == is_remembered


def test_saved_encoder_follows_the_machine():
    settings = qrover.defaults(qrover.Mapless(robot=SONAR))
    encoder = ScanEncoder.from_arrays(build_scan_encoder(SONAR, settings).to_arrays())
    machine, memory = build_memory_machine(SONAR, settings), None
    actions = "".join(np.random.default_rng(0).choice(list("FLLLRRlr"), 40))
    for count, action in enumerate(actions, 1):
        values = [2.0, 3.0, 0.2 if action.islower() else 3.0]
        state = encoder.encode(dict(zip(encoder.inputs, values, strict=True)), memory)
        memory = encoder.update_memory(state, "FLR".index(action.upper()))
        assert memory % len(machine.allows_step) == run_machine(machine, actions[:count])
