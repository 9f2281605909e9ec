"""The navigator's output. Imports no Numba."""

from typing import Literal, NamedTuple

type Status = Literal["active", "arrived", "no_path", "sensor_fault", "localization_fault", "idle"]


class Command(NamedTuple):
    """A velocity in m/s and rad/s. It is zero unless `status` is "active".

    `message` gives the cause of a fault, of "no_path", or of a wait.
    """

    linear: float
    angular: float
    status: Status
    message: str = ""
