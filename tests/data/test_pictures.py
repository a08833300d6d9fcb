"""One picture file at a time comes out as a viewer shows it."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms

from gentools.data import load_data, pictures

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


@pytest.fixture
def seen(tmp_path):
    def load(picture, name="a.png", size=None, **options):
        picture.save(tmp_path / name, **options)
        return load_data(tmp_path, size=size).items[0].permute(1, 2, 0).numpy().astype(int)

    return load


def quarters(width=32, height=16):
    pixels = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8)
    return Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST)


def corners(pixels):
    return pixels[np.ix_([1, -2], [1, -2])].reshape(4, -1)


def assert_quarters(pixels, tolerance=12):
    assert np.abs(corners(pixels) - [RED, GREEN, BLUE, WHITE]).max() <= tolerance


@pytest.mark.parametrize(
    "suffix", ["jpg", "JPEG", "png", "gif", "bmp", "tif", "webp", "ppm", "tga"]
)
def test_ordinary_formats(seen, suffix):
    assert_quarters(seen(quarters(), f"a.{suffix}"))


@pytest.mark.parametrize("name", ["really-a-png.JPEG", "download", "a.jpg_large"])
def test_a_wrong_or_missing_suffix_does_not_matter(seen, name):
    assert_quarters(seen(quarters(), name, format="PNG"), tolerance=0)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_a_turned_photo_is_upright(seen, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    sideways = quarters().transpose(Image.Transpose[stored])
    whole = seen(sideways, f"a.{suffix}", exif=exif)
    assert whole.shape == (16, 32, 3)
    assert_quarters(whole)
    assert_quarters(seen(sideways, f"a.{suffix}", size=16, exif=exif))


def test_transparency_shows_white_and_not_the_hidden_colour(seen):
    pixels = np.array([[[*RED, 0], [*RED, 255], [0, 0, 0, 128]]], np.uint8)
    assert seen(Image.fromarray(pixels)).tolist() == [[[*WHITE], [*RED], [127] * 3]]
    assert seen(Image.new("LA", (1, 1), (0, 0))).tolist() == [[[255]]]
    assert seen(Image.new("L", (1, 1), 9), transparency=9).tolist() == [[[255]]]
    assert seen(Image.new("RGB", (1, 1), RED), transparency=RED).tolist() == [[[*WHITE]]]
    palette = Image.new("P", (1, 1))
    palette.putpalette(RED)
    assert seen(palette, transparency=0).tolist() == [[[*WHITE]]]


def test_the_hidden_colour_does_not_bleed_in_when_resized(seen):
    pixels = np.zeros((8, 8, 4), np.uint8)
    pixels[::2], pixels[1::2] = (*RED, 0), (*WHITE, 255)
    assert (seen(Image.fromarray(pixels), size=2) == 255).all()


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm"])
def test_sixteen_bit_grey_is_scaled(seen, name):
    deep = Image.fromarray(np.array([[0, 32768, 65535]], np.uint16))
    assert seen(deep, name).ravel().tolist() == [0, 128, 255]


def test_other_modes(seen):
    floats = Image.fromarray(np.array([[0, 0.5, 1]], np.float32))
    assert seen(floats, "a.tif").ravel().tolist() == [0, 128, 255]
    assert seen(Image.new("1", (1, 1), 1), "a.tif").tolist() == [[[255]]]
    assert_quarters(seen(quarters().convert("CMYK"), "a.tif"))
    assert_quarters(seen(quarters().convert("LAB"), "a.tif"), tolerance=24)


def test_an_animation_gives_its_first_frame(seen):
    later = [Image.new("RGB", (32, 16))]
    assert_quarters(seen(quarters(), "a.gif", save_all=True, append_images=later))


def test_a_colour_profile_is_applied_and_a_broken_one_is_ignored(seen):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    red = Image.new("RGB", (1, 1), RED)
    assert np.abs(seen(red, icc_profile=swapped)[0, 0] - BLUE).max() <= 2
    assert seen(red, icc_profile=b"not a profile").tolist() == [[[*RED]]]


def claiming(width, height):
    """A tiny PNG whose header says that it is huge."""
    Image.new("1", (1, 1)).save(buffer := io.BytesIO(), "PNG")
    png = bytearray(buffer.getvalue())
    png[16:24] = struct.pack(">2I", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return png


@pytest.mark.parametrize("name", ["bomb.png", "bomb"])
def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path, name):
    (tmp_path / name).write_bytes(claiming(30_000, 30_000))
    before = Image.MAX_IMAGE_PIXELS
    with pytest.raises(ValueError, match=rf"{name} .* limit of 400,000,000 pixels"):
        load_data(tmp_path)
    assert before == Image.MAX_IMAGE_PIXELS


@pytest.mark.slow
def test_a_200_megapixel_photo_is_within_the_limit(seen):
    assert pictures.MOST_PIXELS > 16_320 * 12_240 > 2 * Image.MAX_IMAGE_PIXELS
    assert seen(Image.new("1", (16_320, 12_240), 1), size=2).ravel().tolist() == [255] * 4


def test_an_iphone_photo_is_read_upright(seen):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = quarters(64, 32).transpose(Image.Transpose.ROTATE_90)
    assert_quarters(seen(sideways, "IMG_1.HEIC", exif=exif.tobytes(), quality=95), tolerance=20)


@pytest.mark.parametrize(
    ("name", "said"),
    [("IMG_1.HEIC", "pip install pillow-heif"), ("IMG_1.CR2", "export it as JPEG")],
)
def test_a_photo_that_cannot_be_read_is_not_passed_over(tmp_path, monkeypatch, name, said):
    monkeypatch.setattr(pictures, "_formats", lambda: ["PNG"])
    monkeypatch.setattr(pictures, "_suffixes", lambda: {".png", ".heic", ".cr2"})
    monkeypatch.setattr("gentools._extras.find_spec", lambda _: None)
    quarters().save(tmp_path / "a.png")
    (tmp_path / name).write_bytes(b"?")
    with pytest.raises(ValueError, match=f"{name} .*{said}"):
        load_data(tmp_path)


def deep_png(values):
    """Pillow cannot write a PNG with several channels of 16 bits, so this does."""
    height, width, channels = values.shape
    header = struct.pack(">2I5B", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = np.pad(values.astype(">u2").reshape(height, -1).view(np.uint8), [(0, 0), (1, 0)])
    png = b"\x89PNG\r\n\x1a\n"
    for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND"):
        png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    return png


@pytest.mark.slow
@pytest.mark.parametrize("white", [1023, 4095, 65_535])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_a_colour_png_of_sixteen_bits_is_scaled_with_its_set(tmp_path, white, channels):
    colours = np.array([[[0, 51, 255], [255, 102, 0]]])
    colours = colours[..., :1].repeat(3, axis=2) if channels == 2 else colours
    for name, fraction in {"bright": 1, "dim": 1 / 3}.items():
        values = (colours * fraction * white / 255).round()
        values = values[..., :1] if channels == 2 else values
        if channels != 3:
            values = np.dstack([values, [[65_535, 65_535]]])
        (tmp_path / f"{name}.png").write_bytes(deep_png(values))
    expected = np.stack([colours, colours // 3])
    assert np.array_equal(load_data(tmp_path).items.permute(0, 2, 3, 1), expected)
    assert load_data(tmp_path, levels=(0, 5 * white)).items.max() == 51


@pytest.mark.parametrize("brightest", [4095, 65_535])
def test_a_tiff_that_would_lose_its_depth_is_refused(tmp_path, monkeypatch, brightest):
    values = np.full((2, 2, 3), brightest, "u2")
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", compression="zlib")
    monkeypatch.setattr(tifffile.TIFF, "DECOMPRESSORS", {})  # As if it needed imagecodecs.
    if brightest == 65_535:
        assert load_data(tmp_path).items.min() == 255
    else:
        with pytest.raises(ValueError, match=r"a\.tif .*pip install imagecodecs"):
            load_data(tmp_path)
