"""Makes a lab's slides from the lab's own sentences and figures.

A slide holds one formula, figure, result, question, term, list or exercise. The speaker's notes
hold all of the prose.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from markdown import Markdown

from gentools_classroom.publishing.lesson import Block, Lesson
from gentools_classroom.publishing.pages import TEMPLATES, markdown_of
from gentools_classroom.publishing.sentences import Sentences, group_by_length

# The most words that fit on a slide, for each kind of content.
PROSE_WORDS = 55
CAPTION_WORDS = 36
LIST_WORDS = 66
TABLE_WORDS = 130

# Headings and paragraphs are recognised by how they start.
EXERCISE_HEADINGS = ("### Exercise", "### Build")
CHALLENGE_HEADING = "## The challenge"
REFERENCES_HEADING = "## The papers"  # The slides end here.
PREDICTION = "**Predict"
QUESTIONS = (PREDICTION, "**Question", "**Try it")
INSTRUCTIONS = ("Find the fault", "For your own")  # These are of use only at the keyboard.
FORMULA = "$$"
TABLE = "|"
LISTS = ("- ", "1. ")

# A function with a deliberate bug, which the students are asked to find.
FAULTY_FUNCTION = re.compile(r"^def suspect_.*?(?=\n\n\n|\Z)", re.MULTILINE | re.DOTALL)

MARKDOWN_EXTENSIONS: dict[str, dict[str, object]] = {
    "extra": {},
    "sane_lists": {},
    "pymdownx.superfences": {},
    "pymdownx.highlight": {"noclasses": True, "pygments_style": "xcode"},
    "pymdownx.arithmatex": {
        "generic": True,
        "tex_inline_wrap": ["", ""],
        "tex_block_wrap": ["", ""],
    },
}


@dataclass
class Slide:
    """One slide. All three fields are Markdown."""

    heading: str
    body: str
    notes: str = ""


@dataclass
class Section:
    """The blocks under one heading."""

    heading: str
    blocks: list[Block] = field(default_factory=list)
    is_continued: bool = False  # Whether this is the rest of a section, after an exercise.


def slides_page(lesson: Lesson) -> str:
    """Return the HTML page that shows a lab's slides with reveal.js."""
    converter = Markdown(extensions=[*MARKDOWN_EXTENSIONS], extension_configs=MARKDOWN_EXTENSIONS)
    return TEMPLATES.get_template("slides.html").render(
        title=lesson.title,
        slides=slides_of(lesson),
        html=lambda text: converter.reset().convert(text),
    )


def slides_of(lesson: Lesson) -> list[Slide]:
    """Return a lab's slides. The first has its title and its opening question."""
    title, question, *blocks = lesson.blocks
    slides = [Slide("", f"{title.text}\n\n{question.text}")]
    for section in _sections(blocks):
        for block, bodies in zip(section.blocks, _SectionSlides(section).bodies, strict=True):
            slides += [Slide(section.heading, body) for body in bodies if body]
            if block.kind == "prose":
                slides[-1].notes += f"{markdown_of(block)}\n\n"
    return slides


def _sections(blocks: Iterable[Block]) -> Iterator[Section]:
    """Split the blocks at headings and after exercises. Given code is left out, unless faulty."""
    section = Section("## In this lab")
    main_heading = section.heading
    for block in blocks:
        if block.kind == "prose" and block.text.startswith("#"):
            yield section
            if block.text == REFERENCES_HEADING:
                return
            section = Section(block.text)
            if block.text.startswith("## "):
                main_heading = block.text
        elif block.kind == "exercise":
            yield Section(section.heading, [*section.blocks, block])
            section = Section(main_heading, is_continued=True)
        elif block.kind in ("prose", "figure", "printed"):
            section.blocks.append(block)
        elif block.kind == "code":
            faulty = FAULTY_FUNCTION.search(block.text)
            if faulty:
                section.blocks.append(Block("code", faulty[0]))
    yield section


