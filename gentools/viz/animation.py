"""A film of noise turning into pictures."""

import io
from collections.abc import Iterable
from pathlib import Path

from gentools._files import atomic_write
from gentools.diffusion import State
from gentools.viz.pictures import image_grid

DENOISING_MS, PAUSE_MS = 2400, 2000
SHORTEST_FRAME_MS = 20  # browsers slow down anything faster


def save_animation(
    path: str | Path, states: Iterable[State], columns: int | None = None, *, zoom: int = 1
) -> None:
    """Write a trajectory as a GIF that loops, resting on the finished pictures."""
    frames = [image_grid(state.x, columns, zoom=zoom) for state in states]
    if not frames:
        raise ValueError("this trajectory is used up; make a new one, or keep it in a list")
    durations = [max(DENOISING_MS // len(frames), SHORTEST_FRAME_MS)] * len(frames)
    durations[-1] = PAUSE_MS
    buffer = io.BytesIO()
    # Pillow's optimiser would shift a few grey levels.
    frames[0].save(
        buffer,
        "GIF",
        save_all=True,
        append_images=frames[1:],
        duration=durations,
        loop=0,
        optimize=False,
    )
    atomic_write(Path(path), buffer.getvalue())
