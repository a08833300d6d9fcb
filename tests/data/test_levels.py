"""Scans, and arrays that are not bytes: one rule for the set, and the rule is said."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from gentools.data import load_data
from gentools.evaluation import score

BYTES = np.random.default_rng(0).integers(0, 256, (4, 9, 12), dtype=np.uint8)
BYTES[1:] //= 2  # a rule for each picture would brighten these
BYTES[0, 0, :2] = 0, 255
DEPTHS = {
    "12 bits": ("u2", 0, 4095),
    "16 bits": ("u2", 0, 65_535),
    "big-endian": (">u2", 0, 4095),
    "with an offset": ("u2", 30_000, 31_020),
    "Hounsfield": ("i2", -1024, 3056),
    "signed bytes": ("i1", -128, 127),
    "32 bits": ("u4", 0, 4_080_000_000),
    "floats to 1": ("f4", 0, 1),
    "floats to 255": ("f4", 0, 255),
    "standardised": ("f8", -0.42, 2.82),
}


def deep(pixels, kind, black, white):
    values = black + pixels / 255 * (white - black)
    return (values if "f" in kind else values.round()).astype(kind)


@pytest.mark.parametrize("form", ["files", "stack", "array"])
@pytest.mark.parametrize("depth", DEPTHS)
def test_every_depth_keeps_its_contrast(tmp_path, depth, form):
    values, (_, black, white) = deep(BYTES, *DEPTHS[depth]), DEPTHS[depth]
    if form == "array":
        np.save(source := tmp_path / "a.npy", values)
    elif form == "stack":
        tifffile.imwrite(source := tmp_path / "a.tif", values, photometric="minisblack")
    else:
        for i, page in enumerate(values):
            tifffile.imwrite((source := tmp_path) / f"{i}.tif", page)
    for _ in range(2):
        with pytest.warns(UserWarning) as said:
            assert np.array_equal(load_data(source).items[:, 0], BYTES)
        assert f"{black:g} is black and {white:g} is white" in str(said[0].message)


@pytest.mark.parametrize(
    ("channels", "axes", "options"),
    [
        (3, "QYXS", {"photometric": "rgb"}),
        (5, "QSYX", {"photometric": "minisblack", "planarconfig": "separate"}),
        (4, "QYXS", {"photometric": "minisblack", "planarconfig": "contig"}),
        (2, "ZCYX", {"imagej": True, "metadata": {"axes": "ZCYX"}}),
    ],
)
@pytest.mark.parametrize("depth", [("u1", 0, 255), DEPTHS["12 bits"]], ids=str)
def test_a_tiffs_channels_stay_channels(tmp_path, channels, axes, options, depth):
    pictures = np.stack([np.roll(BYTES, c, axis=2) for c in range(channels)], axis=1)
    stored = pictures.transpose(0, 2, 3, 1) if axes.endswith("S") else pictures
    tifffile.imwrite(tmp_path / "a.tif", deep(stored, *depth), **options)
    assert np.array_equal(load_data(tmp_path).items, pictures)
    assert load_data(tmp_path, size=(3, 4)).shape == (channels, 3, 4)


def test_a_compressed_stack_is_read_and_a_thumbnail_is_not(tmp_path):
    first, *rest = (Image.fromarray(page) for page in deep(BYTES, *DEPTHS["12 bits"]))
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, compression="tiff_lzw")
    with tifffile.TiffWriter(tmp_path / "b.tif") as file:
        file.write(BYTES[0])
        file.write(BYTES[0, ::3, ::3], subfiletype=1)
    assert np.array_equal(load_data(tmp_path).items[:, 0], BYTES[[0, 1, 2, 3, 0]])


def test_splits_share_a_rule_and_levels_overrule_it(tmp_path):
    for split, value in {"train": -300, "test": 900}.items():
        (tmp_path / split).mkdir()
        tifffile.imwrite(tmp_path / split / "a.tif", np.array([[value, 0]], "i2"))
    assert load_data(tmp_path).items.flatten().tolist() == [0, 64]
    assert load_data(tmp_path, split="test").items.flatten().tolist() == [255, 64]
    assert load_data(tmp_path, levels=(-100, 50)).items.flatten().tolist() == [0, 170]
    with pytest.raises(ValueError, match="black and then white"):
        load_data(tmp_path, levels=(50, -100))


def test_a_scan_with_holes_is_named(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.array([[0, np.nan]], "f4"))
    with pytest.raises(ValueError, match=r"a\.tif.*NaN"):
        load_data(tmp_path)


@pytest.mark.parametrize(
    ("shape", "values", "kind", "item"),
    [
        ((3, 16, 16), "bytes", "pictures", (3, 16, 16)),
        ((3, 16, 16), "to 1", "pictures", (3, 16, 16)),
        ((16, 16, 3), "centred", "pictures", (3, 16, 16)),
        ((16, 16, 5), "to 1", "pictures", (5, 16, 16)),
        ((16, 16, 30), "bytes", "pictures", (30, 16, 16)),
        ((16, 64), "bytes", "pictures", (1, 16, 64)),
        ((784,), "bytes", "pictures", (1, 28, 28)),
        ((784,), "to 1", "points", (784,)),
        ((3, 16, 16), "centred", "latents", (3, 16, 16)),
        ((4, 16, 16), "to 1", "latents", (4, 16, 16)),
        ((2, 100), "bytes", "signals", (2, 100)),
    ],
)
def test_floats_are_pictures_if_they_look_the_part(tmp_path, shape, values, kind, item):
    levels = np.random.default_rng(0).integers(0, 256, (3, *shape)).astype("f4")
    forms = {"bytes": levels, "to 1": levels / 255, "centred": levels / 127.5 - 1}
    np.save(tmp_path / "a.npy", forms[values])
    data = load_data(tmp_path / "a.npy")
    assert (data.kind, data.shape) == (kind, item)
    assert data.items.double().sum() == pytest.approx(
        (levels if kind == "pictures" else forms[values]).sum(), rel=1e-4
    )


def test_floats_in_doubt_name_the_flag_that_makes_them_pictures(tmp_path):
    np.save(tmp_path / "a.npy", BYTES[:, None] / 127.5 - 1)
    with pytest.warns(UserWarning, match="--levels -1 1"):
        assert load_data(tmp_path / "a.npy").kind == "latents"
    assert np.array_equal(load_data(tmp_path / "a.npy", levels=(-1, 1)).items[:, 0], BYTES)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)], ids=["by colour", "by pixel"])
def test_flat_colour_pictures_are_folded_the_right_way(tmp_path, digits, order):
    pictures = digits.items[:12].reshape(4, 3, 28, 28).numpy()
    np.save(tmp_path / "a.npy", pictures.transpose(order).reshape(4, -1))
    assert np.array_equal(load_data(tmp_path / "a.npy").items, pictures)


@pytest.mark.parametrize(
    ("black", "white", "axis"), [(0, 1, 3), (0, 1, 1), (-1, 1, 3), (0, 255, 3)]
)
def test_floats_that_pass_a_usual_range_slightly_are_clipped(tmp_path, black, white, axis):
    values = deep(BYTES, "f4", black, white)
    values[0, 0, :2] += np.array([-0.043, 0.043]) * (white - black)
    np.save(tmp_path / "a.npy", np.expand_dims(values, axis))
    assert np.array_equal(load_data(tmp_path / "a.npy").items[:, 0], BYTES)


def test_scoring_floats_in_doubt_names_the_flag(tmp_path, digits):
    np.save(tmp_path / "a.npy", digits[:50][0].numpy() * 1.05)
    with pytest.warns(UserWarning, match="--levels -1 1"):
        samples = load_data(tmp_path / "a.npy")
    with pytest.raises(ValueError, match="--levels -1 1"):
        score(samples, digits)
