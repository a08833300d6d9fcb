"""An exercise: one formula, the ways that it goes wrong, and how to tell them apart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

Answer = Callable[..., Tensor]
CASES = 3  # sets of inputs, so that no answer is right by luck


class Verdict(NamedTuple):
    right: bool
    message: str


@dataclass(frozen=True)
class Exercise:
    """`inputs` draws tiny arguments. `mistakes` maps each explanation to the code that earns it."""

    solution: Answer
    inputs: Callable[[torch.Generator], Sequence[Tensor]]
    mistakes: Mapping[str, Answer]
    hints: Sequence[str]

    def judge(self, answer: Answer) -> Verdict:
        """Compare what `answer` computes, not how it is written, with the solution."""
        try:
            results = self._results(answer)
        except NotImplementedError:
            return Verdict(False, "Not written yet. Fill in the function and run this cell again.")
        except Exception as error:  # a learner's error is feedback, and must not stop the notebook
            return Verdict(False, f"Your function raised {type(error).__name__}: {error}")

        expected = self._results(self.solution)
        for result, wanted in zip(results, expected, strict=True):
            if not isinstance(result, Tensor):
                got = "nothing; is `return` missing?" if result is None else type(result).__name__
                return Verdict(False, f"It should return a tensor, but it returns {got}")
            if result.shape != wanted.shape:
                shapes = f"{tuple(wanted.shape)}, but it has {tuple(result.shape)}"
                return Verdict(False, f"The result should have shape {shapes}.")

        if _agree(results, expected):
            return Verdict(True, "Correct.")
        if not _agree(results, self._results(answer)):
            return Verdict(False, "This draws random numbers of its own. Use only its arguments.")
        for explanation, mistake in self.mistakes.items():
            if _agree(results, self._results(mistake)):
                return Verdict(False, explanation)
        return Verdict(False, "The shape is right, but the numbers are not.")

    def _results(self, answer: Answer) -> list[Tensor]:
        """Each call gets fresh copies of the same inputs, so changing them in place is harmless."""
        return [answer(*self.inputs(torch.Generator().manual_seed(case))) for case in range(CASES)]


def _agree(these: Sequence[Tensor], those: Sequence[Tensor]) -> bool:
    return all(
        torch.allclose(a.double(), b.double(), rtol=1e-4, atol=1e-5, equal_nan=True)
        for a, b in zip(these, those, strict=True)
    )
