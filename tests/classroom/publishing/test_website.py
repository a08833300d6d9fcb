"""The built website, read from its folder by a real browser that has no network."""

import ast
import re
import shutil
import subprocess
import sys
from functools import cache
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from playwright.sync_api import expect, sync_playwright

from gentools._places import NOTEBOOKS
from gentools.diffusion import diffusion_loss
from gentools_classroom.handouts import SOLUTION
from gentools_classroom.publishing.website import NODE_MODULES
from gentools_classroom.questions import model_answers_in

ROOT, LABS = NOTEBOOKS.parent, sorted(NOTEBOOKS.glob("*.ipynb"))
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
SOURCE = "https://example.org/course.git"
pytestmark = [pytest.mark.extended, pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")]


def build(folder, *flags):
    subprocess.run(["make", NODE_MODULES.relative_to(ROOT)], cwd=ROOT, check=True)
    command = [
        sys.executable,
        "-m",
        "gentools_classroom.publishing.website",
        "--out",
        folder,
        *flags,
    ]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return build(tmp_path_factory.mktemp("a site"), "--source", SOURCE)


@pytest.fixture
def page():
    """Anything that it asks of the network, fails to load or throws is a failure."""
    if not CHROMIUM:
        pytest.skip("needs chromium or google-chrome")
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        page.on("requestfailed", lambda request: faults.append((request.url, request.failure)))
        page.on("pageerror", lambda error: faults.append((page.url, error.message)))
        yield page
    assert [x for x in faults if x[1] != "net::ERR_ABORTED"] == []  # by leaving the page


@cache
def parsed(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


@cache
def ids(path):
    return {tag["id"] for tag in parsed(path).select("[id]")}


def pages(site):
    return sorted(path for path in site.rglob("*.html") if path.name != "404.html")


def letters(text):
    return re.sub(r"\W", "", text)


def secrets(path):
    """Yield the text of each long solution, each entry for a challenge and each model answer."""
    for cell in nbformat.read(path, 4).cells:
        if "our-entry" in cell.metadata.get("tags", []):
            yield letters(cell.source)
        elif cell.cell_type == "code" and "def mended_" not in cell.source:
            found = (letters(each[0]) for each in SOLUTION.finditer(cell.source))
            yield from (code[13:-11] for code in found if len(code) > 90)
        elif cell.cell_type == "markdown":
            found = model_answers_in(cell.source)
            answers = (re.sub("<.*?>", "", cell.source[x.start : x.end]) for x in found)
            yield from (letters(max(re.split(r"[$`*]", x), key=len))[6:] for x in answers)


def test_every_link_leads_to_a_file_and_a_place_in_it(site):
    followed = 0
    for path in pages(site):
        for tag in parsed(path).select("[href], [src]"):
            link = urlsplit(tag.get("href") or tag.get("src") or "")
            if link.scheme:
                assert tag.name == "a", (path.name, link)
                continue
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            assert target.is_file(), (path.name, link)
            assert not link.fragment or unquote(link.fragment) in ids(target), (path.name, link)
            followed += 1
    assert followed > 1000


def test_solutions_are_in_no_file_unless_asked_for(site, tmp_path):
    published = [parsed(path).text for path in pages(site)]
    published += [x.source for y in site.glob("handouts/*") for x in nbformat.read(y, 4).cells]
    public = letters("".join(published))
    build(tmp_path, "--solutions")
    for path in LABS:
        solved, hidden = parsed(tmp_path / f"notebooks/{path.stem}.html").text, [*secrets(path)]
        assert len(hidden) >= 3 and [x for x in hidden if x not in letters(solved)] == []
        assert [x for x in hidden if x in public] == []


@pytest.mark.parametrize("path", LABS, ids=lambda path: path.stem)
def test_a_lab_has_its_figures_and_the_lists_and_tables_that_jupyter_shows(site, path):
    handout = nbformat.read(site / "handouts" / path.name, 4)
    nbformat.validate(handout)
    assert ast.literal_eval(ast.parse(handout.cells[1].source).body[0].value) == SOURCE

    prose = "\n\n".join(cell.source for cell in handout.cells if cell.cell_type == "markdown")
    theirs = BeautifulSoup(MarkdownIt().enable("table").render(prose), "html.parser")
    ours = parsed(site / f"notebooks/{path.stem}.html").article
    for tag in "li", "td", "h2", "h3":
        assert len(ours.select(tag)) == len(theirs.select(tag)), tag

    cells = (x for x in nbformat.read(path, 4).cells if "our-entry" not in str(x.metadata))
    figures = sum(
        "image/" in str([*y.get("data", {})]) for x in cells for y in x.get("outputs", [])
    )
    shown = [parsed(site / f"slides/{path.stem}.html"), ours]
    assert [len(each.select("img")) for each in shown] == [figures, figures]


def test_the_api_has_signatures_and_docstrings(site):
    text = parsed(site / "api/gentools.diffusion.html").article.text
    assert "diffusion_loss(" in text
    assert letters(diffusion_loss.__doc__.splitlines()[0]) in letters(text)


@pytest.mark.parametrize("width", [1400, 375])
def test_every_page_fits_the_screen_with_its_formulas_drawn(site, page, width, tmp_path):
    page.set_viewport_size({"width": width, "height": 900})
    for path in (each for each in pages(site) if each.parent.name != "slides"):
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path.name
        assert page.locator(".katex").count() == page.locator(".arithmatex").count(), path.name
        words = parsed(path).article.strings
        assert not any("$" in x and not x.find_parent("code") for x in words), path.name
    page.goto((site / "notebooks/06_sampling.html").as_uri())
    expect(page.locator(".katex-display").first).to_be_visible()
    page.screenshot(path=tmp_path / "lab.png")  # for a person to see


def test_search_finds_a_lab_whose_handout_then_downloads(site, page):
    page.goto((site / "index.html").as_uri())
    page.get_by_role("textbox", name="Search").press_sequentially("Sinkhorn", delay=50)
    page.locator(".md-search-result__link", has_text="Flow matching").first.click()
    with page.expect_download() as download:
        page.get_by_text("Download the handout").click()
    assert download.value.suggested_filename == (name := "09_flow_matching.ipynb")
    assert download.value.path().read_bytes() == (site / "handouts" / name).read_bytes()


MEASURE = """() => Reveal.getSlides().map((slide, number) => {
    Reveal.slide(number);
    const idea = slide.querySelector(".idea");
    const over = [idea.scrollWidth - idea.clientWidth, idea.scrollHeight - idea.clientHeight];
    const prose = idea.cloneNode(true);
    prose.querySelectorAll("pre, table, .katex").forEach((each) => each.remove());
    return [Math.max(...over) > 1, prose.textContent.trim().split(/\\s+/).length, idea.innerText];
})"""


def test_every_slide_fits_and_holds_few_words(site, page):
    crowded = []
    for path in LABS:
        page.goto((site / f"slides/{path.stem}.html").as_uri())
        page.wait_for_function("Reveal.isReady()")
        page.evaluate("Promise.allSettled([...document.fonts].map((font) => font.load()))")
        page.keyboard.press("ArrowRight")
        assert page.evaluate("Reveal.getIndices().h") == 1
        slides = page.evaluate(MEASURE)
        assert len(slides) >= 20
        crowded += [text for spills, words, text in slides if spills or words > 80]
    assert crowded == []
