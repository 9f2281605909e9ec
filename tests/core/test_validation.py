import json
import math

import numpy as np
import pytest

from qrover.core.errors import InputError, replace_keywords
from qrover.core.settings import Setting, make_bounded_type, resolve_settings
from qrover.core.validation import to_builtin, validate_boolean, validate_integer, validate_number


def test_numpy_values_become_builtin():
    values = {"a": np.float32(0.05), "b": (np.int64(10), np.True_), "c": np.float32([[0.1, 2]])}
    assert json.dumps(to_builtin(values)) == '{"a": 0.05, "b": [10, true], "c": [[0.1, 2.0]]}'
    assert repr(validate_integer("steps", np.float32(1e6), 1)) == "1000000"
    assert repr(validate_number("resolution", np.float32(0.05), 0)) == "0.05"
    assert validate_boolean("cold", np.True_) is True


@pytest.mark.parametrize("value", [math.nan, math.inf, "1", None, -1, 10**400, [1]])
def test_invalid_numbers_are_rejected(value):
    with pytest.raises(InputError, match="steps must be a whole number from 0 to 5, got"):
        validate_integer("steps", value, 0, 5)
    with pytest.raises(InputError, match="seconds must be a finite number of at least 0, got"):
        validate_number("seconds", value, 0)


def test_bound_is_printed_without_rounding_error():
    specs = {"cell": Setting(0.2, make_bounded_type(3 * 0.05, 1))}
    with pytest.raises(InputError, match=r"equal to 0\.15, got 0\.1$"):
        resolve_settings(specs, {"cell": 0.1})


def test_replace_keywords_keeps_unknown_names():
    options = {"max_size": "--max-size"}
    message = replace_keywords("raise `max_size=` or `cell=2`", lambda name, _: options.get(name))
    assert message == "raise --max-size or `cell=2`"
