"""A lab's slides, cut from its own sentences and figures.

A slide holds one formula, figure, result, question, term, list or exercise. The prose around it
is whole in the speaker's notes.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Template
from markdown import Markdown

from gentools_classroom.publishing.lesson import Block, Lesson
from gentools_classroom.publishing.pages import markdown_of
from gentools_classroom.publishing.sentences import Sentences, packed

MOST_WORDS, CAPTION_WORDS, LIST_WORDS, TABLE_WORDS = 55, 36, 66, 130
TASKS = ("### Exercise", "### Build")
PROMPTS = ("**Predict", "**Question", "**Try it")
FOR_THE_KEYBOARD = ("Find the fault", "For your own")
FORMULA, TABLE, LISTS = "$$", "|", ("- ", "1. ")
SUSPECT = re.compile(r"^def suspect_.*?(?=\n\n\n|\Z)", re.MULTILINE | re.DOTALL)
PAGE: Template = Template(Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True)
EXTENSIONS: dict[str, dict[str, object]] = {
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
    heading: str
    body: str
    notes: str = ""


@dataclass
class Section:
    heading: str
    resumed: bool = False  # after an exercise that broke into it
    blocks: list[Block] = field(default_factory=list)


def deck(lesson: Lesson) -> str:
    converter = Markdown(extensions=[*EXTENSIONS], extension_configs=EXTENSIONS)
    return PAGE.render(
        title=lesson.title,
        slides=slides_of(lesson),
        html=lambda text: converter.reset().convert(text),
    )


def slides_of(lesson: Lesson) -> list[Slide]:
    title, question, *blocks = lesson.blocks
    slides = [Slide("", f"{title.text}\n\n{question.text}")]
    for section in _sections(blocks):
        for block, bodies in zip(section.blocks, _bodies(section), strict=True):
            slides += [Slide(section.heading, body) for body in bodies if body]
            slides[-1].notes += f"{markdown_of(block)}\n\n" if block.kind == "prose" else ""
    return slides


def _sections(blocks: Iterable[Block]) -> Iterator[Section]:
    """Of the given code they keep only a fault to find."""
    main = section = Section("## In this lab")
    for block in blocks:
        if block.kind == "prose" and block.text.startswith("#"):
            yield section
            if block.text == "## The papers":
                return
            section = Section(block.text)
            main = section if block.text.startswith("## ") else main
        elif block.kind == "exercise":
            yield Section(section.heading, blocks=[*section.blocks, block])
            section = Section(main.heading, resumed=True)
        elif block.kind in ("prose", "figure", "printed"):
            section.blocks.append(block)
        elif block.kind == "code" and (fault := SUSPECT.search(block.text)):
            section.blocks.append(Block("code", fault[0]))
    yield section


def _bodies(section: Section) -> list[list[str]]:
    """The slides of each block. Formulas pick sentences first, and none is used twice."""
    blocks, is_task = section.blocks, section.heading.startswith(TASKS)
    prose = [Sentences(block.text if _is_paragraph(block) else "") for block in blocks]
    before, after = [Sentences(""), *prose], [*prose[1:], Sentences("")]
    bodies: list[list[str]] = [[] for _ in blocks]

    for i, block in enumerate(blocks):
        if block.text.startswith(FORMULA):
            lead, rest = before[i].take_last(CAPTION_WORDS), after[i].take_continuation()
            bodies[i] = [_joined(lead, block.text, rest)]
        elif block.text.startswith((TABLE, *LISTS)) and not is_task:
            first, *others = _in_parts(block.text)
            bodies[i] = [_joined(before[i].take_last(1), first), *others]

    for i, block in enumerate(blocks):
        if block.kind == "figure" and i > 0 and blocks[i - 1].kind == "figure":
            bodies[i] = [markdown_of(block), after[i].take_first(MOST_WORDS)]  # it is about both
        elif block.kind == "figure":
            caption = after[i].take_first(CAPTION_WORDS) or before[i].take_last(CAPTION_WORDS)
            bodies[i] = [_joined(markdown_of(block), caption)]
        elif block.kind == "printed" and not section.heading.startswith("## The challenge"):
            caption = after[i].take_first(CAPTION_WORDS)
            bodies[i] = [caption and _joined(markdown_of(block), caption)]

    for i, block in enumerate(blocks):
        if block.kind == "exercise" and is_task:
            bodies[i] = [_joined(prose[0].take_first(CAPTION_WORDS), _outline(block.text))]
        elif block.kind == "code":
            bodies[i] = [markdown_of(block)]
        elif block.text.startswith(PROMPTS) and not block.text.endswith("**"):
            setting = before[i].take_last(CAPTION_WORDS) if "**Predict" in block.text else ""
            bodies[i] = [setting, block.text]
        elif _is_paragraph(block) and not is_task:
            opens = i == 0 and not section.resumed
            bodies[i] = [prose[i].take_first(MOST_WORDS)] if opens else []
            bodies[i] += [prose[i].take_around_bold(MOST_WORDS)]
    return bodies


def _in_parts(text: str) -> list[str]:
    """A list, cut between its items, or a table, cut between its rows and with its head on each."""
    rows = re.split(r"\n(?=- |\d\. |\|)", text)
    head, words = (rows[:2], TABLE_WORDS) if text.startswith(TABLE) else ([], LIST_WORDS)
    return ["\n".join(head + part) for part in packed(rows[len(head) :], words)]


def _outline(exercise: str) -> str:
    """Its signatures, and its docstring if that is one line."""
    lines = re.findall(r'^(?:class .*| *def .*|    """.*""")$', exercise, re.MULTILINE)
    return markdown_of(Block("code", "\n".join(lines)))


def _is_paragraph(block: Block) -> bool:
    others = (*PROMPTS, *LISTS, FORMULA, TABLE, "<details>", "```", *FOR_THE_KEYBOARD)
    return block.kind == "prose" and not block.text.startswith(others)


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
