"""A map among the predictor's training maps, by Kamei and Ishikawa's complexity measures."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from qrover.core.progress import format_count
from qrover.reports.axes import Scale
from qrover.reports.raster import load_font, save_image

_SIZE = 1400, 1000  # Twice the image's size, for antialiasing.


def draw_complexity(
    name: str, states: int, turns: float, training_maps: Sequence[Sequence[float]], path: Path
) -> None:
    """Write a PNG. `training_maps` holds the (states, turns) of each."""
    log_states = [math.log10(count) for count, _ in (*training_maps, (states, turns))]
    turn_fractions = [fraction for _, fraction in (*training_maps, (states, turns))]
    x, y = (
        Scale.with_margin(min(log_states), max(log_states), 130, 1360),
        Scale(0, 1.1 * max(turn_fractions), 880, 130),
    )
    image = Image.new("RGB", _SIZE, "white")
    draw, font = ImageDraw.Draw(image), load_font(26)

    def draw_text(left: float, top: float, text: str, anchor: str, color: str = "#333") -> None:
        draw.text((left, top), text, color, font, anchor)

    draw.rectangle((x.start, y.end, x.end, y.start), outline="#888", width=2)
    for count in (first * 10**power for power in range(9) for first in (1, 3)):
        if x.low <= math.log10(count) <= x.high:
            position = x.to_position(math.log10(count))
            draw.line((position, y.start, position, y.start + 10), "#888", 2)
            draw_text(position, y.start + 18, format_count(count), "mt")
    for position, label in y._replace(start=y.start / 2, end=y.end / 2).get_ticks("{:.0%}".format):
        draw.line((x.start - 10, 2 * position, x.start, 2 * position), "#888", 2)
        draw_text(x.start - 18, 2 * position, label, "rm")
    *others, map_point = zip(
        map(x.to_position, log_states), map(y.to_position, turn_fractions), strict=True
    )
    for point in others:
        draw.circle(point, 6, "#aab")
    draw.circle(map_point, 15, "#e8590c", "black", 2)
    title = f"{' '.join(name.split())[:50]} (orange) among the {len(training_maps)} training maps"
    draw_text(_SIZE[0] / 2, 40, title, "mm", "black")
    draw_text(20, y.end - 28, "turns, as a fraction of the actions on a path", "lm")
    draw_text((x.start + x.end) / 2, y.start + 80, "reachable states", "mm")
    save_image(image.reduce(2), path)
