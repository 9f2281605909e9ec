"""An online learner for the user's own control loop, which selects its sensors as it learns."""

import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from qrover.agent.bounded_encoder import BoundedBinEncoder
from qrover.agent.change_detection import classify_change_alarm
from qrover.agent.file_format import SavedAgent, read_agent_file, write_agent_file
from qrover.agent.online_correlation import CorrelationSelector
from qrover.agent.online_model import OnlineModelLearner
from qrover.agent.online_model_kernels import NO_CHANGE, TERMINAL_STATE
from qrover.agent.options import FIRST_SELECTION_STEP, AgentOptions, AgentState
from qrover.agent.projected_q import ProjectedQLearner
from qrover.agent.replay_buffer import ReplayBuffer
from qrover.agent.sensor_spec import AUTO_BIN_COUNTS, SensorSpec, SensorSuite
from qrover.core.arrays import validate_array
from qrover.core.errors import InputError
from qrover.core.file_io import wrap_read_errors
from qrover.core.rng import derive_seed
from qrover.core.validation import validate_boolean, validate_model
from qrover.encoders.bin_encoder import BinEncoder
from qrover.learning.policy import TablePolicy
from qrover.logs.imputation import MAX_MAGNITUDE
from qrover.selection.correlation import CORRELATION_THRESHOLD, build_correlation_scores
from qrover.selection.importance import DEFAULT_BIN_COUNT, build_predictive_scores
from qrover.selection.predictive import PredictiveSelector
from qrover.selection.results import Selection
from qrover.selection.subsets import SensorSubset

_RESELECTION_TERMINATIONS = (1, 3, 10)  # These terminations, by count, trigger a selection.
_MAX_DISCRETE_REWARDS = 8  # With so few distinct rewards, a new extreme triggers a selection.
_MAX_SELECTION_ROWS, _MAX_ALARM_ROWS = 4096, 2048
_MIN_ROWS_PER_GROUP = 64
_MIN_STEP_INTERVAL = 4  # Between selections, and between alarms.
# Before this many steps, an alarm with no sensor selected indicates a sensor not yet found.
_MIN_SENSORLESS_CHANGE_STEPS = 500


def _validate_reward(reward: Any) -> float:
    try:
        if abs(number := float(reward)) < MAX_MAGNITUDE:
            return number
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(f"reward must be a finite number, got {reward!r}")


