"""A sensor selection as a text table and as a bar chart."""

import math
from pathlib import Path

from PIL import Image, ImageDraw

from qrover.reports.axes import Scale
from qrover.reports.raster import load_font, save_image
from qrover.selection.results import Selection, SensorScore, format_column_name

_MAX_UNSELECTED_ROWS = 24  # The rest are only counted; the JSON has them all.
_MAX_SKIPPED_NAMES = 8
_MAX_BARS = 60
_MAX_TEXT_LENGTH = 48
_DARK_COLOR, _SELECTED_COLOR = "#0072b2", "#99c7e0"
_REDUNDANT_COLOR, _OTHER_COLOR = "#eebf99", "#dddddd"
_MARGIN, _TOP, _BOTTOM, _ROW_HEIGHT, _BAR_WIDTH = 24, 68, 80, 30, 600  # In pixels.


def _to_printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _shorten_text(text: str) -> str:
    text = _to_printable(text)
    return text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:22]}...{text[-23:]}"


def _get_listed_scores(selection: Selection) -> list[SensorScore]:
    return selection.ranked[: len(selection.sensors) + _MAX_UNSELECTED_ROWS]


def _format_state_count(count: int) -> str:
    return f"{count:,}" if count < 10**12 else f"10^{math.log10(count):.0f}"


def _format_summary(selection: Selection) -> list[str]:
    target, count = _shorten_text(format_column_name(selection.target)), len(selection.sensors)
    if not count:
        return [f"No sensor predicts {target}."]
    summary = f"Chose {count} of {len(selection.scores)} sensors for {target}"
    if selection.explained is not None:
        summary += f"; they explain {selection.explained:.0%} of it in held-out rows"
    before, after = map(_format_state_count, (selection.states_before, selection.states_after))
    is_unchanged = count == len(selection.scores)
    change = f"stays at {after}" if is_unchanged else f"shrinks from {before} to {after}"
    return [f"{summary}.", f"The table {change} states."]


def format_selection(selection: Selection) -> list[str]:
    """Return the lines of a table with the selected sensors first, and of a summary."""
    scores = _get_listed_scores(selection)
    width = max(len("Sensor"), *(len(_shorten_text(score.name)) for score in scores))
    lines = [f"{'Sensor':{width}}  Chosen  Importance  Alone  Reason"]
    for score in scores:
        importance = f"{score.importance:.0%}" if score.chosen else ""
        lines.append(
            f"{_shorten_text(score.name):{width}}  {'yes' if score.chosen else '':6}  "
            f"{importance:>10}  {score.alone:5.0%}  {_to_printable(score.reason)}"
        )
    if omitted_count := len(selection.scores) - len(scores):
        lines.append(f"... and {omitted_count} more that were not chosen; --json lists them all")
    for reason in dict.fromkeys(selection.skipped.values()):
        names = [_shorten_text(name) for name, why in selection.skipped.items() if why == reason]
        omitted_count = len(names) - _MAX_SKIPPED_NAMES
        more = f" and {omitted_count} more" if omitted_count > 0 else ""
        lines.append(f"Skipped ({reason}): {', '.join(names[:_MAX_SKIPPED_NAMES])}{more}")
    return [*lines, "", *_format_summary(selection)]


def draw_selection(selection: Selection, path: Path) -> None:
    """Write a PNG with two bars per sensor: its score alone, and its importance."""
    scores = _get_listed_scores(selection)[:_MAX_BARS]
    names = [_shorten_text(score.name) for score in scores]
    reasons = [_shorten_text(score.reason) for score in scores]
    summary = _format_summary(selection)
    font, bold_font = load_font(15), load_font(15, is_bold=True)
    left = _MARGIN + round(max(map(bold_font.getlength, names)))
    right, bottom = left + _BAR_WIDTH, _TOP + _ROW_HEIGHT * len(scores)
    width = max(right + max(map(font.getlength, reasons)), left + font.getlength(summary[0]))
    image = Image.new("RGB", (int(width) + 2 * _MARGIN, bottom + _BOTTOM), "white")
    draw = ImageDraw.Draw(image)

    def draw_bar(y: float, fraction: float, height: int, color: str) -> None:
        if fraction > 0:
            end = left + min(fraction, 1) * _BAR_WIDTH
            draw.rectangle((left, y - height / 2, end, y + height / 2), color)

    draw.text((left, _MARGIN - 6), "\n".join(summary), "black", font)
    for row, score in enumerate(scores):
        y = _TOP + (row + 0.5) * _ROW_HEIGHT
        unselected_color = _REDUNDANT_COLOR if score.repeats else _OTHER_COLOR
        draw_bar(y, score.alone, 22, _SELECTED_COLOR if score.chosen else unselected_color)
        draw_bar(y, score.importance * score.chosen, 10, _DARK_COLOR)
        draw.text((left - 9, y), names[row], "black", bold_font if score.chosen else font, "rm")
        draw.text((right + 12, y), reasons[row], "black", font, "lm")
    draw.line((left, _TOP, left, bottom, right, bottom), "black")
    tick_format = "{:.0%}"
    label = "Fraction explained by the sensor alone (light), and lost without it (dark)"
    if selection.selector == "correlation":
        tick_format, label = "{:.1f}", "Absolute correlation"
    for x, text in Scale(0, 1, left, right).get_ticks(tick_format.format, _BAR_WIDTH / 6):
        draw.line((x, bottom, x, bottom + 5), "black")
        draw.text((x, bottom + 11), text, "black", font, "mt")
    draw.text(((left + right) / 2, bottom + 46), label, "black", font, "mm")
    save_image(image, path)
