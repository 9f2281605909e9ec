"""Bayesian scoring of sensor subsets.

The gain of a subset is the log Bayes factor, in nats, of the target given the subset and the action
against the target given the action alone. It is the maximum over several models: tables at each
resolution, with and without the action, and a linear model, which needs far fewer rows.
"""

import math
from functools import cached_property

import numpy as np
lazy from scipy.special import ndtri

from qrover.core.arrays import Array
from qrover.selection.bayes_factors import compute_class_gains, compute_mean_gains
from qrover.selection.binned_features import FINEST_LEVEL, BinnedFeatures, normalize_vector
from qrover.selection.subsets import SensorSubset

_CLASS_BITS = 4
_MAX_CLASSES = 2**_CLASS_BITS
_VARIANCE_FLOOR = 1e-3  # A continuous target is fully explained below this residual fraction.


def to_classes(values: Array) -> Array:
    """Map `values` monotonically to at most 16 classes, by recursive splits at the mean."""
    distinct, classes = np.unique(values, return_inverse=True)
    if len(distinct) > _MAX_CLASSES:
        classes = np.zeros(len(values), np.intp)
        for _ in range(_CLASS_BITS):
            means = np.bincount(classes, values) / np.maximum(np.bincount(classes), 1)
            classes = 2 * classes + (values > means[classes])
    return classes.astype(np.uint8)


def _compute_normal_scores(values: Array) -> Array:
    """Apply the rank-based inverse normal transform, which bounds the influence of outliers."""
    _, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((counts.cumsum() - counts / 2) / len(values))[ranks])


