"""`gentools lab`."""

import os
import sysconfig
from argparse import ArgumentParser
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path

from gentools._devices import pick_device
from gentools._places import ASSETS
from gentools.cli.parser import DEVICE_HELP
from gentools_classroom.handouts import course_around, hand_out

try:
    from jupyterlab.labapp import LabApp
except ImportError:
    LabApp = None  # type: ignore[assignment,misc]


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [DIR] [--device D] [JupyterLab's flags]"
    parser.epilog = (
        "DIR is by default the course folder that you are in, or else my-course. Notebooks "
        "already there are left as they are. Other flags, such as --no-browser or --port 8890, "
        "go to JupyterLab."
    )
    parser.set_defaults(words=[])
    parser.add_argument("--device", metavar="D", help=f"for the notebooks: {DEVICE_HELP}")


def run(words: list[str], device: str = "auto") -> None:
    named, flags = _folder_and_flags(words, ["no-browser"] if LabApp is None else LabApp.flags)
    if device != "auto":
        pick_device(device)
        os.environ["GENTOOLS_DEVICE"] = device
    folder = named or course_around(Path.cwd()) or Path("my-course")
    notebooks = hand_out(folder.resolve())
    print(f"Your notebooks are in {folder}", flush=True)
    if LabApp is None:
        raise ValueError(
            "JupyterLab is not installed. Run `python -m pip install jupyterlab`, "
            "or open the notebooks in another editor."
        )

    # So that its terminals find `gentools`. They get no login shell, which could reset the PATH.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    shell = {} if os.name == "nt" else {"shell_command": [os.environ.get("SHELL") or "sh"]}
    ours = {
        "ServerApp.root_dir": notebooks[0].parent,
        "ServerApp.allow_root": True,  # containers often have no other user
        "ServerApp.terminado_settings": shell,
        "LabApp.default_url": f"/lab/tree/{notebooks[0].name}",
        "LabApp.app_settings_dir": ASSETS / "jupyterlab",  # which shows Markdown rendered
    }
    LabApp.launch_instance([*(f"--{name}={value}" for name, value in ours.items()), *flags])


def _folder_and_flags(words: list[str], switches: Collection[str]) -> tuple[Path | None, list[str]]:
    """The folder is the one word that is neither a flag nor the value of one."""
    folders: list[str] = []
    flags: list[str] = []
    for before, word in pairwise(["", *words]):
        is_value = (
            before.startswith("-") and "=" not in before and before.lstrip("-") not in switches
        )
        (flags if word.startswith("-") or is_value else folders).append(word)
    if len(folders) > 1:
        raise ValueError(f"name one folder, not {' and '.join(folders)}; quote a name with spaces")
    return Path(folders[0]).expanduser() if folders else None, flags