class Agent:
    """Learns a value table over the relevant sensors, one transition at a time.

    `sensors` maps each name to a count (20: the integers 0 to 19), a range `(low, high)`, or
    `(low, high, bins)`. `actions` is the number of actions, and `gamma` the discount factor.
    With `selector="correlation"` the other defaults are those of Kishima et al. (2012): the `q`
    learner, to which alone `alpha` and `untried_first` apply, and an `epsilon` of 0.1. Otherwise
    they are the `model` learner and 0.05.
    """

    def __init__(
        self,
        sensors: Mapping[str, SensorSpec],
        actions: int,
        gamma: float = 0.0,
        seed: int = 0,
        *,
        selector: str = "predictive",
        learner: str | None = None,
        epsilon: float | None = None,
        alpha: float = 0.7,
        threshold: float = CORRELATION_THRESHOLD,
        untried_first: bool | str = False,
    ) -> None:
        learner = learner or ("q" if selector == "correlation" else "model")
        epsilon = (0.1 if learner == "q" else 0.05) if epsilon is None else epsilon
        arguments = {
            "actions": actions, "gamma": gamma, "seed": seed, "selector": selector,
            "learner": learner, "epsilon": epsilon, "alpha": alpha, "threshold": threshold,
            "untried_first": untried_first,
        }  # fmt: skip
        options = self._options = validate_model(AgentOptions, arguments, "", "option")
        suite = self._suite = SensorSuite(sensors)
        common = options.actions, options.gamma, options.epsilon, derive_seed(options.seed, "agent")
        self._learner = (
            OnlineModelLearner(*common)
            if learner == "model"
            else ProjectedQLearner(*common, options.alpha, options.untried_first)
        )
        all_sensors = tuple(range(len(suite.names)))
        bin_count = AUTO_BIN_COUNTS[0] if learner == "model" else DEFAULT_BIN_COUNT
        self._state = AgentState(all_sensors, bin_count)
        self._buffer = ReplayBuffer(suite.low, suite.high)
        self._encoder = BoundedBinEncoder(suite.get_axes(all_sensors, bin_count))
        self._reset_full_table()

    def _reset_full_table(self) -> None:
        """Reset the encoder over all sensors, which the paper's selector and learner use."""
        options, count = self._options, len(self._suite.names)
        axes = self._suite.get_axes(range(count), DEFAULT_BIN_COUNT)
        self._full_encoder = BoundedBinEncoder(axes)
        self._correlation = None
        if options.selector == "correlation":
            self._correlation = CorrelationSelector(count, options.threshold)

    @property
    def sensors(self) -> list[str]:
        """The names of the currently selected sensors."""
        return self._encoder.inputs

    @property
    def steps(self) -> int:
        return self._state.steps

    @property
    def changes(self) -> list[int]:
        """The steps at which detected task changes began."""
        return list(self._state.change_steps)

    @property
    def policy(self) -> TablePolicy:
        """The greedy policy over visited pairs. Unvisited states get its most frequent action."""
        q, visit_counts = self._learner.compute_q_values()
        table = np.where(visit_counts > 0, q, -np.inf).argmax(axis=1)
        state_visits = visit_counts.sum(axis=1)
        table[state_visits == 0] = np.bincount(table, state_visits).argmax()
        axes = [axis._replace(path=(axis.name,)) for axis in self._encoder.axes]
        encoder = BinEncoder(axes, self._encoder.rows)
        return TablePolicy(encoder, table, np.arange(self._options.actions))

    def act(self, readings: Mapping[str, Any]) -> int:
        """Return an action index for `readings`. It may explore, unlike `policy`."""
        observation = self._suite.read_observation(readings)
        state = self._encode_state(observation)
        action = self._learner.select_action(state, self._state.steps)
        self._state.pending_step = observation, state, action
        return action

    def learn(
        self, reward: float, next_readings: Mapping[str, Any], terminated: bool = False
    ) -> None:
        """Learn from the outcome of the last action. A time limit is not `terminated`."""
        agent_state, learner = self._state, self._learner
        if agent_state.pending_step is None:
            raise InputError("learn() has no pending action; call act() before each learn()")
        (observation, state, action), step = agent_state.pending_step, agent_state.steps
        reward = _validate_reward(reward)
        if type(terminated) is not bool:
            terminated = validate_boolean("terminated", terminated)
        next_observation = self._suite.read_observation(next_readings)
        next_state = TERMINAL_STATE if terminated else self._encode_state(next_observation)
        agent_state.pending_step, agent_state.steps = None, step + 1
        self._buffer.add_transition(
            step, action, reward, terminated, state, observation + next_observation
        )
        if isinstance(learner, ProjectedQLearner):
            full_state = self._full_encoder.add_observation(observation)
            learner.update(full_state, state, action, reward, next_state)
        elif (alarm_start := learner.update(state, action, reward, next_state, step)) != NO_CHANGE:
            self._handle_change_alarm(alarm_start)
        if self._correlation:
            key = self._full_encoder.discretize_values(observation)
            has_changed = self._correlation.update(self._full_encoder.add_key(key), key, reward)
            if has_changed and isinstance(learner, ProjectedQLearner):
                self._rebuild_table(self._correlation.sensors, agent_state.auto_bin_count)
        if terminated:
            agent_state.termination_count += 1
            if agent_state.termination_count in _RESELECTION_TERMINATIONS:
                agent_state.next_selection_step = agent_state.steps
        low, high = agent_state.reward_range
        if agent_state.steps >= agent_state.next_selection_step or not low <= reward <= high:
            self._reselect_sensors()

    def selection(self) -> Selection:
        """Select sensors from the steps so far, with a score and a reason for each."""
        if self._buffer.size < FIRST_SELECTION_STEP:
            raise InputError(
                f"selection() needs at least {FIRST_SELECTION_STEP} steps, got "
                f"{self._buffer.size}; call act() and learn() first"
            )
        names, state = self._suite.names, self._state
        axes = self._suite.get_axes(range(len(names)), state.auto_bin_count)
        bin_counts = [axis.bins for axis in axes]
        if self._correlation:
            scores = build_correlation_scores(
                names, bin_counts, self._correlation.correlations, self._options.threshold
            )
            return Selection(scores, "correlation", "reward", state.steps_since_change)
        selector = self._run_predictive_selector()
        observations = selector.features.observations
        scores = build_predictive_scores(
            names, bin_counts, observations, selector.dependencies, selector.selected
        )
        return Selection(scores, "predictive", "reward", state.steps_since_change)

    def _encode_state(self, observation: list[float]) -> int:
        state = self._encoder.add_observation(observation)
        if state >= self._learner.state_count:
            self._learner.reserve_states(state + 1)
        return state

    def _run_predictive_selector(self) -> PredictiveSelector:
        state, buffer = self._state, self._buffer
        rows = buffer.sample_rows(_MAX_SELECTION_ROWS, max(_MIN_ROWS_PER_GROUP, buffer.size // 32))
        current = state.selected_sensors if state.steps > FIRST_SELECTION_STEP else ()
        # The budget grows with the steps, which keeps the amortized cost per step constant.
        search_budget = min(15_000 + 20 * state.steps_since_change, 10**7)
        selector = PredictiveSelector(
            buffer.get_transitions(rows), state.steps_since_change, search_budget, current
        )
        if self._options.gamma:
            selector.add_dynamics_sensors_online(self._suite.low, self._suite.high)
        return selector

    def _reselect_sensors(self) -> None:
        """Select sensors and bins, and schedule the next selection with exponential backoff."""
        state, sensors = self._state, self._state.selected_sensors
        self._suite.warn_out_of_range(self._buffer.observations)
        if self._correlation:
            sensors = self._correlation.sensors
        elif self._options.selector == "predictive":
            sensors = self._run_predictive_selector().sensors
            rewards = np.unique(self._buffer.rewards).tolist()
            is_discrete = len(rewards) <= _MAX_DISCRETE_REWARDS
            state.reward_range = (rewards[0], rewards[-1]) if is_discrete else (-math.inf, math.inf)
        bin_count = state.auto_bin_count
        if self._options.learner == "model":
            minimum = bin_count if sensors == state.selected_sensors else AUTO_BIN_COUNTS[0]
            bin_count = self._suite.choose_auto_bin_count(
                sensors, minimum, self._buffer, self._options.actions
            )
        if (sensors, bin_count) != (state.selected_sensors, state.auto_bin_count):
            self._rebuild_table(sensors, bin_count)
        stable_steps = state.steps - state.last_switch_step if sensors else 0
        interval = max(_MIN_STEP_INTERVAL, state.steps_since_change // 4, 2 * stable_steps)
        state.next_selection_step = state.steps + interval

    def _rebuild_table(self, sensors: SensorSubset, bin_count: int) -> None:
        """Switch to `sensors` and `bin_count`, and rebuild the table from past experience."""
        state, buffer, columns = self._state, self._buffer, np.array(sensors, np.int64)
        state.selected_sensors, state.auto_bin_count = sensors, bin_count
        state.last_switch_step = state.steps
        encoder = self._encoder = BoundedBinEncoder(self._suite.get_axes(sensors, bin_count))
        batch = buffer.get_transitions(sensors=columns)
        buffer.states[:] = states = encoder.add_keys(encoder.discretize_batch(batch.observations))
        if isinstance(self._learner, ProjectedQLearner):
            full_keys = self._full_encoder.to_arrays()["keys"]
            projected_states = np.append(0, encoder.add_keys(full_keys[:, columns]))
            self._learner.rebuild_projection(encoder.state_count, projected_states)
        else:
            next_states, continues = np.full(buffer.size, TERMINAL_STATE), ~batch.terminated
            next_keys = encoder.discretize_batch(batch.next_observations[continues])
            next_states[continues] = encoder.add_keys(next_keys)
            steps = buffer.steps.astype(np.int64)
            rows = np.column_stack([states, batch.actions, next_states, steps])
            self._learner.rebuild_model(encoder.state_count, rows, batch.rewards)

    def _handle_change_alarm(self, alarm_start: int) -> None:
        """Test whether the task changed at step `alarm_start`; if so, discard older experience."""
        state, buffer = self._state, self._buffer
        if state.steps < state.next_alarm_step:
            return
        is_recent = buffer.steps >= alarm_start
        recent_count = int(is_recent.sum())
        rows = buffer.sample_rows(_MAX_ALARM_ROWS, max(_MIN_ROWS_PER_GROUP, 4 * recent_count))
        discrete = tuple(s for s in state.selected_sensors if self._suite.is_discrete[s])
        cause = classify_change_alarm(
            buffer.get_transitions(rows),
            is_recent[rows],
            state.selected_sensors,
            discrete if self._options.gamma else None,
        )
        state.false_alarm_count += 1
        backoff = max(_MIN_STEP_INTERVAL, recent_count // 2, state.false_alarm_count**2)
        state.next_alarm_step = state.steps + backoff
        if cause != "noise":
            state.next_selection_step = state.steps
        is_established = state.steps_since_change > _MIN_SENSORLESS_CHANGE_STEPS
        if cause == "change" and (state.selected_sensors or is_established):
            state.change_steps.append(alarm_start)
            state.false_alarm_count = state.termination_count = 0
            # An alarm can start before the change, so only the later half of its steps is kept.
            buffer.replace_rows(buffer.rows[buffer.size - (recent_count + 1) // 2 :])
            self._reset_full_table()
            self._rebuild_table(state.selected_sensors, state.auto_bin_count)

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file, from which `Agent.load` continues exactly as this agent would."""
        arrays = {
            "replay_buffer": self._buffer.rows,
            "keys": self._encoder.to_arrays()["keys"],
            "full_keys": self._full_encoder.to_arrays()["keys"],
            **(self._correlation.to_arrays() if self._correlation else {}),
            **self._learner.to_arrays(),
        }
        suite, options = self._suite, self._options.model_dump()
        saved = SavedAgent(suite.specs, options, self._state, suite.last_observation, arrays)
        write_agent_file(Path(path).expanduser(), saved)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a file that `save` wrote."""
        with wrap_read_errors(Path(path).expanduser(), "pass a file written by Agent.save") as file:
            saved = read_agent_file(file)
            agent = cls(saved.sensors, **saved.options)
            agent._restore_state(saved)
        return agent

    def _restore_state(self, saved: SavedAgent) -> None:
        state = self._state = saved.state
        suite, arrays, action_count = self._suite, saved.arrays, self._options.actions
        suite.read_observation(dict(zip(suite.names, saved.last_observation, strict=True)))
        axes = suite.get_axes(state.selected_sensors, state.auto_bin_count)
        self._encoder = BoundedBinEncoder(axes)
        for encoder, name in ((self._encoder, "keys"), (self._full_encoder, "full_keys")):
            encoder.add_keys(validate_array(arrays[name], np.int32, (None, len(encoder.axes))))
        state_count = self._encoder.state_count
        state.check_bounds(len(suite.names), state_count, action_count)
        self._buffer.restore_rows(arrays["replay_buffer"], state.steps, state_count, action_count)
        self._learner.restore_arrays(arrays, state_count)
        if self._correlation:
            self._correlation.restore_arrays(arrays)
