"""The result for one key of a robot file."""

from typing import Literal, NamedTuple


class Estimate(NamedTuple):
    """`value` is None if the bag shows nothing; `reason` says why a value was not measured."""

    value: float | bool | None
    status: Literal["measured", "lower_bound", "unobserved"] = "measured"
    reason: str = ""


def mark_unobserved(reason: str, *keys: str) -> dict[str, Estimate]:
    return dict.fromkeys(keys, Estimate(None, "unobserved", reason))
