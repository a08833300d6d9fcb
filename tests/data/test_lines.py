import unicodedata

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gentools.data import lines, load_data, split_data
from gentools.data.lines import from_lines, lines_of, spelled_like, to_lines

NAMES = ["Zoë", "Ana María", " Bo", "李明", "=1+1"]
CLEAN = "\n".join(NAMES) + "\n"
SAVED = {
    "with a byte-order mark": CLEAN.encode("utf-8-sig"),
    "on Windows": CLEAN.replace("\n", "\r\n").encode(),
    "on an old Mac": CLEAN.replace("\n", "\r").encode(),
    "with no last newline": CLEAN.rstrip().encode(),
    "with blank lines and trailing spaces": CLEAN.replace("\n", " \t\n\n").encode(),
    "with accents apart": unicodedata.normalize("NFD", CLEAN).encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_it_is_really_saved_is_the_clean_one(tmp_path, how):
    (tmp_path / "names.TXT").write_bytes(SAVED[how])
    data = load_data(tmp_path / "names.TXT")
    assert lines_of(data) == NAMES and data.kind == "sequences"
    assert data.fingerprint() == from_lines(NAMES).fingerprint()


@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1), min_size=2))
@pytest.mark.slow
def test_any_lines_are_one_hot_and_come_back_from_any_part(texts):
    data = from_lines(texts)
    x, _ = data[:]
    assert x.shape == (len(texts), *data.shape) and torch.equal(
        x.sum(dim=1), torch.ones_like(x[:, 0])
    )
    assert to_lines(x, data.alphabet) == lines_of(data) == texts
    one, rest = split_data(data, 1, len(texts) - 1)
    assert one.shape == data.shape and sorted(lines_of(one) + lines_of(rest)) == sorted(texts)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"a\0b\0", "not UTF-8"),
        ("Zoë".encode("cp1252"), "not UTF-8"),
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (b"a\n\n" + b"b" * 257, "line 3 of .* 256 characters"),
        (("a" * 200 + "\n" + "\n".join(map(chr, range(0x4E00, 0x5000)))).encode(), "65,536"),
    ],
    ids=["UTF-16", "UTF-16 with no mark", "Latin", "empty", "blank", "long", "wide"],
)
def test_bad_text_is_refused_with_its_cause(tmp_path, content, said):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(ValueError, match=said):
        load_data(tmp_path / "a.txt")


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_LINES"])
def test_so_is_too_much_of_it(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(lines, limit, 2)
    (tmp_path / "a.txt").write_text("a\nb\nc")
    with pytest.raises(ValueError, match="limit"):
        load_data(tmp_path / "a.txt")


def test_other_lines_take_an_alphabet_only_if_they_fit_in_it():
    taught = from_lines(["abc", "cd"])
    fitted = spelled_like(from_lines(["db"]), taught)
    assert fitted.shape == taught.shape and to_lines(fitted[:][0], taught.alphabet) == ["db"]
    for misfit in from_lines(["abcd"]), from_lines(["x"]):
        with pytest.raises(ValueError, match="no longer than"):
            spelled_like(misfit, taught)


@pytest.mark.parametrize("joint", ["\n\ufeff", "\ufeff", "\r\n\x1a\ufeff"])
def test_files_that_were_joined_bring_no_marks_with_them(tmp_path, joint):
    (tmp_path / "a.txt").write_bytes(f"\ufeffone{joint}two\n".encode())
    assert lines_of(load_data(tmp_path / "a.txt")) == ["one", "two"]


@pytest.mark.parametrize("line", ["1.5e+00 -2.0e-01", "0.5,0.25", "12\t7", "0.5"])
def test_a_table_of_numbers_is_text_only_if_it_is_kept(tmp_path, line):
    (tmp_path / "a.txt").write_text("# x y\n" + f"{line}\n" * 4)
    with pytest.raises(ValueError, match="table of numbers"):
        load_data(tmp_path / "a.txt")
    assert lines_of(load_data(tmp_path / "a.txt", keep="a.txt"))[-1] == line


@pytest.mark.parametrize("line", ["07+05=012", "1234", "5 3 0 7", "1.2.2020", "10-4"])
def test_other_lines_of_digits_are_text(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"{line}\n" * 4)
    assert lines_of(load_data(tmp_path / "a.txt")) == [line] * 4
