"""A lab is a solved notebook: one of the course's, or an instructor's own."""

import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from gentools._places import NOTEBOOKS
from gentools.course.handouts import SOLUTION
from gentools.grading.statements import statements_in


class Lab(NamedTuple):
    name: str
    solved: bytes
    exercises: dict[str, int]  # the cell of each

    @classmethod
    def read(cls, path: Path, known: Collection[str]) -> Self:
        solved = path.read_bytes()
        exercises: dict[str, int] = {}
        try:
            cells = code_cells(json.loads(solved))
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{path} is not a whole Jupyter notebook") from None
        for number, source in cells.items():
            if any(f"{end} SOLUTION" in SOLUTION.sub("", source) for end in ("BEGIN", "END")):
                raise ValueError(
                    f"{path.name}, cell {number + 1}: an answer would leak. Put it between "
                    "two lines that say only # BEGIN SOLUTION and # END SOLUTION."
                )
            if SOLUTION.search(source):
                defined = [n for s in statements_in(source) if s.kind != "import" for n in s.binds]
                if not (names := [name for name in defined if name in known]):
                    raise ValueError(
                        f"{path.name}, cell {number + 1}: no exercise has the name of this "
                        "function.\nFor exercises of your own, pass their file with --exercises."
                    )
                exercises |= dict.fromkeys(names, number)
        if not exercises:
            raise ValueError(f"{path.name} has no # BEGIN SOLUTION; give the solved notebook")
        return cls(path.stem, solved, exercises)


def a_point_each(labs: Iterable[Lab]) -> dict[str, dict[str, float]]:
    return {lab.name: dict.fromkeys(lab.exercises, 1.0) for lab in labs}


def code_cells(notebook: Any) -> dict[int, str]:
    cells = enumerate(notebook["cells"])
    return {
        number: "".join(cell["source"]) for number, cell in cells if cell["cell_type"] == "code"
    }


def find_notebooks(asked: Sequence[str]) -> list[Path]:
    """Files, or the course's notebooks by name or number. With none asked for, the whole course."""
    course = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    if not asked:
        return list(course.values())
    files = ((name, Path(name).expanduser()) for name in asked)
    return [file if file.is_file() else course[find_lab(name, course)] for name, file in files]


def find_lab(asked: str, names: Collection[str]) -> str:
    """`4`, `04`, `ddpm_mnist` and `04_ddpm_mnist.ipynb` all name one lab."""
    for name in names:
        number, _, topic = name.partition("_")
        if asked.removesuffix(".ipynb").zfill(2) in (name.zfill(2), number, topic):
            return name
    raise ValueError(f"there is no notebook {asked!r}; choose from {', '.join(names)}")
