"""The settings that a study may try."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.stats import qmc

from qrover.core.arrays import Array
from qrover.core.errors import InputError, format_unknown_name
from qrover.core.settings import Choice, Range, SearchSpace, Setting, Settings, resolve_settings

_EXTRAPOLATION_FACTOR = 1.5
_MUTATION_PROBABILITY = 0.15  # Of each setting, besides the one that always mutates.
_MUTATION_SCALE = 0.2  # The standard deviation, on the unit interval.
_MAX_MUTATION_ATTEMPTS = 10  # A small change of an integer rounds to the same value.


@dataclass(frozen=True)
class ConstrainedSearchSpace:
    """A task's search space under the user's `settings` and `ranges`."""

    defaults: Settings
    fixed: Settings
    searched: SearchSpace
    user_ranges: SearchSpace  # A subset of `searched`.

    def apply_constraints(self, overrides: Settings) -> Settings:
        """Return all settings: the defaults with `overrides`, under the user's constraints."""
        settings = self.defaults | overrides | self.fixed
        return settings | {
            name: values.clip(settings[name]) for name, values in self.user_ranges.items()
        }

    def get_searched(self, settings: Settings) -> Settings:
        return {name: settings[name] for name in self.searched}

    def to_unit(self, settings: Settings) -> Array:
        """Return the point of the unit cube for the searched `settings`."""
        return np.array([values.to_unit(settings[name]) for name, values in self.searched.items()])

    def from_unit(self, point: Array) -> Settings:
        """Return the searched settings at `point`, which is clipped to the unit cube."""
        pairs = zip(self.searched.items(), point.clip(0, 1).tolist(), strict=True)
        return {name: values.from_unit(fraction) for (name, values), fraction in pairs}

    def get_center(self) -> Settings:
        return self.from_unit(np.full(len(self.searched), 0.5))

    def sample_latin_hypercube(self, count: int, rng: np.random.Generator) -> list[Settings]:
        """Return the center of the space, and a Latin hypercube of `count - 1` points."""
        sampler = qmc.LatinHypercube(len(self.searched), scramble=False, rng=rng)
        points = sampler.random(count - 1)
        return [self.get_center(), *map(self.from_unit, points)]

    def extrapolate_mean(
        self, samples: Sequence[Settings], factor: float = _EXTRAPOLATION_FACTOR
    ) -> Settings:
        """Return the mean of `samples`, with its offset from the center scaled by `factor`."""
        mean = np.mean([self.to_unit(settings) for settings in samples], axis=0)
        return self.from_unit(0.5 + factor * (mean - 0.5))

    def mutate_settings(self, settings: Settings, rng: np.random.Generator) -> Settings:
        """Return `settings` with Gaussian noise added to at least one searched setting."""
        mutated, items = dict(settings), list(self.searched.items())
        count = min(1 + rng.binomial(len(items), _MUTATION_PROBABILITY), len(items))
        for index in rng.choice(len(items), count, replace=False):
            name, values = items[index]
            deviation = 1 / len(values.choices) if isinstance(values, Choice) else _MUTATION_SCALE
            for _ in range(_MAX_MUTATION_ATTEMPTS):
                fraction = values.to_unit(settings[name]) + deviation * rng.normal()
                mutated[name] = values.from_unit(min(max(fraction, 0), 1))
                if mutated[name] != settings[name]:
                    break
        return mutated


def make_search_space(
    specs: Mapping[str, Setting], fixed: Mapping[str, Any], ranges: Mapping[str, Sequence[Any]]
) -> ConstrainedSearchSpace:
    """Validate the user's `fixed` values and (low, high) `ranges` against `specs`."""
    defaults = resolve_settings(specs, fixed)
    user_ranges = {name: _parse_range(specs, name, bounds) for name, bounds in ranges.items()}
    if conflicts := fixed.keys() & ranges.keys():
        raise InputError(f"{min(conflicts)} is in both `settings=` and `ranges=`; remove one")
    searched = {
        name: spec.search for name, spec in specs.items() if spec.search and name not in fixed
    }
    return ConstrainedSearchSpace(
        defaults, {name: defaults[name] for name in fixed}, searched | user_ranges, user_ranges
    )


def _parse_range(specs: Mapping[str, Setting], name: str, bounds: Sequence[Any]) -> Range | Choice:
    if name not in specs:
        raise InputError(format_unknown_name("setting", name, specs))
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        raise InputError(f"the range of {name} must be a low and a high value, got {bounds!r}")
    low, high = (resolve_settings(specs, {name: bound})[name] for bound in bounds)
    if not all(type(bound) in (int, float) for bound in (low, high)) or low >= high:
        raise InputError(
            f"the range of {name} must be two numbers, the lower first, got {bounds!r}"
        )
    default = specs[name].search
    if isinstance(default, Choice):
        inner_choices = (choice for choice in default.choices if low < choice < high)
        return Choice(tuple(sorted({low, high, *inner_choices})))
    return Range(low, high, log=bool(default and default.log) and low * high > 0)
