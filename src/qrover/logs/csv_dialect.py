"""Detection of a CSV log's separator, decimal mark, header and first data row."""

import csv
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from qrover.core.errors import InputError, warn

# How loggers and spreadsheets write a cell that has no value.
MISSING_MARKERS = {"", "-", "--", "?", "#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"} | {
    change_case(word)
    for word in ("NaN", "-NaN", "NA", "N/A", "<NA>", "Null", "None")
    for change_case in (str, str.lower, str.upper)
}
MAX_COLUMNS = 5000
_MAX_LINE_LENGTH = 200_000
_SAMPLE_LINE_COUNT = 300
_MAX_RECORD_LINES = 32  # Of a sampled record with quoted line breaks.
_SEPARATORS = ("\t", ";", "|", " ", ",")
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*|,\d+)?|[.,]\d+)(e[-+]?\d+)?|inf(inity)?|∞)", re.IGNORECASE)
_QUANTITY = re.compile(_NUMBER.pattern + r"( ?[a-z%°]{1,4})?", re.IGNORECASE)  # With any unit.
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 may be 1234 or 1.234.

type Records = dict[int, list[str]]  # The cells of each record, by the index of its first line.


class CsvDialect(NamedTuple):
    separator: str
    decimal: str
    first_data_line: int  # An index from 0.
    names: list[str]  # Numbers from 1 where the file has none.
    is_numeric: list[bool]
    used_column_count: int  # Excludes the empty columns that trailing separators leave.


def open_text(path: Path) -> TextIO:
    # Bytes of another encoding stay distinct, which is all that labels need.
    return path.open(encoding="utf-8-sig", errors="backslashreplace")


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _split_record(lines: list[str], separator: str) -> tuple[list[str], int]:
    """Return the cells of the record that starts at `lines[0]`, and its number of lines."""
    is_marker = lines[0].startswith(tuple(MISSING_MARKERS - {""}))
    texts = [lines[0] if is_marker else lines[0].lstrip("#% "), *lines[1:]]
    if separator == " ":
        texts = [" ".join(text.split()) + "\n" for text in texts]
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    with suppress(csv.Error):
        return next(reader, []), reader.line_num
    return next(csv.reader(texts[:1], delimiter=separator, skipinitialspace=True), []), 1


def _split_records(lines: list[str], separator: str) -> Records:
    """Return the non-empty records of `lines`."""
    records, index = {}, 0
    while index < len(lines):
        lookahead = _MAX_RECORD_LINES if '"' in lines[index] else 1
        cells, line_count = _split_record(lines[index : index + lookahead], separator)
        if any(cells := [cell.strip() for cell in cells]):
            records[index] = cells
        index += line_count
    return records


def _get_modal_width(records: Records) -> int:
    """Return the most frequent cell count. Ties go to the later records."""
    widths = Counter(len(cells) for cells in reversed(records.values()))
    return max(widths, key=widths.__getitem__, default=0)


def _score_split(records: Records) -> tuple[bool, int, int]:
    """Return a sort key that is larger the more `records` resemble a table of numbers."""
    width = _get_modal_width(records)
    rows = [cells for cells in records.values() if len(cells) == width]
    quantity_count = sum(bool(_QUANTITY.fullmatch(cell)) for cells in rows for cell in cells)
    return width > 1, quantity_count, len(rows)


def _is_mostly_numeric(cells: tuple[str, ...]) -> bool:
    present = [cell for cell in cells if cell not in MISSING_MARKERS]
    return 2 * sum(map(_is_number, present)) >= len(present)


def _is_header(
    cells: list[str], later_rows: list[list[str]], is_numeric: list[bool], target: str
) -> bool:
    """Return whether `cells` name the columns of `later_rows`."""
    in_numeric_columns = [
        cell
        for cell, numeric in zip(cells, is_numeric, strict=True)
        if numeric and cell not in MISSING_MARKERS
    ]
    if 2 * sum(map(_is_number, in_numeric_columns)) < len(in_numeric_columns):
        return True
    if not any(is_numeric):  # A data row recurs, at least apart from its numbers.
        return not any(
            _NUMBER.sub("0", cell) == _NUMBER.sub("0", other)
            for row in later_rows
            for cell, other in zip(cells, row, strict=True)
        )
    # Names may be numbers too: column indices, or beam angles beside a named target.
    if target in cells and not _is_number(target):
        index = cells.index(target)
        if all(row[index] != target for row in later_rows):
            return True
    count = len(in_numeric_columns)
    indices = [[str(first + offset) for offset in range(count)] for first in (0, 1)]
    return count > 3 and in_numeric_columns in indices


