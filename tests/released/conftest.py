import shutil
import subprocess

import pytest

from gentools._places import PACKAGE


@pytest.fixture(scope="session")
def package_at(tmp_path_factory):
    """A function from a commit to a folder that holds the package as it was then."""

    def unpack(commit):
        folder = tmp_path_factory.mktemp("release")
        archive = ["git", "archive", "--output", folder / "release.tar", commit, "gentools"]
        if not shutil.which("git") or subprocess.run(archive, cwd=PACKAGE.parent).returncode:
            pytest.skip(f"needs git, and a clone whose history holds {commit}")
        shutil.unpack_archive(folder / "release.tar", folder)
        return folder

    return unpack


@pytest.fixture(scope="session")
def release(package_at):
    """The first release."""
    return package_at("fc9fb5b")
