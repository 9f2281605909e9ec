"""The base of the tasks that run on the rollout loop."""

from abc import abstractmethod

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.rng import derive_seed
from qrover.core.settings import Settings
from qrover.encoders.encoder import Encoder
from qrover.learning.learner import Learner, LearnerSpec
from qrover.learning.policy import Policy, TablePolicy
from qrover.learning.rollout import GreedyActor, RolloutEnv, RolloutRunner
from qrover.learning.tabular_env import TabularEnv
from qrover.tasks.task import EvaluationBudget, Task


class TabularTask(Task):
    """A task whose environments have numbered states and actions."""

    @abstractmethod
    def make_training_env(self, learner: LearnerSpec, settings: Settings) -> TabularEnv:
        """Return an environment with the states and the rewards that `settings` define."""

    @abstractmethod
    def make_evaluation_env(self, encoder: Encoder, choices: Array, noise: bool) -> TabularEnv:
        """Return an environment with a policy's states and actions, and the task's own rewards."""

    def create_learner(
        self, learner: LearnerSpec, settings: Settings, seed: int, workers: int
    ) -> Learner:
        env = self.make_training_env(learner, settings)
        return learner.create(env, settings, derive_seed(seed, "learning"), workers)

    def evaluate_policy(
        self, policy: Policy, budget: EvaluationBudget, seed: int, noise: bool = False
    ) -> tuple[Array, int]:
        if not isinstance(policy, TablePolicy):
            raise InputError(f"a {type(policy).__name__} cannot be evaluated on {self.name}")
        env = self.make_evaluation_env(policy.encoder, policy.choices, noise)
        return run_greedy_episodes(env, policy.table, budget, seed)


def run_greedy_episodes(
    env: RolloutEnv, table: Array, budget: EvaluationBudget, seed: int
) -> tuple[Array, int]:
    """Take the action `table[state]` within `budget`; return the episode statistics and steps."""
    runner = RolloutRunner(env, seed)
    runner.run(GreedyActor(table), budget.steps, budget.episodes)
    runner.truncate_episodes()
    return runner.episode_stats, runner.steps
