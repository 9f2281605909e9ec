"""Matplotlib charts: their shared style, and saving them as PNG or SVG."""

import io
import warnings
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from qrover.core.file_io import GENERATED_MARKER, open_output

CHART_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")  # Okabe and Ito's color-blind palette.
_DPI = 110


def create_axes(width: float = 4.4, height: float = 3.1, **properties: Any) -> Axes:
    """Return the only axes of a new figure of `width` × `height` inches."""
    axes: Axes = Figure((width, height), _DPI, layout="constrained").add_subplot(**properties)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def set_title(axes: Axes, text: str) -> None:
    """Set a title that is never parsed as TeX, since it may contain a user's text."""
    axes.set_title(text, loc="left", fontsize=11, parse_math=False)


def plot_band(
    axes: Axes,
    x: ArrayLike,
    mean: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    label: str,
    color: str,
) -> None:
    """Plot a line with a shaded interval from `low` to `high`."""
    axes.plot(x, mean, color=color, label=label, linewidth=1.6)
    axes.fill_between(x, low, high, color=color, alpha=0.13, linewidth=0)


def render_svg(axes: Axes) -> bytes:
    """Return the figure of `axes` as SVG. Equal figures give equal bytes."""
    file = io.BytesIO()
    with rc_context({"svg.hashsalt": "qrover"}):
        _save_figure(axes, file, format="svg", metadata={"Date": None})
    return file.getvalue()


def save_png(axes: Axes, path: Path, tight: bool = False) -> None:
    """Write the figure of `axes`. `tight` fits the image to its contents, at twice the cost."""
    metadata, bounds = {"Software": GENERATED_MARKER}, "tight" if tight else None
    with open_output(path) as file:
        _save_figure(axes, file, format="png", metadata=metadata, bbox_inches=bounds)


def _save_figure(axes: Axes, file: Any, **options: Any) -> None:
    figure = axes.get_figure(root=True)
    assert figure
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A name in a script that the font lacks.
        figure.savefig(file, **options)
