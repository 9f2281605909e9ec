"""`practise`: the online score of Q-learning, over its training episodes."""

from collections.abc import Mapping
from typing import Any

from qrover.core.errors import InputError
from qrover.core.metrics import Score
from qrover.core.settings import resolve_settings
from qrover.core.validation import validate_integer
from qrover.learning.policy import TablePolicy
from qrover.learning.registry import get_learner_spec
from qrover.learning.rollout import UNLIMITED
from qrover.learning.warm_start import TableWarmStart, WarmStart
from qrover.runs.learner_setup import get_setting_specs
from qrover.runs.run import Run
from qrover.tasks.registry import TaskLike, open_task


def practise(
    task: TaskLike,
    episodes: int,
    settings: Mapping[str, Any] | None = None,
    *,
    rounds: int = 1,
    start: Run | None = None,
    first_episode: int = 0,
    seed: int = 0,
) -> list[Score]:
    """Train the `q` learner on a map, and return the score of each round of its episodes.

    There are `rounds` rounds of `episodes` episodes. Training continues from the table and settings
    of `start`, which is not modified. `first_episode` is the offset into the temperature schedule.
    """
    episodes = validate_integer("episodes", episodes, 1)
    rounds = validate_integer("rounds", rounds, 1)
    warm_start = WarmStart(validate_integer("first_episode", first_episode, 0))
    with open_task(task) as task:
        if not task.has_generative_model:
            raise InputError(f"practise needs a map and a goal, got {task.name}; use train")
        if start:
            is_q_on_map = (
                start.result["learner"] == "q" and start.result["task"]["kind"] == task.kind
            )
            if not (is_q_on_map and isinstance(start.policy, TablePolicy)):
                raise InputError("start must be a run of the q learner on a map")
            warm_start = TableWarmStart(warm_start.episodes, start.q, start.policy.encoder)
        spec = get_learner_spec("q")
        overrides = {**(start.settings if start else {}), **(settings or {})}
        resolved = resolve_settings(get_setting_specs(task, spec, None), overrides)
        learner = task.create_learner(spec, resolved, validate_integer("seed", seed, 0), 1)
        learner.load_warm_start(warm_start)
        episode_stats, scores = learner.get_training_stats(), []
        assert episode_stats is not None
        for round_count in range(1, rounds + 1):
            episode_stats.fill(0)  # The learner accumulates into this array.
            learner.learn(UNLIMITED, round_count * episodes)
            scores.append(task.compute_score(episode_stats))
        return scores
