"""A map with axes in metres, from which to read a goal's coordinates."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from qrover.core.arrays import Array
from qrover.maps.grid import Map, to_grayscale
from qrover.reports.charts import create_axes, save_png, set_title


def plot_grid(axes: Axes, grid: Map, colors: Array) -> None:
    """Plot uint8 gray or RGB `colors`, one for each cell of `grid`, in the map frame."""
    left, right, bottom, top = grid.bounds
    frame = Affine2D().rotate(grid.origin.yaw).translate(grid.origin.x, grid.origin.y)
    axes.imshow(
        colors, "gray", vmin=0, vmax=255, origin="lower",
        extent=(0, grid.size[0], 0, grid.size[1]), transform=frame + axes.transData,
    )  # fmt: skip
    axes.set(xlim=(left, right), ylim=(bottom, top), xlabel="x (m)", ylabel="y (m)")
    axes.set_facecolor("0.8")
    axes.ticklabel_format(useOffset=False, style="plain")


def draw_map(source: Map, path: Path) -> None:
    """Write the bounding box of the map's free space as a PNG with grid lines."""
    grid = source.crop(0.03 * max(source.crop(0).size))
    axes = create_axes(11, 11)
    axes.figure.set_layout_engine("none")  # type: ignore[union-attr]
    plot_grid(axes, grid, to_grayscale(grid.cells))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], min_n_ticks=5))
    axes.minorticks_on()
    axes.grid(color="tab:blue", alpha=0.35, linewidth=0.6)
    set_title(axes, f"{grid.name}: white is free, gray is unknown")
    save_png(axes, path, tight=True)
