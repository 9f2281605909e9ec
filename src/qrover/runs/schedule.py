"""Training in rounds of growing length, with a validation of the policy after each."""

from dataclasses import dataclass, field

from qrover.core.arrays import Array
from qrover.core.metrics import Score
from qrover.core.progress import log_progress
from qrover.core.rng import derive_seed
from qrover.learning.learner import Learner
from qrover.learning.policy import Policy
from qrover.tasks.task import Task

# A validation with fewer steps or episodes is uninformative.
_MIN_VALIDATION_STEPS, _MIN_VALIDATION_EPISODES = 100, 3
_STEPS_PER_VALIDATION_STEP = 25  # Under a fixed budget.


@dataclass
class TrainingResult:
    policy: Policy
    q: Array
    steps: int  # All environment steps, those of validation included.
    curve: list[tuple[int, Score]] = field(default_factory=list)  # Steps so far, and the score.


def extract_policy(learner: Learner, steps: int) -> TrainingResult:
    """Return the learner's current policy, as the result of `steps` steps."""
    return TrainingResult(*learner.extract_policy(), steps)


def train_for_steps(
    task: Task, learner: Learner, steps: int, seed: int, quiet: bool = False
) -> TrainingResult:
    """Take `steps` environment steps, if the learner needs any; validation takes at most 4%."""
    steps_taken, curve = 0, []
    for rounds_left in range(learner.warmup_round_count, 0, -1):
        round_end = steps // learner.round_growth_factor**rounds_left
        if (
            max_validation_steps := round_end // _STEPS_PER_VALIDATION_STEP
        ) < _MIN_VALIDATION_STEPS:
            continue
        steps_taken += learner.learn(round_end - steps_taken)
        policy, _ = learner.extract_policy()
        score, validation_steps = _validate_policy(
            task, learner, policy, max_validation_steps, seed
        )
        if score.episodes >= _MIN_VALIDATION_EPISODES:
            curve.append((steps_taken, score))
        steps_taken += validation_steps
        if not quiet:
            log_progress(score.headline, steps_taken, steps)
    steps_taken += learner.learn(steps - steps_taken)
    return TrainingResult(*learner.extract_policy(), steps_taken, curve)


def train_until_converged(task: Task, learner: Learner, seed: int) -> TrainingResult:
    """Train until the learner has converged or has reached its maximum of steps.

    The result is the last policy, unless an earlier one scored significantly better.
    """
    if learner.fixed_steps is not None:
        return extract_policy(learner, learner.learn(learner.fixed_steps))
    first_round_end = learner.min_steps // learner.round_growth_factor**learner.warmup_round_count
    round_end = max(first_round_end, 4 * _MIN_VALIDATION_STEPS)
    training_steps = validation_steps = rounds_without_improvement = 0
    curve: list[tuple[int, Score]] = []
    best_score: Score | None = None
    while True:
        training_steps += learner.learn(round_end - training_steps)
        latest = extract_policy(learner, 0)
        max_steps = max(training_steps // 4, 10 * task.limit)
        score, step_count = _validate_policy(task, learner, latest.policy, max_steps, seed)
        curve.append((training_steps + validation_steps, score))
        validation_steps += step_count
        log_progress(score.headline, training_steps + validation_steps, None)

        has_improved = not best_score or _is_significantly_better(score, best_score)
        rounds_without_improvement = 0 if has_improved else rounds_without_improvement + 1
        if not (best_score and _is_significantly_better(best_score, score)):
            best = latest
        del latest  # Its table may be large, and the next round allocates another.
        if score.episodes >= _MIN_VALIDATION_EPISODES and (
            not best_score or score.fitness > best_score.fitness
        ):
            best_score = score

        # Rounding can leave a round just short of `min_steps`.
        reached_min_steps = training_steps >= 0.9 * learner.min_steps
        if training_steps >= learner.max_steps or (
            reached_min_steps and learner.has_converged(score, rounds_without_improvement)
        ):
            return TrainingResult(best.policy, best.q, training_steps + validation_steps, curve)
        round_end = min(round_end * learner.round_growth_factor, learner.max_steps)


def _validate_policy(
    task: Task, learner: Learner, policy: Policy, max_steps: int, seed: int
) -> tuple[Score, int]:
    """Return the score and the steps taken. All validations of a run have the same starts."""
    learner.truncate_episodes()
    budget = task.budgets.validation
    budget = budget._replace(steps=min(budget.steps, max_steps))
    episode_stats, steps = task.evaluate_policy(policy, budget, derive_seed(seed, "check"))
    return task.compute_score(episode_stats), steps


def _is_significantly_better(score: Score, reference: Score) -> bool:
    threshold = score.error + reference.error + 1e-3 * abs(reference.fitness)
    return score.fitness - reference.fitness > threshold
