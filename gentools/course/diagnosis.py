"""Turn an error that an answer raised into a message for the learner."""

import ast
import dis
import inspect
import linecache
import traceback
from types import FrameType
from typing import NamedTuple

from gentools.course.fake_device import WrongDevice

BLANK = "`raise NotImplementedError`"
LIBRARIES = {"gentools", "torch", "numpy", "scipy", "einops"}  # their code is not the learner's


class Failure(NamedTuple):
    """The outcome of an answer that raised an error."""

    message: str
    attempted: bool = True  # false if the handout's blank is unchanged
    missing_dependency: bool = False  # a library or a file, which another machine may have


def diagnose(error: BaseException, answer: object) -> Failure:
    """Return what to tell the learner about an `error` that was raised while `answer` ran."""
    frames = list(traceback.walk_tb(error.__traceback__))
    frame, line = frames[-1]
    if isinstance(error, NotImplementedError) and _is_learners(frame) and _is_at_a_raise(frame):
        return _unfinished(frame, line, answer)
    if isinstance(error, SystemExit):
        return Failure("Your code calls exit().")

    code = _last_line_of_the_learner(frames)
    where = f" at `{code[:100]}`" if code else ""
    if isinstance(error, WrongDevice):
        advice = "Make new tensors with `device=x.device`, or with a `_like` function."
        return Failure(f"On a GPU this would fail{where}: {error}. {advice}")
    message = f"Your code raised {type(error).__name__}{where}: {str(error)[:300]}"
    if "bitwise_xor" in message or "for ^" in message:
        message = f"In Python a power is written `**`, and `^` is something else. {message}"
    is_missing = isinstance(error, ModuleNotFoundError | FileNotFoundError)
    return Failure(message, missing_dependency=is_missing)


def _is_learners(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package not in LIBRARIES


def _last_line_of_the_learner(frames: list[tuple[FrameType, int]]) -> str:
    for frame, line in reversed(frames):
        if _is_learners(frame):
            return linecache.getline(frame.f_code.co_filename, line).strip()
    return ""


def _is_at_a_raise(frame: FrameType) -> bool:
    """Return whether a `raise` statement caused the error. Torch's C++ code raises it too."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] == "RAISE_VARARGS"


def _unfinished(frame: FrameType, line: int, answer: object) -> Failure:
    """Explain a `raise NotImplementedError` that is left from the handout."""
    raiser = frame.f_code.co_qualname
    own_name = getattr(inspect.unwrap(answer), "__qualname__", raiser)  # type: ignore[arg-type]
    is_in_the_answer = raiser == own_name or raiser.startswith(f"{own_name}.")
    if not is_in_the_answer:
        return Failure(f"It calls `{raiser}`, which still has the line {BLANK}.")
    if _has_other_code(frame, line):
        return Failure(f"It stops at the line {BLANK}. Your answer should replace that line.")
    return Failure(
        f"Not written yet. Replace the line {BLANK}, and run this cell again.", attempted=False
    )


def _has_other_code(frame: FrameType, line: int) -> bool:
    """Return whether the learner wrote anything in the block of the `raise` on this line."""
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except SyntaxError:
        return False
    in_the_handout = "'", '"', "super().__init__"  # how a docstring and the given call begin
    for node in ast.walk(tree):
        block = getattr(node, "body", None)
        if not isinstance(block, list):
            continue
        if any(isinstance(each, ast.Raise) and each.lineno == line for each in block):
            written = [each for each in block if not ast.unparse(each).startswith(in_the_handout)]
            return len(written) > 1
    return False
