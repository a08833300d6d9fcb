"""Builds the website from a checkout. `make site` runs this module.

It writes every page as a plain file in a temporary folder, from which MkDocs makes the site. The
pages have the same paths there as in the checkout, so their links to each other still work.
"""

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
from gentools._places import PACKAGE
from gentools_classroom.assigning.colab import install_source, set_source
from gentools_classroom.handouts import course_notebooks, notebook_bytes, to_hand_in
from gentools_classroom.publishing.lesson import Lesson, read_lesson
from gentools_classroom.publishing.pages import lab_page
from gentools_classroom.publishing.slides import slides_page

CHECKOUT = PACKAGE.parent
HERE = Path(__file__).resolve().parent
NODE_MODULES = HERE / "node_modules"  # npm installs `package.json` here.

CREDITS = [("Credits", "gentools/assets/CREDITS.md"), ("Bundled assets", "data/README.md")]
FROM_CHECKOUT = [
    "README.md",
    "CHANGELOG.md",
    "LICENSE",
    "docs/*",
    "notebooks/README.md",
    "notebooks/pictures/*",
    "gentools/assets/*licences.txt",
    *(path for _, path in CREDITS),
]
FROM_NPM = [
    "katex/dist/katex.min.*",
    "katex/dist/fonts/*.woff2",
    "iframe-worker/shim/index.js",
    "reveal.js/dist/reveal.[cj]*s",
    "reveal.js/dist/plugin/notes.js",
    "*/LICENSE",
]

MANUAL_ROW = re.compile(r"^\| \[(.*?)\]\((docs/.*?)\)", re.MULTILINE)  # In the README's table.
API_ROW = re.compile(r"^\| `(gentools\..*?)`", re.MULTILINE)  # In the table of docs/package.md.
NOTEBOOK_LINK = re.compile(rb"(\]\([\w./]+)\.ipynb")

Files = Iterator[tuple[str, bytes]]  # The path and the content of each file.


def build(out: Path, solutions: bool, source: str | None) -> None:
    """Build the site in the folder `out`. `source` is where the handouts install gentools from."""
    _require_replaceable(out)
    notebooks = course_notebooks()
    lessons = [read_lesson(path, solutions) for path in notebooks]
    api_modules = API_ROW.findall((CHECKOUT / "docs/package.md").read_text("utf-8"))

    files = dict(_copied_files())
    for path, lesson in zip(notebooks, lessons, strict=True):
        files.update(_files_of_lab(lesson, path.read_bytes(), source))
    for module in api_modules:
        files[f"api/{module}.md"] = f"::: {module}".encode()  # mkdocstrings fills the page in.

    config = yaml.safe_load((HERE / "mkdocs.yml").read_bytes())
    config["nav"] = _navigation(lessons, api_modules, has_changelog="CHANGELOG.md" in files)
    config["site_dir"] = str(out.resolve())

    with TemporaryDirectory() as scratch:
        pages = Path(scratch, "docs")
        shutil.copytree(HERE / "static", pages)
        for name, content in files.items():
            atomic_write(pages / name, content)
        config_path = Path(scratch, "mkdocs.yml")
        atomic_write(config_path, yaml.safe_dump(config).encode())
        subprocess.run([sys.executable, "-m", "mkdocs", "build", "-f", config_path], check=True)


def _require_replaceable(out: Path) -> None:
    """MkDocs empties the folder, so it must be empty already, or hold an earlier site."""
    is_empty = not out.exists() or not any(out.iterdir())
    is_site = all((out / name).exists() for name in ("handouts", "slides", "vendor"))
    if not is_empty and not is_site:
        raise SystemExit(f"{out} holds other files, which would be deleted. Choose another --out.")


def _navigation(
    lessons: list[Lesson], api_modules: list[str], has_changelog: bool
) -> list[dict[str, Any]]:
    labs = [{f"{each.name[:2]} {each.title}": f"notebooks/{each.name}.md"} for each in lessons]
    manual = MANUAL_ROW.findall((CHECKOUT / "README.md").read_text("utf-8"))
    if has_changelog:
        manual.append(("Changes", "CHANGELOG.md"))
    return [
        {"Home": "README.md"},
        {"Labs": [{"The course": "notebooks/README.md"}, *labs]},
        {"Manual": [{title: path} for title, path in manual + CREDITS]},
        {"API": [{module: f"api/{module}.md"} for module in api_modules]},
    ]


def _files_of_lab(lesson: Lesson, solved: bytes, source: str | None) -> Files:
    """Yield a lab's handout, its page, its slides and its figures."""
    notebook = to_hand_in(lesson.name, solved)
    if source:
        set_source(notebook, source)
    handout = notebook_bytes(notebook)
    yield f"handouts/{lesson.name}.ipynb", handout
    yield f"notebooks/{lesson.name}.md", lab_page(lesson, handout).encode()
    yield f"slides/{lesson.name}.html", slides_page(lesson).encode()
    for block in lesson.blocks:
        if block.kind == "figure":
            yield f"figures/{block.text}", block.image


def _copied_files() -> Files:
    """Yield the manual and its pictures, and the scripts with which the site works offline."""
    for pattern in FROM_CHECKOUT:
        for path in CHECKOUT.glob(pattern):
            content = path.read_bytes()
            if path.suffix == ".md":  # On the site, a link to a notebook leads to the lab's page.
                content = NOTEBOOK_LINK.sub(rb"\1.md", content)
            yield path.relative_to(CHECKOUT).as_posix(), content
    for pattern in FROM_NPM:
        for path in NODE_MODULES.glob(pattern):
            yield f"vendor/{path.relative_to(NODE_MODULES).as_posix()}", path.read_bytes()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the website. `make site` calls this.")
    add = parser.add_argument
    add("--out", type=Path, default=CHECKOUT / "site", help="an earlier site there is replaced")
    add("--solutions", action="store_true", help="also show the solutions and the model answers")
    add("--source", type=install_source, help="the git URL that Colab installs the course from")
    build(**vars(parser.parse_args()))
