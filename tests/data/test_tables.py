"""Pictures in CSV and parquet files."""

import io
import json

import numpy as np
import pyarrow as pa
import pytest
import torch
from PIL import Image
from pyarrow import parquet

from gentools.data import load_data

PIXELS = [f"pixel{i}" for i in range(784)]
RAMP = list(range(0, 256, 4))


def lines(rows, mark=","):
    return "\n".join(mark.join(map(str, row)) for row in rows) + "\n"


CSV = {
    "Kaggle": lambda rows: lines([["label", *PIXELS], *rows]),
    "no header": lines,
    "label last": lambda rows: lines([*row[1:], row[0]] for row in rows),
    "by row and column": lambda rows: lines(
        [["Label", *(f"{i // 28}x{i % 28}" for i in range(784))], *rows]
    ),
    "pandas": lambda rows: lines(
        [["", *range(784), "class"], *([i, *r[1:], r[0]] for i, r in enumerate(rows))]
    ),
    "pandas, unnamed": lambda rows: lines([range(785), *rows]),
    "savetxt": lambda rows: lines([f"{cell:.18e}" for cell in row] for row in rows),
    "to 1": lambda rows: lines(
        [["y", *PIXELS], *([r[0], *(v / 255 for v in r[1:])] for r in rows)]
    ),
    "Excel": lambda rows: (
        "\ufeffMy digits;;\r\n\r\n" + lines([["label", *PIXELS], *rows, [""] * 785], ";")
    ),
}


@pytest.mark.parametrize("form", CSV)
def test_digits_as_people_save_them(tmp_path, digits, form):
    rows = torch.cat([digits.labels[:6, None], digits.items[:6].flatten(1)], dim=1).tolist()
    (tmp_path / "a.csv").write_text(CSV[form](rows), encoding="utf-8")
    data = load_data(tmp_path / "a.csv")
    assert data.class_names == ()
    assert torch.equal(data.items, digits.items[:6]) and torch.equal(data.labels, digits.labels[:6])


