"""The `model` learner on a map: it samples each action in each state, and solves the counts.

States with the same outcomes share their samples. One open cell stands for all of them, and its
turns stand for those of every cell unless a turn can collide.
"""

from itertools import accumulate, pairwise

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import float32
from qrover.core.metrics import Score
from qrover.core.parallel import map_in_threads
from qrover.core.settings import Settings
from qrover.learning.learner import TableLearner
from qrover.learning.rollout import UNLIMITED
from qrover.learning.td import MAX_ACTION_REPEAT
from qrover.learning.transition_counts import make_empty_counts
from qrover.tasks.navigation.env_factory import NavigationTabularEnv
from qrover.tasks.navigation.model_sampling import MOVES, TURNS, CellSampler
from qrover.tasks.navigation.model_solver import PoseModel, Shard, make_stencil, solve_pose_model
from qrover.tasks.navigation.open_cells import find_open_cells, locate_squares

# A larger shard's counts leave the CPU cache, and a smaller one's sweep costs less than its call.
_SAMPLED_STATES_PER_SHARD = 8192
_SHARED_CELL_WEIGHT = 32  # An error in the shared counts would repeat all along a path.
_MIN_STEPS_PER_STATE = 21
# A small map gets more samples: they are cheap, and each of its states matters more.
_SMALL_MAP_STEPS_PER_STATE, _SMALL_MAP_MAX_STEPS = 105, 7_000_000
_CONVERGED_SUCCESS_RATE = 0.998
# Earlier rounds only give the learning curve its points, and each costs a solution and a table.
_MAX_STATES_WITH_WARMUP = 1_000_000
_TOLERANCE_IN_TURNS = 0.2


class PoseModelLearner(TableLearner):
    env: NavigationTabularEnv
    round_growth_factor = 3

    def __init__(
        self, env: NavigationTabularEnv, settings: Settings, seed: int, workers: int
    ) -> None:
        self.env, self.settings, self.seed, self.workers = env, settings, seed, workers
        grid, sectors, simulator = env.encoder, env.encoder.sectors, env.env
        self.warmup_round_count = 2 if grid.state_count <= _MAX_STATES_WITH_WARMUP else 0
        is_open = find_open_cells(simulator, grid, settings["margin"])
        self._squares = np.append(-1, locate_squares(grid, simulator.cells)).astype(np.int32)
        self._open_squares = np.where(np.append(False, is_open), self._squares, -1)

        shared_cell = np.array([1 + is_open.argmax()], np.int32)
        self._shared_moves = CellSampler(shared_cell, sectors, MOVES)
        self._shared_turns = CellSampler(shared_cell, sectors, TURNS)
        sampled_cells = 1 + np.flatnonzero(~is_open).astype(np.int32)
        shard_size = max(_SAMPLED_STATES_PER_SHARD // sectors, 1)
        groups = np.split(sampled_cells, range(shard_size, len(sampled_cells), shard_size))
        self._shard_bounds = [1, *(int(cells[0]) for cells in groups[1:]), 1 + grid.cell_count]
        self._moves = [CellSampler(cells, sectors, MOVES) for cells in groups]
        # Only a turn that moves the body can collide.
        self._turns = [CellSampler(cells, sectors, TURNS) for cells in groups] if grid.axle else []
        self._samplers = [self._shared_moves, self._shared_turns, *self._moves, *self._turns]
        # Each sampler's share of the steps, in states.
        weights = [_SHARED_CELL_WEIGHT] * 2 + [len(each.cells) for each in self._samplers[2:]]
        self._sampler_bounds = [sectors * bound for bound in accumulate(weights, initial=0)]
        self.sampled_state_count = self._sampler_bounds[-1]

    @property
    def fixed_steps(self) -> int | None:
        samples = self.settings["samples"]
        return None if samples == "auto" else samples * self.sampled_state_count

    @property
    def min_steps(self) -> int:
        state_count = self.sampled_state_count
        small_map_steps = min(_SMALL_MAP_STEPS_PER_STATE * state_count, _SMALL_MAP_MAX_STEPS)
        return max(_MIN_STEPS_PER_STATE * state_count, small_map_steps)

    @property
    def max_steps(self) -> int:
        return self.round_growth_factor * self.min_steps

    def has_converged(self, score: Score, rounds_without_improvement: int) -> bool:
        return rounds_without_improvement > 0 or (score.success or 0) >= _CONVERGED_SUCCESS_RATE

    def allocate_steps(self, budget: int) -> tuple[int, Settings]:
        state_count = self.sampled_state_count
        samples = min(self.fixed_steps or 2 * self.min_steps, budget) // state_count
        return (samples * state_count, {"samples": samples}) if samples else (budget, {})

    def learn(self, steps: int, episodes: int = UNLIMITED) -> int:
        gamma = float(self.settings["gamma"])
        max_repeat = MAX_ACTION_REPEAT if self.settings["hold"] else 1
        bounds = [steps * bound // self.sampled_state_count for bound in self._sampler_bounds]

        def run_sampler(index: int) -> None:
            share = bounds[index + 1] - bounds[index]
            self._samplers[index].add_samples(self.env.env, share, gamma, max_repeat, self.seed)

        map_in_threads(run_sampler, range(len(self._samplers)), self.workers)
        return steps

    def compute_q_values(self) -> Array:
        min_value = self.env.initial_value
        unvisited_value = float32(min_value - abs(min_value) - 1)
        moves = self._shared_moves
        offsets = self._squares[moves.counts.successors] - self._squares[moves.cells[0]]
        model = PoseModel(
            self.env.encoder.squares.ravel(),
            self._open_squares,
            make_stencil(moves.counts, offsets, unvisited_value),
            self._shared_turns.counts,
            float32(min_value),
            unvisited_value,
        )
        shards = [
            Shard(
                *bounds,
                self._moves[index].counts,
                self._turns[index].counts if self._turns else make_empty_counts(),
            )
            for index, bounds in enumerate(pairwise(self._shard_bounds))
        ]
        turn_cost = abs(self.settings["turn_reward"])
        tolerance = max(_TOLERANCE_IN_TURNS * turn_cost, 1e-6 * abs(min_value), 1e-9)
        return solve_pose_model(model, shards, tolerance)
