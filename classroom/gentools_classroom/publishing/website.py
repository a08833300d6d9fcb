"""Build the website. Pages keep their places in the checkout, so their links need no change."""

import argparse
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from gentools._files import atomic_write
from gentools_classroom.grading.colab import fill_in, install_source
from gentools_classroom.handouts import saved, to_hand_in
from gentools_classroom.publishing.lesson import Lesson, read_lesson
from gentools_classroom.publishing.pages import lab_page
from gentools_classroom.publishing.slides import deck

ROOT = Path(__file__).resolve().parents[3]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
MANUAL = re.findall(r"^\| \[(.*?)\]\((docs/.*?)\)", (ROOT / "README.md").read_text("utf-8"), re.M)
API = re.findall(r"^\| `(gentools\..*?)`", (ROOT / "docs/package.md").read_text("utf-8"), re.M)
CREDITS = [("Credits", "gentools/assets/CREDITS.md"), ("Bundled assets", "data/README.md")]
COPIED = ["README.md", "LICENSE", "docs/*", "notebooks/README.md", "notebooks/pictures/*"]
COPIED += ["gentools/assets/*licences.txt", *(path for _, path in CREDITS)]
VENDORED = ["katex/dist/katex.min.*", "katex/dist/fonts/*.woff2", "iframe-worker/shim/index.js"]
VENDORED += ["reveal.js/dist/reveal.[cj]*s", "reveal.js/dist/plugin/notes.js", "*/LICENSE"]

Files = Iterator[tuple[str, bytes]]


def build(out: Path, solutions: bool, source: str | None) -> None:
    """Write everything as plain files, of which MkDocs then makes the site."""
    lessons = [read_lesson(path, solutions) for path in NOTEBOOKS]
    config = yaml.safe_load(
        (ROOT / "classroom/gentools_classroom/publishing/mkdocs.yml").read_bytes()
    )
    config |= {"nav": _navigation(lessons), "site_dir": str(out.resolve())}
    files = [*_copies(), *(file for lesson in lessons for file in _lab(lesson, source))]
    files += [(f"api/{module}.md", f"::: {module}".encode()) for module in API]

    with TemporaryDirectory() as scratch:
        pages = shutil.copytree(
            ROOT / "classroom/gentools_classroom/publishing/static", Path(scratch, "docs")
        )
        for name, content in files:
            atomic_write(pages / name, content)
        atomic_write(written := Path(scratch, "mkdocs.yml"), yaml.safe_dump(config).encode())
        subprocess.run([sys.executable, "-m", "mkdocs", "build", "-f", written], check=True)


def _navigation(lessons: list[Lesson]) -> list[dict[str, Any]]:
    labs = [{f"{each.name[:2]} {each.title}": f"notebooks/{each.name}.md"} for each in lessons]
    return [
        {"Home": "README.md"},
        {"Labs": [{"The course": "notebooks/README.md"}, *labs]},
        {"Manual": [{title: path} for title, path in MANUAL + CREDITS]},
        {"API": [{module: f"api/{module}.md"} for module in API]},
    ]


def _lab(lesson: Lesson, source: str | None) -> Files:
    handout = to_hand_in(lesson.name, (ROOT / f"notebooks/{lesson.name}.ipynb").read_bytes())
    if source:
        fill_in(handout, source, link=None)
    yield f"handouts/{lesson.name}.ipynb", saved(handout)
    yield f"notebooks/{lesson.name}.md", lab_page(lesson, saved(handout)).encode()
    yield f"slides/{lesson.name}.html", deck(lesson).encode()
    yield from ((f"figures/{block.text}", block.image) for block in lesson.blocks if block.image)


def _copies() -> Files:
    for path in (path for pattern in COPIED for path in ROOT.glob(pattern)):
        content = path.read_bytes()
        if path.suffix == ".md":  # a link to a notebook leads to its page
            content = re.sub(rb"(\]\([\w./]+)\.ipynb", rb"\1.md", content)
        yield path.relative_to(ROOT).as_posix(), content
    packages = ROOT / "classroom/gentools_classroom/publishing/node_modules"
    for path in (path for pattern in VENDORED for path in packages.glob(pattern)):
        yield f"vendor/{path.relative_to(packages).as_posix()}", path.read_bytes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the website. `make site` calls this.")
    parser.add_argument("--out", type=Path, default=ROOT / "site", help="is emptied first")
    parser.add_argument("--solutions", action="store_true")
    parser.add_argument("--source", type=install_source, help="a git URL, for Colab")
    build(**vars(parser.parse_args()))