class BayesScorer:
    """A `SubsetScorer` for a `target` of shape (rows,).

    A target with few distinct values, or one dominant value, is categorical; any other is
    continuous.
    """

    def __init__(self, features: BinnedFeatures, target: Array) -> None:
        self.features, self.target = features, target
        row_count, actions = features.row_count, features.actions
        counts = np.unique(target, return_counts=True)[1]
        self.target_varies = len(counts) > 1
        self._is_continuous = (
            len(counts) > min(_MAX_CLASSES, row_count / 4) and counts.max() < row_count / 2
        )
        self._refined_cells = np.empty(row_count, np.int32)
        self._constant_sensor = np.array([features.sensor_count])
        self._subset_gains: dict[SensorSubset, float] = {}
        self._addition_gains: dict[SensorSubset, Array] = {}
        if self._is_continuous:
            self._normal_scores = features.center_by_action(
                _compute_normal_scores(self._normalized_target)
            )
            self._cell_statistics = np.empty((row_count, 2))
            self._entropy, self.action_gain = -math.log(_VARIANCE_FLOOR) / 2, 0.0
        else:
            self._classes = classes = to_classes(target)
            joint = actions * _MAX_CLASSES + classes
            self._inverse_priors = {  # Keyed by `with_action`.
                False: row_count / np.bincount(classes)[classes],
                True: features.action_counts[actions] / np.bincount(joint)[joint],
            }
            self._cell_statistics = np.empty((row_count, classes.max() + 2))
            self._entropy = float(np.log(self._inverse_priors[True]).mean())
            self.action_gain = float(
                self._score_splits(actions, 0, False, self._constant_sensor)[0]
            )

    def score_subset(self, subset: SensorSubset) -> float:
        if subset not in self._subset_gains:
            self._subset_gains[subset] = float(self._score_models(subset, self._constant_sensor)[0])
        return self._subset_gains[subset]

    def score_additions(self, base: SensorSubset) -> Array:
        if base not in self._addition_gains:
            gains = self._score_models(base, np.arange(self.features.sensor_count + 1))
            self._addition_gains[base], self._subset_gains[base] = gains[:-1], float(gains[-1])
        return self._addition_gains[base]

    def to_explained_fraction(self, gain: Array | float) -> Array:
        gain_per_row = np.maximum(gain, 0) / self.features.row_count
        if self._is_continuous:
            return np.asarray(-np.expm1(-2 * gain_per_row))
        return np.asarray(gain_per_row / max(self._entropy, 1e-9))

    def score_tables(
        self, base: SensorSubset, level: int, candidates: Array, row_count: int | None = None
    ) -> Array:
        """Return the gain of the table over the action, `base` and each of `candidates`.

        Only resolution `level` and the first `row_count` rows are used.
        """
        cells = self.features.get_cells(base, level)
        return self._score_splits(cells, level, True, candidates, row_count)

    def is_determined_by(self, subset: SensorSubset) -> bool:
        """Return whether the target is constant within each cell of `subset` and the action."""
        cells = self.features.get_cells(subset)
        cell_targets = np.empty(len(cells))
        cell_targets[cells] = self.target
        return bool((cell_targets[cells] == self.target).all())

    def is_fully_explained(self, subset: SensorSubset) -> bool:
        """Return whether a table with repeated cells, or a linear model, leaves no residual."""
        has_repeats = 2 * self.features.get_cells(subset).max() < self.features.row_count
        if has_repeats and self.is_determined_by(subset):
            return True
        return self.compute_linear_residual(subset)[1] < _VARIANCE_FLOOR

    def compute_linear_residual(self, subset: SensorSubset) -> tuple[Array, float]:
        """Return the least-squares residual on `subset`, and its fraction of the variance."""
        indices = list(subset)
        coefficients = self._correlations[indices] @ self._invert_gram_matrix(indices)
        prediction = coefficients @ self.features.normalized_columns[indices]
        residual = self._normalized_target - prediction
        return residual, float(residual @ residual)

    def _score_models(self, base: SensorSubset, candidates: Array) -> Array:
        """Return each candidate's maximum gain over all models."""
        best = self._score_linear_models(base)[candidates]
        for level in range(FINEST_LEVEL + 1):
            np.maximum(best, self.score_tables(base, level, candidates), out=best)
            if len(self.features.action_counts) > 1:
                cells = self.features.get_cells(base, level, with_action=False)
                gains = self._score_splits(cells, level, False, candidates)
                np.maximum(best, gains - self.action_gain, out=best)
        return best

    def _score_splits(
        self,
        cells: Array,
        level: int,
        with_action: bool,
        candidates: Array,
        row_count: int | None = None,
    ) -> Array:
        features, out = self.features, np.empty(len(candidates))
        table = cells, features.codes[level], features.bin_counts[level], candidates
        scratch = features.cell_lookup, self._refined_cells[:row_count], self._cell_statistics
        if self._is_continuous:
            compute_mean_gains(*table, *scratch, self._normal_scores, out)
        else:
            inverse_priors = self._inverse_priors[with_action]
            compute_class_gains(*table, *scratch, self._classes, inverse_priors, out)
        return out

    @cached_property
    def _normalized_target(self) -> Array:
        return normalize_vector(self.features.center_by_action(self.target))

    @cached_property
    def _correlations(self) -> Array:
        return np.asarray(self.features.normalized_columns @ self._normalized_target)

    def _invert_gram_matrix(self, indices: list[int]) -> Array:
        gram = self.features.gram_matrix[indices][:, indices]
        return np.linalg.inv(gram + 1e-9 * np.eye(len(indices)))

    def _score_linear_models(self, base: SensorSubset) -> Array:
        """Return the penalized Gaussian gain of a least-squares fit on `base` plus each sensor."""
        features, indices, correlations = self.features, list(base), self._correlations
        covariances, inverse = features.gram_matrix[indices], self._invert_gram_matrix(indices)
        weights = inverse @ covariances
        partial_variances = np.maximum(
            features.gram_matrix.diagonal() - (weights * covariances).sum(axis=0), 1e-6
        )
        r_squared = (correlations - correlations[indices] @ weights) ** 2 / partial_variances
        r_squared += correlations[indices] @ inverse @ correlations[indices]
        slope_counts = len(base) + (np.arange(len(correlations)) < features.sensor_count)
        # With this floor, a perfect fit gains at most the target's entropy.
        variance_floor = math.exp(-2 * self._entropy)
        degrees_of_freedom = np.maximum(
            features.row_count - len(features.action_counts) - slope_counts, 0
        )
        fit = -degrees_of_freedom * np.log1p(-np.minimum(r_squared, 1) * (1 - variance_floor))
        return np.asarray(fit / 2 - slope_counts * math.log(features.row_count) / 4)
