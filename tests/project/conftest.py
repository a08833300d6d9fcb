import os
import subprocess
import sys

import pytest

from gentools._places import PACKAGE


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The environment variables under which Python finds a built wheel, not the checkout."""
    folder = tmp_path_factory.mktemp("installed")
    build = ["build", "--no-isolation", "--outdir", folder, PACKAGE.parent]  # by way of an sdist
    subprocess.run([sys.executable, "-m", *build], check=True)
    install = ["pip", "install", "--no-deps", "--no-index", "--target", folder / "site"]
    subprocess.run([sys.executable, "-m", *install, *folder.glob("*.whl")], check=True)
    return {**os.environ, "PYTHONPATH": str(folder / "site"), "GENTOOLS_PROFILE": "ci"}
