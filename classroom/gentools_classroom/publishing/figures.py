"""Shrink the figures that notebooks store. Run this module with the notebooks as arguments."""

import sys
from base64 import b64decode, b64encode
from io import BytesIO

import nbformat
from PIL import Image, ImageChops, ImageStat

COLOURS, MOST_ERROR = 128, 2  # the second is in grey levels, as a root mean square


def smaller(png: bytes) -> tuple[str, bytes]:
    """A PNG with a palette if that hardly shows, as in plots and grey pictures, or else a JPEG."""
    stored, file = Image.open(BytesIO(png)), BytesIO()
    if stored.mode == "P":  # so that a second pass changes nothing
        return "image/png", png
    picture = stored.convert("RGB")
    few = picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    if max(ImageStat.Stat(ImageChops.difference(picture, few.convert("RGB"))).rms) <= MOST_ERROR:
        few.save(file, "PNG", optimize=True)
        return "image/png", file.getvalue()
    picture.save(file, "JPEG", quality=80)
    return "image/jpeg", file.getvalue()


def shrink(path: str) -> None:
    """Pillow's pictures arrive in two formats, and leave in one."""
    notebook = nbformat.read(path, 4)
    for output in (each for cell in notebook.cells for each in cell.get("outputs", [])):
        if png := output.get("data", {}).get("image/png"):
            kind, figure = smaller(b64decode(png))
            output.data = {
                kind: b64encode(figure).decode(),
                "text/plain": output.data["text/plain"],
            }
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in sys.argv[1:]:
        shrink(path)
