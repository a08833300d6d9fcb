"""Proof that the notebook runner can fail."""

import subprocess
import sys
from pathlib import Path

import pytest

BROKEN = Path(__file__).with_name("broken.ipynb")


@pytest.mark.extended
def test_a_false_claim_a_changed_number_and_a_failing_widget_each_fail():
    flags = ["--nbval-lax", "--nbval-current-env", "-p", "no:cacheprovider"]
    result = subprocess.run([sys.executable, "-m", "pytest", *flags, BROKEN], capture_output=True)
    assert result.returncode == 1 and b"3 failed, 1 passed" in result.stdout
