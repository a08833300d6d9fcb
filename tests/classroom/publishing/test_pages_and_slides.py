"""Each lab's page and slides, before MkDocs and a browser see them."""

import pytest
from bs4 import BeautifulSoup

from gentools_classroom.handouts import course_notebooks
from gentools_classroom.publishing.lesson import Block, Lesson, read_lesson
from gentools_classroom.publishing.pages import lab_page
from gentools_classroom.publishing.slides import slides_of, slides_page
from gentools_classroom.publishing.website import build


@pytest.mark.slow
@pytest.mark.parametrize("path", course_notebooks(), ids=lambda path: path.stem)
def test_answers_are_shown_only_on_request_and_every_figure_has_a_slide(path):
    for solutions in (False, True):
        lesson = read_lesson(path, solutions)
        page = lab_page(lesson, handout=b"{}")
        has_answers = "BEGIN SOLUTION" in page or "Answer</summary>" in page
        assert not has_answers or solutions
        figures = [block.text for block in lesson.blocks if block.kind == "figure"]
        bodies = "".join(slide.body for slide in slides_of(lesson))
        assert all(bodies.count(name) == page.count(name) == 1 for name in figures)
    assert len(page) > len(lab_page(read_lesson(path, solutions=False), handout=b"{}"))


def test_the_name_and_the_title_of_a_lab_stay_text():
    lesson = Lesson('a"<i>', [Block("prose", "# A </title> & B"), Block("prose", "Why?")])
    link = BeautifulSoup(lab_page(lesson, b"{}"), "html.parser").a
    assert (link["download"], link["data-copy"]) == ('a"<i>.ipynb', "e30=")
    title = BeautifulSoup(slides_page(lesson), "html.parser").title
    assert title.text == "A </title> & B: slides"


def test_the_site_is_not_built_over_other_files(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(SystemExit, match="would be deleted"):
        build(tmp_path, solutions=False, source=None)
    assert (tmp_path / "thesis.txt").read_text() == "mine"
