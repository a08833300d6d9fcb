"""Every file and column is used, is harmless, or stops the load with the flag that settles it.

A source is written as a dict from paths to contents. A number is a picture of that grey level, by
which the picture is recognised afterwards. What was read is written as one word for each item:
its grey level, then any class after `=`, then any caption after `:`.
"""

import io
import json
import re
import shlex
import tarfile
import zipfile
from argparse import ArgumentParser

import numpy as np
import pytest
from PIL import Image

from gentools.cli.reading_flags import add_reading_flags, parsed
from gentools.data import listings, load_data

pytestmark = pytest.mark.filterwarnings("ignore")


def encoded(name, content):
    buffer = io.BytesIO()
    if isinstance(content, str):
        return content.encode()
    if isinstance(content, int):
        Image.new("L", (4, 4), content).save(buffer, "PNG")
    elif name.endswith(".npy"):
        np.save(buffer, content)
    elif name.endswith(".npz"):
        np.savez(buffer, **content)
    elif name.endswith(".json"):
        return json.dumps(content).encode()
    elif name.endswith(".jsonl"):
        return "\n".join(map(json.dumps, content)).encode()
    elif name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w") as archive:
            for member, inner in content.items():
                archive.writestr(member, encoded(member, inner))
    else:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for member, inner in content.items():
                info = tarfile.TarInfo(member)
                info.size = len(encoded(member, inner))
                archive.addfile(info, io.BytesIO(encoded(member, inner)))
    return buffer.getvalue()


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(name, content))
    return folder


def read(source, flags=""):
    add_reading_flags(parser := ArgumentParser())
    given = vars(parser.parse_args(shlex.split(flags)))
    data = load_data(source, **parsed({k: v for k, v in given.items() if v is not None}))
    words = [str(level) for level in data.items[:, 0, 0, 0].tolist()]
    for index, label in enumerate([] if data.labels is None else data.labels.tolist()):
        words[index] += f"={data.class_names[label] if data.class_names else label}"
    for index, caption in enumerate(data.captions or []):
        words[index] += f":{caption}"
    return " ".join([*words, *(f"+{name}" for name in data.conditions if name != "text")])


def flat(folder="", levels=(1, 2, 3), name="{}.png"):
    return {folder + name.format(level): level for level in levels}


def below(folder, contents):
    return {folder + name: content for name, content in contents.items()}


def rows(*objects, title):
    return [{"file_name": f"{n}.png", title: value} for n, value in enumerate(objects, start=1)]


def stack(level, n=2):
    return np.full((n, 8, 8), level, np.uint8)


THREE = flat()
PETS = {"cat/1.png": 1, "dog/2.png": 2, "dog/3.png": 3}
LABELLED = "1=cat 2=dog 3=dog"
LATENT = np.random.default_rng(0).normal(size=(4, 8, 8))
TEST = "--split test"

