"""`gentools lab`."""

from pathlib import Path

from gentools.course.handouts import hand_out


def run(folder: Path, jupyter_flags: list[str]) -> None:
    notebooks = hand_out(folder.resolve())
    print(f"Your notebooks are in {folder}", flush=True)
    try:
        from jupyterlab.labapp import LabApp
    except ImportError:
        raise ValueError(
            "JupyterLab is not installed. Run `python -m pip install jupyterlab`, "
            "or open the notebooks in another editor."
        ) from None

    # Containers often have no user but root, whom Jupyter turns away unless told not to.
    LabApp.launch_instance(
        [
            f"--ServerApp.root_dir={notebooks[0].parent}",
            f"--LabApp.default_url=/lab/tree/{notebooks[0].name}",
            "--ServerApp.allow_root=True",
            *jupyter_flags,
        ]
    )
