"""Reading a CSV log into a data frame, with a check that its rows have equal lengths."""

import csv
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from qrover.core.errors import InputError
from qrover.logs.csv_dialect import (
    MISSING_MARKERS,
    CsvDialect,
    detect_dialect,
    open_text,
)

_MAX_FILE_BYTES = 2**32


def read_csv_table(path: Path, target: str) -> pd.DataFrame:
    """Read the data rows of `path`. `target` helps to recognize a header."""
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than 4 GB; keep every tenth row, for example")
        dialect = detect_dialect(path, target)
        frame = _parse_rows(path, dialect, set())
        # The check is slower than the parse, so it runs only when the result has a symptom.
        is_suspect = frame is None or _may_have_malformed_rows(frame)
        if is_suspect and (skipped_rows := _check_rows(path, dialect)):
            frame = _parse_rows(path, dialect, skipped_rows)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    except csv.Error:
        frame = None
    if frame is None:
        raise InputError(f"{path} is not a table; look for a quote that is not closed")
    frame.columns = pd.Index(dialect.names)
    # Concatenated logs repeat their header.
    return frame[(frame.iloc[:, 0] != dialect.names[0]) | (frame.iloc[:, 1] != dialect.names[1])]


@contextmanager
def _open_data_rows(path: Path, dialect: CsvDialect) -> Iterator[TextIO]:
    with open_text(path) as file:
        for _ in range(dialect.first_data_line):
            file.readline()
        yield file


def _parse_rows(path: Path, dialect: CsvDialect, skipped_rows: set[int]) -> pd.DataFrame | None:
    """Return the data rows but for `skipped_rows`, or None if they cannot be parsed."""
    missing_markers: Any = {
        index: MISSING_MARKERS if is_numeric else {""}
        for index, is_numeric in enumerate(dialect.is_numeric)
    }
    with _open_data_rows(path, dialect) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            return pd.read_csv(
                file,
                sep=r"\s+" if dialect.separator == " " else dialect.separator,
                decimal=dialect.decimal,
                names=range(len(dialect.names)),
                index_col=False,
                skiprows=sorted(skipped_rows),
                skipinitialspace=True,
                keep_default_na=False,
                na_values=missing_markers,
            )
        except pd.errors.ParserError, pd.errors.ParserWarning:
            return None


def _may_have_malformed_rows(frame: pd.DataFrame) -> bool:
    """pandas pads a short row with NaN, and reads the rows after an open quote into one cell."""
    texts = (column.unique() for _, column in frame.items() if column.dtype.kind not in "biuf")
    return frame.iloc[:, -1].hasnans or any("\n" in str(cell) for cells in texts for cell in cells)


def _read_records(path: Path, dialect: CsvDialect) -> Iterator[tuple[int, list[str]]]:
    """Yield the first line number and the cells of each data row, empty ones included."""
    with _open_data_rows(path, dialect) as file:
        lines = (
            (" ".join(line.split()) + "\n" for line in file) if dialect.separator == " " else file
        )
        reader = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=True)
        number = dialect.first_data_line + 1
        try:
            for cells in reader:
                text = "".join(cells)
                # A quoted line break is valid, unless the quote also encloses a row's separators.
                if "\n" in text and text.count(dialect.separator) >= len(dialect.names) - 1:
                    raise csv.Error
                yield number, cells
                number = dialect.first_data_line + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{path}, line {number}: a quote is not closed; close or delete it"
            ) from None


def _check_rows(path: Path, dialect: CsvDialect) -> set[int]:
    """Raise `InputError` for the first data row whose length differs from the others'.

    Return the indices of the rows to skip instead: comments, messages, and a truncated last row.
    """
    width, used_count = len(dialect.names), dialect.used_column_count
    skipped_rows: set[int] = set()
    error = None  # For a short row; raised once another row shows that it is not the last.
    for index, (number, cells) in enumerate(_read_records(path, dialect)):
        if error and any(cell.strip() for cell in cells):
            raise error
        if len(cells) == width or not cells or (len(cells) == used_count and cells[-1].strip()):
            continue
        skipped_rows.add(index)
        is_comment = cells[0].startswith(("# ", "%"))
        is_message = len(cells) == 1 or not any(map(str.isdigit, "".join(cells)))
        if not is_comment and not is_message:
            error = InputError(
                f"{path}, line {number}: {len(cells)} cells where other rows have {width}, so its "
                "values cannot be matched to columns; pad or delete such rows"
            )
            if len(cells) > width:
                raise error
    return skipped_rows