# Each case is a source, and what each set of flags reads from it.
ORDINARY = {
    # Tables that list the pictures
    "Kaggle's labels": (
        flat("train/")
        | {"test/1.png": 9, "labels.csv": "id,breed\n3,dog\n1,cat\n2,dog\n"}
        | {"sample_submission.csv": "id,cat,dog\n1,0.5,0.5\n"},
        {"": LABELLED, TEST: "9", "--columns label=": "1 2 3", "--columns label=Breed": LABELLED},
    ),
    "a table for each split": (
        flat("images/", (1, 2, 3, 4))
        | {"train.csv": "image_id,age,target\n1.png,30,cat\n2.png,4,dog\n3.png,4,dog\n"}
        | {"test.csv": "image_id,age\n4.png,8\n"},
        {"": LABELLED, TEST: "4"},
    ),
    "a table in its own folder": (
        flat("img/") | {"meta/pets.tsv": "path\tkind\nimg/1.png\tcat\nimg/2.png\tdog\n3.png\tdog"},
        {"": LABELLED},
    ),
    "paths of another computer": (
        THREE | {"a.csv": "path,label\nC:\\me\\1.png,cat\n/home/2.png,dog\n../3.png,dog"},
        {"": LABELLED},
    ),
    "no header": (THREE | {"labels.csv": "1.png,cat\n2.png,dog\n3.png,dog\n"}, {"": LABELLED}),
    "ids and no header": (THREE | {"labels.csv": "1,7\n2,3\n3,3\n"}, {"": "1=7 2=3 3=3"}),
    "a list of labels": (THREE | {"labels.txt": "1.png 7\n2.png 3\n3.png 3"}, {"": "1=7 2=3 3=3"}),
    "labels in JSON": (
        THREE | {"labels.json": {"3.png": "dog", "2.png": "dog", "1.png": "cat"}},
        {"": LABELLED},
    ),
    "a table that repeats the folders": (
        PETS | {"labels.csv": "file,label\n1.png,9\n2.png,4\n3.png,4\n"},
        {"": LABELLED, "--columns label=label": "1=9 2=4 3=4"},
    ),
    "a table that overrules the folders": (
        PETS | {"labels.csv": "file,label\n1.png,a\n2.png,a\n3.png,b\n"},
        {"": "1=a 2=a 3=b"},
    ),
    "other columns beside class folders": (
        PETS | {"notes.csv": "file,mood,place\n1.png,sad,in\n2.png,sad,out\n"},
        {"": LABELLED},
    ),
    "two tables": (
        THREE
        | {"labels.csv": "file,label\n1.png,cat\n2.png,dog\n3.png,dog\n"}
        | {"captions.csv": "image,comment\n2.png,b\n1.png,a\n"},
        {"": "1=cat:a 2=dog:b 3=dog:"},
    ),
    "a table of boxes": (
        THREE | {"boxes.csv": "file,xmin,ymin\n1.png,1,2\n1.png,3,4\n"},
        {"": "1 2 3"},
    ),
    "an id that is another picture's name": (
        THREE | {"metadata.csv": "id,file_name,class_id\n1,3.png,1\n2,1.png,2\n3,2.png,3\n"},
        {"": "1=2 2=3 3=1"},
    ),
    "a row number beside an id": (
        THREE | {"a.csv": ",image_id,label\n0,3,dog\n1,1,cat\n2,2,dog\n"},
        {"": LABELLED},
    ),
    "a path beside a name": (
        flat("a/") | {"metadata.csv": "name,path\n1.png,a/1.png\n2.png,a/2.png\n3.png,a/3.png"},
        {"": "1 2 3"},
    ),
    "a table about arrays": (
        {"1.npy": stack(1, 1), "2.npy": stack(2, 1), "labels.csv": "file,y\n2.npy,b\n1.npy,a\n"},
        {"": "1=a 2=b"},
    ),
    "pairs in JSON": (
        THREE | {"dataset.json": {"labels": [["3.png", 0], ["1.png", 7], ["2.png", 0]]}},
        {"": "1=7 2=0 3=0"},
    ),
    "lists that say nothing": (
        flat("a/", (1, 2))
        | {"all.txt": "/home/a/1.png\n/home/a/2.png", "notes.txt": "1.png is blurred"}
        | {"sums.md5": f"{'a' * 32}  a/1.png\n{'b' * 32}  a/2.png"},
        {"": "1 2"},
    ),
    # Labels
    "one-hot columns": (
        THREE | {"truth.csv": "image,dog,cat\n1,0.0,1.0\n2,1.0,0.0\n3,1.0,0.0\n"},
        {"": LABELLED},
    ),
    "one-hot lists": (
        THREE | {"metadata.jsonl": rows([0, 0, 1], [1, 0, 0], [0, 1, 0], title="label")},
        {"": "1=2 2=0 3=1"},
    ),
    "one-hot cells": (
        THREE | {"metadata.csv": 'file_name,label\n1.png,"[0, 1]"\n2.png,[1. 0.]\n3.png,0 1\n'},
        {"": "1=1 2=0 3=1"},
    ),
    "labels that look the same": (
        flat(levels=range(1, 7))
        | {"metadata.jsonl": rows("dog", "dog", "Dog. ", "\uff44og\u200b", "a", "A", title="y")},
        {"": "1=dog 2=dog 3=dog 4=dog 5=a 6=A"},
    ),
    "numbered folders": ({"3/1.png": 1, "7/2.png": 2}, {"": "1=3 2=7"}),
    "a cover above the classes": (
        {f"images/{name}": level for name, level in PETS.items()} | {"cover.png": 9},
        {"": LABELLED, "--columns label=": "9 1 2 3"},
    ),
    "a few pictures in a subfolder": (THREE | {"more/4.png": 4}, {"": "1 2 3 4"}),
    # Splits
    "a column of splits": (
        THREE | {"metadata.csv": "file_name,Split\n1.png,Train\n2.png,valid\n3.png,training.\n"},
        {"": "1 3", TEST: "2", "--split validation": "2", "--columns split=": "1 2 3"},
    ),
    "splits under any title": (
        THREE | {"a.csv": "file,y,Usage\n1.png,1,Training\n2.png,,PublicTest\n3.png,,PrivateTest"},
        {"": "1=1", TEST: "2 3"},
    ),
    "a column that marks one split": (
        THREE | {"a.csv": "path,is_valid\n1.png,False\n2.png,True\n3.png,False\n"},
        {"": "1 3", "--split val": "2"},
    ),
    "lists of splits": (
        PETS | {"meta/train.txt": "cat/1\ndog/2\n", "meta/test.txt": "dog/3\n"},
        {"": "1=cat 2=dog", TEST: "3=dog"},
    ),
    "only a list of the test split": (THREE | {"test.txt": "2.png\n"}, {"": "1 3", TEST: "2"}),
    "splits inside classes": (
        {"cat/train/1.png": 1, "cat/test/8.png": 8, "dog/train/2.png": 2, "dog/Test/9.png": 9},
        {"": "1=cat 2=dog", TEST: "8=cat 9=dog", "--columns split=": "8=cat 1=cat 9=dog 2=dog"},
    ),
    "classes inside splits, below a cover": (
        {"a/train/cat/1.png": 1, "a/train/dog/2.png": 2, "a/test1/9.png": 9, "cover.png": 7},
        {"": "1=cat 2=dog", TEST: "9"},
    ),
    "splits in the names": (
        {"train_1.png": 1, "train_2.png": 2, "test_1.png": 9},
        {"": "1 2", TEST: "9"},
    ),
    "valid and invalid": ({"valid/1.png": 1, "invalid/2.png": 2}, {"": "2=invalid 1=valid"}),
    "another word for the held-out split": (
        below("train/", PETS) | {"eval/cat/8.png": 8, "eval/dog/9.png": 9},
        {"": LABELLED, TEST: "8=cat 9=dog", "--split eval": "8=cat 9=dog"},
    ),
    "a split with one of the classes": (
        below("train/", PETS) | {"test/dog/9.png": 9, "val/unknown/8.png": 8},
        {TEST: "9=dog", "--split val": "8"},
    ),
    "a training split with one class": (
        {"train/good/1.png": 1, "test/good/8.png": 8, "test/bad/9.png": 9},
        {"": "1", TEST: "9=bad 8=good"},
    ),
    "a list that gives a split the classes of the folders": (
        below("train/", PETS)
        | {"val/8.png": 8, "val/9.png": 9, "val/a.txt": "8.png\tdog\t0\t5\n9.png\tcat\t0\t5"}
        | {"train/dog/boxes.txt": "2.png 0 0 5 5\n3.png 0 0 5 5"},
        {"": LABELLED, "--split val": "8=dog 9=cat"},
    ),
    "titles in camel case": (
        THREE | {"a.csv": "Path,ClassId,Roi,isTest\n1.png,7,1,0\n2.png,3,2,0\n3.png,3,2,1\n"},
        {"": "1=7 2=3", TEST: "3=3"},
    ),
    "labels in archives of their own": (
        {"k-train-imgs.npz": {"arr_0": stack(1)}, "k-train-labels.npz": {"arr_0": [4, 5]}}
        | {"k-test-imgs.npz": {"arr_0": stack(9)}, "k-test-labels.npz": {"y": [5, 5]}}
        | {"k_classmap.csv": "index,char\n4,a\n5,b\n"},
        {"": "1=4 1=5", TEST: "9=5 9=5"},
    ),
    # Folders that are parts of one set
    "parts that hold classes": (
        {"part_1/cat/1.png": 1, "part_1/dog/2.png": 2, "part_2/dog/3.png": 3},
        {"": LABELLED, "--keep part_1": "1=part_1 2=part_1 3=part_2"},
    ),
    "a folder for each thousand": ({"00000/00007.png": 1, "01000/01234.png": 2}, {"": "1 2"}),
    "numbered thousands": ({"00000/img0007.png": 1, "00001/img1234.png": 2}, {"": "1 2"}),
    "classes with long numbers": (
        {"00000/00000.png": 1, "00001/00000.png": 2},
        {"": "1=00000 2=00001"},
    ),
    "years inside the classes": (
        {"a/2020/1.png": 1, "a/2021/2.png": 2, "b/2020/3.png": 3, "b/2021/4.png": 4},
        {"": "1=a 2=a 3=b 4=b"},
    ),
    # Captions
    "numbered captions under any name": (
        flat("img/", (1, 2)) | {"set.token.txt": "1.png#0\ta\n1.png#1\tb\n2.png#0\tc\n"},
        {"": "1:a 1:b 2:c", "--columns text=": "1 2"},
    ),
    "caption files": (
        THREE | {"1.caption": "a", "2.png.caption": "b", "3.caption": "c", "3.txt": "d"},
        {"": "1:a 2:b 3:d", "--ignore *.txt": "1:a 2:b 3:c", "--columns text=": "1 2 3"},
    ),
    "a folder of captions": (
        flat("images/", (1, 2)) | {"captions/1.txt": "a", "captions/2.txt": "2"},
        {"": "1:a 2:2"},
    ),
    "Flickr's list": (
        flat("Images/", (1, 2)) | {"captions.txt": 'image,caption\n1.png,a\n1.png,"b, c"\n2.png,d'},
        {"": "1:a 1:b, c 2:d"},
    ),
    "lists with any separator": (
        flat(levels=range(1, 6), name="my {}.png")
        | {"captions.txt": "my 1.png#0\ta, b\nmy 2.png|c\nmy 3.png: d\nmy 4.png e\nmy 5.png,f"},
        {"": "1:a, b 2:c 3:d 4:e 5:f"},
    ),
    "a list of tags": (
        flat(levels=(1, 2)) | {"metadata.jsonl": rows(["red", "big"], ["blue"], title="text")},
        {"": "1:red, big 2:blue"},
    ),
    "a list of sentences": (
        {"1.png": 1, "metadata.jsonl": rows(["a cat on a mat", "a mat and a cat"], title="text")},
        {"": "1:a cat on a mat"},
    ),
    "YOLO's boxes": (
        THREE | {"1.txt": "0 .5 .5 .2 .2\n1 0.1 0.1 0.1 1e-2\n", "2.txt": "", "classes.txt": "a"},
        {"": "1 2 3"},
    ),
    "KITTI's boxes": (
        flat("images/") | {"labels/1.txt": "Car 0.00 0 -1.58 587.01 173.33\n"},
        {"": "1 2 3"},
    ),
    # Files that were made from the pictures
    "masks beside them": (
        flat(levels=(1, 2)) | {"1_mask.png": 8, "2-masklabel.png": 9},
        {"": "1 2", "--keep *_mask.png": "1 8 2"},
    ),
    "a folder of masks": (
        flat("images/", (1, 2), "img_{}.jpg") | {"masks/mask_1.png": 8, "masks/mask_2.png": 9},
        {"": "1 2"},
    ),
    "masks with a tag": (
        {"train/a.png": 1, "train_labels/a_L.png": 7, "test/b.png": 2, "test_labels/b_L.png": 8},
        {"": "1", TEST: "2"},
    ),
    "masks named after their folder": (
        {"left8bit/ulm/ulm_8_left8bit.png": 1}
        | {"gtFine/ulm/ulm_8_gtFine_color.png": 8, "gtFine/ulm/ulm_8_gtFine_labelIds.png": 9},
        {"": "1"},
    ),
    "masks in a folder that is named for them": (
        {"segmentation/1.png": 1, "segmentation/1_mask.png": 9},
        {"": "1"},
    ),
    "Greek letters": ({"alpha/alpha_1.png": 1, "beta/beta_1.png": 2}, {"": "1=alpha 2=beta"}),
    "masks that a table pairs": (
        {"1.png": 1, "1_mask.png": 8, "metadata.csv": "file_name,mask\n1.png,1_mask.png\n"},
        {"": "1 +mask"},
    ),
    "faces with and without masks": (
        {"mask/1.png": 1, "no_mask/1.png": 2},
        {"": "1=mask 2=no_mask"},
    ),
    "an array of masks": ({"images.npy": stack(1), "masks.npy": stack(9)}, {"": "1 1"}),
    "latents beside them": (THREE | {f"{n}_sd.npy": LATENT for n in (1, 2, 3)}, {"": "1 2 3"}),
    "one photo with wide latents": (
        {"1.png": 1, "1.npz": {"latents": LATENT.repeat(8, axis=0)}},
        {"": "1"},
    ),
    "an exported album": (
        THREE | {"metadata.json": {"title": "Trip"}, "1.png.supplemental-metadata.json": {}},
        {"": "1 2 3"},
    ),
    "lists of the classes": (PETS | {"labels.json": ["cat"], "labels.txt": "cat"}, {"": LABELLED}),
    "latents in a folder": (THREE | {"latent_cache/a.npz": {"z": LATENT}}, {"": "1 2 3"}),
    "a preview with an array's name": ({"a.png": 9, "a.npy": stack(1, 21)}, {"": "1 " * 20 + "1"}),
    # Archives
    "an archive beside its table": (
        {"images.zip": flat("x/"), "labels.csv.zip": {"labels.csv": "id,y\n1,cat\n2,dog\n3,dog"}},
        {"": LABELLED},
    ),
    "an archive for each split": (
        {"train.zip": {f"train/{name}": x for name, x in PETS.items()}, "test.tar": {"9.png": 9}},
        {"": LABELLED, TEST: "9"},
    ),
    "an archive for each class": (
        {"all.zip": {"cat.zip": {"1.png": 1}, "dog.zip": flat(levels=(2, 3))}},
        {"": LABELLED},
    ),
    "archives that are parts": (
        {"part1.zip": {"cat/1.png": 1, "dog/2.png": 2}, "part2.zip": {"part2/dog/2.png": 3}},
        {"": LABELLED},
    ),
    "WebDataset's shards": (
        {f"train-00{n}.tar": {"a.png": n, "a.cls": str(n), "a.json": {}} for n in (1, 2)},
        {"": "1=1 2=2"},
    ),
    "an archive that is already unpacked": (PETS | {"download.zip": PETS}, {"": LABELLED}),
    "an archive of code": (PETS | {"code.zip": {"a.py": ""}}, {"": LABELLED}),
}

