"""`evaluate`: the score of a policy on a task."""

from qrover.core.errors import InputError
from qrover.core.metrics import Score
from qrover.core.rng import derive_seed
from qrover.core.validation import validate_integer
from qrover.learning.policy import Policy
from qrover.learning.rollout import UNLIMITED
from qrover.tasks.registry import TaskLike, open_task
from qrover.tasks.task import EvaluationBudget


def evaluate(
    policy: Policy, task: TaskLike, episodes: int | None = None, seed: int = 1, noise: bool = False
) -> Score:
    """Return a policy's score on `episodes` episodes that no training or tuning has used.

    The default is 1,000 episodes, or 100 for a navigator. `noise` adds the robot's slip and the
    errors of its sensors.
    """
    if not isinstance(policy, Policy):
        raise InputError(
            f"policy must be a Policy, such as run.policy, got {type(policy).__name__}"
        )
    with open_task(task) as task:
        if noise and not task.has_noise:
            raise InputError(f"{task.name} has no noise model; leave `noise=` out")
        episodes = task.budgets.evaluation_episodes if episodes is None else episodes
        budget = EvaluationBudget(validate_integer("episodes", episodes, 1), UNLIMITED)
        seed = derive_seed(validate_integer("seed", seed, 0), "evaluation")
        episode_stats, _ = task.evaluate_policy(policy, budget, seed, bool(noise))
        return task.compute_score(episode_stats)
