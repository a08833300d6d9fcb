"""A lab's page of the website, in Markdown."""

from base64 import b64encode

from gentools_classroom.publishing.lesson import Block, Lesson

LINKS = (
    '<p><a class="md-button md-button--primary" href="../handouts/{lab}.ipynb" '
    'download="{lab}.ipynb" data-copy="{copy}">Download the handout</a> '
    '<a class="md-button" href="../slides/{lab}.html">Slides</a></p>'
)
NOT_STORED = "*Run this cell in the notebook to see what it shows.*"


def lab_page(lesson: Lesson, handout: bytes) -> str:
    title, *rest = map(markdown_of, lesson.blocks)
    links = LINKS.format(lab=lesson.name, copy=b64encode(handout).decode())
    return "\n\n".join([title, links, *rest])


def markdown_of(block: Block) -> str:
    return {
        "prose": block.text.replace("<details>", '<details markdown="1">'),
        "code": f"````python\n{block.text}\n````",
        "exercise": f"````{{ .python .exercise }}\n{block.text}\n````",
        "printed": f"````{{ .text .printed }}\n{block.text}\n````",
        "figure": f"![The figure that the code draws](../figures/{block.text})",
        "not-stored": NOT_STORED,
    }[block.kind]
