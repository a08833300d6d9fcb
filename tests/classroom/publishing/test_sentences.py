import pytest
from hypothesis import given
from hypothesis import strategies as st

from gentools_classroom.publishing.sentences import Sentences

WHOLE = [
    "**Bold. Still bold.**",
    "It is $a. B$ at 0.5, e.g. here.",
    "(One aside. Two.)",
    "Call `f(). G` now!",
    "Why a **term**?",
]


@given(st.lists(st.sampled_from(WHOLE), max_size=8), st.integers(1, 20))
def test_no_sentence_is_cut_lost_or_used_twice(sentences, words):
    paragraph = Sentences(" ".join(sentences))
    assert paragraph.unused == sentences
    last, first = paragraph.take_last(words), paragraph.take_first(words)
    assert " ".join(filter(None, [first, *paragraph.unused, last])) == " ".join(sentences)


@pytest.mark.parametrize(
    ("words", "taken"),
    [(1, "A **term**."), (4, "Then this. A **term**."), (7, "First. Then this. A **term**. Last.")],
)
def test_a_term_keeps_the_sentences_that_lead_to_it(words, taken):
    assert Sentences("First. Then this. A **term**. Last.").take_around_bold(words) == taken
