"""The CSV reader and the walker of folders and archives, which the whole project shares."""

import io
import subprocess
import sys
import tarfile
import zipfile

import pytest

from gentools._tables import parse_table, read_table
from gentools.data.containers import Folder, entry_at, is_archive, opened

SAVED = {
    "plain": 'id,note\n007,"a, b"\n8,\n',
    "semicolons": "id;note\r\n007;a, b\r\n8;\r\n",
    "tabs": "id\tnote\n007\ta, b\n8\n",
    "titled": "\ufeffsep=;\nMy notes;\n;\n\nid;note\n007;a, b\n;\n8;\n",
    "margins": ',id, note ,\n, 007 , "a, b",\n,8,,\n',
    "joined": 'id,note\n007,"a, b"\n\ufeffid,note\n8,',
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_is_the_same_however_it_was_saved(tmp_path, form):
    (tmp_path / "a.csv").write_bytes(SAVED[form].encode())
    table = read_table(tmp_path / "a.csv")
    assert table.header == ["id", "note"]
    assert [row.cells for row in table.rows] == [["007", "a, b"], ["8", ""]]


def test_rows_know_their_lines_and_their_numbers_in_a_spreadsheet():
    table = parse_table('Notes, 2024\n\nID,note\n1,"two\nlines"\n2,b\n', "a", {"id"}.issubset)
    assert [(row.line, row.number) for row in table.rows] == [(4, 4), (6, 5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,note\n1,a\n2,a,b\n", "line 3: there is a cell under no heading"),
        (b'id,note\n1,a\n2,"open\n3,c\n', "line 3: unexpected end"),
        (b'id,note\n1,"open\n2,"b"\n', "line 2: .*quotation mark"),
        (b"name,note\n1,a\n", "no header with an id"),
        ("id,note\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_faulty_table_is_refused_with_its_line(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "a.csv", {"id"}.issubset, "an id")


@pytest.mark.slow
def test_reading_a_table_does_not_import_torch():
    code = "import sys, gentools._tables; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def zipped(contents):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tree(entry):
    if not (isinstance(entry, Folder) or is_archive(entry)):
        assert entry.size == len(entry.read())
        return entry.read()
    try:
        with opened(entry) as children:
            assert all(child.parts == (*entry.parts, child.name) for child in children)
            return {child.name: tree(child) for child in children}
    except ValueError as error:
        return str(error)


def test_folders_and_archives_inside_each_other_are_one_tree(tmp_path, cache):
    large = bytes(100_000)
    inner = zipped({"x\\b.txt": large, "empty/": b"", "__MACOSX/._b": b"", "../up.txt": b"up"})
    (tmp_path / "a.ZIP").write_bytes(zipped({"inner.zip": inner, "cut.zip": inner[:99]}))
    with tarfile.open(tmp_path / "b.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "a.ZIP", "deep/a.zip")
    (tmp_path / "~$lock.docx").write_bytes(b"")

    found = tree(entry_at(tmp_path))
    assert list(found) == ["a.ZIP", "b.tar.gz"]
    for archive in (found["a.ZIP"], found["b.tar.gz"]["deep"]["a.zip"]):
        assert archive["inner.zip"] == {"empty": {}, "up.txt": b"up", "x": {"b.txt": large}}
        assert "is damaged" in archive["cut.zip"]
    assert not list(cache.iterdir())
