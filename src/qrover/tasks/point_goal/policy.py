"""A navigator's settings as the policy of a run. It imports no Numba."""

import json
from collections.abc import Mapping
from typing import Any, Never, Self

import numpy as np

from qrover.core.arrays import Array
from qrover.core.errors import InputError
from qrover.core.settings import Settings
from qrover.learning.policy import Policy


class NavigatorPolicy(Policy):
    """It has no fixed table, since a navigator solves its values for each goal as it drives."""

    kind = "navigator"

    def __init__(self, settings: Settings) -> None:
        self.settings = dict(settings)

    @property
    def inputs(self) -> list[str]:
        return ["time", "pose", "velocity", "scan"]

    @property
    def shape(self) -> tuple[int, int]:
        return 1, 0

    def select_column(self, observation: Any, action_mask: Array | None = None) -> Never:
        raise InputError(
            "a navigator has no discrete actions; call run.navigator.compute_command(...) instead"
        )

    def arrived(self, readings: Any) -> Never:
        raise InputError("a navigator reports arrival as the status of its command")

    def to_arrays(self) -> dict[str, Array]:
        return {"encoder": np.array(self.kind), "settings": np.array(json.dumps(self.settings))}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        return cls({**json.loads(str(arrays["settings"]))})
