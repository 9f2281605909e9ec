"""Selection of the command, odometry and scan topics of a bag."""

from collections.abc import Sequence
from typing import NamedTuple

from qrover.core.errors import InputError
from qrover.logs.bag import LASER_SCAN_TYPE, TWIST_TYPES, Bag, describe_topics

_MESSAGE_TYPES = {
    "cmd_vel": TWIST_TYPES,
    "odom": ("nav_msgs/msg/Odometry",),
    "scan": (LASER_SCAN_TYPE,),
}


class Topics(NamedTuple):
    cmd_vel: str
    odom: str
    scan: str | None


def select_topics(bag: Bag, cmd_vel: str | None, odom: str | None, scan: str | None) -> Topics:
    """Return the given topics, and find the others by message type, namespace and name."""
    given = {"cmd_vel": cmd_vel, "odom": odom, "scan": scan}
    selected = {role: _check_topic(bag, role, name) for role, name in given.items() if name}
    for role, types in _MESSAGE_TYPES.items():
        if role in selected:
            continue
        if candidates := _list_candidates(bag, role):
            selected[role] = _choose_topic(role, candidates, list(selected.values()))
        elif role != "scan":
            raise InputError(
                f"{bag.path} has no topic of type {' or '.join(types)}, so {role} is missing; "
                f"record it. The topics are {describe_topics(bag)}"
            )
    return Topics(selected["cmd_vel"], selected["odom"], selected.get("scan"))


def _list_candidates(bag: Bag, role: str) -> list[str]:
    types = _MESSAGE_TYPES[role]
    return [name for name, topic in bag.topics.items() if topic.message_type in types]


def _check_topic(bag: Bag, role: str, name: str) -> str:
    candidates = _list_candidates(bag, role)
    for candidate in candidates:
        if candidate.lstrip("/") == name.lstrip("/"):
            return candidate
    raise InputError(
        f"`{role}=` must be a topic of type {' or '.join(_MESSAGE_TYPES[role])}, got {name!r}; "
        f"the bag has {candidates or 'none'}"
    )


def _get_root_namespace(topic: str) -> str:
    """Return "robot1" for /robot1/base/odom, and "" for /odom."""
    return topic.lstrip("/").rpartition("/")[0].partition("/")[0]


def _choose_topic(role: str, candidates: list[str], selected: Sequence[str]) -> str:
    """Prefer the namespace of a selected topic, then the conventional name."""
    namespaces = {_get_root_namespace(name) for name in selected}
    in_namespace = [name for name in candidates if _get_root_namespace(name) in namespaces]
    candidates = in_namespace or candidates
    candidates = [name for name in candidates if name.rpartition("/")[2] == role] or candidates
    if len(candidates) > 1:
        raise InputError(f"several topics fit; set `{role}=` to one of {candidates}")
    return candidates[0]
