"""The autoencoders here are tiny, with random weights."""

import pytest
import torch
from diffusers import AutoencoderKL
from torch.testing import assert_close

from gentools.interop import Autoencoder


def make_vae(**config):
    return AutoencoderKL(
        block_out_channels=(8, 8),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        latent_channels=2,
        norm_num_groups=2,
        **config,
    ).eval()


@pytest.mark.parametrize(
    ("config", "scaled"),
    [
        ({}, lambda z: 0.18215 * z),
        ({"scaling_factor": 1.5, "shift_factor": 0.06}, lambda z: 1.5 * (z - 0.06)),
        (
            {"scaling_factor": 0.5, "latents_mean": [1.0, 2.0], "latents_std": [2.0, 4.0]},
            lambda z: torch.stack([(z[:, 0] - 1) / 4, (z[:, 1] - 2) / 8], dim=1),
        ),
    ],
)
def test_the_scale_comes_from_the_config_and_decoding_undoes_it(tiny, config, scaled):
    vae, colour = make_vae(**config), tiny[:][0].repeat(1, 3, 1, 1)
    raw = vae.encode(colour).latent_dist.mode()
    latents = Autoencoder(vae).encode(tiny.items)
    assert_close(latents, scaled(raw))
    assert_close(
        Autoencoder(vae).decode(latents), vae.decode(raw).sample.clamp(-1, 1), atol=1e-4, rtol=0
    )
    assert not torch.allclose(Autoencoder(vae).encode(colour, torch.Generator()), latents)


def test_a_whole_set_is_saved_with_its_mirror_images(tiny, tmp_path):
    autoencoder = Autoencoder(make_vae(in_channels=1, out_channels=1))
    latents = autoencoder.save_latents(tmp_path / "z.npy", tiny, flip=True, batch_size=4)
    assert latents.shape == (2, 4, 4) and torch.equal(latents.labels, tiny.labels)
    assert_close(latents.items[:, 0], autoencoder.encode(tiny.items))
    assert_close(latents.items[:, 1], autoencoder.encode(tiny.items.flip(3)))


def test_a_size_that_would_not_come_back_is_refused():
    with pytest.raises(ValueError, match="multiples of 2"):
        Autoencoder(make_vae()).encode(torch.zeros(1, 3, 7, 8))
