"""Source generation. A user's text enters a template only through an escaping filter."""

import json
import math
from collections.abc import Mapping
from itertools import batched
from typing import Any, NamedTuple

import jinja2

from qrover.core.errors import InputError
from qrover.core.file_io import GENERATED_MARKER
from qrover.encoders.encoder import MAX_RADIANS
from qrover.export.layout import ExportLayout
from qrover.export.packing import pack_arrays

SUFFIXES = {"c": ".h", "python": ".py"}
_CHUNK_BYTES = 16_384  # avr-gcc allows no array of 32 KB.
_FIRST_CHARACTER = ord("0")  # Python has six bits per character: an escaped byte takes four.


class Source(NamedTuple):
    """`size` is the bytes on the chip, and `table_size` the bytes of the packed arrays."""

    text: str
    size: int
    table_size: int


def render_source(
    layout: ExportLayout, language: str, robot: Mapping[str, Any] | None = None
) -> Source:
    """Generate a C header or a Python module. `robot` holds the values that its comment states."""
    is_c = language == "c"
    if is_c and layout.c_error:
        raise InputError(layout.c_error)
    data: list[Any]
    if is_c:
        packed = pack_arrays(layout.arrays | layout.c_arrays)
        data = [
            [",".join(map(str, line)) for line in batched(chunk, 24, strict=False)]
            for chunk in batched(packed.to_bytes(), _CHUNK_BYTES, strict=False)
        ]
    else:
        packed = pack_arrays(layout.arrays)
        characters = (_FIRST_CHARACTER + sextet for sextet in packed.to_bytes(6))
        data = [bytes(line) for line in batched(characters, 240, strict=False)]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qrover.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"real": _format_float, "literal": ascii, "comment": _quote_for_comment}
    text = environment.get_template(f"{layout.template}{SUFFIXES[language]}.jinja").render(
        layout.constants,
        marker=GENERATED_MARKER,
        robot=robot,
        offsets=packed.offsets,
        data=data,
        chunk_bytes=_CHUNK_BYTES,
        first_character=_FIRST_CHARACTER,
        tau=math.tau,
        max_radians=MAX_RADIANS,
    )
    return Source(text, layout.compute_flash_size(packed.size) if is_c else len(text), packed.size)


def _format_float(value: float) -> str:
    """Return a literal that is exact in both C and Python, and valid after a minus sign."""
    if not math.isfinite(value):
        raise InputError(f"cannot export the constant {value}; give the policy's bins wider ranges")
    text = repr(float(value))
    return f"({text})" if text.startswith("-") else text


def _quote_for_comment(name: str) -> str:
    """Quote `name` as ASCII that cannot start or end a C comment, or form a trigraph."""
    return json.dumps(name).replace("*", r"\u002a").replace("?", r"\u003f")
