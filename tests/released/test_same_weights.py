"""Today's trainer beside the released one, on this machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from gentools._places import PACKAGE

RELEASE = "fc9fb5b"


@pytest.mark.slow
def test_twenty_steps_give_the_same_weights_bit_for_bit(tmp_path):
    archive = ["git", "archive", "--output", tmp_path / "release.tar", RELEASE, "gentools"]
    if not shutil.which("git") or subprocess.run(archive, cwd=PACKAGE.parent).returncode:
        pytest.skip(f"needs git, and a clone whose history holds {RELEASE}")
    shutil.unpack_archive(tmp_path / "release.tar", tmp_path)

    def learned(root):
        def python(*arguments):
            env = os.environ | {"PYTHONPATH": str(root)}
            return subprocess.check_output(
                [sys.executable, *arguments], env=env, cwd=tmp_path / "w"
            )

        assert python("-c", "import gentools; print(gentools.__file__)").startswith(bytes(root))
        python(Path(__file__).with_name("twenty_steps.py"), "learned.pt")
        return torch.load(tmp_path / "w/learned.pt")

    (tmp_path / "w").mkdir()
    assert_close(learned(PACKAGE.parent), learned(tmp_path), atol=0, rtol=0, equal_nan=True)