# Each case is a source, what the error must say, and what each set of flags then reads.
DOUBTFUL = {
    "two columns that could be labels": (
        THREE | {"a.csv": "id,kind,mood\n1,cat,a\n2,dog,a\n3,dog,b\n"},
        "--columns label=kind",
        {"--columns label=kind": LABELLED, "--columns text=mood": "1:a 2:a 3:b"},
    ),
    "a column that could be captions": (
        THREE | {"a.csv": "file,blurb\n1.png,a\n2.png,b\n3.png,c\n"},
        "--columns text=blurb",
        {"--columns text=blurb": "1:a 2:b 3:c", "--columns label=": "1 2 3"},
    ),
    "a picture without a label": (
        THREE | {"labels.csv": "file,label\n1.png,cat\n2.png,dog\n"},
        r"3\.png lacks a label",
        {"--ignore 3.png": "1=cat 2=dog", "--columns label=": "1 2 3"},
    ),
    "a mistyped name": (
        THREE | {"metadata.csv": "file_name,text\n1.png,a\n2.pgn,b\n3.png,c\n"},
        r"line 3 names '2\.pgn'.*2\.png has no row",
        {"--ignore 2.png": "1:a 3:c"},
    ),
    "a mistyped split": (
        THREE | {"metadata.csv": "file_name,split\n1.png,train\n2.png,test\n3.png,trian\n"},
        "line 4: split is 'trian'",
        {"--split trian": "3", "--columns split=": "1 2 3"},
    ),
    "numbered splits": (
        THREE | {"eval.csv": "image_id,partition\n1.png,0\n2.png,0\n3.png,2\n"},
        "--split",
        {"--split 0": "1 2"},
    ),
    "a picture in two splits": (
        THREE | {"train.txt": "1.png\n2.png\n3.png", "test.txt": "3.png"},
        "different splits",
        {"--ignore train.txt": "1 2"},
    ),
    "two labels for one picture": (
        {"1.png": 1, "a.csv": "file,class,xmin\n1.png,cat,1\n1.png,dog,2\n"},
        "line 2 and .*line 3 give 1.png different labels",
        {"--columns label=": "1"},
    ),
    "several labels in a cell": (
        {"1.png": 1, "metadata.jsonl": rows(["cat", "dog"], title="labels")},
        "line 1: an item needs one label",
        {"--columns label=": "1"},
    ),
    "measurements as labels": (
        THREE | {"a.csv": "file,target\n1.png,0.5\n2.png,0.25\n3.png,1.5\n"},
        "line 2: 0.5 is a measurement",
        {"--columns label=": "1 2 3"},
    ),
    "bare commas": (
        {"1.png": 1, "metadata.csv": "file_name,text\n1.png,red, big, round, old, odd\n"},
        "line 2: there is a cell under no heading",
        {"--ignore metadata.csv": "1"},
    ),
    "a table that names nothing": (
        THREE | {"pets.csv": "file_name,label\na.jpg,cat\n"},
        "names none of the pictures",
        {"--ignore pets.csv": "1 2 3"},
    ),
    "a name in two folders": (
        {"a/1.png": 1, "b/1.png": 2, "labels.csv": "file,label\n1.png,cat\n"},
        "line 2 could mean",
        {"--ignore b": "1=cat"},
    ),
    "a missing mask": (
        flat(levels=(1, 2, 8)) | {"metadata.csv": "file_name,mask_file\n1.png,8.png\n2.png,9.png"},
        "line 3: there is no file for its mask",
        {"--ignore 2.png": "1 +mask"},
    ),
    "captions by position": (
        THREE | {"captions.txt": "a cat\na dog\na dog\n"},
        "cannot be matched to them by name",
        {"--ignore captions.txt": "1 2 3", "--columns text=": "1 2 3"},
    ),
    "labels by position": (
        THREE | {"labels.npy": np.arange(3)},
        "cannot be matched to them by name",
        {"--columns label=": "1 2 3"},
    ),
    "labels in a workbook": (THREE | {"labels.xlsx": "?"}, "CSV", {"--ignore *.xlsx": "1 2 3"}),
    "boxes among captions": (
        flat(levels=(1, 2)) | {"1.txt": "a cat", "2.txt": "0 0.5 0.5 0.1 0.1"},
        r"2\.txt holds boxes",
        {"--ignore 2.txt": "1:a cat 2:"},
    ),
    "many pictures outside the classes": (
        PETS | flat(levels=(8, 9)),
        r'--ignore "/\*\.png"',
        {"--ignore /*.png": LABELLED, "--columns label=": "8 9 1 2 3"},
    ),
    "a lone folder called test": (
        PETS | {"test/9.png": 9},
        "may be a split",
        {"--split train": LABELLED, TEST: "9", "--keep test": f"{LABELLED} 9=test"},
    ),
    "a class that has no splits": (
        {"cat/train/1.png": 1, "cat/test/9.png": 9, "dog/2.png": 2},
        r"2\.png is in no split",
        {"--keep dog": "1=cat 2=dog", "--ignore dog": "1"},
    ),
    "a folder that may be masks": (
        {"hats/1.png": 1, "masks/1.png": 2},
        "may hold masks",
        {"--keep masks": "1=hats 2=masks", "--ignore masks": "1"},
    ),
    "one picture named like a mask": (
        THREE | {"1_mask.png": 9},
        "named like a mask",
        {"--keep 1_mask.png": "1 9 2 3", "--ignore *_mask.*": "1 2 3"},
    ),
    "photos and samples": (
        THREE | {"out.npz": {"arr_0": stack(9, 4)}},
        "Choose one of the two",
        {"--ignore *.npz": "1 2 3", "--ignore *.png": "9 9 9 9"},
    ),
    "pictures inside and outside an archive": (
        THREE | {"old.zip": {"9.png": 9}},
        "both inside and outside",
        {"--ignore old.zip": "1 2 3", "--keep old.zip": "1 2 3 9"},
    ),
    "an archive that cannot be opened": (
        THREE | {"b.rar": "?"},
        "Unpack",
        {"--ignore b*": "1 2 3"},
    ),
    "scans with a preview": (
        {"1.png": 1, "a.dcm": "?", "b.dcm": "?"},
        "cannot read",
        {"--ignore *.dcm": "1"},
    ),
    "a copy of the set inside it": (
        PETS | below("copy/", PETS),
        "--ignore .*/copy",
        {"--ignore /copy": LABELLED, "--keep /*": "1=cat 1=copy 2=copy 3=copy 2=dog 3=dog"},
    ),
    "two folders with the same classes": (
        below("day/", PETS) | {"night/cat/8.png": 8, "night/dog/9.png": 9},
        "holds a folder cat, as day does",
        {"--ignore night": LABELLED, "--keep /*": "1=day 2=day 3=day 8=night 9=night"},
    ),
    "an unknown split with one of the classes": (
        below("train/", PETS) | {"extra/dog/9.png": 9},
        '--ignore "/extra"',
        {"--ignore /extra": LABELLED},
    ),
    "parts with a table": (
        {"images_part_1/1.png": 1, "images_part_2/2.png": 2, "images_part_2/3.png": 3}
        | {"about.csv": "image_id,dx,sex\n1,cat,f\n2,dog,f\n3,dog,m\n"},
        "--columns label=dx",
        {"--columns label=dx --columns x=image_id": LABELLED},
    ),
    "a table with bars": (
        flat(levels=(1, 2))
        | {"results.csv": "image_name| n| comment\n1.png| 0| a, b\n2.png| 1| c"},
        "--columns text=comment",
        {"--columns text=comment": "1:a, b 2:c"},
    ),
    "a list under an unknown name": (
        THREE | {"map.txt": "1.png cat\n2.png dog\n3.png dog\n"},
        "--columns label=column2",
        {"--columns label=column2": LABELLED, "--columns label=": "1 2 3"},
    ),
    "sentences beside class folders": (
        PETS | {"en.txt": "1.png a grey cat\n2.png a big dog\n"},
        "--columns text=column2",
        {"--columns text=column2": "1=cat:a grey cat 2=dog:a big dog 3=dog:"},
    ),
    "annotations in another format": (
        THREE | {"a.xml": '<set><i f="1.png" c="cat"/><i f="2.png" c="dog"/></set>'},
        "names the pictures",
        {"--ignore a.xml": "1 2 3"},
    ),
    "a folder of latents": ({"1.npy": LATENT, "2.npy": LATENT}, "seems to hold latents", {}),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_an_ordinary_layout_needs_no_flag(tmp_path, case):
    contents, expected = ORDINARY[case]
    write(tmp_path, contents)
    assert {flags: read(tmp_path, flags) for flags in expected} == expected


@pytest.mark.extended
@pytest.mark.parametrize("case", ORDINARY)
def test_it_is_read_the_same_from_an_archive_with_a_folder_around_it(tmp_path, case):
    contents, expected = ORDINARY[case]
    write(tmp_path, {"a.zip": {f"my set/{name}": x for name, x in contents.items()}})
    assert {flags: read(tmp_path / "a.zip", flags) for flags in expected} == expected


@pytest.mark.parametrize("case", DOUBTFUL)
def test_a_doubt_stops_the_load_and_a_flag_settles_it(tmp_path, case):
    contents, message, expected = DOUBTFUL[case]
    with pytest.raises(ValueError, match=message):
        read(write(tmp_path, contents))
    assert {flags: read(tmp_path, flags) for flags in expected} == expected


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--columns label=breed", "no table with a column 'breed'"),
        ("--ignore dogs", "--ignore dogs matches no file"),
        ("--keep dogs", "--keep dogs matches no file"),
        ("--levels 0 9", "bytes already"),
        ("--split test", "no split 'test'"),
    ],
)
@pytest.mark.parametrize("source", ["pets", "pets.npz"])
def test_a_flag_that_would_do_nothing_is_refused(tmp_path, source, flags, message):
    write(tmp_path, {"pets/1.png": 1, "pets.npz": {"arr_0": stack(1)}})
    with pytest.raises(ValueError, match=f"{message}|has no column 'breed'"):
        read(tmp_path / source, flags)