def test_kaggles_folder_has_a_file_for_each_split(tmp_path):
    (tmp_path / "train.csv").write_text(lines([["label", *PIXELS], [7] + [200] * 784]))
    (tmp_path / "test.csv").write_text(lines([PIXELS, [100] * 784, [100] * 784]))
    (tmp_path / "sample_submission.csv").write_text("ImageId,Label\n1,0\n")
    train, test = load_data(tmp_path), load_data(tmp_path, split="test")
    assert (train.classes, train.items.max(), test.labels, len(test)) == ((7,), 200, None, 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([PIXELS, [0] * 784, [0] * 500], "line 3: '' is not a pixel's value"),
        ([PIXELS, ["?"] * 784], r"line 2: '\?' is not"),
        ([PIXELS, ["nan"] * 784], "NaN"),
        ([PIXELS[:700], [0] * 700], "save pictures as"),
        ([["y", *PIXELS], *([y] + [0] * 784 for y in (1, 2, "n/a", 3))], "line 4: .* is 'n/a'"),
        ([PIXELS], "has no rows"),
        ([], "has no rows"),
        ([["name", "age"], ["a", 1]], "holds name, age, and no column of pictures"),
    ],
)
def test_a_faulty_csv_is_refused_by_cause(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(lines(rows))
    with pytest.raises(ValueError, match=message):
        load_data(tmp_path / "a.csv")


def cells(*levels, size=(4, 3)):
    def png(level):
        Image.new("L", size, level).save(buffer := io.BytesIO(), "PNG")
        return {"bytes": buffer.getvalue(), "path": "a.png"}

    return [png(level) for level in levels]


def write(path, **columns):
    features = {"label": {"_type": "ClassLabel", "names": ["zebra", "ant", "bee"]}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    path.parent.mkdir(exist_ok=True)
    parquet.write_table(pa.table(columns, metadata=about), path, row_group_size=1)


@pytest.mark.slow
def test_a_hub_repository_has_shards_splits_and_named_classes(tmp_path):
    write(tmp_path / "data/train-00000-of-00002.parquet", img=cells(10, 20), label=[2, 0])
    write(tmp_path / "data/train-00001-of-00002.parquet", img=cells(30), label=[0])
    write(tmp_path / "data/test-00000-of-00001.parquet", img=cells(40), label=[-1])
    data = load_data(tmp_path)
    assert (data.items[:, 0, 0, 0].tolist(), data.labels.tolist()) == ([10, 20, 30], [2, 0, 0])
    assert (data.shape, data.class_names) == ((1, 3, 4), ("zebra", "ant", "bee"))
    for source in tmp_path, tmp_path / "data/test-00000-of-00001.parquet":
        assert load_data(source, split="test").labels is None


def test_its_other_columns_are_conditions(tmp_path):
    columns = {"image": cells(10, 20), "conditioning_image": cells(30, 40, size=(8, 6))}
    write(tmp_path / "a.parquet", **columns, text=["one", None], width=[4, 4])
    data = load_data(tmp_path / "a.parquet")
    assert data.captions == ["one", ""] and data.labels is None
    assert np.array_equal(data.conditions["conditioning_image"], data.items + 20)
    assert load_data(tmp_path / "a.parquet", columns={"x": "conditioning_image"}).shape == (1, 6, 8)


def test_a_faulty_table_is_named_and_so_is_a_missing_library(tmp_path, monkeypatch):
    write(path := tmp_path / "a.parquet", image=[*cells(1), {"bytes": None, "path": "b.png"}])
    with pytest.raises(ValueError, match=r"image 1 of .*a\.parquet .* does not hold"):
        load_data(path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"a\.parquet is damaged"):
        load_data(path)
    monkeypatch.setattr("gentools._extras.find_spec", lambda _: None)
    with pytest.raises(ValueError, match="pip install pyarrow"):
        load_data(path)


def load_text(tmp_path, text, name="a.csv", **options):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return load_data(tmp_path / name, **options)


@pytest.mark.parametrize("name", ["mnist-5k", "fashion-5k", "noise"])
@pytest.mark.parametrize("place", [0, 784])
@pytest.mark.parametrize("classes", [1, 3])
def test_without_a_header_the_label_is_found_in_sorted_rows(tmp_path, name, place, classes):
    if name == "noise":
        pixels = np.random.default_rng(0).integers(0, 256, (30, 784))
    else:
        pixels = load_data(name).items[:30].flatten(1).numpy()
    labels = 7 + np.arange(30) * classes // 30
    data = load_text(tmp_path, lines(np.insert(pixels, place, labels, axis=1)))
    assert np.array_equal(data.items.flatten(1), pixels) and np.array_equal(data.labels, labels)


def test_if_either_end_could_be_the_label_the_user_chooses(tmp_path):
    text = lines([n % 2, *[0] * 63, n // 2] for n in range(4))
    with pytest.raises(ValueError, match="--columns label=column1 or --columns label=column65"):
        load_text(tmp_path, text)
    assert load_text(tmp_path, text, columns={"label": "column65"}).labels.tolist() == [0, 0, 1, 1]


def test_pixels_are_matched_by_their_numbers_and_not_by_their_places(tmp_path):
    data = load_text(tmp_path, lines([[*PIXELS[:64][::-1], "label"], [*RAMP[::-1], "a"]]))
    assert data.items.flatten().tolist() == RAMP


@pytest.mark.parametrize("form", ["{}", '"[{}]"'])
def test_a_picture_in_one_cell_with_a_column_of_splits(tmp_path, form):
    cell = form.format(" ".join(map(str, RAMP)))
    usage = ["Training", "Training", "PublicTest", "Training"]
    text = lines([["emotion", "pixels", "Usage"], *([n // 2, cell, usage[n]] for n in range(4))])
    data = load_text(tmp_path, text)
    assert data.labels.tolist() == [0, 0, 1] and data.items[2].flatten().tolist() == RAMP
    assert len(load_data(tmp_path / "a.csv", split="test")) == 1
    with pytest.raises(ValueError, match="line 6: a cell has 2 values"):
        load_text(tmp_path, text + "1,5 5,Training\n")


POINTS = {
    "x and y": ("x,y\n0.5,2\n1.5,-3\n2.5,4\n", None),
    "reversed, with an id": ("id,Y,X\n7,2,0.5\n8,-3,1.5\n9,4,2.5\n", None),
    "no header": ("0.5\t2\n1.5\t-3\n2.5\t4\n", None),
    "pandas": (",0,1\n0,0.5,2\n1,1.5,-3\n2,2.5,4\n", None),
    "pandas, no index": ("0,1\n0.5,2\n1.5,-3\n2.5,4\n", None),
    "decimal commas": ("My points\n\na;b\n0,5;2\n1,5;-3\n2,5;4\n", None),
    "y is the label": ("x1,x2,y\n0.5,2,1\n1.5,-3,0\n2.5,4,1\n", [1, 0, 1]),
    "named classes": ("length,width,species\n0.5,2,b\n1.5,-3,a\n2.5,4,b\n", [1, 0, 1]),
    "named classes, no header": ("0.5,2,b\n1.5,-3,a\n2.5,4,b\n", [1, 0, 1]),
    "splits": ("x,y,split\n0.5,2,train\n9,9,test\n1.5,-3,train\n2.5,4,train\n", None),
}


@pytest.mark.parametrize("form", POINTS)
def test_points_as_people_save_them(tmp_path, form):
    text, labels = POINTS[form]
    data = load_text(tmp_path, text)
    assert data.items.tolist() == [[0.5, 2], [1.5, -3], [2.5, 4]]
    assert (None if data.labels is None else data.labels.tolist()) == labels


def test_points_in_several_files_are_matched_by_the_titles(tmp_path):
    for name, text in {"train1": "a,b\n1,2\n", "train2": "b,a\n4,3\n", "test": "a,b\n9,9"}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    assert load_data(tmp_path).items.tolist() == [[1, 2], [3, 4]]
    assert load_data(tmp_path, columns={"x": "b+a"}).items.tolist() == [[2, 1], [4, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n3,\n5,6\n", "line 3: '' is not a number"),
        ("x,y\n1,2\n3,4\nTotal,6\n", "line 4: 'Total' is not a number"),
        ("x,y\n1,2\n3,nan\n5,6\n", "line 3: a value is NaN"),
        ("x;y\n1,234;2\n950;4\n", "line 2: .*decimals or thousands"),
        ("a,b,cluster\n.5,.1,0\n.6,.2,0\n.7,.3,1\n.8,.4,1\n", "--columns label=cluster"),
        (lines([PIXELS[:63], RAMP[:63]]), "too few pixel columns"),
        ("x,x\n1,2\n", "two columns called 'x'"),
        ("file_name,width,height\n1.png,2,3\n", "give the folder"),
        (lines([[f"{c}{i}" for c in "rgb" for i in range(64)], [0] * 192]), "several runs"),
    ],
)
def test_a_faulty_table_of_numbers_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load_text(tmp_path, text)


def test_shards_that_list_their_classes_differently_are_matched_by_name(tmp_path):
    for shard, names in enumerate([["ant", "bee"], ["bee", "cow"]]):
        about = {"huggingface": json.dumps({"info": {"features": {"label": {"names": names}}}})}
        table = pa.table({"image": cells(1, 2), "label": [0, 1]}, metadata=about)
        parquet.write_table(table, tmp_path / f"{shard}.parquet")
    data = load_data(tmp_path)
    assert [data.class_names[label] for label in data.labels] == ["ant", "bee", "bee", "cow"]


def test_a_parquet_file_may_have_a_column_of_splits(tmp_path):
    splits = ["train", "test", "train"]
    write(tmp_path / "a.parquet", image=cells(1, 2, 3), label=[2, 1, 0], split=splits)
    data = load_data(tmp_path / "a.parquet")
    assert (data.items[:, 0, 0, 0].tolist(), data.labels.tolist()) == ([1, 3], [2, 0])
