"""`gentools lab` puts the course in a folder for self-study, and opens it in JupyterLab."""

import os
import sysconfig
from argparse import ArgumentParser
from collections.abc import Collection
from pathlib import Path

from gentools._devices import pick_device
from gentools._places import ASSETS
from gentools.cli.parser import DEVICE_HELP
from gentools_classroom.handouts import enclosing_course, hand_out

try:
    from jupyterlab.labapp import LabApp
except ImportError:
    LabApp = None  # type: ignore[assignment,misc]

DEFAULT_FOLDER = Path("my-course")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the flags of the command. The folder and any unknown flags arrive as `words`."""
    parser.usage = "%(prog)s [DIR] [--device D] [JupyterLab's flags]"
    parser.epilog = (
        f"By default, DIR is the course folder that you are in, or else {DEFAULT_FOLDER}. "
        "Notebooks that are already there are not changed. Other flags, such as --no-browser or "
        "--port 8890, go to JupyterLab."
    )
    parser.set_defaults(words=[])
    parser.add_argument("--device", metavar="D", help=f"for the notebooks: {DEVICE_HELP}")


def run(words: list[str], device: str = "auto") -> None:
    """Write the notebooks that are missing, and run JupyterLab until the user stops it."""
    flags_without_value = ["no-browser"] if LabApp is None else LabApp.flags
    named_folder, jupyter_flags = _split_folder_from_flags(words, flags_without_value)
    if device != "auto":
        pick_device(device)  # This raises an error if there is no such device.
        os.environ["GENTOOLS_DEVICE"] = device

    folder = named_folder or enclosing_course(Path.cwd()) or DEFAULT_FOLDER
    notebooks = hand_out(folder.resolve())
    print(f"Your notebooks are in {folder}", flush=True)
    if LabApp is None:
        raise ValueError(
            "JupyterLab is not installed. Run `python -m pip install jupyterlab`, "
            "or open the notebooks in another editor."
        )
    _start_jupyterlab(notebooks[0], jupyter_flags)


def _start_jupyterlab(first_notebook: Path, user_flags: list[str]) -> None:
    # JupyterLab's terminals must find `gentools`. So it is put on the PATH, and the terminals do
    # not start a login shell, which could reset the PATH.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    terminal_settings = {}
    if os.name != "nt":
        terminal_settings["shell_command"] = [os.environ.get("SHELL") or "sh"]

    settings = {
        "ServerApp.root_dir": first_notebook.parent,
        "ServerApp.allow_root": True,  # A container often has no other user.
        "ServerApp.terminado_settings": terminal_settings,
        "LabApp.default_url": f"/lab/tree/{first_notebook.name}",
        "LabApp.app_settings_dir": ASSETS / "jupyterlab",  # With these, Markdown opens rendered.
    }
    our_flags = [f"--{name}={value}" for name, value in settings.items()]
    LabApp.launch_instance([*our_flags, *user_flags])


def _split_folder_from_flags(
    words: list[str], flags_without_value: Collection[str]
) -> tuple[Path | None, list[str]]:
    """Return the folder, which is the word that is neither a flag nor a value, and the flags."""
    folders, flags = [], []
    expects_value = False
    for word in words:
        is_flag = word.startswith("-")
        if is_flag or expects_value:
            flags.append(word)
        else:
            folders.append(word)
        expects_value = is_flag and "=" not in word and word.lstrip("-") not in flags_without_value

    if len(folders) > 1:
        raise ValueError(f"name one folder, not {' and '.join(folders)}; quote a name with spaces")
    if not folders:
        return None, flags
    return Path(folders[0]).expanduser(), flags