def test_the_splits_of_an_npz_are_joined_if_none_is_wanted(tmp_path):
    arrays = {"x_test": stack(9, 1), "y_train": [1, 2], "x_train": stack(1)}
    write(tmp_path, {"a.npz": arrays | {"y_test": [3]}, "b.npz": arrays})
    assert read(tmp_path / "a.npz", "--columns split=") == "1=1 1=2 9=3"
    assert read(tmp_path / "b.npz", "--columns split= --columns label=") == "1 1 9"
    with pytest.raises(ValueError, match="cannot be joined"):
        read(tmp_path / "b.npz", "--columns split=")
    with pytest.raises(ValueError, match="one of the two flags"):
        read(tmp_path / "a.npz", "--columns split= --split test")
    with pytest.raises(ValueError, match="two columns for label"):
        read(tmp_path / "a.npz", "--columns label= --columns label=y")


def test_an_id_in_camel_case_is_no_coordinate(tmp_path):
    write(tmp_path, {"a.csv": "CustomerID,Age,Income\n1,30,15\n2,41,80\n"})
    assert load_data(tmp_path / "a.csv").items.tolist() == [[30, 15], [41, 80]]


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("masks beside them", r"left out 2 masks"),
        ("YOLO's boxes", r"1\.txt hold boxes"),
        ("latents beside them", r"not used: 3 \.npy"),
        ("caption files", r"not used: 1 \.caption"),
        ("a list of sentences", "the first is read"),
        ("Kaggle's labels", "breed as label"),
        ("an archive that is already unpacked", r"download\.zip"),
    ],
)
def test_what_is_inferred_or_left_out_is_said(tmp_path, case, said):
    with pytest.warns(UserWarning) as notes:
        read(write(tmp_path, ORDINARY[case][0]))
    assert any(re.search(said, str(note.message)) for note in notes)


@pytest.mark.parametrize("table", ["{}/metadata.csv", "{}/labels.csv", "tables/list {}.csv"])
def test_the_work_is_linear_in_the_number_of_tables(tmp_path, monkeypatch, table):
    """Count how often a file's path is looked at, since a time would vary from run to run."""
    looks = []
    monkeypatch.setattr(listings.File, "parts", property(lambda file: looks.append(1) or file[0]))

    def count(n):
        contents = {f"{k}/1.png": 1 for k in range(n)}
        for k in range(n):
            name = "1.png" if table.startswith("{}") else f"{k}/1.png"
            contents[table.format(k)] = f"file_name,label\n{name},a\n"
        looks.clear()
        assert len(load_data(write(tmp_path / str(n), contents))) == n
        return len(looks)

    assert count(60) < 4.2 * count(15)
