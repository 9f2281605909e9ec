"""The test error of a regression tree with hierarchical shrinkage (Agarwal et al., 2022)."""

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import allocating_kernel, inline

BIN_COUNT = 256  # Features are uint8 bin indices.
_MIN_F_STATISTIC = 8.0  # A split must reduce the error by this multiple of the residual variance.
_MAX_SPLITS_WITHOUT_GAIN = 2  # Consecutive median splits, which an XOR needs.
_MIN_MEDIAN_SPLIT_ROWS = 32
_MAX_DEPTH = 24
_SHRINKAGE = 4.0


@inline
def _find_best_split(
    sums: Array, counts: Array, totals: Array, left_sums: Array, row_count: int, low: int, high: int
) -> tuple[float, int, int]:
    """Scan and clear bins `low` to `high` of a histogram.

    Return the best split's score, its threshold, and the median threshold; -1 if there is none.
    """
    best_score, threshold, median, left_count, previous = 0.0, -1, -1, 0, low
    for label in range(len(left_sums)):
        left_sums[label] = 0.0
    for code in range(low, high + 1):
        if counts[code] == 0:
            continue
        left_squares = right_squares = 0.0
        for label in range(len(left_sums)):
            left_squares += left_sums[label] ** 2
            right_squares += (totals[label] - left_sums[label]) ** 2
            left_sums[label] += sums[code, label]
            sums[code, label] = 0.0
        if left_count:
            score = left_squares / left_count + right_squares / (row_count - left_count)
            if score > best_score:
                best_score, threshold = score, (previous + code) // 2
            if median < 0 or 2 * left_count <= row_count:
                median = (previous + code) // 2
        left_count, previous, counts[code] = left_count + counts[code], code, 0
    return best_score, threshold, median


@inline
def _partition_rows(rows: Array, start: int, stop: int, codes: Array, threshold: int) -> int:
    """Move the rows with codes up to `threshold` to the front; return where the others start."""
    for index in range(start, stop):
        row = rows[index]
        rows[index], rows[start] = rows[start], row
        start += codes[row] <= threshold
    return start


@allocating_kernel
def compute_test_error(
    codes: Array,
    sensors: Array,
    labels: Array,
    values: Array,
    output_count: int,
    train: Array,
    test: Array,
) -> float:
    """Grow a tree on the `train` rows, and return its sum of squared errors on the `test` rows.

    `codes` has shape (all sensors, rows), and only `sensors` are split on. A row's target is a
    vector of `output_count` zeros with `values[row]` at index `labels[row]`, which covers both
    one-hot classes and scalars. `train` and `test` are reordered in place.
    """
    sums, counts = np.zeros((BIN_COUNT, output_count)), np.zeros(BIN_COUNT, np.int64)
    totals, left_sums = np.zeros(output_count), np.zeros(output_count)
    means = np.zeros((_MAX_DEPTH + 2, output_count))  # Along the path to the current node.
    predictions = np.zeros((_MAX_DEPTH + 2, output_count))
    error, stack = 0.0, [(0, len(train), 0, len(test), 1, 0, 1.0)]
    while stack:
        start, stop, test_start, test_stop, depth, splits_without_gain, weight = stack.pop()
        row_count, sum_of_squares, node_score, prediction_norm = stop - start, 0.0, 0.0, 0.0
        totals.fill(0.0)
        for row in train[start:stop]:
            totals[labels[row]] += values[row]
            sum_of_squares += values[row] ** 2
        for label in range(output_count):
            mean = means[depth, label] = totals[label] / row_count
            prediction = predictions[depth - 1, label] + weight * (mean - means[depth - 1, label])
            predictions[depth, label] = prediction
            node_score += mean * totals[label]
            prediction_norm += prediction**2

        best_score, threshold, sensor, fallback_sensor, fallback_threshold = 0.0, -1, 0, 0, -1
        node_error = sum_of_squares - node_score
        if node_error > 1e-9 * sum_of_squares and depth <= _MAX_DEPTH and test_start < test_stop:
            for offset in range(len(sensors)):
                candidate = sensors[(offset + depth) % len(sensors)]
                column, low, high = codes[candidate], BIN_COUNT, 0
                for row in train[start:stop]:
                    code = column[row]
                    sums[code, labels[row]] += values[row]
                    counts[code] += 1
                    low, high = min(low, code), max(high, code)
                score, split, median = _find_best_split(
                    sums, counts, totals, left_sums, row_count, low, high
                )
                if score > best_score:
                    best_score, threshold, sensor = score, split, candidate
                if fallback_threshold < 0:
                    fallback_sensor, fallback_threshold = candidate, median
        gain = best_score - node_score
        if threshold >= 0 and gain * row_count > _MIN_F_STATISTIC * (node_error - gain):
            splits_without_gain = 0
        elif (
            fallback_threshold >= 0
            and splits_without_gain < _MAX_SPLITS_WITHOUT_GAIN
            and row_count >= _MIN_MEDIAN_SPLIT_ROWS
        ):
            sensor, threshold = fallback_sensor, fallback_threshold
            splits_without_gain += 1
        else:
            for row in test[test_start:test_stop]:
                predicted = predictions[depth, labels[row]]
                error += prediction_norm + values[row] * (values[row] - 2 * predicted)
            continue
        middle = _partition_rows(train, start, stop, codes[sensor], threshold)
        test_middle = _partition_rows(test, test_start, test_stop, codes[sensor], threshold)
        weight = row_count / (row_count + _SHRINKAGE)
        depth += 1
        stack.append((start, middle, test_start, test_middle, depth, splits_without_gain, weight))
        stack.append((middle, stop, test_middle, test_stop, depth, splits_without_gain, weight))
    return error
