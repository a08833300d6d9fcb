"""Where the notebooks keep their runs."""

import os
import sys
from pathlib import Path

DRIVE = Path("/content/drive")


def runs_folder(*, drive: bool = False) -> Path:
    """`GENTOOLS_RUNS`, or `runs`. With `drive` on Colab, a folder that outlives a disconnect."""
    if drive and "google.colab" in sys.modules:
        sys.modules["google.colab"].drive.mount(str(DRIVE))
        return DRIVE / "MyDrive" / "gentools-runs"
    return Path(os.environ.get("GENTOOLS_RUNS") or "runs").expanduser()
