"""Parsing and validation of user input: YAML files, settings and numbers."""

import math
import re
import reprlib
import sys
from collections.abc import Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from qrover.core.errors import InputError, format_unknown_name
from qrover.core.file_io import read_bytes

MAX_YAML_BYTES = 250_000


class StrictModel(BaseModel):
    """An immutable model that rejects unknown fields, NaN and infinity."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class NoAliasComposer(yaml.composer.Composer):
    """Rejects aliases of collections, with which a few lines can expand to gigabytes."""

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event = self.peek_event()  # type: ignore[attr-defined]
        node = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent) and isinstance(node, yaml.CollectionNode):
            raise yaml.MarkedYAMLError(
                problem=f"*{event.anchor} must be written out", problem_mark=node.start_mark
            )
        return node


class _TextLoader(NoAliasComposer, yaml.BaseLoader):
    """Loads every scalar as a string: YAML 1.1 misreads `5e-2`, `-nan` and `010`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if self.construct_object(value) != mapping[key.value]:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is given twice", problem_mark=key.start_mark
                )
        return mapping


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML mapping, with every scalar as a string."""
    # OpenCV writes a malformed version directive, which yaml-cpp, and so ROS, ignores.
    text = re.sub(rb"^(\xef\xbb\xbf)?%YAML:", b"#", read_bytes(path, MAX_YAML_BYTES))
    try:
        content = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tab_hint = ", with spaces and no tabs" if b"\t" in text else ""
        raise InputError(
            f"{path}{line}: {error.problem}; each line should read `name: value`{tab_hint}"
        ) from None
    except yaml.YAMLError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except RecursionError, ValueError, OverflowError:
        # Excessive nesting, or an escape beyond the Unicode range.
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{path} is empty or has no `name: value` lines; is it the right file?")
    return content


def to_builtin(value: Any) -> Any:
    """Convert NumPy scalars and arrays, also inside containers, to Python's own types.

    A float32 becomes the float with the same shortest decimal: 0.05, not 0.05000000074505806.
    """
    if isinstance(value, np.floating):
        return float(str(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return [to_builtin(item) for item in value] if value.ndim else to_builtin(value[()])
    if isinstance(value, Mapping):
        return {to_builtin(key): to_builtin(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(to_builtin, value))
    return value


def format_number(value: float) -> str:
    """Format a number without its rounding error: 0.15, not 0.15000000000000002."""
    return f"{value:,}" if isinstance(value, int) else f"{value:.12g}"


def validate_model[Model: BaseModel](
    model: type[Model], values: Mapping[str, Any], prefix: str, kind: str = "key"
) -> Model:
    """Return `values` as a `model`, or raise an `InputError` that starts with `prefix`.

    `kind` is the message's word for a field, such as "setting".
    """
    try:
        return model.model_validate(to_builtin(values))
    except ValidationError as error:
        # A misspelled name is also reported as a missing one; the spelling is the cause.
        detail = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    name = str(detail["loc"][0]) if detail["loc"] else ""
    if detail["type"] == "extra_forbidden":
        problem = format_unknown_name(kind, name, model.model_fields)
    elif detail["type"] == "missing":
        problem = f"`{name}` is missing; add it, or check that the file was not cut short"
    else:
        expected = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
        expected = expected.partition(", unable to")[0]
        for bound in detail.get("ctx", {}).values():
            if isinstance(bound, float):
                expected = expected.replace(repr(bound), format_number(bound))
        problem = f"{name} {expected}, got {reprlib.repr(detail['input'])}" if name else expected
    raise InputError(f"{prefix}{problem}")


def validate_integer(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    """Return `value` as an int in [minimum, maximum]. An integral float, such as 1e6, is valid."""
    value = to_builtin(value)
    is_integer = isinstance(value, Integral) or (isinstance(value, Real) and value % 1 == 0)
    if not is_integer or not minimum <= int(value) <= maximum:
        bounds = _format_bounds(minimum, maximum)
        raise InputError(f"{name} must be a whole number{bounds}, got {value!r}")
    return int(value)


def validate_number(
    name: str, value: Any, minimum: float = -math.inf, maximum: float = math.inf
) -> float:
    """Return `value` as a finite float in [minimum, maximum]."""
    value = to_builtin(value)
    is_finite = isinstance(value, int | float) and abs(value) <= sys.float_info.max
    if not is_finite or not minimum <= float(value) <= maximum:
        bounds = _format_bounds(minimum, maximum)
        raise InputError(f"{name} must be a finite number{bounds}, got {value!r}")
    return float(value)


def validate_boolean(name: str, value: Any) -> bool:
    """Return `value`, which may also be 0 or 1, as a bool."""
    value = to_builtin(value)
    if value not in (False, True):
        raise InputError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def _format_bounds(minimum: float, maximum: float) -> str:
    if maximum == math.inf:
        return "" if minimum == -math.inf else f" of at least {format_number(minimum)}"
    return f" from {format_number(minimum)} to {format_number(maximum)}"
