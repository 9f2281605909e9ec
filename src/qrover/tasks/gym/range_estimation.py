"""Default ranges and bins of continuous features, estimated from random steps."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from qrover.core.arrays import Array
from qrover.core.metrics import RUNNING
from qrover.core.settings import Choice, Range, Setting, Settings, make_bounded_type
from qrover.encoders.bin_encoder import Axis
from qrover.learning.observation_log import RESET, ObservationLog
from qrover.tasks.gym.binned_env import BinnedEnvAdapter
from qrover.tasks.gym.spaces import MAX_DISCRETE_BOX_VALUES, Feature, ObservationLayout

_MAX_EPISODE_STEPS = 500
_SWITCH_PROBABILITIES = (1.0, 0.3, 0.05)  # Of resampling the action. Repeats explore farther.
_MIN_SAMPLES_PER_LATTICE_POINT = 5
_LATTICE_TOLERANCE = 0.01  # As a fraction of the spacing.
_MAX_GROWING_FEATURES = 3  # With more, added bins multiply the states faster than steps fill them.
_TARGET_STATE_COUNT = 4000
_REACHABLE_BOUNDS_FACTOR = 4  # Declared bounds this much wider than the samples are likely reached.


def collect_random_steps(env: BinnedEnvAdapter, steps: int) -> ObservationLog:
    """Take `steps` random allowed actions, and return their log."""
    rng = np.random.default_rng(0)
    env.start_logging()
    while steps:
        env.invoke_callback(RESET, rng.random())
        switch_probability, action = rng.choice(_SWITCH_PROBABILITIES), None
        for _ in range(min(steps, env.limit, _MAX_EPISODE_STEPS)):
            if action is None or rng.random() < switch_probability or not env.action_mask[action]:
                allowed_actions = env.action_mask.nonzero()[0]
                action = int(allowed_actions[rng.integers(len(allowed_actions))])
            steps -= 1
            if env.invoke_callback(action, rng.random()) != RUNNING:
                break
    return env.get_observation_log()


def make_bin_settings(
    features: Sequence[Feature], selected_names: Sequence[str], samples: Array
) -> dict[str, Setting]:
    """Return `grow_ranges`, and `bins_NAME`, `centre_NAME`, `span_NAME` of continuous features.

    `samples` is (rows, features). Tuners search only the settings of `selected_names`, and not
    those of a feature whose samples lie on a lattice: it gets one bin for each value.
    """
    continuous = [(f, samples[:, index]) for index, f in enumerate(features) if not f.is_discrete]
    selected_count = sum(feature.name in selected_names for feature, _ in continuous)
    bin_count = 2 * min(max(round(_TARGET_STATE_COUNT ** (1 / max(selected_count, 1)) / 2), 1), 16)
    specs: dict[str, Setting] = {}
    for feature, values in continuous:
        values = values[np.isfinite(values)].astype(float, copy=False)
        bins_range = span_range = None
        if lattice := _find_lattice(feature, values):
            center, span, bins = lattice
        else:
            (center, span), bins = _estimate_range(feature, values), bin_count
            if feature.name in selected_names:
                max_span = max(min(3 * span, feature.high - feature.low), span)
                bins_range = Range(1, 3 * bin_count, log=True)
                span_range = Range(span / 5, max_span, log=True)
        specs |= {
            f"bins_{feature.name}": Setting(bins, make_bounded_type(1, 10**6, int), bins_range),
            f"centre_{feature.name}": Setting(center, make_bounded_type(-1e38, 1e38)),
            f"span_{feature.name}": Setting(span, make_bounded_type(1e-30, 1e38), span_range),
        }
    if specs:
        searched_count = sum(bool(specs[f"span_{f.name}"].search) for f, _ in continuous)
        choice = Choice((False, True)) if searched_count else None
        specs["grow_ranges"] = Setting(searched_count <= _MAX_GROWING_FEATURES, bool, choice)
    return specs


def _find_lattice(feature: Feature, values: Array) -> tuple[float, float, int] | None:
    """If `values` lie on a few evenly spaced points, return a center, span and bin count.

    The bins cover the declared bounds if few suffice for that, and otherwise the values.
    """
    points = np.unique(values)
    if not 0 < len(points) <= len(values) / _MIN_SAMPLES_PER_LATTICE_POINT:
        return None
    low, high, declared_span = float(points[0]), float(points[-1]), feature.high - feature.low
    if low < high:
        interval_count = round(min((high - low) / np.diff(points).min(), MAX_DISCRETE_BOX_VALUES))
        spacing = (high - low) / interval_count
        errors = abs(((points - low) / spacing + 0.5) % 1 - 0.5)
        if interval_count == MAX_DISCRETE_BOX_VALUES or errors.max() > _LATTICE_TOLERANCE:
            return None
    elif low % 1 == 0 and 1 < declared_span < 1e9:
        spacing, high = 1.0, high + 1  # A constant integer. A single bin would drop the feature.
    else:
        return None
    if declared_span / spacing < MAX_DISCRETE_BOX_VALUES:
        low -= spacing * max(round((low - feature.low) / spacing), 0)
        high += spacing * max(round((feature.high - high) / spacing), 0)
    bins = round((high - low) / spacing) + 1
    return (low + high) / 2, float(f"{bins * spacing:.7g}"), bins


def _estimate_range(feature: Feature, values: Array) -> tuple[float, float]:
    """Return the center and width of `values` with a margin, or else of the declared bounds."""
    low, high = np.quantile(values, [0.005, 0.995]).tolist() if len(values) else (0.0, 0.0)
    declared_span = feature.high - feature.low
    if low == high:
        is_bounded = 0 < declared_span < 1e9
        low, high = (feature.low, feature.high) if is_bounded else (low - 1, high + 1)
    if declared_span <= _REACHABLE_BOUNDS_FACTOR * (high - low):
        low, high = min(low, feature.low), max(high, feature.high)
    if min(-low, high) > (high - low) * 0.35:  # The sign likely matters, so 0 becomes a bin edge.
        low, high = min(low, -high), max(high, -low)
    span = min(1.25 * (high - low), max(declared_span, high - low))
    return (low + high) / 2, float(f"{span:.5g}")


def build_axes(features: Sequence[Feature], settings: Settings) -> list[Axis]:
    """Return the axis of each feature under `settings`."""
    axes = []
    for feature in features:
        if feature.name not in settings.get("sensors", [feature.name]):
            axes.append(feature.to_single_bin_axis())
        elif feature.is_discrete:
            axes.append(feature.to_discrete_axis())
        else:
            bins, center, span = (
                settings[f"{s}_{feature.name}"] for s in ("bins", "centre", "span")
            )
            radius = max(span / 2, abs(center) * 1e-12)
            axes.append(Axis(feature.name, feature.path, center - radius, center + radius, bins))
    return axes


def make_binned_env(
    gym_env: gymnasium.Env[Any, Any],
    layout: ObservationLayout,
    choices: Array,
    limit: int,
    settings: Settings,
) -> BinnedEnvAdapter:
    """Return the adapter whose states `settings` define."""
    axes, grows_ranges = build_axes(layout.features, settings), settings.get("grow_ranges", False)
    return BinnedEnvAdapter(gym_env, layout, axes, choices, limit, grows_ranges)
