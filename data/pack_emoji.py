"""Rebuild the bundled `emoji`, from Debian's packages fonts-noto-color-emoji and unicode-data."""

import re
from pathlib import Path

import numpy as np
from bundling import bundle_arrays
from PIL import Image, ImageDraw, ImageFont

FONT = Path("/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf")
NAMES = Path("/usr/share/unicode/emoji/emoji-test.txt")
SIDE = 32
LEVELS = 32  # With all 256 levels of each colour, the file would be three times as large.
FONT_SIZE = 109  # The font holds bitmaps at this size only.
CELL = 136  # The width of those bitmaps, in pixels.


def render(emoji: str, font: ImageFont.FreeTypeFont) -> Image.Image:
    """Return the emoji as a small picture on white."""
    cell = Image.new("RGB", (CELL, CELL), "white")
    ImageDraw.Draw(cell).text((0, 4), emoji, font=font, embedded_color=True)
    return cell.resize((SIDE, SIDE), Image.Resampling.LANCZOS)


def main() -> None:
    # Raqm is needed for the emoji that are made of several joined characters.
    font = ImageFont.truetype(FONT, FONT_SIZE, layout_engine=ImageFont.Layout.RAQM)
    listed = re.findall(r"; fully-qualified +# (\S+) E[\d.]+ (.+)", NAMES.read_text("utf-8"))
    pixels = np.stack([render(emoji, font) for emoji, _ in listed])
    rounded = np.round(np.round(pixels / 255 * (LEVELS - 1)) / (LEVELS - 1) * 255)
    arrays = {"arr_0": rounded.astype(np.uint8), "text": np.array([name for _, name in listed])}
    bundle_arrays("emoji", arrays)


if __name__ == "__main__":
    main()
