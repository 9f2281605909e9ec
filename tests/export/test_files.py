"""The export command, and the files that it writes."""

import ast
import dataclasses
import json
import math
import runpy
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qrover
from export_runners import (
    STRICT_FLAGS,
    run_c_export,
    run_micropython_export,
    run_policy,
    run_python_export,
    run_tool,
)
from qrover.encoders.bin_encoder import Axis, BinEncoder
from qrover.export.packing import pack_arrays
from qrover.learning.policy import TablePolicy
from qrover.maps.grid import Pose2D

SIGN_POLICY = TablePolicy(
    BinEncoder.from_discrete_axis(Axis.from_integer_range("obs", (), 5, 2)),
    np.array([1, 0, 2]),
    np.arange(3) - 1,
)


def load_python_export(policy, directory):
    return runpy.run_path(str(qrover.export_policy(policy, directory / "policy.py").path))


def run_export_command(*arguments, directory):
    line = [sys.executable, "-X", "importtime", "-m", "qrover", "export", *arguments]
    return subprocess.run(line, cwd=directory, capture_output=True, text=True)


@given(st.lists(st.sampled_from([0, 1, 5, 2**32 - 1]), max_size=40), st.integers(1, 9))
def test_packing_preserves_entries(entries, repeats):
    packed = pack_arrays({"before": np.arange(3), "it": np.array(entries * repeats)})
    index_offset, index_width, shift, pages_offset, width = packed.offsets["it"]
    bit_string = int.from_bytes(packed.to_bytes(), "little")
    for i, entry in enumerate(entries * repeats):
        page = (bit_string >> index_offset + (i >> shift) * index_width) % 2**index_width
        assert (
            bit_string >> pages_offset + (page * 2**shift + i % 2**shift) * width
        ) % 2**width == entry


def test_packing_uses_minimal_width_and_shares_pages():
    actions = np.random.default_rng(0).integers(3, size=4000)
    assert pack_arrays({"table": actions}).size <= 1000
    assert pack_arrays({"table": np.tile(actions[:64], 1000)}).size == 16


def test_command_prints_size_without_importing_numba(room_run, tmp_path):
    room_run.save(tmp_path / "run")
    process = run_export_command(
        "run", "--to", "c", "--out", "new/room.h", "--json", directory=tmp_path
    )
    result = json.loads(process.stdout)
    assert (result["path"], result["inputs"]) == ("new/room.h", ["x", "y", "heading"])
    assert 0 < result["table_size"] < room_run.result["states"] / 4
    assert "numba" not in process.stderr
    process = run_export_command("run", "--to", "python", directory=tmp_path)
    assert f"policy.py: {(tmp_path / 'policy.py').stat().st_size / 1024:.1f} KB" in process.stdout
    process = run_export_command("run", "--to", "rust", directory=tmp_path)
    assert (process.returncode, process.stdout) == (2, "")
    assert "Error: unknown language 'rust'; choose from c, python, ros2\n" in process.stderr


def test_command_exports_agent_file(tmp_path):
    qrover.Agent({"left": 3}, actions=2).save(tmp_path / "agent.npz")
    assert (
        "Readings: left"
        in run_export_command("agent.npz", "--to", "python", directory=tmp_path).stdout
    )
    assert runpy.run_path(str(tmp_path / "policy.py"))["act"]({"left": 1}) == 0


def test_saved_policy_exports_arrival_and_fallback_action(room_run, tmp_path):
    policy = qrover.load(room_run.save(tmp_path / "run")).policy
    goal_x, goal_y = room_run.task.goal
    module = load_python_export(policy, tmp_path)
    for arrived, act in ((policy.arrived, policy.act), (module["arrived"], module["act"])):
        near = [
            arrived({"x": goal_x - dx, "y": goal_y}) for dx in (0, 0.25, 0.251, math.nan, math.inf)
        ]
        assert near == [True, True, False, False, False]
        for x, heading in ((-9, 0), (math.nan, 0), (0.4, math.inf), (0.4, 1e308)):
            assert act({"x": x, "y": 0.4, "heading": heading}) == 1
    with pytest.raises(qrover.InputError, match="no goal"):
        SIGN_POLICY.arrived(5)


def test_mapless_arrival_uses_goal_distance(mapless_policy):
    policy = TablePolicy.from_arrays(mapless_policy.to_arrays())
    distances = (0, 0.25, 0.251, -1, math.nan)
    assert [policy.arrived({"goal_distance": d}) for d in distances] == [1, 1, 0, 0, 0]


