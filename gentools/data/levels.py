"""Scale values of any type to the grey levels 0 to 255, by one rule for a whole set."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gentools.data.hints import Hints


class Levels(NamedTuple):
    """The values that become black and white."""

    black: float
    white: float

    def to_bytes(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        """Scale the values to 0 to 255. Those beyond black or white are clipped."""
        above_black = (values.astype(np.float64) - self.black).astype(np.float32)
        scaled = above_black * (255 / (self.white - self.black))
        return scaled.clip(0, 255).round().astype(np.uint8)


SIXTEEN_BITS = Levels(0, 65_535)
USUAL_RANGES = (Levels(0, 1), Levels(-1, 1), Levels(0, 255), Levels(0, 4095), SIXTEEN_BITS)
FLOAT_RANGES = USUAL_RANGES[:3]
MOST_OVERSHOOT = 0.1  # Floats may pass either end of their range by this fraction of its width.


def nearly_fits(low: float, high: float, usual: Levels) -> bool:
    """Return whether values fill half of a range and pass it only slightly, as noisy ones do."""
    width = usual.white - usual.black
    overshoot = max(usual.black - low, high - usual.white)
    return overshoot <= MOST_OVERSHOOT * width and high - low >= width / 2


def value_range(values: NDArray[Any], place: object) -> Levels | None:
    """Return the least and the greatest value, or None for bytes, which need no scaling."""
    if values.dtype == np.uint8:
        return None
    found = Levels(float(values.min()), float(values.max()))
    if not np.isfinite(found).all():
        raise ValueError(f"{place} has values that are NaN or infinite")
    return found


def choose_levels(
    ranges: Sequence[Levels | None],
    hints: Hints,
    name: str,
    in_other_splits: Iterable[Levels | None] = (),
) -> Levels | None:
    """Choose black and white for a set whose parts have these `ranges` of values.

    The choice is the first usual range that holds every value and is at least a quarter filled.
    Floats may pass it slightly, and are then clipped. If there is no such range, the choice is the
    least and the greatest value. The other splits count too, so that one value means the same grey
    in all of them. A set of bytes needs no levels, and gets None.
    """
    if not any(ranges):
        if hints.levels:
            raise ValueError(f"the pictures in {name} are bytes already, so leave out --levels")
        return None
    if hints.levels:
        return Levels(*hints.levels)

    known = [each for each in [*ranges, *in_other_splits] if each is not None]
    low, high = min(each.black for each in known), max(each.white for each in known)
    levels = Levels(low, high if low < high else low + 1)
    has_fractions = low % 1 != 0 or high % 1 != 0
    for usual in USUAL_RANGES:
        is_filled = low == high or 4 * (high - low) >= usual.white - usual.black
        is_close = has_fractions and usual in FLOAT_RANGES and nearly_fits(low, high, usual)
        if is_close or (usual.black <= low and high <= usual.white and is_filled):
            levels = usual
            break
    hints.say(
        f"the values in {name} run from {low:g} to {high:g}, so {levels.black:g} is black and "
        f"{levels.white:g} is white in every picture; to choose, give --levels BLACK WHITE"
    )
    return levels
