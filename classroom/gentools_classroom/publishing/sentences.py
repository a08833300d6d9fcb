"""A paragraph of Markdown, from which slides take whole sentences."""

import re
from collections.abc import Iterable

SENTENCE_END = re.compile(r"(?:(?<=[.?!])|(?<=\.\))|(?<=\.\*\*)) (?=[A-Z*`$(])")


class Sentences:
    """Each `take` removes what it returns: up to so many words, but never less than a sentence."""

    def __init__(self, paragraph: str) -> None:
        self.left: list[str] = []
        for piece in filter(None, SENTENCE_END.split(paragraph)):
            if self.left and _is_open(self.left[-1]):
                self.left[-1] += f" {piece}"
            else:
                self.left.append(piece)

    def take_first(self, words: int) -> str:
        """But not a sentence that ends in a colon, and so belongs to what comes next."""
        whole = [each for each in self.left if not each.endswith(":")]
        return self._take(0, _fitting(whole, words))

    def take_last(self, words: int) -> str:
        return self._take(len(self.left) - _fitting(self.left[::-1], words), len(self.left))

    def take_continuation(self) -> str:
        """The end of a sentence that a formula broke into, such as "where s is the score"."""
        return self._take(0, sum(each[0].islower() for each in self.left[:1]))

    def take_around_bold(self, words: int) -> str:
        """The first sentence with bold type, then what fits before it, and then after it."""
        for end, sentence in enumerate(self.left, start=1):
            if "**" in sentence:
                start = end - _fitting(self.left[:end][::-1], words)
                return self._take(start, start + _fitting(self.left[start:], words))
        return ""

    def _take(self, start: int, end: int) -> str:
        taken, self.left[start:end] = self.left[start:end], []
        return " ".join(taken)


def packed(pieces: Iterable[str], words: int) -> list[list[str]]:
    """Pieces in runs of up to so many words. A longer piece is a run by itself."""
    runs: list[list[str]] = []
    for piece in pieces:
        if runs and sum(map(_length, [*runs[-1], piece])) <= words:
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return runs


def _fitting(sentences: list[str], words: int) -> int:
    return len(packed(sentences, words)[0]) if sentences else 0


def _length(text: str) -> int:
    """In words. A formula counts as one, and one more for every ten characters."""
    formulas = re.findall(r"\$.*?\$", text)
    return len(re.sub(r"\$.*?\$", "x", text).split()) + sum(len(x) // 10 for x in formulas)


def _is_open(text: str) -> bool:
    """A full stop inside brackets, bold type, code or a formula ends no sentence."""
    return text.count("(") > text.count(")") or any(text.count(x) % 2 for x in ("**", "$", "`"))
