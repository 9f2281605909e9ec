"""The learner of a `PointGoal` task."""

import numpy as np

from qrover.core.arrays import Array
from qrover.core.settings import Settings
from qrover.learning.learner import Learner
from qrover.learning.rollout import UNLIMITED
from qrover.tasks.point_goal.policy import NavigatorPolicy


class NavigatorLearner(Learner):
    """It takes no steps in the task: a navigator samples its motion model when it is created."""

    warmup_round_count = 0
    fixed_steps = min_steps = max_steps = 0

    def __init__(self, settings: Settings) -> None:
        self._policy = NavigatorPolicy(settings)

    def learn(self, steps: int, episodes: int = UNLIMITED) -> int:
        return 0

    def extract_policy(self) -> tuple[NavigatorPolicy, Array]:
        return self._policy, np.zeros(self._policy.shape, np.float32)
