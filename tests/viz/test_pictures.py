import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.utils import make_grid

from gentools.data import to_uint8
from gentools.viz import image_grid, save_animation, save_grid, save_images


@given(st.integers(2, 12), st.integers(1, 12), st.sampled_from([1, 3]), st.integers(1, 4))
def test_grids_match_torchvision(n, columns, channels, height):
    images, columns = (
        torch.randint(255, (n, channels, height, 3), dtype=torch.uint8),
        min(columns, n),
    )
    theirs = make_grid(images, columns, padding=1, pad_value=255)[:, 1:-1, 1:-1].permute(1, 2, 0)
    assert np.array_equal(image_grid(images, columns).convert("RGB"), theirs)


@pytest.mark.parametrize(
    ("n", "columns", "size"), [(6, 3, (29, 19)), (7, 3, (29, 29)), (1, None, (9, 9))]
)
def test_rows_and_columns(n, columns, size):
    assert image_grid(torch.zeros(n, 1, 9, 9), columns).size == size


def test_bf16_and_tensors_with_gradients_are_drawn_and_zoom_repeats_pixels():
    images = torch.tensor([[[[-1.0, 1.0]]]], dtype=torch.bfloat16, requires_grad=True)
    assert np.array(image_grid(images, zoom=2)).tolist() == [[0, 0, 255, 255]] * 2


def test_png_files_hold_the_exact_pixels(tmp_path):
    images = torch.randn(2, 3, 4, 5)
    paths = [tmp_path / "new" / name for name in ("a.png", "b.png")]
    save_images(paths, images)
    for path, pixels in zip(paths, to_uint8(images), strict=True):
        assert np.array_equal(Image.open(path), pixels.permute(1, 2, 0))


def test_a_wrong_count_of_paths_or_a_wrong_shape_writes_nothing(tmp_path):
    with pytest.raises(ValueError, match="4 paths, not 3"):
        save_images([tmp_path / f"{i}.png" for i in range(3)], torch.zeros(4, 1, 2, 2))
    with pytest.raises(ValueError, match="expected pictures"):
        save_grid(tmp_path / "grid.png", torch.zeros(4, 28, 28))
    assert not list(tmp_path.iterdir())


def test_a_write_that_fails_raises_and_spares_the_earlier_file(tmp_path, monkeypatch, snapshot):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    save_grid(tmp_path / "grid.png", torch.zeros(1, 1, 2, 2))
    before = snapshot(tmp_path)
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*grid\.png"):
        save_grid(tmp_path / "grid.png", torch.ones(1, 1, 2, 2))
    assert snapshot(tmp_path) == before


def test_an_animation_has_a_frame_a_step_and_ends_on_the_samples(pretrained, tmp_path):
    save_animation(tmp_path / "film.gif", pretrained.trajectory(4, steps=6))
    with Image.open(tmp_path / "film.gif") as film:
        assert film.n_frames == 6
        film.seek(5)
        assert np.array_equal(film.convert("L"), image_grid(pretrained.sample(4, steps=6)[0]))
