"""The order of this package's imports, and what a built distribution holds of it."""

import ast
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import gentools_classroom
from gentools._places import PACKAGE

CLASSROOM = Path(gentools_classroom.__file__).parent


def test_each_module_imports_only_those_that_the_docstring_lists_above_it():
    order = re.findall(r"^    (\w+)/? ", gentools_classroom.__doc__, re.MULTILINE)
    for path in CLASSROOM.rglob("*.py"):
        own = path.relative_to(CLASSROOM).parts[0].removesuffix(".py")
        if own == "__init__" or "node_modules" in path.parts:
            continue
        allowed = order[: order.index(own) + 1]
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("gentools_classroom"):
                assert node.module.split(".")[1] in allowed, path


@pytest.mark.slow
def test_the_wheel_and_the_sdist_have_the_templates_and_no_node_modules(tmp_path):
    checkout, copy = PACKAGE.parent, tmp_path / "copy"
    shutil.copytree(checkout / "classroom", copy / "classroom", ignore=lambda *_: ["node_modules"])
    credits = [*PACKAGE.glob("assets/*.md"), *PACKAGE.glob("assets/*.txt")]
    others = ["pyproject.toml", ".gitignore", "README.md", "LICENSE", "notebooks/README.md"]
    for path in [PACKAGE / "__init__.py", *credits, *(checkout / name for name in others)]:
        (copy / path.relative_to(checkout)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy / path.relative_to(checkout))
    installed = copy / CLASSROOM.relative_to(checkout) / "publishing/node_modules/katex"
    installed.mkdir(parents=True)
    (installed / "index.py").touch()

    subprocess.run([sys.executable, "-m", "hatchling", "build"], cwd=copy, check=True)
    with zipfile.ZipFile(next(copy.glob("dist/*.whl"))) as wheel:
        in_wheel = wheel.namelist()
    with tarfile.open(next(copy.glob("dist/*.tar.gz"))) as sdist:
        in_sdist = sdist.getnames()
    for names in (in_wheel, in_sdist):
        assert any(name.endswith("reports/templates/feedback.html") for name in names)
        assert not any("node_modules" in name for name in names)
