"""Replacement of missing and outlying values."""

import numpy as np
import pytest

from qrover.logs.imputation import clip_outliers, impute_missing


def test_nan_is_forward_filled_and_infinities_are_clipped():
    values = np.array([np.nan, 1.2, np.nan, np.inf, 3.0, -np.inf, 0.5])
    assert impute_missing(values).tolist() == [1.2, 1.2, 1.2, 3.0, 3.0, 0.5, 0.5]


@pytest.mark.parametrize("code_count", [1, 60])
def test_error_codes_are_clipped_however_frequent(code_count):
    values = np.array([*range(1, 41), -999, *[65535] * code_count], float)
    assert clip_outliers(values).tolist() == [*range(1, 41), 1, *[40] * code_count]


def test_normal_values_and_categories_are_not_clipped():
    for values in (np.random.default_rng(0).normal(size=2000), np.array([0.0, 1, 2, 100])):
        assert (clip_outliers(values) == values).all()
