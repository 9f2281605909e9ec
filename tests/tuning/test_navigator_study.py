import numpy as np
import pytest

from qrover.control.settings import get_setting_specs
from qrover.robot.spec import load_robot
from qrover.tuning.prediction.navigator_study import (
    Case,
    NavigatorPredictor,
    measure_case,
    summarize_cases,
)
from qrover.tuning.prediction.robot_generator import extract_robot_features, generate_robot
from qrover.tuning.response_surface import BLOCK_SIZE, sample_block
from qrover.tuning.search_space import make_search_space


def test_generated_robots_are_valid_and_varied():
    robots = [generate_robot(seed) for seed in range(20)]
    assert robots[0] == generate_robot(0)
    assert {robot.footprint is None for robot in robots} == {False, True}
    assert np.ptp([extract_robot_features(robot) for robot in robots], axis=0).min() > 0.3


def test_study_recovers_an_optimum_that_depends_on_speed():
    """Faster robots do best with a higher `clearance_cost`, and the map has no effect."""
    space = make_search_space(get_setting_specs(load_robot(None)), {}, {})
    center, column = space.to_unit(space.defaults), list(space.searched).index("clearance_cost")
    rng, cases = np.random.default_rng(0), []
    for seed in range(80):
        robot, offsets = generate_robot(seed), sample_block(center, rng) - center
        optimum = 0.4 * np.log(robot.max_linear_mps / 0.67)
        values = (
            rng.normal() - (offsets[:, column] - optimum) ** 2 + rng.normal(0, 0.01, BLOCK_SIZE)
        )
        cases.append(
            Case(np.array([*extract_robot_features(robot), *rng.random(2)]), offsets, values, 0)
        )
    result = summarize_cases(cases)
    explained = result["explained"]
    assert max(explained["none"], explained["paper"]) < 0.5 < 0.95 < explained["robot"]
    predictor = NavigatorPredictor(**result["predictors"]["all"])
    slow, fast = (
        predictor.predict_settings(load_robot({"max_linear_mps": speed}))["clearance_cost"]
        for speed in (0.4, 1.2)
    )
    assert 0.2 < slow < 0.8 < 1.3 < fast < 4


@pytest.mark.slow
def test_case_has_one_block_of_successful_episodes():
    case = measure_case(0)
    assert (len(case.offsets), case.collision_count) == (BLOCK_SIZE, 0)
    assert 0.3 < case.efficiencies.min() < case.efficiencies.max() < 1.2
