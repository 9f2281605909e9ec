"""A Python environment for learners that read its features without binning."""

from collections.abc import Collection
from typing import Any

import gymnasium
import numpy as np

from qrover.core.arrays import Array
from qrover.encoders.encoder import UNKNOWN_STATE
from qrover.encoders.features import FeatureReader
from qrover.tasks.gym.python_env import PythonEnvAdapter
from qrover.tasks.gym.spaces import ObservationLayout


class FeatureEnvAdapter(PythonEnvAdapter):
    """A `FeatureEnv`: `features` holds the latest value of each feature named in `sensors`."""

    def __init__(
        self,
        gym_env: gymnasium.Env[Any, Any],
        layout: ObservationLayout,
        sensors: Collection[str],
        choices: Array,
        limit: int,
    ) -> None:
        self._indices = [i for i, feature in enumerate(layout.features) if feature.name in sensors]
        features = [layout.features[index] for index in self._indices]
        names, paths = [f.name for f in features], [f.path for f in features]
        self.reader = FeatureReader(names, paths, layout.lengths)
        self.features = np.zeros(len(features), np.float32)
        super().__init__(gym_env, layout, choices, limit)

    def encode_observation(self, observation: Any, action: int, reward: float, status: int) -> int:
        values = self.read_features(observation)
        self.features[:] = [values[index] for index in self._indices]
        return UNKNOWN_STATE
