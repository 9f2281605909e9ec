"""The exported node's source. tests/ros/integration runs it."""

import ast
import sys
from collections import Counter
from pathlib import Path

import pytest

import qrover
from qrover.ros.node_file import export_node, render_node


def test_the_node_is_one_python_3_10_file_that_keeps_its_path_as_text():
    directory = Path('/runs/it\'s "a"\n\\1 házak')
    module = ast.parse(render_node(directory), feature_version=(3, 10))
    imports = [node.module for node in ast.walk(module) if isinstance(node, ast.ImportFrom)]
    assert not [name for name in imports if name.startswith("qrover")]
    values = [(node.targets[0].id, node.value) for node in module.body if type(node) is ast.Assign]
    assert ast.literal_eval(dict(values)["EXPORTED_PATHS"])[:2] == (str(directory), sys.executable)
    # The joined modules share one namespace.
    definitions = [node.name for node in module.body if hasattr(node, "name")]
    assert max(Counter([*definitions, *(name for name, _ in values)]).values()) == 1


@pytest.mark.slow
def test_a_single_goal_run_is_refused(tmp_path):
    qrover.train(qrover.Navigation("room1"), steps=2000).save(tmp_path / "run")
    with pytest.raises(qrover.InputError, match="requires a navigator"):
        export_node(tmp_path / "run", tmp_path / "node.py")


@pytest.mark.slow
def test_only_an_earlier_export_is_replaced(tmp_path):
    run = qrover.train(qrover.PointGoal("room1")).save(tmp_path / "run")
    path = tmp_path / "node.py"
    assert export_node(run, path) == export_node(run, path) == path
    path.write_text("import rclpy\n")
    with pytest.raises(qrover.InputError, match=r"node\.py"):
        export_node(run, path)
    assert path.read_text() == "import rclpy\n"
