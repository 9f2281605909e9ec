"""The requests that the node sends to the navigator process; see standalone/protocol.py."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat

MAX_BEAMS = 100_000


class _Request(BaseModel):
    """NaN is valid where the navigator has a status for it."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class ScanHeader(_Request):
    """The fields of a LaserScan. `age` is the seconds from its measurement to the step."""

    angle_min: float
    angle_increment: float
    range_min: float
    range_max: float
    age: float


class StepRequest(_Request):
    """One control step. The payload is the ranges of `scan`, as float32.

    The goal is set whenever `goal_id` changes. `mounting` is the lidar's x, y and yaw in the base
    frame, and the z component of its z axis.
    """

    type: Literal["step"]
    time: float
    pose: tuple[float, float, float]
    velocity: tuple[float, float]
    scan: ScanHeader | None = None
    mounting: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    goal: str | Annotated[list[float], Field(max_length=3)] | None
    goal_id: int


class GridRequest(_Request):
    """An OccupancyGrid. The payload is its cells as int8, bottom row first."""

    type: Literal["map", "keepout"]
    width: int = Field(gt=0, lt=2**32)
    resolution: FiniteFloat
    origin: tuple[FiniteFloat, FiniteFloat, FiniteFloat]
