"""Making, copying and closing the Gymnasium environment of a task."""

import weakref
from collections.abc import Mapping
from typing import Any

import gymnasium

from qrover.core.errors import InputError
from qrover.tasks.gym.transition_table import hash_transition_table
from qrover.tasks.sensor_benchmarks import SENSOR_BENCHMARKS, make_sensor_benchmark


class EnvHandle:
    """Holds an environment, and closes it if qrover made or copied it.

    That happens on `close`, or else when the handle is collected or the process exits. After
    `close`, an environment with an ID is made again on its next use.
    """

    def __init__(self, env: str | gymnasium.Env[Any, Any], keywords: Mapping[str, Any]) -> None:
        self.env_id, self.keywords = env if isinstance(env, str) else None, dict(keywords)
        self.table_digest: str | None = None
        self._env: gymnasium.Env[Any, Any] | None = None
        self._finalizer: weakref.finalize[Any, Any] | None = None
        if isinstance(env, str):
            self.table_digest = hash_transition_table(self.get_env())
        else:
            self._env = env

    def get_env(self) -> gymnasium.Env[Any, Any]:
        if self._env is None:
            assert self.env_id is not None
            self._take_ownership(env := _make_env(self.env_id, self.keywords))
            if self.table_digest and hash_transition_table(env) != self.table_digest:
                self.close()
                raise InputError(describe_changed_env(self.env_id))
            return env
        return self._env

    def close(self) -> None:
        if self._finalizer:
            self._finalizer()
            if self.env_id is not None:
                self._env = None

    def _take_ownership(self, env: gymnasium.Env[Any, Any]) -> None:
        self._env, self._finalizer = env, weakref.finalize(self, env.close)

    def __getstate__(self) -> dict[str, Any]:
        # Another process may not have the ID in its registry, so it gets a copy.
        return vars(self) | {"_env": self.get_env(), "_finalizer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._take_ownership(state["_env"])


def describe_changed_env(env_id: str) -> str:
    """Return the error message for an environment that cannot be made as it was."""
    return (
        f"gym:{env_id} now has another transition table than in training, as when it generates a "
        "random map; train with keywords that fix the map, or evaluate on the original environment"
    )


def _make_env(env_id: str, keywords: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    try:
        if env_id in SENSOR_BENCHMARKS:
            return make_sensor_benchmark(env_id, **keywords)
        return gymnasium.make(env_id, **keywords)
    except Exception as error:
        cause = str(error).partition(" was raised from the environment creator")[0]
        raise InputError(f"cannot make gym:{env_id}: {cause}") from error
