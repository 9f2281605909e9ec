"""Scoring of a log's sensor subsets by blocked cross-validation.

Adjacent rows are autocorrelated, so a random split would let any drifting sensor appear predictive.
Each quarter of the log is therefore predicted from the other three by a decision tree. A continuous
target also gets a linear model, with and without a tree on its residuals, and the best one counts.
"""

import math
from itertools import pairwise

import numpy as np

from qrover.core.arrays import Array
from qrover.selection.binned_features import bin_column
from qrover.selection.decision_tree import BIN_COUNT, compute_test_error
from qrover.selection.subsets import SensorSubset, union_sensors

_FOLD_COUNT = 4
_ERROR_FLOOR = 0.02  # Errors far below this fraction of the target's variance barely count.
_MAX_UNSCREENED_SENSORS = 32  # More candidates are first screened on subsampled folds.
_SHORTLIST_SIZE = 16
_SCREENING_ROWS = 2048

type Fold = tuple[Array, Array]  # Training rows and test rows.


class CrossValidatedTreeScorer:
    """A `SubsetScorer` whose gains assume Gaussian errors.

    `observations` has shape (rows, sensors). `target` holds class indices if `is_categorical`.
    `missing` masks the imputed observations. A sensor's mask is a second feature of that sensor,
    since a missing reading, such as no echo, can be what predicts the target.
    """

    def __init__(
        self, observations: Array, target: Array, is_categorical: bool, missing: Array
    ) -> None:
        row_count, self._sensor_count = observations.shape
        self._row_count = row_count
        incomplete = np.flatnonzero(missing.any(axis=0)).tolist()
        self._mask_indices = {s: index for index, s in enumerate(incomplete, self._sensor_count)}
        features = np.vstack([observations.T, missing.T[incomplete]])
        self._codes = np.vstack([bin_column(feature, [BIN_COUNT]) for feature in features])
        self._labels = (target if is_categorical else np.zeros(row_count)).astype(np.uint8)
        self._values = np.ones(row_count) if is_categorical else target - target.mean()
        self._output_count = int(self._labels.max()) + 1
        self._standardized = None
        if not is_categorical:
            features -= features.mean(axis=1, keepdims=True)
            self._standardized = features / features.std(axis=1, keepdims=True).clip(1e-300)
        rows = np.arange(row_count, dtype=np.uint32)
        edges = np.linspace(0, row_count, _FOLD_COUNT + 1).astype(int)
        self._folds = [(np.delete(rows, slice(a, b)), rows[a:b]) for a, b in pairwise(edges)]
        stride = math.ceil(row_count / _SCREENING_ROWS)
        self._screening_folds = [
            (train[::stride], test[::stride]) for train, test in self._folds[1::2]
        ]
        self._errors: dict[SensorSubset, float] = {}
        self._addition_gains: dict[SensorSubset, Array] = {}

    def to_explained_fraction(self, gain: Array | float) -> Array:
        gain_per_row = np.maximum(gain, 0) / self._row_count
        return np.asarray((1 + _ERROR_FLOOR) * -np.expm1(-2 * gain_per_row))

    def score_subset(self, subset: SensorSubset) -> float:
        relative_error = self._get_error(subset) / max(self._get_error(()), 1e-300)
        score: float = (
            -self._row_count / 2 * math.log((relative_error + _ERROR_FLOOR) / (1 + _ERROR_FLOOR))
        )
        return score

    def score_additions(self, base: SensorSubset) -> Array:
        if base not in self._addition_gains:
            subsets = [union_sensors(base, (sensor,)) for sensor in range(self._sensor_count)]
            shortlist = np.arange(self._sensor_count)
            if base and self._sensor_count > _MAX_UNSCREENED_SENSORS:
                errors = [self._cross_validate(self._screening_folds, subset) for subset in subsets]
                shortlist = np.argsort(errors, kind="stable")[:_SHORTLIST_SIZE]
            gains = np.full(self._sensor_count, self.score_subset(base))
            gains[shortlist] = [self.score_subset(subsets[sensor]) for sensor in shortlist]
            self._addition_gains[base] = gains
        return self._addition_gains[base]

    def _get_error(self, subset: SensorSubset) -> float:
        if subset not in self._errors:
            self._errors[subset] = self._cross_validate(self._folds, subset)
        return self._errors[subset]

    def _cross_validate(self, folds: list[Fold], subset: SensorSubset) -> float:
        """Return the best model's sum of squared test errors over `folds`."""
        masks = [self._mask_indices[sensor] for sensor in subset if sensor in self._mask_indices]
        features = np.array([*subset, *masks], np.int64)

        def compute_tree_error(values: Array, train: Array, test: Array) -> float:
            data = self._codes, features, self._labels, values, self._output_count
            return compute_test_error(*data, train.copy(), test.copy())

        tree_error = sum(compute_tree_error(self._values, *fold) for fold in folds)
        if self._standardized is None or not subset:
            return tree_error
        regressors = np.vstack([self._standardized[features], np.ones(self._row_count)])
        linear_error = stacked_error = 0.0
        for train, test in folds:
            residuals = self._compute_linear_residuals(regressors, train)
            linear_error += float(residuals[test] @ residuals[test])
            stacked_error += compute_tree_error(residuals, train, test)
        return min(tree_error, linear_error, stacked_error)

    def _compute_linear_residuals(self, regressors: Array, train: Array) -> Array:
        """Fit a ridge regression on the `train` rows, and return the residuals of all rows."""
        design = regressors.take(train, axis=1)
        ridge = 1e-6 * np.eye(len(regressors))
        coefficients = np.linalg.solve(design @ design.T + ridge, design @ self._values[train])
        return np.asarray(self._values - coefficients @ regressors)
