"""What to tell a learner whose answer raised an error."""

import ast
import dis
import inspect
import linecache
import traceback
from types import FrameType
from typing import NamedTuple

from gentools.course.elsewhere import WrongDevice

BLANK = "`raise NotImplementedError`"
LIBRARIES = {"gentools", "torch", "numpy", "scipy", "einops"}


class Failure(NamedTuple):
    message: str
    attempted: bool = True
    lacks: bool = False  # a library or a file, which another machine may have


def diagnose(error: BaseException, answer: object) -> Failure:
    frames = list(traceback.walk_tb(error.__traceback__))
    frame, line = frames[-1]
    if isinstance(error, NotImplementedError) and _is_theirs(frame) and _raises_here(frame):
        return _unfinished(frame, line, answer)
    if isinstance(error, SystemExit):
        return Failure("Your code calls exit().")

    lines = (linecache.getline(f.f_code.co_filename, n) for f, n in frames[::-1] if _is_theirs(f))
    where = f" at `{text[:100]}`" if (text := next(lines, "").strip()) else ""
    if isinstance(error, WrongDevice):
        advice = "Make new tensors with `device=x.device`, or with a `_like` function."
        return Failure(f"On a GPU this would fail{where}: {error}. {advice}")
    said = f"Your code raised {type(error).__name__}{where}: {str(error)[:300]}"
    if "bitwise_xor" in said or "for ^" in said:
        said = f"In Python a power is written `**`, and `^` is something else. {said}"
    return Failure(said, lacks=isinstance(error, ModuleNotFoundError | FileNotFoundError))


def _is_theirs(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] not in LIBRARIES


def _raises_here(frame: FrameType) -> bool:
    """With a `raise` statement, and not inside torch, which has errors of the same type."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RAISE_VARARGS"


def _unfinished(frame: FrameType, line: int, answer: object) -> Failure:
    inner = frame.f_code.co_qualname
    own = getattr(inspect.unwrap(answer), "__qualname__", inner)  # type: ignore[arg-type]
    if not f"{inner}.".startswith(f"{own}."):
        return Failure(f"It calls `{inner}`, which still has the line {BLANK}.")
    if _has_company(frame, line):
        return Failure(f"It stops at the line {BLANK}. Your answer should replace that line.")
    return Failure(f"Not written yet. Replace the line {BLANK}, and run this cell again.", False)


def _has_company(frame: FrameType, line: int) -> bool:
    """Whether anything is written beside the statement on this line, in the same block."""
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except SyntaxError:
        return False
    for block in (getattr(node, "body", None) for node in ast.walk(tree)):
        if isinstance(block, list) and any(
            isinstance(each, ast.Raise) and each.lineno == line for each in block
        ):
            given = "'", '"', "super().__init__"
            return sum(not ast.unparse(each).startswith(given) for each in block) > 1
    return False
