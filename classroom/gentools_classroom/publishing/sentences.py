"""Splits a paragraph of Markdown into sentences, so that slides can take whole ones from it."""

import re
from collections.abc import Iterable

# The space between the end of a sentence and the start of the next.
SENTENCE_BREAK = re.compile(r"(?:(?<=[.?!])|(?<=\.\))|(?<=\.\*\*)) (?=[A-Z*`$(])")
INLINE_FORMULA = re.compile(r"\$.*?\$")


class Sentences:
    """The sentences of a paragraph that no slide has used yet.

    Each `take` method removes the sentences that it returns. It takes as many as fit in `words`
    words, but it takes one sentence even if that is longer.
    """

    def __init__(self, paragraph: str) -> None:
        self.unused: list[str] = []
        for piece in SENTENCE_BREAK.split(paragraph):
            if self.unused and _is_unfinished(self.unused[-1]):
                self.unused[-1] += f" {piece}"
            elif piece:
                self.unused.append(piece)

    def take_first(self, words: int) -> str:
        """Take from the start. A sentence that ends in a colon is left for what it introduces."""
        complete = [sentence for sentence in self.unused if not sentence.endswith(":")]
        return self._take(0, _count_fitting(complete, words))

    def take_last(self, words: int) -> str:
        """Take from the end."""
        end = len(self.unused)
        return self._take(end - _count_fitting(self.unused[::-1], words), end)

    def take_continuation(self) -> str:
        """Take the rest of a sentence that a formula interrupted, like "where s is the score"."""
        if self.unused and self.unused[0][0].islower():
            return self._take(0, 1)
        return ""

    def take_around_bold(self, words: int) -> str:
        """Take the first sentence with bold text, then what fits before it, and then after it."""
        for end, sentence in enumerate(self.unused, start=1):
            if "**" in sentence:
                start = end - _count_fitting(self.unused[:end][::-1], words)
                return self._take(start, start + _count_fitting(self.unused[start:], words))
        return ""

    def _take(self, start: int, end: int) -> str:
        taken = self.unused[start:end]
        del self.unused[start:end]
        return " ".join(taken)


def group_by_length(pieces: Iterable[str], words: int) -> list[list[str]]:
    """Put consecutive pieces into groups of up to `words` words. A longer piece stands alone."""
    groups: list[list[str]] = []
    for piece in pieces:
        if groups and sum(_length(each) for each in [*groups[-1], piece]) <= words:
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return groups


def _count_fitting(sentences: list[str], words: int) -> int:
    """Return how many sentences from the start fit in `words` words, but at least one."""
    if not sentences:
        return 0
    return len(group_by_length(sentences, words)[0])


def _length(text: str) -> int:
    """Count the words. A formula counts as one word, and one more for every ten characters."""
    extra = sum(len(formula) // 10 for formula in INLINE_FORMULA.findall(text))
    return len(INLINE_FORMULA.sub("x", text).split()) + extra


def _is_unfinished(text: str) -> bool:
    """Return whether the text ends inside brackets, bold text, code or a formula."""
    if text.count("(") > text.count(")"):
        return True
    return any(text.count(delimiter) % 2 == 1 for delimiter in ("**", "$", "`"))
