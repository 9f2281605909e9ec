import numpy as np
import pytest

import qrover
from qrover import InputError
from qrover.learning.registry import get_learner_spec


def test_seed_determines_table_for_any_worker_count(room):
    tables = []
    for workers, seed in ((1, 0), (3, 0), (3, 1)):
        spec = get_learner_spec("model")
        learner = room.create_learner(spec, qrover.defaults(room), seed, workers)
        learner.learn(500_000)
        tables.append(learner.extract_policy()[1])
    assert np.array_equal(tables[0], tables[1])
    assert not np.array_equal(tables[0], tables[2])


@pytest.mark.parametrize("learner", ["model", "q"])
@pytest.mark.parametrize("steps", [1, 37, 10_001])
def test_tiny_budget_gives_saveable_run(room, learner, steps, tmp_path):
    qrover.train(room, learner, steps=steps).save(tmp_path)
    assert qrover.load(tmp_path).steps == steps


def test_settings_accept_path(tmp_path):
    (tmp_path / "settings.yaml").write_text("alpha: 0.375\n")
    run = qrover.train("gym:FrozenLake-v1", "q", tmp_path / "settings.yaml", 1000)
    assert run.settings["alpha"] == 0.375


def test_numpy_scalars_give_same_run_as_python_numbers(tmp_path):
    run = qrover.train(
        "gym:FrozenLake-v1", "q", {"alpha": np.float32(0.5)}, np.int64(1000), np.uint8(3)
    )
    expected = qrover.train("gym:FrozenLake-v1", "q", {"alpha": 0.5}, 1000, 3)
    assert np.array_equal(qrover.load(run.save(tmp_path)).q, expected.q)


def test_result_has_verdict(room, room_run):
    assert room_run.result["verdict"]["ready"]
    assert qrover.train(room, steps=2000).result["verdict"]["ready"] is False


def test_gymnasium_id_without_prefix_is_explained():
    with pytest.raises(InputError, match="did you mean 'gym:CartPole-v1'"):
        qrover.train("CartPole-v1")


def test_second_process_compiles_nothing(room_run, run_python):
    code = (
        "import logging, qrover; logging.basicConfig(level='INFO');"
        "qrover.train(qrover.Navigation('room2', robot='turtlebot3'), steps=99_999)"
    )
    process = run_python("-c", code)
    assert process.returncode == 0, process.stderr
    assert "steps" in process.stderr
    assert "Compiling" not in process.stderr


BOUNDS_CHECK_SCRIPT = """
import numpy as np, qrover
from qrover.maps.grid import Pose2D
grid = qrover.Map("open", np.zeros((23, 31), np.int8), 0.07, Pose2D(1, 2, 3))
robot = dict(slip=0.25, position_error_m=0.2, axle_m=0.1, step_m=0.2)
task = qrover.Navigation(grid, grid.origin.to_map(0.6, 0.6), robot)
settings = dict(pose_error=1, cell=0.13, split=4)
print(qrover.train(task, "model", settings, 200_000).steps)
print(qrover.train(task, "q", settings | dict(obstacle_reward=-1, epsilon=1), 200_000).steps)
"""


@pytest.mark.slow
def test_kernels_stay_in_bounds_with_borderless_map_and_maximum_noise(run_python, tmp_path):
    environment = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    process = run_python("-c", BOUNDS_CHECK_SCRIPT, **environment)
    assert process.stdout.split() == ["200000"] * 2, process.stderr