def _detect_decimal_mark(path: Path, records: Records) -> str:
    numbers = [(line, cell) for line, row in records.items() for cell in row if _is_number(cell)]
    with_comma = [(line, cell) for line, cell in numbers if "," in cell]
    ambiguous = [(line, cell) for line, cell in numbers if _AMBIGUOUS_NUMBER.fullmatch(cell)]
    # If any number shows that the comma is the decimal mark, a point is what remains ambiguous.
    if set(with_comma) - set(ambiguous):
        unresolved = [(line, cell) for line, cell in ambiguous if "." in cell]
    else:
        unresolved = with_comma
    if unresolved:
        line, cell = unresolved[0]
        raise InputError(
            f"{path}, line {line + 1}: the mark in {cell!r} could be for decimals or thousands; "
            "save the log with decimal points and no thousands separators"
        )
    return "," if with_comma else "."


def _find_names(
    path: Path, preamble: Records, width: int, used_count: int, separator: str
) -> list[str]:
    """Return the column names: the record of `preamble` with the most distinct cells that fits."""
    long_enough = [
        line for line, cells in preamble.items() if len(cells) >= used_count and any(cells[1:])
    ]
    candidates = [line for line in long_enough if not any(preamble[line][width:])]
    if not candidates and separator != " ":  # With spaces, extra words may be parts of names.
        candidates = long_enough
    header = max(candidates, key=lambda line: len(set(preamble[line]) - {""}), default=-1)
    cells = preamble.get(header, [])
    if any(cells[width:]):
        mismatch = f"{path}: the header has {len(cells)} names but most rows have {width} cells"
        # Numbered names are an array, which may be shorter in the rows and shift what follows it.
        stems = [re.sub(r"\d+", "0", cell) for cell in cells if cell]
        if any(stem != stems[-1] and count > 1 for stem, count in Counter(stems).items()):
            raise InputError(f"{mismatch}, so names are ambiguous; give each column one name")
        warn(f"{mismatch}; the last names have no column")
    if skipped := [str(line + 1) for line in preamble if line != header]:
        outcome = (
            f"the names are taken from line {header + 1}"
            if candidates
            else f"no line names all {used_count} columns, so they are numbered from 1"
        )
        warn(f"{path}: skipped line {', '.join(skipped)} above the data; {outcome}")
    cells = [*cells, *[""] * width][:width]
    return [cell or str(number) for number, cell in enumerate(cells, 1)]


def _read_sample(path: Path) -> list[str]:
    with open_text(path) as file:
        lines = [
            line for _ in range(_SAMPLE_LINE_COUNT) if (line := file.readline(_MAX_LINE_LENGTH))
        ]
    if lines and lines[0].count("\0") > 1:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV UTF-8")
    for number, line in enumerate(lines, 1):
        if len(line) == _MAX_LINE_LENGTH:
            raise InputError(
                f"{path}, line {number} is longer than {_MAX_LINE_LENGTH:,} characters; "
                "a log has one line per row"
            )
    return lines


def detect_dialect(path: Path, target: str) -> CsvDialect:
    """Infer the dialect from the first lines of `path`. `target` helps to recognize a header."""
    lines = _read_sample(path)
    splits = {separator: _split_records(lines, separator) for separator in _SEPARATORS}
    separator = max(splits, key=lambda candidate: _score_split(splits[candidate]))
    records = splits[separator]
    width = _get_modal_width(records)
    if width < 2:
        problem = "has only one column" if records else "is empty"
        raise InputError(
            f"{path} {problem}; a log needs a column for each sensor and one for the target, "
            "separated by commas, semicolons, tabs or spaces"
        )
    if width > MAX_COLUMNS:
        raise InputError(
            f"{path} has {width:,} columns, and the maximum is {MAX_COLUMNS:,}; "
            "a log has a column for each sensor and a row for each time step"
        )
    rows = {line: cells for line, cells in records.items() if len(cells) == width}
    data_sample = list(rows.values())[min(len(rows) // 2, 20) :]
    is_numeric = [_is_mostly_numeric(cells) for cells in zip(*data_sample, strict=True)]
    used_count = max(max(i for i, cell in enumerate(cells) if cell) for cells in data_sample) + 1
    for first_line, cells in rows.items():
        later_rows = [row for line, row in rows.items() if line > first_line]
        is_comment = lines[first_line].startswith(("# ", "%"))
        is_title = not any(cells[1:]) and not _is_number(cells[0])
        if not (is_comment or is_title or _is_header(cells, later_rows, is_numeric, target)):
            break
    else:
        raise InputError(f"{path} has no rows under its header; is it the right file?")
    preamble = {line: cells for line, cells in records.items() if line < first_line}
    data = {line: cells for line, cells in rows.items() if line >= first_line}
    decimal = _detect_decimal_mark(path, data)
    names = _find_names(path, preamble, width, used_count, separator)
    return CsvDialect(separator, decimal, first_line, names, is_numeric, used_count)
