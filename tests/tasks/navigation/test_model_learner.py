"""The shared samples and the solver of `model` on a map, against direct and naive versions."""

import numpy as np
import pytest
from scipy import sparse

import qrover
from qrover.learning.registry import get_learner_spec
from qrover.tasks.navigation import model_learner
from qrover.tasks.navigation.model_sampling import MOVES, TURNS, CellSampler
from qrover.tasks.navigation.open_cells import find_open_cells, locate_squares
from reference_geometry import make_map_from_text

ROOM = make_map_from_text(
    "#" * 16, *["#" + "." * 14 + "#"] * 7, *["#......#.......#"] * 3, "#" * 16
)
CASES = [
    ("turtlebot3", {"cell": 0.1, "sectors": 12}),
    ("tripters", {"cell": 0.15, "sectors": 18, "gamma": 0.99, "pose_error": 1, "margin": 0}),
    ("turtlebot3", {"cell": 0.25, "sectors": 8, "hold": False, "split": 4}),
]


def make_learner(robot, changes, workers=1):
    task = qrover.Navigation(ROOM, (0.5, 0.6), robot)
    settings = qrover.defaults(task) | changes
    return task.create_learner(get_learner_spec("model"), settings, 0, workers)


def sample_cells(learner, cells, actions, steps):
    sampler = CellSampler(cells.astype(np.int32), learner.env.encoder.sectors, actions)
    sampler.add_samples(learner.env.env, steps, 1.0, 1, 0)
    return sampler.counts


@pytest.mark.parametrize(("robot", "changes"), CASES)
def test_actions_from_open_cells_meet_only_whole_squares_and_no_penalty(robot, changes):
    learner = make_learner(robot, changes)
    grid, simulator = learner.env.encoder, learner.env.env
    cells = 1 + np.flatnonzero(find_open_cells(simulator, grid, learner.settings["margin"]))
    assert 0 < len(cells) < grid.cell_count
    turns, moves = (sample_cells(learner, cells, actions, 200_000) for actions in (TURNS, MOVES))
    for counts in (turns, moves):
        assert counts.weights.sum() == 200_000  # No episode ended.
        assert np.array_equal(counts.reward_sums, -counts.visit_counts)
    squares = locate_squares(grid, simulator.cells[moves.successors - 1])
    assert np.array_equal(grid.squares.flat[squares], moves.successors)


def solve_naively(learner):
    """Expand the learner's counts to one sparse matrix, and apply Bellman's equation to it."""
    grid, simulator = learner.env.encoder, learner.env.env
    sectors, squares = grid.sectors, np.append(-1, locate_squares(grid, simulator.cells))
    own_rows = {
        (sampler.actions, cell): (sampler, index)
        for sampler in learner._moves + learner._turns
        for index, cell in enumerate(sampler.cells)
    }
    rewards, entries = np.zeros((grid.state_count, 3)), []
    for cell, sector, action in np.ndindex(grid.cell_count, sectors, 3):
        shared, state = learner._samplers[action > 0], 1 + cell * sectors + sector
        sampler, index = own_rows.get((shared.actions, cell + 1), (shared, 0))
        row = (index * sectors + sector) * len(shared.actions) + shared.actions.index(action)
        counts = sampler.counts
        rewards[state, action] = counts.reward_sums[row] / counts.visit_counts[row]
        for entry in range(counts.offsets[row], counts.offsets[row + 1]):
            successor = int(counts.successors[entry])
            if sampler is shared and not action:
                shift = squares[cell + 1] - squares[shared.cells[0]]
                successor = grid.squares.flat[squares[successor] + shift]
            next_state = 1 + (successor - 1) * sectors + sector if successor else 0
            next_state = 1 + cell * sectors + successor if action else next_state
            weight = counts.weights[entry] / counts.visit_counts[row]
            entries.append((weight, 3 * state + action, next_state))
    weights, rows, columns = zip(*entries, strict=True)
    matrix = sparse.csr_array((weights, (rows, columns)), (rewards.size, grid.state_count))
    min_value = learner.env.initial_value
    values = np.full(grid.state_count, min_value)
    for _ in range(1500):
        q = rewards + (matrix @ values).reshape(-1, 3)
        values[1:] = np.maximum(q[1:].max(1), min_value)
    return values


@pytest.mark.parametrize(("robot", "changes"), CASES)
def test_values_match_naive_value_iteration(robot, changes, monkeypatch):
    monkeypatch.setattr(model_learner, "_TOLERANCE_IN_TURNS", 0)
    monkeypatch.setattr(model_learner, "_SAMPLED_STATES_PER_SHARD", 500)
    learner = make_learner(robot, changes)
    learner.learn(20 * learner.sampled_state_count)
    values = learner.compute_q_values().max(1).clip(learner.env.initial_value)
    assert values[1:] == pytest.approx(solve_naively(learner)[1:], abs=0.05)


def test_result_does_not_depend_on_the_thread_count():
    learners = [make_learner(*CASES[1], workers) for workers in (1, 3)]
    for learner in learners:
        assert learner.learn(300_001) == 300_001
    assert np.array_equal(*(learner.compute_q_values() for learner in learners))


@pytest.mark.parametrize("steps", [1, 7, 1000])
def test_budget_too_small_to_visit_every_state_gives_finite_values(steps):
    learner = make_learner(*CASES[0])
    learner.learn(steps)
    assert np.isfinite(learner.compute_q_values()).all()
    assert sum(sampler.transition_count for sampler in learner._samplers) <= steps
