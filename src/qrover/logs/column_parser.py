"""Conversion of a table's columns to numbers, from numbers, labels, or numbers within text."""

import re
import unicodedata
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qrover.core.arrays import Array, golden_ratio_sequence
from qrover.core.errors import InputError, warn
from qrover.logs.csv_dialect import MAX_COLUMNS, MISSING_MARKERS

_NUMBER_SPELLINGS = {",": ".", "∞": "inf", "−": "-", r"(?<=\d) (?=\d{3}\b)": ""}
_MAX_NUMERIC_LABELS = 32  # More distinct texts with numbers in them are readings, not labels.
_MIN_MAJORITY = 0.9  # The fraction of a column's cells that decides its type.
_SAMPLE_SIZE = 200
_MIN_INFINITE_MAGNITUDE = 1e30  # Some drivers write the largest float32 for infinity.
_EMBEDDED_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|(?:inf|nan)\b)", re.IGNORECASE
)
_TIMESTAMP_PREFIX = re.compile(
    r".{0,40}(\d[-/.]\w{1,3}[-/.]\d\d+|\d:\d\d([.,]\d+)?(Z|[-+]\d{4})?)\]?( *-?>)? *"
)
_KEY_TEMPLATE = re.compile(r"([^\W\d]\w*)[:=]#\w*")


class Column(NamedTuple):
    """`values` is NaN where a cell has no value. For text it indexes the sorted labels."""

    name: str
    values: Array
    is_text: bool = False


def normalize_text(text: object) -> str:
    return re.sub(r"\s*\n\s*", " ", unicodedata.normalize("NFC", str(text))).strip(" \t\r\0")


def parse_column(name: str, cells: pd.Series[Any]) -> list[Column]:
    """Return the columns in `cells`: one, or several if each cell holds several numbers."""
    if cells.dtype.kind in "biuf":
        columns = [Column(name, cells.to_numpy(float, na_value=np.nan, copy=True))]
    else:
        columns = _parse_text_column(name, cells)
    for column in columns:
        column.values[abs(column.values) > _MIN_INFINITE_MAGNITUDE] *= np.inf
    return columns


def _parse_text_column(name: str, cells: pd.Series[Any]) -> list[Column]:
    codes, distinct = pd.factorize(cells.astype("string"))
    texts = np.array([*map(normalize_text, distinct.tolist()), ""], object)  # Code -1 is empty.
    spelled = pd.Series(texts).str.normalize("NFKC").replace(_NUMBER_SPELLINGS, regex=True)
    numbers = pd.to_numeric(spelled, errors="coerce").to_numpy(float)
    is_word = np.isnan(numbers) & ~pd.Series(texts).isin(MISSING_MARKERS).to_numpy()
    word_rows = np.flatnonzero(is_word[codes])
    number_count = np.count_nonzero(~np.isnan(numbers[codes]))
    if not len(word_rows):
        return [Column(name, numbers[codes])]

    sample_rows = word_rows[(golden_ratio_sequence(_SAMPLE_SIZE) * len(word_rows)).astype(int)]
    sample = texts[codes[sample_rows]]
    templates = Counter(map(_to_template, sample))
    has_numbers = sum(n for template, n in templates.items() if "#" in template) > len(sample) / 2
    is_mostly_numbers = number_count >= _MIN_MAJORITY * (number_count + len(word_rows))
    has_many_numbers = np.count_nonzero(~np.isnan(numbers)) > _MAX_NUMERIC_LABELS
    first_word = f"{texts[codes[word_rows[0]]][:60]!r} in row {word_rows[0] + 1}"
    if is_mostly_numbers or (has_many_numbers and not has_numbers):
        warn(
            f"column {name!r} has text among its numbers, first {first_word}; such cells "
            f"({len(word_rows)}) count as missing readings"
        )
        return [Column(name, numbers[codes])]
    if has_numbers:
        [(template, count)] = templates.most_common(1)
        if not number_count and count >= _MIN_MAJORITY * len(sample) and _is_extractable(template):
            return _extract_numbers(name, texts, codes, template)
        if len(texts) > _MAX_NUMERIC_LABELS:
            raise InputError(
                f"column {name!r} holds numbers within text of varying or ambiguous form, such as "
                f"{first_word}; save one plain number per cell, or exclude it with `ignore=`"
            )
    if number_count:
        warn(
            f"column {name!r} has text among its numbers, first {first_word}; all its cells count "
            "as labels"
        )
    labels = np.unique([*map(_normalize_label, texts)], return_inverse=True)[1] - 1.0
    labels[np.isin(texts, ["", "nan", "NaN"])] = np.nan
    return [Column(name, labels[codes], is_text=True)]


def _normalize_label(text: str) -> str:
    """Map `Left.` to `left`. A single character keeps its case, as teleoperation keys differ."""
    word = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
    return word if len(word) > 1 else text


def _remove_timestamp(text: str) -> str:
    match = _TIMESTAMP_PREFIX.match(text)
    return text[match.end() :] if match else text


def _to_template(text: str) -> str:
    """Replace each number by `#`, and remove spaces and a leading timestamp."""
    return _EMBEDDED_NUMBER.sub("#", _remove_timestamp(text).replace("#", "")).replace(" ", "")


def _is_extractable(template: str) -> bool:
    """Reject an abbreviated array, and a comma that may be a decimal or thousands mark."""
    is_ambiguous = "#,#" in template and not re.search(r"[(\[{]", template)
    return 0 < template.count("#") <= MAX_COLUMNS and "..." not in template and not is_ambiguous


def _extract_numbers(name: str, texts: Array, codes: Array, template: str) -> list[Column]:
    """Return a column for each `#` in `template`. Cells of another form are missing readings."""
    table = np.full((template.count("#"), len(texts)), np.nan)
    for index, text in enumerate(texts):
        if _to_template(text) == template:
            table[:, index] = _EMBEDDED_NUMBER.findall(_remove_timestamp(text))
    name = _remove_timestamp(name) or name
    if name.isdigit() and (key := _KEY_TEMPLATE.fullmatch(template)):
        name = key[1]  # The file has no header, and cells such as `front:2406`.
    if len(table) == 1:
        return [Column(name, table[0, codes])]
    return [Column(f"{name}[{index}]", values[codes]) for index, values in enumerate(table)]
