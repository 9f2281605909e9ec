"""The interface between a learner and the code that trains and tunes it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.core.metrics import Score
from qrover.core.settings import Setting, Settings
from qrover.encoders.encoder import UNKNOWN_STATE
from qrover.learning.policy import Policy, TablePolicy
from qrover.learning.rollout import UNLIMITED
from qrover.learning.tabular_env import ObservingEnv, TabularEnv, get_action_masks
from qrover.learning.warm_start import WarmStart


class Learner(ABC):
    """Without a budget, training runs in rounds that each multiply the total steps by a factor.

    `warmup_round_count` rounds precede the one that ends at `min_steps`. From then on, training
    stops when `has_converged` is true, or at `max_steps`.
    """

    round_growth_factor = 2
    warmup_round_count = 6

    @property
    def fixed_steps(self) -> int | None:
        """The step count that the settings prescribe, if any."""
        return None

    @property
    @abstractmethod
    def min_steps(self) -> int: ...

    @property
    @abstractmethod
    def max_steps(self) -> int: ...

    def has_converged(self, score: Score, rounds_without_improvement: int) -> bool:
        return rounds_without_improvement >= 2

    def allocate_steps(self, budget: int) -> tuple[int, Settings]:
        """Begin a tuner's trial: return the steps to use, and the settings that reproduce them."""
        return budget, {}

    @abstractmethod
    def learn(self, steps: int, episodes: int = UNLIMITED) -> int:
        """Take `steps` more steps, or stop at a total of `episodes`; return the steps taken."""

    @abstractmethod
    def extract_policy(self) -> tuple[Policy, Array]:
        """Return the greedy policy and its action values, which later learning leaves unchanged."""

    def truncate_episodes(self) -> None:  # noqa: B027
        """Discard the running episodes, so that other code can use the environment."""

    def get_training_stats(self) -> Array | None:
        """Return the array that accumulates the statistics of training episodes, if any."""
        return None

    def export_warm_start(self) -> tuple[WarmStart | None, WarmStart | None]:
        """Return `(warm_start, new_experience)`.

        `new_experience` excludes what `load_warm_start` supplied, and is None if the learner
        recorded nothing that other trials can use.
        """
        return None, None

    def load_warm_start(self, warm_start: WarmStart) -> None:
        """Initialize the learner from a warm start that a learner of its class exported."""
        raise NotImplementedError


class TableLearner(Learner):
    """A learner with one row of action values for each state of `env`."""

    env: TabularEnv

    @property
    def max_steps(self) -> int:
        return self.env.max_steps

    @abstractmethod
    def compute_q_values(self) -> Array:
        """Return a new float32 (states, actions) array of action values."""

    def extract_policy(self) -> tuple[Policy, Array]:
        q = self.compute_q_values()
        return make_greedy_policy(self.env, q), q


class LearnerSpec(NamedTuple):
    """A learner as the registry, tasks and tuners see it."""

    name: str
    settings: dict[str, Setting]
    create: Callable[[Any, Settings, int, int], Learner]  # Env, settings, seed, workers.
    is_model_based: bool  # Whether it solves a transition model, rather than making TD updates.
    uses_raw_features: bool = False  # Whether it reads features instead of a `TabularEnv`'s states.


def make_greedy_policy(env: TabularEnv, q: Array) -> TablePolicy:
    """Return the greedy policy of `q`. Ties go to the fallback action, and else to the first.

    Where a state's action mask varies, the table prefers the actions that were always allowed,
    since a caller may pass no mask.
    """
    encoder = env.freeze_encoder() if isinstance(env, ObservingEnv) else env.encoder
    ranking = None
    if masks := get_action_masks(env):
        if not np.array_equal(*masks):
            ranking = np.argsort(-q, axis=1, kind="stable")
        has_safe_action = masks.always_allowed.any(axis=1, keepdims=True)
        q = np.where(
            np.where(has_safe_action, masks.always_allowed, masks.ever_allowed), q, -np.inf
        )
    table = np.full(len(q), env.fallback_action, np.min_scalar_type(q.shape[1]))
    _select_best_columns(q, table)
    table[UNKNOWN_STATE] = masks.always_allowed.sum(0).argmax() if masks else env.fallback_action
    return TablePolicy(encoder, table, env.choices, ranking)


@kernel
def _select_best_columns(q: Array, table: Array) -> None:
    """Replace each state's column in `table` with the first that has the largest, greater value."""
    for state, row in enumerate(q):
        best, max_q = table[state], row[table[state]]
        for column, value in enumerate(row):
            best, max_q = (column, value) if value > max_q else (best, max_q)
        table[state] = best
