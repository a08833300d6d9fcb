"""Marks and comments that a person writes in the by-hand sheet."""

import pytest


@pytest.fixture
def marked_once(quiz, grade):
    quiz.hand_in("ada.ipynb", "The variances add.", "I liked it.")
    assert grade(*quiz.arguments)["ada"]["score"] == ""
    return quiz


def feedback(folder):
    return (folder / "marks-feedback/ada.html").read_text(encoding="utf-8")


def test_a_mark_keeps_its_share_when_the_points_change(marked_once, grade, capsys):
    quiz = marked_once
    quiz.fill_in(0, mark="0.5")
    for points, score in [(5, "2.5"), (5, "2.5"), (0.2, "0.1"), (0, "0"), (1, "0.5")]:
        quiz.set_points(points)
        assert grade(*quiz.arguments)["ada"]["score"] == score
        assert (quiz.rows()[0]["mark"], quiz.rows()[0]["out_of"]) == ("0.5", "1")
        assert ("question 1: 0.5 out of 1" in capsys.readouterr().out) == (points != 1)


def test_a_mark_on_the_new_scale_needs_the_new_scale_beside_it(marked_once, grade, refusal):
    quiz = marked_once
    quiz.set_points(5)
    quiz.fill_in(0, mark="4")
    assert "If it is out of 5, also write that" in refusal(*quiz.arguments)
    quiz.fill_in(0, out_of="5")
    assert grade(*quiz.arguments)["ada"]["score"] == "4"


@pytest.mark.parametrize("mark", [".5", "0,50", "5E-01", "\uff10\uff0e\uff15"])
def test_a_mark_is_read_as_spreadsheets_and_keyboards_write_it(marked_once, grade, mark):
    marked_once.fill_in(0, mark=mark)
    assert grade(*marked_once.arguments)["ada"]["score"] == "0.5"


def test_a_row_without_a_mark_follows_the_rubric(marked_once, grade):
    marked_once.set_points(5)
    grade(*marked_once.arguments)
    assert marked_once.rows()[0]["out_of"] == "5"


def test_a_question_can_get_points_and_marks_at_once(marked_once, grade, refusal):
    quiz = marked_once
    quiz.fill_in(0, mark="1")
    quiz.fill_in(1, mark="2")
    assert "gives this question no points" in refusal(*quiz.arguments)
    quiz.set_points(1, 4)
    assert grade(*quiz.arguments)["ada"]["score"] == "3"
    assert quiz.rows()[1]["out_of"] == "4"


def test_every_comment_reaches_the_student_with_or_without_a_mark(marked_once, grade, tmp_path):
    quiz = marked_once
    assert "question 2" not in feedback(tmp_path)
    quiz.fill_in(0, comment="See me.")
    quiz.fill_in(1, comment="- Thanks, <Ada>.")
    grade(*quiz.arguments)
    assert "See me." in feedback(tmp_path) and "- Thanks, &lt;Ada&gt;." in feedback(tmp_path)

    grade(*quiz.arguments, "--no-explanations")
    assert "See me." not in feedback(tmp_path) and "Thanks" not in feedback(tmp_path)
    assert [row["comment"] for row in quiz.rows()] == ["See me.", "'- Thanks, <Ada>."]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"mark": "good"}, "row 2: the mark 'good' is not a number from 0 to 1"),
        ({"mark": "1,000"}, "is not a number from 0 to 1"),
        ({"mark": "1", "out_of": "one"}, "out_of is 'one'"),
        ({"mark": "1", "key": "v9-0"}, "not one that this gentools wrote"),
        ({"mark": "1", "key": ""}, "row 2 has no key"),
        ({"marker": "Bo"}, "the column 'marker' would be lost"),
        ({"Comment": "Good."}, "the column 'comment' would be lost"),
    ],
)
def test_a_faulty_sheet_is_refused(marked_once, refusal, cells, message):
    marked_once.fill_in(0, **cells)
    assert message in refusal(*marked_once.arguments)


def test_two_different_comments_on_one_reply_are_refused(marked_once, refusal):
    row = marked_once.rows()[0]
    marked_once.save([row | {"comment": "Good."}, row | {"comment": "Too short."}])
    assert "row 3: this reply has another mark or comment" in refusal(*marked_once.arguments)
