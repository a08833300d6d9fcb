"""What git shows of a changed notebook, and what is stored of a figure."""

import io
import shutil
import subprocess
import sys

import nbformat
import numpy as np
import pytest
from PIL import Image

from gentools._places import NOTEBOOKS
from gentools.course import photo
from gentools.viz import image_grid, plot_curves
from gentools_classroom.publishing.figures import compress, compress_figures

ROOT = NOTEBOOKS.parent


@pytest.mark.posix
def test_a_changed_sentence_and_a_changed_figure_are_a_line_each(tmp_path):
    def run(*words):
        return subprocess.check_output(words, cwd=tmp_path, text=True)

    for name in (
        "Makefile",
        ".gitattributes",
        "classroom/gentools_classroom/publishing/as_text.py",
        "notebooks/07_fid.ipynb",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path = shutil.copy(ROOT / name, tmp_path / name)
    run("git", "init", "--quiet")
    run("git", "add", ".")
    before = run("git", "write-tree").strip()

    notebook = nbformat.read(path, 4)
    notebook.cells[0].source = notebook.cells[0].source.replace("# FID", "# $FID$ \\")
    notebook.cells[4].outputs, notebook.cells[4].execution_count = notebook.cells[6].outputs, 99
    nbformat.write(notebook, path)

    diff = run("make", "--silent", "review", f"BASE={before}", f"PYTHON={sys.executable}")
    changed = [line[:9] for line in diff.splitlines()[4:] if line.startswith(("+", "-"))]
    assert changed == ["-# FID, a", "+# $FID$ ", "-> figure", "+> figure"]


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), dtype=int)


@pytest.mark.slow
def test_a_figure_shrinks_in_the_format_that_suits_it(digits):
    plot = plot_curves(range(3), {"a": [1, 2, 4], "b": [3, 1, 2]}, "x", "y")
    pictures = [
        (plot, "png", 0.5),
        (image_grid(digits.items[:40]), "png", 1),
        (photo(), "jpeg", 0.5),
    ]
    for picture, suited, share in pictures:
        kind, figure = compress(png := picture._repr_png_())
        assert kind == f"image/{suited}" and len(figure) < share * len(png)
        assert abs(pixels(figure) - pixels(png)).mean() < 3


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_stored_figures_are_as_small_as_they_get(path, tmp_path):
    compress_figures(copy := shutil.copy(path, tmp_path))
    assert nbformat.read(copy, 4) == nbformat.read(path, 4)
