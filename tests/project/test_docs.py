"""The manual's examples run, its links lead somewhere, and it lists every setting."""

import re

import pytest

from gentools._places import PACKAGE
from gentools.training.settings import Settings

ROOT = PACKAGE.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("*/README.md")), *sorted(ROOT.glob("docs/*.md"))]
TEXT = {page: page.read_text(encoding="utf-8") for page in PAGES if page.parent.name[0] != "."}
EXAMPLES = [
    pytest.param(code, id=page.stem)
    for page, text in TEXT.items()
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, {})


def test_every_link_leads_to_a_file_and_a_heading():
    for page, text in TEXT.items():
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            assert target.exists(), f"{page.name} links to {path}"
            headings = re.findall(r"^#+ (.*)", TEXT.get(target, ""), re.MULTILINE)
            assert not anchor or anchor in [h.lower().replace(" ", "-") for h in headings], anchor


def test_every_setting_is_documented():
    text = TEXT[ROOT / "docs/training.md"]
    assert [name for name in Settings.model_fields if f"`{name}`" not in text] == []
