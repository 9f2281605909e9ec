"""Fonts and files for the charts that Pillow draws, where importing Matplotlib would dominate."""

from importlib.metadata import distribution
from pathlib import Path

from PIL import Image, ImageFont, PngImagePlugin

from qrover.core.file_io import GENERATED_MARKER, open_output


def load_font(size: int, is_bold: bool = False) -> ImageFont.FreeTypeFont:
    """Return Matplotlib's font, which covers many more scripts than Pillow's. `size` is pixels."""
    name = f"matplotlib/mpl-data/fonts/ttf/DejaVuSans{'-Bold' if is_bold else ''}.ttf"
    return ImageFont.truetype(str(distribution("matplotlib").locate_file(name)), size)


def save_image(image: Image.Image, path: Path) -> None:
    """Write a marked PNG through `open_output`."""
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Software", GENERATED_MARKER)
    with open_output(path) as file:
        image.save(file, "PNG", pnginfo=metadata)