def test_export_replaces_only_generated_files(tmp_path):
    (path := tmp_path / "main.h").write_text("mine")
    for out, message in (
        (path, "left alone"),
        (tmp_path, "is a directory"),
        (path / "a", "cannot"),
    ):
        with pytest.raises(qrover.InputError, match=message):
            qrover.export_policy(SIGN_POLICY, out, "c")
    assert path.read_text() == "mine"
    path.write_text("")
    first = qrover.export_policy(SIGN_POLICY, path).path.read_text()
    assert qrover.export_policy(SIGN_POLICY, path).path.read_text() == first != ""
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("policy", "to", "name", "message"),
    [
        ("runs/house", "c", "a.h", "qrover.load opens"),
        (SIGN_POLICY, None, "a.txt", "`to='c'` or `to='python'`"),
        (SIGN_POLICY, "ros2", "a.py", "export_node"),
        (SIGN_POLICY, "c", "a.py", "must end with .h"),
    ],
)
def test_invalid_arguments_raise(policy, to, name, message, tmp_path):
    with pytest.raises(qrover.InputError, match=message):
        qrover.export_policy(policy, tmp_path / name, to)


@pytest.mark.parametrize("runner", [run_c_export, run_python_export, run_micropython_export])
def test_input_names_are_escaped(runner, tmp_path):
    names = ["*/ oops /*", '"""\nraise SystemExit', "end ??/", "back\\", "{{ 1 / 0 }}", "größe 🚗"]
    bins = BinEncoder([Axis.from_integer_range(name, (name,), 0, 2) for name in names], [(1,) * 6])
    policy = TablePolicy(bins, np.array([0, 1]), np.arange(2))
    assert runner(policy, np.array([[1.0] * 6, [0.0] * 6]), tmp_path)[:, 0].tolist() == [1, 0]


def test_python_export_accepts_observations_and_imports_only_math(tmp_path):
    act = load_python_export(SIGN_POLICY, tmp_path)["act"]
    assert [act(observation) for observation in (5, np.int64(6), {"obs": 6}, math.nan)] == [
        -1,
        1,
        1,
        0,
    ]
    nodes = ast.walk(ast.parse((tmp_path / "policy.py").read_text()))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports == ["import math"]

    nested = BinEncoder([Axis("arm_1", ("arm", 1), 0, 1, 2)], [(1,)])
    act = load_python_export(TablePolicy(nested, np.array([0, 1]), np.arange(2)), tmp_path)["act"]
    assert [act({"arm": np.array([0, 0.7])}), act({"arm_1": 0.7}), act({"arm_1": 0})] == [1, 1, 0]


def test_compiled_task_export_matches_policy(tmp_path):
    def step(state, action, random):
        return state, 1.0 * (action == state % 3), True

    task = qrover.CompiledTask(lambda random: int(6 * random), step, states=6, actions=3)
    policy, rows = qrover.train(task, steps=2000).policy, np.arange(6.0)[:, None]
    for runner in (run_python_export, run_c_export):
        assert runner(policy, rows, tmp_path)[:, 0].tolist() == [0, 1, 2, 0, 1, 2]


def test_vector_actions_link_from_two_cpp_files(tmp_path):
    choices = np.array([[0, 0], [-2, 0.5], [1.5, 3]], np.float32)
    policy = TablePolicy(SIGN_POLICY.encoder, SIGN_POLICY.table, choices)
    act = load_python_export(policy, tmp_path)["act"]
    act(6).clear()
    assert act(6) == [1.5, 3]
    qrover.export_policy(policy, tmp_path / "policy.h")
    (tmp_path / "policy.cpp").write_text('#include "policy.h"\n#include "policy.h"\n')
    (tmp_path / "main.cpp").write_text("""
#define QROVER_DECLARE_ONLY
#include <stdio.h>
#include "policy.h"
int main() {
    float reading = 6, values[QROVER_ACTION_VALUES];
    qrover_action_values(qrover_act(&reading), values);
    printf("%g %g", values[0], values[1]);
}
""")
    run_tool("g++", *STRICT_FLAGS, "main.cpp", "policy.cpp", directory=tmp_path)
    assert run_tool("./a.out", directory=tmp_path) == b"1.5 3"


@pytest.fixture(scope="module")
def georeferenced_run():
    grid = dataclasses.replace(qrover.load_map("room3"), origin=Pose2D(505759.0, 5564595.0))
    return qrover.train(qrover.Navigation(grid, grid.origin.to_map(3.7, 3.7)), steps=600_000)


def test_georeferenced_policy_is_rejected_for_c_and_exact_in_python(georeferenced_run, tmp_path):
    with pytest.raises(qrover.InputError, match=r"steps of 0\.5 m"):
        qrover.export_policy(georeferenced_run, tmp_path / "policy.h", force=True)
    assert not any(tmp_path.iterdir())
    rows = np.random.default_rng(0).uniform(0, 4.4, (2000, 3)) + np.array([505759, 5564595, 0])
    policy = georeferenced_run.policy
    for runner in (run_python_export, run_micropython_export):
        np.testing.assert_array_equal(runner(policy, rows, tmp_path), run_policy(policy, rows))


