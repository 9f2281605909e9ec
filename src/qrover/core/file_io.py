"""Files: never pickled, and never left half written."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
lazy import yaml

from qrover.core.arrays import Array
from qrover.core.errors import InputError

FORMAT = 1  # Of everything that qrover saves.
_MOST_UNPACKED = 2**31  # The bytes by which an archive may grow as it is read.


@contextmanager
def wrap_read_errors[Source: (Path, str)](
    source: Source, cure: str = "copy or save it again"
) -> Iterator[Source]:
    """Whatever goes wrong while a saved file is made sense of, the cause is the file."""
    try:
        yield source
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror or error}") from None
    except Exception as error:
        raise InputError(f"{source} is cut short or damaged; {cure}") from error


def check_consistency(*truths: Any) -> None:
    """Raise `ValueError`, for `opening` to report, unless every element of each is true."""
    if not all(map(np.all, truths)):
        raise ValueError("its parts do not fit together")


def check_format(found: object, path: Path) -> None:
    if not isinstance(found, int):
        raise InputError(f"{path} was not saved by qrover: it states no format")
    if found > FORMAT:
        raise InputError(
            f"{path} has format {found}, but this qrover reads up to format {FORMAT}; "
            "upgrade qrover"
        )


@contextmanager
def wrap_write_errors(path: Path) -> Iterator[None]:
    """Report a full disk, or any other refusal by the system, as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    draft = path.parent / f".{path.name[:50]}.{secrets.token_hex(4)}"  # So the rename is atomic.
    try:
        with wrap_write_errors(path):
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def read_bytes(path: Path, most: int) -> bytes:
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > most
            content = b"" if too_large else file.read(most + 1)  # A pipe has no size.
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    if too_large or len(content) > most:
        raise InputError(f"{path} is larger than {most / 1e6:g} MB; is it the right file?")
    return content


def write_text(path: Path, text: str) -> None:
    with open_atomic(path) as file:
        file.write(text.encode(errors="replace"))


def write_yaml(path: Path, values: Mapping[str, Any]) -> None:
    write_text(path, yaml.safe_dump(values, sort_keys=False, allow_unicode=True))


def write_arrays(path: Path, arrays: Mapping[str, Array], compress: bool = True) -> None:
    save = np.savez_compressed if compress else np.savez
    with open_atomic(path) as file:
        save(file, allow_pickle=False, format=np.array(FORMAT), **arrays)


def read_arrays(path: Path) -> dict[str, Array]:
    with wrap_read_errors(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        members = archive.zip.infolist() if archive.zip else ()
        check_consistency(
            sum(each.file_size for each in members) < path.stat().st_size + _MOST_UNPACKED
        )
        arrays = dict(archive)
        check_consistency(*(isinstance(array, np.ndarray) for array in arrays.values()))
    check_format(arrays.pop("format", np.array(None)).tolist(), path)
    return arrays
