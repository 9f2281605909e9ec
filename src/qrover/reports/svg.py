"""Paths and images as SVG attribute values."""

import base64
import io

import numpy as np
from PIL import Image

from qrover.core.arrays import Array


def format_polyline(path: Array) -> str:
    """Return the `points` attribute of an (n, 2) path in metres, without repeated points."""
    moved = np.append(True, np.diff(path, axis=0).any(1))
    return " ".join(f"{u:.2f},{v:.2f}" for u, v in path[moved].tolist())


def encode_png(indices: Array, palette: Array) -> str:
    """Return a Base64 PNG of uint8 `indices` into an (n, 3) `palette`."""
    image, file = Image.fromarray(indices), io.BytesIO()
    image.putpalette(palette.astype(np.uint8).tobytes())
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
