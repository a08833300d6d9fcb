"""A bundle for Gradescope, built by otter-grader. It carries this version of gentools inside."""

import json
import subprocess
import sys
import tempfile
import zipfile
from importlib.metadata import requires
from pathlib import Path

import yaml

from gentools._files import atomic_write
from gentools._places import ASSETS, PACKAGE
from gentools_classroom.grading.rubric import Rubric
from gentools_classroom.questions import is_question

TEST = """\
from otter.test_files import test_case

OK_FORMAT = False
name = {name!r}


@test_case(points={points!r})
def test(verdicts):
    right, message = verdicts[name]
    assert right, message
"""
CONFIG = {
    "plugins": ["gentools_classroom.grading.otter_plugin.Marker"],
    "show_hidden": True,  # once the grades are published
    "force_public_test_summary": False,  # which would show every verdict at once
}
FROM_CONDA = ["pytorch-cpu", "torchvision"]  # pip's torch would bring gigabytes of CUDA


def write_bundle(path: Path, rubric: Rubric) -> None:
    """For the exercises of a rubric's one lab. Written questions are left to Gradescope's own."""
    (lab,) = rubric.labs
    exercises = {item.name: item.points for item in rubric.items if not is_question(item.name)}
    if not exercises:
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, points in exercises.items():
            atomic_write(
                folder / "tests" / f"{name}.py", TEST.format(name=name, points=points).encode()
            )
        needed = [line for line in requires("gentools-diffusion") or [] if ";" not in line]
        from_pip = [line for line in needed if not line.startswith(("torch>", "torchvision>"))]
        (folder / "requirements.txt").write_text("\n".join(from_pip))
        (folder / "environment.yml").write_text(yaml.safe_dump({"dependencies": FROM_CONDA}))
        (folder / "otter_config.json").write_text(json.dumps(CONFIG))
        generate = "from otter.generate import main; main()"
        made = subprocess.run(
            [sys.executable, "-c", generate], cwd=folder, capture_output=True, text=True
        )
        if made.returncode:
            raise ValueError(f"otter-grader could not build {path.name}: {made.stderr[-300:]}")

        own = rubric.own_for(lab)
        inside = own and f"own/{Path(own).name}"  # under the name by which notebooks import it
        bundled = rubric.model_copy(update={"exercises": inside, "labs": {lab: exercises}})
        bundled.write(folder / "rubric.yaml")
        with zipfile.ZipFile(folder / "autograder.zip", "a", zipfile.ZIP_DEFLATED) as bundle:
            bundle.write(folder / "rubric.yaml", "rubric.yaml")
            if own:
                bundle.write(own, inside)
            for module in sorted(PACKAGE.rglob("*.py")):
                if ASSETS not in module.parents:
                    bundle.write(module, module.relative_to(PACKAGE.parent))
        atomic_write(path, (folder / "autograder.zip").read_bytes())
