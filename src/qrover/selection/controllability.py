"""Reward-independent tests of sensor dynamics, used while rewards are too sparse to select by."""

import numpy as np

from qrover.core.arrays import Array
from qrover.core.transitions import Transitions
from qrover.selection.bayes_scorer import BayesScorer
from qrover.selection.binned_features import BinnedFeatures
from qrover.selection.subsets import SensorSubset, union_sensors

_MAX_SLOW_CHANGE_RATE = 0.05  # The fraction of steps in which a slowly varying sensor changes.
_MIN_DRIVEN_R_SQUARED = 0.8  # Of a sensor's changes, regressed on the controllable sensors.


def _to_subset(mask: Array) -> SensorSubset:
    return tuple(np.flatnonzero(mask).tolist())


def find_controllable(
    batch: Transitions, features: BinnedFeatures, penalties: Array
) -> SensorSubset:
    """Return the sensors that actions change, directly or as velocity changes position.

    The action's gain about the sign of a sensor's change must exceed its entry in `penalties`.
    """
    changes = (batch.next_observations - batch.observations).T
    # White noise regresses to its mean, which would correlate with an action that depends on it.
    is_white = changes.var(axis=1) > batch.observations.var(axis=0)
    deviations = batch.next_observations - batch.next_observations.mean(axis=0)
    signs = np.sign(np.where(is_white, deviations, changes.T).T)
    action_gains = np.array([BayesScorer(features, sign).action_gain for sign in signs])
    centered = changes - changes.mean(axis=1, keepdims=True)
    previous: SensorSubset = ()
    controllable = _to_subset(action_gains > penalties)
    while controllable != previous:
        previous = controllable
        regressors = features.normalized_columns[list(previous)]
        fitted = centered @ np.linalg.pinv(regressors) @ regressors
        r_squared = (fitted**2).sum(axis=1) / np.maximum((centered**2).sum(axis=1), 1e-300)
        threshold = _MIN_DRIVEN_R_SQUARED + 2 * len(previous) / features.row_count
        controllable = union_sensors(previous, _to_subset(r_squared > threshold))
    return controllable


def _is_non_monotonic(batch: Transitions) -> Array:
    """Return a mask that excludes clocks: sensors with over two changes, all of one sign."""
    signs = np.sign(np.diff(batch.observations, axis=0))
    change_counts = abs(signs).sum(axis=0)
    return np.asarray((change_counts <= 2) | (abs(signs.sum(axis=0)) < change_counts))


def find_constant(batch: Transitions) -> SensorSubset:
    return _to_subset((batch.observations == batch.observations[0]).all(axis=0))


def find_slowly_varying(batch: Transitions) -> SensorSubset:
    """Return the sensors that vary but rarely within a step, such as a per-episode goal."""
    change_rates = (batch.next_observations != batch.observations).mean(axis=0)
    varies = np.ptp(batch.observations, axis=0) > 0
    return _to_subset((change_rates <= _MAX_SLOW_CHANGE_RATE) & _is_non_monotonic(batch) & varies)


def find_autocorrelated(batch: Transitions) -> SensorSubset:
    """Return the sensors, other than clocks, whose lag-1 autocorrelation exceeds 0.5."""
    changes = batch.next_observations - batch.observations
    is_autocorrelated = changes.var(axis=0) < batch.observations.var(axis=0)
    return _to_subset(is_autocorrelated & _is_non_monotonic(batch))
