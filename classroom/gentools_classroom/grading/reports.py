"""The files that marking writes. None replaces a file that marking did not write."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from gentools._files import atomic_write
from gentools_classroom.grading import pages
from gentools_classroom.grading.gradebook import STATUS
from gentools_classroom.grading.marking import Sheet
from gentools_classroom.grading.rubric import Item, Rubric
from gentools_classroom.grading.tables import as_text, csv_text, written
from gentools_classroom.questions import is_question

HEADER = re.compile(rb'(\xef\xbb\xbf)?"?student\W+score\W+out_of\b')


class Reports:
    def __init__(self, out: Path) -> None:
        """`out` is the CSV file of marks, and the others lie beside it."""
        endings = "feedback", "summary.html", "by-hand.csv", "gradebook.csv"
        self.paths = out, *(out.with_name(f"{out.stem}-{ending}") for ending in endings)
        self.marks, self.feedback, self.summary, self.by_hand, self.gradebook = self.paths

    def require_free(self, students: Iterable[str]) -> None:
        own = self.marks, self.summary, self.gradebook, *self._pages(students)
        for path in own:
            if path.exists() and not self._is_ours(path):
                raise ValueError(f"{path} is not from an earlier marking. Choose another --out.")
        for folder in (self.feedback, *self.feedback.parents):
            if folder.is_file():
                raise ValueError(f"{folder} is a file, and no folder. Choose another --out.")

    def write(
        self,
        sheets: Sequence[Sheet],
        rubric: Rubric,
        lists: Mapping[str, list[str]],
        explain: bool,
        by_hand: str | None,
        gradebook: str | None,
    ) -> None:
        paths = self._pages(sheet.work.name for sheet in sheets)
        links = [quote(f"{self.feedback.name}/{path.name}") for path in paths]
        texts = {self.by_hand: by_hand, self.gradebook: gradebook}
        texts |= {p: pages.feedback(x, rubric, explain) for p, x in zip(paths, sheets, strict=True)}
        texts[self.summary] = pages.summary(sheets, rubric, links, lists)
        texts[self.marks] = _marks(sheets, rubric)
        for page in self.feedback.glob("*.html"):
            if page not in texts and self._is_ours(page):
                page.unlink()
        for path, text in texts.items():
            if text is None:
                path.unlink(missing_ok=True)
            else:
                atomic_write(path, text.encode(errors="replace"))

    def _pages(self, students: Iterable[str]) -> list[Path]:
        """Names that every system allows, and that differ even where case does not count."""
        names: dict[str, str] = {}
        for student in students:
            name = stem = re.sub(r"[^\w-]+", "_", student)[:60].strip("_-") or "student"
            copies = 1
            while name.casefold() in names:
                name = f"{stem}-{(copies := copies + 1)}"
            names[name.casefold()] = f"{name}.html"
        return [self.feedback / name for name in names.values()]

    def _is_ours(self, path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(2**16)
        if path == self.gradebook:
            return STATUS.encode() in start.partition(b"\n")[0]
        return bool(HEADER.match(start)) if path == self.marks else pages.is_ours(start)


def _marks(sheets: Sequence[Sheet], rubric: Rubric) -> str:
    def cell(sheet: Sheet, item: Item) -> str:
        waiting = "unmarked" if is_question(item.name) else "unjudged"
        return waiting if (points := sheet.points(item)) is None else written(points)

    any_late = any(sheet.work.late for sheet in sheets)
    titles = [as_text(item.title) for item in rubric.marked]
    rows = [["student", "score", "out_of", *titles, *["late"] * any_late]]
    for sheet in sheets:
        score = "" if sheet.score is None else written(sheet.score)
        cells = [cell(sheet, item) for item in rubric.marked]
        late = ["late" * sheet.work.late] * any_late
        rows.append([as_text(sheet.work.name), score, written(rubric.total), *cells, *late])
    return csv_text(rows)