class _SectionSlides:
    """Shares the sentences of a section among its slides, so that none is used twice.

    `bodies[i]` has the body of each slide that block `i` gives. An empty body gives no slide.
    """

    def __init__(self, section: Section) -> None:
        self._section = section
        self._is_exercise = section.heading.startswith(EXERCISE_HEADINGS)
        blocks = section.blocks
        self._prose = [Sentences(block.text if _is_paragraph(block) else "") for block in blocks]
        self._before = [Sentences(""), *self._prose]
        self._after = [*self._prose[1:], Sentences("")]

        # Formulas choose their sentences first, then figures, and the prose gets what is left.
        self.bodies: list[list[str]] = [[] for _ in blocks]
        for rule in (self._formula_or_list, self._figure_or_result, self._exercise_or_prose):
            for index, block in enumerate(blocks):
                self.bodies[index] = rule(index, block) or self.bodies[index]

    def _formula_or_list(self, index: int, block: Block) -> list[str]:
        before, after = self._before[index], self._after[index]
        if block.text.startswith(FORMULA):
            return [_join(before.take_last(CAPTION_WORDS), block.text, after.take_continuation())]
        if block.text.startswith((TABLE, *LISTS)) and not self._is_exercise:
            first, *others = _split_list_or_table(block.text)
            return [_join(before.take_last(words=1), first), *others]  # One sentence leads in.
        return []

    def _figure_or_result(self, index: int, block: Block) -> list[str]:
        before, after = self._before[index], self._after[index]
        if block.kind == "figure":
            if index > 0 and self._section.blocks[index - 1].kind == "figure":
                # The text that follows is about both figures, so it gets a slide of its own.
                return [markdown_of(block), after.take_first(PROSE_WORDS)]
            caption = after.take_first(CAPTION_WORDS) or before.take_last(CAPTION_WORDS)
            return [_join(markdown_of(block), caption)]
        if block.kind == "printed" and not self._section.heading.startswith(CHALLENGE_HEADING):
            caption = after.take_first(CAPTION_WORDS)
            if caption:  # A result is shown only if the prose discusses it.
                return [_join(markdown_of(block), caption)]
        return []

    def _exercise_or_prose(self, index: int, block: Block) -> list[str]:
        if block.kind == "exercise" and self._is_exercise:
            return [_join(self._prose[0].take_first(CAPTION_WORDS), _outline(block.text))]
        if block.kind == "code":
            return [markdown_of(block)]
        if block.text.startswith(QUESTIONS) and not block.text.endswith("**"):
            if PREDICTION in block.text:  # It needs the sentences that set it up.
                return [self._before[index].take_last(CAPTION_WORDS), block.text]
            return [block.text]
        if _is_paragraph(block) and not self._is_exercise:
            sentences = self._prose[index]
            opens_section = index == 0 and not self._section.is_continued
            opening = sentences.take_first(PROSE_WORDS) if opens_section else ""
            return [opening, sentences.take_around_bold(PROSE_WORDS)]
        return []


def _split_list_or_table(text: str) -> list[str]:
    """Cut a list or a table into parts that fit on a slide. Each part of a table has the header."""
    rows = re.split(r"\n(?=- |\d\. |\|)", text)
    if text.startswith(TABLE):
        header, groups = rows[:2], group_by_length(rows[2:], TABLE_WORDS)
    else:
        header, groups = [], group_by_length(rows, LIST_WORDS)
    return ["\n".join(header + group) for group in groups]


def _outline(exercise: str) -> str:
    """Return the signatures in an exercise's cell, and its docstring if that is one line."""
    lines = re.findall(r'^(?:class .*| *def .*|    """.*""")$', exercise, re.MULTILINE)
    return markdown_of(Block("code", "\n".join(lines)))


def _is_paragraph(block: Block) -> bool:
    """Return whether a block is ordinary prose, from which slides may take sentences."""
    special = (*QUESTIONS, *LISTS, FORMULA, TABLE, "<details>", "```", *INSTRUCTIONS)
    return block.kind == "prose" and not block.text.startswith(special)


def _join(*paragraphs: str) -> str:
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph)
