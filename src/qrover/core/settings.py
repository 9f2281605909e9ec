"""Settings: their defaults, valid values and search ranges, and how users supply them."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field, create_model

from qrover.core.errors import InputError
from qrover.core.validation import StrictModel, read_yaml, to_builtin, validate_model

Settings = dict[str, Any]
SettingsLike = Mapping[str, Any] | str | os.PathLike[str] | None  # See `load_settings`.


class Range(NamedTuple):
    """The interval [low, high], on a linear or logarithmic scale. Two ints give integers."""

    low: float
    high: float
    log: bool = False

    def from_unit(self, fraction: float) -> float:
        """Map `fraction` in [0, 1] to a value of at most five significant digits."""
        if self.log:
            value: float = self.low * (self.high / self.low) ** fraction
        else:
            value = self.low + (self.high - self.low) * fraction
        if isinstance(self.low, int) and isinstance(self.high, int):
            return round(value)
        return min(max(float(f"{value:.5g}"), self.low), self.high)

    def to_unit(self, value: float) -> float:
        """Return the inverse of `from_unit`, clipped to [0, 1]."""
        value = self.clip(value)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def clip(self, value: float | str) -> float:
        """Return the nearest value in the interval; for "auto", its midpoint."""
        if isinstance(value, str):
            return self.from_unit(0.5)
        return min(max(value, self.low), self.high)


class Choice(NamedTuple):
    """A finite set of values, ordered so that neighbors are similar."""

    choices: tuple[Any, ...]

    def from_unit(self, fraction: float) -> Any:
        """Map `fraction` in [0, 1] to a choice; all have subintervals of equal length."""
        return self.choices[min(int(fraction * len(self.choices)), len(self.choices) - 1)]

    def to_unit(self, value: Any) -> float:
        """Return the center of the subinterval of `value`, or 0.5 if it is not a choice."""
        if value not in self.choices:
            return 0.5
        return (self.choices.index(value) + 0.5) / len(self.choices)

    def clip(self, value: float) -> Any:
        """Return the numerically nearest choice."""
        return min(self.choices, key=lambda choice: abs(choice - value))


SearchSpace = dict[str, Range | Choice]


class Setting(NamedTuple):
    """The specification of one setting. Tuners vary it if it has `search`."""

    default: Any
    valid: Any  # A type that pydantic can validate.
    search: Range | Choice | None = None


def make_bounded_type(minimum: float = -1e9, maximum: float = 1e9, kind: type = float) -> Any:
    """Return the pydantic type of a number within inclusive bounds."""
    return Annotated[kind, Field(ge=minimum, le=maximum)]


def allow_auto(valid: Any) -> Any:
    """Return the type `valid`, extended by the string "auto"."""
    return valid | Literal["auto"]


def make_name_list_type(names: Sequence[str]) -> Any:
    """Return the type of a list of `names`, which also accepts a comma-separated string."""

    def split_names(value: Any) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value

    return Annotated[list[Literal[tuple(names)]], BeforeValidator(split_names)]  # type: ignore[misc]


def load_settings(source: SettingsLike) -> Settings:
    """Return the overrides in a `settings` argument: a mapping, a YAML file's path, or None.

    The values are not validated yet; `resolve_settings` does that.
    """
    if source is None:
        return {}
    if isinstance(source, str | os.PathLike):
        return read_yaml(Path(source).expanduser())
    if not isinstance(source, Mapping):
        raise InputError(
            f"`settings=` must be a dict or the path of a YAML file, got {type(source).__name__}"
        )
    return {name: to_builtin(value) for name, value in source.items()}


def resolve_settings(specs: Mapping[str, Setting], overrides: Mapping[str, Any]) -> Settings:
    """Return a value for every setting in `specs`: its validated override, or its default."""
    fields: dict[str, Any] = {name: (spec.valid, spec.default) for name, spec in specs.items()}
    model = create_model("Settings", __base__=StrictModel, **fields)
    return validate_model(model, overrides, "", "setting").model_dump()
