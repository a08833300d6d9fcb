"""Today's trainer beside the released one, on this machine."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from gentools._places import PACKAGE

PROGRAM = Path(__file__).with_name("twenty_steps.py")


def learned_by(root, folder):
    folder.mkdir()
    where = {"env": os.environ | {"PYTHONPATH": str(root)}, "cwd": folder}
    imported = "import gentools; print(gentools.__file__)"
    assert subprocess.check_output([sys.executable, "-c", imported], **where).startswith(
        bytes(root)
    )
    subprocess.run([sys.executable, PROGRAM, "learned.pt"], check=True, **where)
    return torch.load(folder / "learned.pt")


@pytest.mark.extended
def test_twenty_steps_of_each_objective_give_the_same_weights_bit_for_bit(package_at, tmp_path):
    now = learned_by(PACKAGE.parent, tmp_path / "now")
    then = learned_by(package_at("cbefa04"), tmp_path / "then")
    assert_close(now, then, atol=0, rtol=0, equal_nan=True)
