"""Log Bayes factors of "each cell has its own target distribution" against one distribution.

An uninformative cell lowers the factor. Gains are clipped at 0, since a table can be ignored;
otherwise a sparse table would outscore a dense one.

Both kernels split the partition `cells` by each candidate's row of `codes`, score the first
`len(refined_cells)` rows, and write one gain per candidate to `out`. `cell_lookup`, `refined_cells`
and `counts` or `sums` are scratch arrays.
"""

import numpy as np

from qrover.core.arrays import Array
from qrover.core.jit import kernel
from qrover.selection.binned_features import refine_partition

# Pseudo-counts of a cell's prior, from a deterministic target to a noisy one. The best one counts.
CLASS_PSEUDO_COUNTS = (0.04, 0.6, 5.0, 40.0)
MEAN_PSEUDO_COUNTS = (0.2, 3.0)
_ROWS_PER_PRODUCT = 24  # A product of this many likelihood ratios cannot overflow.


@kernel
def compute_class_gains(
    cells: Array,
    codes: Array,
    bin_counts: Array,
    candidates: Array,
    cell_lookup: Array,
    refined_cells: Array,
    counts: Array,
    classes: Array,
    inverse_priors: Array,
    out: Array,
) -> None:
    """Score a categorical target by its prequential likelihood under Dirichlet priors.

    `inverse_priors[row]` is 1 over the prior probability of that row's class. `counts` has shape
    (rows, classes + 1), with each cell's total in the last column.
    """
    total_column, row_count = counts.shape[1] - 1, len(refined_cells)
    k0, k1, k2, k3 = CLASS_PSEUDO_COUNTS
    for index, sensor in enumerate(candidates):
        cell_count = refine_partition(
            cells, codes[sensor], bin_counts[sensor], cell_lookup, refined_cells
        )
        for cell in range(cell_count):
            for column in range(total_column + 1):
                counts[cell, column] = 0
        g0 = g1 = g2 = g3 = 0.0  # For each prior: the gain g, and a running ratio p / q.
        for start in range(0, row_count, _ROWS_PER_PRODUCT):
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = 1.0
            for row in range(
                np.uint64(start), np.uint64(min(start + _ROWS_PER_PRODUCT, row_count))
            ):
                row_cell, label = np.uint64(refined_cells[row]), classes[row]
                matches = counts[row_cell, label] * inverse_priors[row]
                total = counts[row_cell, total_column]
                counts[row_cell, label] += 1
                counts[row_cell, total_column] += 1
                p0, q0 = p0 * (matches + k0), q0 * (total + k0)
                p1, q1 = p1 * (matches + k1), q1 * (total + k1)
                p2, q2 = p2 * (matches + k2), q2 * (total + k2)
                p3, q3 = p3 * (matches + k3), q3 * (total + k3)
            g0, g1 = g0 + np.log(p0 / q0), g1 + np.log(p1 / q1)
            g2, g3 = g2 + np.log(p2 / q2), g3 + np.log(p3 / q3)
        out[index] = max(g0, g1, g2, g3, 0.0)


@kernel
def compute_mean_gains(
    cells: Array,
    codes: Array,
    bin_counts: Array,
    candidates: Array,
    cell_lookup: Array,
    refined_cells: Array,
    sums: Array,
    values: Array,
    out: Array,
) -> None:
    """Score zero-mean `values` by their marginal likelihood under normal priors on cell means.

    `sums` has shape (rows, 2), for each cell's sum and count.
    """
    row_count, sum_of_squares = len(refined_cells), 1e-300
    for row in range(row_count):
        sum_of_squares += values[row] ** 2
    for index, sensor in enumerate(candidates):
        cell_count = refine_partition(
            cells, codes[sensor], bin_counts[sensor], cell_lookup, refined_cells
        )
        for cell in range(cell_count):
            sums[cell, 0] = sums[cell, 1] = 0
        for row in range(row_count):
            sums[np.uint64(refined_cells[row]), 0] += values[row]
            sums[np.uint64(refined_cells[row]), 1] += 1
        out[index] = 0.0
        for pseudo_count in MEAN_PSEUDO_COUNTS:
            explained, log_determinant, product = 0.0, 0.0, 1.0
            for cell in range(cell_count):
                explained += sums[cell, 0] ** 2 / (sums[cell, 1] + pseudo_count)
                product *= 1 + sums[cell, 1] * (1 / pseudo_count)
                if product > 1e200:
                    log_determinant, product = log_determinant + np.log(product), 1.0
            fit = -row_count * np.log1p(-explained / sum_of_squares)
            out[index] = max(out[index], (fit - log_determinant - np.log(product)) / 2)
