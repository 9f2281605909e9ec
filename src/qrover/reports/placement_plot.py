"""A sonar placement as a text table and as a plot of success against the sonar count."""

from pathlib import Path

import numpy as np

from qrover.selection.placement import CORRELATION, EVEN_FRONT, EVEN_RING, SEARCH, SensorPlacement
lazy from qrover.reports import charts

_LABELS = {
    SEARCH: "Searched",
    CORRELATION: "Correlation",
    EVEN_FRONT: "Even, front",
    EVEN_RING: "Even, ring",
}


def format_placement(placement: SensorPlacement) -> list[str]:
    """Return the lines of a table of each method's success rate, by sonar count."""
    lines = [
        f"Sonars{''.join(f'{label:>15}' for label in _LABELS.values())}  Collision  Directions"
    ]
    for layouts in zip(*map(placement.get_layouts, _LABELS), strict=True):
        cells = (
            f"{mean:.1%} ± {100 * (high - mean):.1f}"
            for mean, _, high in (layout.success for layout in layouts)
        )
        searched = layouts[0]
        lines.append(
            f"{len(searched.beams_deg):6}{''.join(f'{cell:>15}' for cell in cells)}  "
            f"{searched.collision:9.2%}  {', '.join(f'{angle:g}' for angle in searched.beams_deg)}"
        )
    return [
        *lines,
        "",
        f"Success rates with noise, and their 95% intervals over {placement.seeds} seeds.",
        "Collisions and directions, in degrees to the left, are those of the searched layout.",
    ]


def draw_placement(placement: SensorPlacement, path: Path) -> None:
    """Write a PNG with each method's success rate and interval against the sonar count."""
    counts = range(1, len(placement.robot.beams_deg) + 1)
    axes = charts.create_axes(6.4, 4.2, xlabel="Sonars", ylabel="Success rate", xticks=counts)
    for color, (method, label) in zip(charts.CHART_COLORS, _LABELS.items(), strict=True):
        success = [layout.success for layout in placement.get_layouts(method)]
        mean, low, high = np.clip(success, 0, 1).T
        charts.plot_band(axes, counts, mean, low, high, label, color)
        axes.plot(counts, mean, "o", color=color, markersize=4)
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.legend(frameon=False, fontsize=9)
    axes.grid(alpha=0.2)
    width = placement.robot.beam_width_deg
    charts.set_title(axes, f"Mapless navigation with sonars {width:g}° wide; 95% intervals")
    charts.save_png(axes, path)
