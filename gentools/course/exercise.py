"""An exercise: one formula, the ways that it goes wrong, and how to tell them apart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

Answer = Callable[..., Any]
CASES = 3  # sets of inputs, so that no answer is right by luck


class Verdict(NamedTuple):
    right: bool
    message: str


@dataclass(frozen=True)
class Exercise:
    """`inputs` draws tiny arguments. `mistakes` maps each explanation to the code that earns it.

    What counts is what an answer returns, unless `observe` looks at its effect instead.
    """

    solution: Answer
    inputs: Callable[[torch.Generator], Sequence[Any]]
    mistakes: Mapping[str, Answer]
    hints: Sequence[str]
    observe: Callable[..., Any] = lambda answer, *inputs: answer(*inputs)

    @property
    def name(self) -> str:
        return self.solution.__name__

    def judge(self, answer: Answer, seed: int = 0) -> Verdict:
        """Compare what `answer` computes, not how it is written, with the solution.

        Learners see the inputs of seed 0, and marking uses those of another.
        """
        try:
            results, again = self._results(answer, seed), self._results(answer, seed)
        except NotImplementedError:
            return Verdict(False, "Not written yet. Fill in the function and run this cell again.")
        except Exception as error:  # a learner's error is feedback, and must not stop the notebook
            return Verdict(False, f"Your function raised {type(error).__name__}: {error}")

        for result in results:
            if not isinstance(result, Tensor):
                got = "nothing; is `return` missing?" if result is None else type(result).__name__
                return Verdict(False, f"It should return a tensor, but it returns {got}")
            if result.is_complex():
                return Verdict(False, "The result is a complex number. Take its `.real` part.")

        expected = self._results(self.solution, seed)
        if _agree(results, expected):
            return Verdict(True, "Correct.")
        if not _agree(results, again):
            return Verdict(False, "This draws random numbers of its own. Use only its arguments.")
        for explanation, mistake in self.mistakes.items():
            if _agree(results, self._results(mistake, seed)):
                return Verdict(False, explanation)
        for result, wanted in zip(results, expected, strict=True):
            if result.shape != wanted.shape:
                shapes = f"{tuple(wanted.shape)}, but it has {tuple(result.shape)}"
                return Verdict(False, f"The result should have shape {shapes}.")
        return Verdict(False, "The shape is right, but the numbers are not.")

    def _results(self, answer: Answer, seed: int) -> list[Any]:
        """Each call gets fresh copies of the same inputs, so changing them in place is harmless."""
        generators = (torch.Generator().manual_seed(CASES * seed + case) for case in range(CASES))
        results = [self.observe(answer, *self.inputs(generator)) for generator in generators]
        numbers = int, float, np.number, np.ndarray
        return [torch.as_tensor(each) if isinstance(each, numbers) else each for each in results]


def _agree(these: Sequence[Tensor], those: Sequence[Tensor]) -> bool:
    def close(a: Tensor, b: Tensor) -> bool:
        a, b = a.detach().double(), b.detach().double()
        slack = 1e-5 * float(b.nan_to_num(0, 0, 0).abs().max()) if b.numel() else 0
        return a.shape == b.shape and torch.allclose(a, b, rtol=1e-4, atol=slack, equal_nan=True)

    return all(close(a, b) for a, b in zip(these, those, strict=True))