def test_run_that_is_not_ready_is_exported_only_with_force(tmp_path):
    run = qrover.train("room1", steps=2000)
    with pytest.raises(qrover.InputError, match=r"Not ready for a robot: .*`force=True`"):
        qrover.export_policy(run, tmp_path / "policy.h")
    assert not any(tmp_path.iterdir())
    assert qrover.export_policy(run, tmp_path / "policy.h", force=True).path.exists()


def test_header_states_step_length_and_turn_angle(room_run, tmp_path):
    header = qrover.export_policy(room_run, tmp_path / "policy.h").path.read_text()
    assert " * Actions: 0 is 0.1 m forward, 1 a turn of 10.0 degrees left" in header


def test_esp8266_build_reads_table_from_progmem(room_run, tmp_path):
    """The stub's PROGMEM has the section name of the ESP8266 core's."""
    qrover.export_policy(room_run, tmp_path / "policy.h")
    (tmp_path / "pgmspace.h").write_text(
        '#define PROGMEM __attribute__((section(".irom.text")))\n'
        "unsigned char pgm_read_byte(const void *address);\n"
    )
    run_tool("gcc", "-DESP8266", "-I.", "-xc", "-c", "policy.h", "-opolicy.o", directory=tmp_path)
    symbols = run_tool("objdump", "-t", "policy.o", directory=tmp_path).decode().splitlines()
    assert ".irom.text" in next(line for line in symbols if "qrover_data_0" in line)
    assert any("pgm_read_byte" in line for line in symbols)


@pytest.mark.parametrize("has_ranking", [False, True])
def test_masked_actions_match_policy(has_ranking, tmp_path):
    rng = np.random.default_rng(0)
    encoder = BinEncoder.from_discrete_axis(Axis.from_integer_range("obs", (), 0, 12))
    ranking = rng.random((13, 3)).argsort() if has_ranking else None
    policy = TablePolicy(encoder, rng.integers(3, size=13), np.arange(3) + 4, ranking)
    masks = [None, *([bits >> i & 1 for i in range(3)] for bits in range(1, 8))]
    cases = [(state, mask) for state in range(12) for mask in masks]
    expected = [policy.act(*case) for case in cases]
    act = load_python_export(policy, tmp_path)["act"]
    assert [act(*case) for case in cases] == expected
    with pytest.raises(ValueError, match="not all 0"):
        act(0, [0, 0, 0])

    qrover.export_policy(policy, tmp_path / "policy.h")
    (tmp_path / "main.c").write_text("""
#include <stdio.h>
#include "policy.h"
int main(void) {
    for (float state = 0; state < 12; state++)
        for (int bits = 0; bits < 8; bits++) {
            unsigned char mask[] = {bits & 1, bits & 2, bits & 4};
            printf("%d ", bits ? qrover_act_masked(&state, mask) : qrover_act(&state));
        }
}
""")
    run_tool("gcc", *STRICT_FLAGS, "main.c", directory=tmp_path)
    assert list(map(int, run_tool("./a.out", directory=tmp_path).split())) == expected


def test_python_export_rejects_text_and_wrong_length(tmp_path):
    axes = [Axis(f"obs_{i}", (i,), 0, 1, 2) for i in range(2)]
    policy = TablePolicy(BinEncoder(axes, [(1, 1)], [((), 2)]), np.array([0, 1]), np.arange(2))
    act = load_python_export(policy, tmp_path)["act"]
    assert act([0.9, 0.9]) == act({"obs_0": 0.9, "obs_1": 0.9}) == 1
    for readings in ("11", ["1", "1"], {"obs_0": "1", "obs_1": 1}, [0.9] * 7):
        with pytest.raises(ValueError, match="readings must"):
            act(readings)


def test_mapless_export_states_beam_angles_and_rejects_dead_sensor(mapless_policy, tmp_path):
    header = qrover.export_policy(mapless_policy, tmp_path / "policy.h").path.read_text()
    assert '"range_2": 30 degrees' in header
    act = load_python_export(mapless_policy, tmp_path)["act"]
    with pytest.raises(ValueError, match="all ranges are 0 or NaN"):
        act(dict.fromkeys(mapless_policy.inputs, 0.0))
    with pytest.raises(ValueError, match="got the text '1'"):
        act(dict.fromkeys(mapless_policy.inputs, "1"))


def test_pose_export_rejects_distance_to_another_goal(room_run, tmp_path):
    (x, y), arrived = room_run.task.goal, load_python_export(room_run, tmp_path)["arrived"]
    assert arrived({"x": x, "y": y, "goal_distance": 0.1})
    with pytest.raises(ValueError, match="goal_distance is 2"):
        arrived({"x": x, "y": y, "goal_distance": 2})
