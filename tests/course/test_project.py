"""Each brief, moved as the project's handout says, makes a whole study."""

import math

import nbformat
import pytest
from matplotlib import pyplot
from scipy import stats

from gentools import course
from gentools._places import NOTEBOOKS

CELLS = nbformat.read(NOTEBOOKS / "20_project.ipynb", 4).cells
SECTION_8 = next(i for i, cell in enumerate(CELLS) if "## 8. Six briefs" in cell.source)
TEMPLATE, BRIEFS = (
    [cell.source for cell in cells if cell.cell_type == "code"]
    for cells in (CELLS[2:SECTION_8], CELLS[SECTION_8:])
)


@pytest.mark.extended
@pytest.mark.parametrize("number", range(1, 7))
def test_a_brief_reaches_an_interval_that_is_scipys(
    number, tmp_path, monkeypatch, quick_classifier
):
    monkeypatch.setattr(course, "expect", lambda *_: None)  # a student rewrites those
    monkeypatch.setattr(pyplot, "show", pyplot.close)
    names = {"RUNS": tmp_path, "by_profile": lambda ci, **_: {60: 2, 100: 70}[ci]}
    for source in TEMPLATE:
        exec(BRIEFS[number - 1] if "study = Study(" in source else source, names)

    baseline, changed = (names["values"](arm).double() for arm in names["study"].arms)
    assert len(baseline) == 3 and "without labels" not in names["results"]
    assert math.isfinite(names["values"]("real").mean()) and len(names["measures"]) >= 3
    half = stats.t.ppf(0.975, 2) * stats.sem(baseline - changed)
    assert names["margin"].item() == pytest.approx(half, rel=1e-2)
