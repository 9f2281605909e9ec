"""Single-panel figures, which a page can wrap to any width."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from qrover.papers.estimates import Estimate
from qrover.papers.results import SvgFigure
from qrover.reports.charts import CHART_COLORS, create_axes, plot_band, render_svg, set_title


def render_figure(axes: Axes, title: str) -> SvgFigure:
    set_title(axes, title)
    return SvgFigure(title, render_svg(axes))


def plot_curves(
    title: str,
    x: Sequence[float],
    series: Mapping[str, ArrayLike],
    axis_labels: tuple[str, str],
    summarize_seeds: Callable[[ArrayLike], Estimate],
) -> SvgFigure:
    """Plot each of `series`, which has shape (seeds, len(x)), as a line within a band."""
    axes = create_axes(xlabel=axis_labels[0], ylabel=axis_labels[1])
    for color, (label, curves) in zip(CHART_COLORS, series.items(), strict=False):
        estimates = map(summarize_seeds, np.transpose(curves))
        mean, low, high = np.transpose([(e.value, e.low, e.high) for e in estimates])
        plot_band(axes, x, mean, low, high, label, color)
    axes.locator_params("x", integer=True, nbins=5)
    axes.legend(frameon=False, fontsize=9)
    axes.grid(alpha=0.2)
    return render_figure(axes, title)
