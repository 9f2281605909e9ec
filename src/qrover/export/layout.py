"""The form in which a controller is passed to the code generator."""

from typing import Any, NamedTuple

import numpy as np

from qrover.core.arrays import Array
from qrover.export.packing import pack_arrays

# Bytes of flash for a table policy's functions, with an 8-bit chip's floating-point routines.
CODE_SIZE, BIN_CODE_SIZE = 4096, 2560
_MAX_POSITION_ROUNDING_M = 0.001


class ExportLayout(NamedTuple):
    """The data for the templates `{template}.h.jinja` and `{template}.py.jinja`.

    `arrays` hold unsigned integers and are bit-packed. `c_arrays` are packed for C only, where
    Python has literals. `constants` are the templates' variables. `code_size` bounds the compiled
    functions, in bytes. `c_error` is why C cannot represent the controller, if it cannot.
    """

    template: str
    arrays: dict[str, Array]
    c_arrays: dict[str, Array]
    constants: dict[str, Any]
    code_size: int = CODE_SIZE
    c_error: str | None = None

    def compute_flash_size(self, table_size: int | None = None) -> int:
        """Return an upper bound on the compiled size. `table_size` saves packing the arrays."""
        if table_size is None:
            table_size = pack_arrays(self.arrays | self.c_arrays).size
        return table_size + self.code_size + table_size // 256  # A long table is read in chunks.


def exceeds_float32_precision(coordinate_m: float) -> bool:
    """Return whether float32 values near `coordinate_m` are more than a millimetre apart."""
    return bool(np.spacing(np.float32(abs(coordinate_m))) > _MAX_POSITION_ROUNDING_M)
