"""The values by which trials are ranked; trials.csv calls them `merit`."""

from collections.abc import Callable, Sequence

from qrover.core.metrics import GOAL_WEIGHT, Score

# From a score for each noise mode, the noiseless first, and the goal weight.
type Objective = Callable[[Sequence[Score], float], float]

_TOLERATED_NOISY_LOSS = 0.0015  # As a fraction of episodes. A collision counts twice.


def compute_robust_fitness(scores: Sequence[Score], goal_weight: float) -> float:
    """Return the noiseless fitness under `goal_weight`, less a penalty for failures under noise."""
    noiseless, *noisy_scores = scores
    value = noiseless.fitness + (goal_weight - GOAL_WEIGHT) * _get_net_success(noiseless)
    for score in noisy_scores:
        value -= goal_weight * max(1 - _get_net_success(score) - _TOLERATED_NOISY_LOSS, 0)
    return value


def compute_paper_fitness(scores: Sequence[Score], goal_weight: float) -> float:
    """Return the fitness of Kamei and Ishikawa (2006), which has no collision penalty."""
    score = scores[0]
    return (
        score.fitness - GOAL_WEIGHT * _get_net_success(score) + goal_weight * (score.success or 0)
    )


def _get_net_success(score: Score) -> float:
    return (score.success or 0) - (score.collision or 0)
