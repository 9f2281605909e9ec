"""A log, from a file, a bag or a data frame, as finite numeric columns and a target."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qrover.core.arrays import Array
from qrover.core.errors import InputError, format_unknown_name, warn
from qrover.logs.bag import is_bag
from qrover.logs.column_parser import Column, normalize_text, parse_column
from qrover.logs.csv_reader import read_csv_table
from qrover.logs.imputation import impute_missing
lazy from qrover.logs.bag_table import read_bag_table

_MIN_ROWS = 20
_MAX_LABELS = 256
_DEFAULT_TARGETS = ("action", "target", "label", "class", "reward")
_TIME_NAME = re.compile(
    r"time|stamp|date|step|(^|[\W_])(t|ts|n?secs?|seq|id|index|frame|row)($|[\W_])"
)
_RANGE_NAME = re.compile(
    r"range|lidar|laser|scan|beam|sonar|ultra|dist|(^|[\W_])(tof|ir|us)($|[\W_\d])"
)


class SensorLog(NamedTuple):
    """The rows that have a target. Every array has shape (rows,)."""

    columns: dict[str, Array]  # The sensors, with missing readings forward-filled.
    missing: dict[str, Array]  # A mask for each sensor that has missing readings.
    skipped: dict[str, str]  # The reason for each excluded column.
    target_name: str
    target: Array  # For text, indices into the sorted labels.
    target_is_text: bool


def read_log(
    table: Any,
    target: str | int | None,
    ignore: Sequence[str] = (),
    ranges: Sequence[str] | None = None,
) -> SensorLog:
    """Read `table`, which is the path of a CSV file or a bag, or a data frame.

    `ignore` and `ranges` are name patterns, such as `lidar_*`. In columns that match `ranges`, 0 is
    a missing reading; by default those are detected from their names and values.
    """
    frame, target = _read_frame(table, target)
    columns = _parse_columns(frame, ignore)
    names = list(columns)
    if len(names) < 2:
        raise InputError("a log needs a column for each sensor and one for the target")
    for pattern in (*ignore, *filter(None, ranges or ())):
        if not any(_matches_any(name, [pattern]) for name in names):
            raise InputError(format_unknown_name("column", pattern, names))
    target_column = columns.pop(_find_target(columns, target))
    has_target = ~np.isnan(target_column.values)
    target_values = _validate_target(target_column, target_column.values[has_target])
    skipped: dict[str, str] = {}
    log = SensorLog({}, {}, skipped, target_column.name, target_values, target_column.is_text)
    range_names = []
    for name in list(columns):
        _, values, is_text = columns.pop(name)  # Popped to free each column as it is converted.
        if not is_text and (values == 0).any() and _is_range_column(name, values, ranges):
            values = np.where(values == 0, np.nan, values)
            range_names.append(name)
        reason = (
            "ignored" if _matches_any(name, ignore) else _get_skip_reason(name, values, is_text)
        )
        if reason is None:
            log.columns[name] = impute_missing(values)[has_target]
            if (is_missing := np.isnan(values)[has_target]).any():
                log.missing[name] = is_missing
        elif not (reason == "empty" and name.isdigit()):  # What a trailing separator leaves.
            skipped[name] = reason
    if range_names and ranges is None:
        more = f" and {len(range_names) - 1} more" if range_names[1:] else ""
        warn(f"{range_names[0]!r}{more}: taken as ranges, where 0 is no reading; see `ranges=`")
    if not log.columns:
        reasons = ", ".join(f"{name} ({reason})" for name, reason in list(skipped.items())[:6])
        raise InputError(f"no column can serve as a sensor: {reasons}; is it the right log?")
    return log


def _read_frame(table: Any, target: str | int | None) -> tuple[pd.DataFrame, str | int | None]:
    """Return the data frame of `table`, and `target` as that frame names it."""
    if isinstance(table, pd.DataFrame):
        return table, target
    if isinstance(table, str | PathLike):
        path = Path(table).expanduser()
        if is_bag(path):
            return read_bag_table(path, None if target is None else str(target))
        return read_csv_table(path, normalize_text(target)), target
    try:
        if isinstance(table, np.ndarray) and not table.dtype.names:
            return pd.DataFrame(table, columns=range(1, table.shape[1] + 1)), target
        if hasattr(table, "columns"):
            table = {name: np.asarray(table[name]) for name in table.columns}
        return pd.DataFrame(table), target
    except TypeError, ValueError, LookupError:
        raise InputError(
            "table must be a path, a data frame or a mapping of names to columns of equal length; "
            f"got {type(table).__name__}"
        ) from None


def _parse_columns(frame: pd.DataFrame, ignore: Sequence[str]) -> dict[str, Column]:
    """Return the columns by unique name. An ignored column need not be parsable."""
    columns: dict[str, Column] = {}
    for number, (label, cells) in enumerate(frame.items(), 1):
        name = normalize_text(label)
        try:
            parsed = parse_column(name, cells)
        except InputError:
            if not _matches_any(name, ignore):
                raise
            # An empty column keeps the numbering of the others.
            parsed = [Column(name, np.full(len(cells), np.nan))]
        for column in parsed:
            if column.name in columns:
                column = column._replace(name=f"{column.name} ({number})")
            columns[column.name] = column
    return columns


def _matches_any(name: str, patterns: Sequence[str]) -> bool:
    """Return whether a pattern matches `name`, or the array of which it is an element."""
    names = (name, re.sub(r"\[\d+\]$", "", name))
    return any(n == pattern or fnmatchcase(n, pattern) for pattern in patterns for n in names)


def _find_target(columns: dict[str, Column], target: str | int | None) -> str:
    """Return the name of the column that `target` names or numbers, or of the default target."""
    names = list(columns)
    by_folded_name = {name.casefold(): name for name in names}
    if target is None:
        for name in _DEFAULT_TARGETS:
            if name in by_folded_name:
                return by_folded_name[name]
        non_empty = [column for column in columns.values() if not np.isnan(column.values).all()]
        if non_empty and non_empty[-1].is_text:
            return non_empty[-1].name
        listed = ", ".join(names if len(names) <= 12 else [*names[:6], "...", *names[-5:]])
        raise InputError(f"`target=` must name the column to predict, one of: {listed}")
    name = normalize_text(target)
    if name in columns:
        return name
    if name.casefold() in by_folded_name:
        return by_folded_name[name.casefold()]
    if re.fullmatch(r"-?\d+", name) and 0 < abs(number := int(name)) <= len(names):
        return names[number - 1 if number > 0 else number]
    if names[0] == "1" or len(names) > 30:
        listed = "has no header" if names[0] == "1" else f"has {names[0]} to {names[-1]}"
        raise InputError(
            f"unknown column {name!r}; the log {listed}: name a column or give its number, "
            f"1 to {len(names)}"
        )
    raise InputError(format_unknown_name("column", name, names))


def _validate_target(column: Column, values: Array) -> Array:
    """Return `values`, the cells of `column` that are not missing, with infinities clipped."""
    name = column.name
    if len(values) < _MIN_ROWS:
        raise InputError(
            f"only {len(values)} rows have a value for {name!r}; at least {_MIN_ROWS} are required"
        )
    distinct_count = len(np.unique(values))
    if distinct_count == 1:
        raise InputError(f"{name!r} is the same in every row; choose a target that varies")
    if column.is_text and distinct_count > min(_MAX_LABELS, len(values) / 2):
        raise InputError(
            f"{name!r} holds {distinct_count} different texts in {len(values)} rows; "
            "choose a target of numbers, or of labels that repeat"
        )
    return impute_missing(values)


def _is_time_column(name: str, values: Array) -> bool:
    """Return whether `values` increase, and either evenly or under a name such as `time`."""
    increments = np.diff(values[np.isfinite(values)])
    if not len(increments) or (increments < 0).mean() > 0.02:
        return False
    median = np.median(increments)
    is_even = (abs(increments - median) < median / 2).mean() > 0.9
    return bool(is_even or _TIME_NAME.search(name.lower()))


def _is_range_column(name: str, values: Array, patterns: Sequence[str] | None) -> bool:
    """Match `patterns`, or by default a range finder's name and a gap above 0 in the readings."""
    if patterns is not None:
        return _matches_any(name, patterns)
    if not (_RANGE_NAME.search(name.lower()) or np.isposinf(values).any()):
        return False
    nonzero = np.unique(values[np.isfinite(values) & (values != 0)])
    return len(nonzero) > 2 and bool(nonzero[0] > 2 * np.median(np.diff(nonzero)))


def _get_skip_reason(name: str, values: Array, is_text: bool) -> str | None:
    """Return why a column is not a sensor, or None if it is one."""
    present = values[~np.isnan(values)]
    if not len(present):
        return "empty"
    if present.min() == present.max():
        # A column that is either one value or empty, such as an event marker, is a binary sensor.
        return "constant" if len(present) == len(values) else None
    if is_text:
        has_few_labels = present.max() < min(_MAX_LABELS, len(present) / 2)
        return None if has_few_labels else "text that rarely repeats"
    return "time or row number" if _is_time_column(name, present) else None
