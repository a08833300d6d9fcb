import diffusers
import pytest

UNET = {
    "sample_size": 8,
    "in_channels": 1,
    "out_channels": 1,
    "down_block_types": ["DownBlock2D"] * 2,
    "up_block_types": ["UpBlock2D"] * 2,
    "block_out_channels": (8, 8),
    "norm_num_groups": 4,
    "layers_per_block": 1,
}
SCHEDULER = {"num_train_timesteps": 200, "beta_end": 0.08, "timestep_spacing": "trailing"}


@pytest.fixture
def publish():
    """Saves a tiny `DDPMPipeline` with random weights, and returns its unet and its scheduler."""

    def save(folder, unet_config=(), scheduler_config=(), variant=None):
        unet = diffusers.UNet2DModel(**UNET | dict(unet_config))
        scheduler = diffusers.DDPMScheduler(**SCHEDULER | dict(scheduler_config))
        pipeline = diffusers.DDPMPipeline(unet.half() if variant else unet, scheduler)
        pipeline.save_pretrained(folder, variant=variant)
        return unet.float(), scheduler

    return save
