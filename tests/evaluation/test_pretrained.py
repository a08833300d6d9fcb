"""Both networks run here with random weights, standing in for the real ones."""

import hashlib

import pytest
import torch
import torch_fidelity
import transformers
from PIL import Image

from gentools._places import prepared_model
from gentools.data import Dataset, to_channels
from gentools.evaluation import metrics, pretrained, score

pytestmark = pytest.mark.slow


@pytest.fixture
def random_inception(tmp_path, monkeypatch):
    kind = torch_fidelity.FeatureExtractorInceptionV3
    with monkeypatch.context() as patch:
        patch.setattr(kind, "load_state_dict", lambda *_: None)
        torch.save({}, tmp_path / "weights.pth")
        network = kind("inception-v3-compat", ["2048"], tmp_path / "weights.pth")
    for weight in (p for p in network.parameters() if p.ndim > 1):  # so that signals get through
        torch.nn.init.kaiming_normal_(weight)
    torch.save(network.state_dict(), tmp_path / "weights.pth")
    return tmp_path / "weights.pth"


@pytest.mark.extended
def test_inception_scores_are_torch_fidelitys(digits, random_inception, monkeypatch):
    samples, real = to_channels(255 - digits.items[:8], 3), to_channels(digits.items[8:16], 3)
    with pytest.raises(ValueError, match="checksum"):
        score(samples, Dataset(real), features="inception", weights=random_inception)

    checksum = hashlib.sha256(random_inception.read_bytes()).hexdigest()
    monkeypatch.setattr(pretrained, "INCEPTION_SHA256", checksum)
    # Over 2,048 pictures would take minutes, so lift that limit to compare the arithmetic.
    monkeypatch.setattr(metrics, "fewest_for_frechet", lambda width: 2)
    ours = score(samples, Dataset(real), features="inception", weights=random_inception)

    class Pictures(torch.utils.data.TensorDataset):
        def __getitem__(self, index):
            return self.tensors[0][index]

    theirs = torch_fidelity.calculate_metrics(
        input1=Pictures(samples),
        input2=Pictures(real),
        feature_extractor_weights_path=str(random_inception),
        **{"fid": True, "kid": True, "isc": True, "isc_splits": 1, "kid_subset_size": 8},
        **{"cuda": False, "cache": False, "verbose": False, "save_cpu_ram": True},
    )
    assert ours.frechet == pytest.approx(theirs["frechet_inception_distance"], rel=1e-3)
    assert ours.kid == pytest.approx(theirs["kernel_inception_distance_mean"], rel=1e-3)
    assert ours.inception_score - 1 == pytest.approx(theirs["inception_score_mean"] - 1, rel=1e-3)
    assert ours.frechet > 1 and "FID" in str(ours)


def test_offline_inception_says_what_to_put_where(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("GENTOOLS_DATA", str(tmp_path))
    monkeypatch.setattr(pretrained, "INCEPTION_URLS", ["none:"])
    with pytest.raises(ConnectionError, match=f"Put {pretrained.INCEPTION_FILE} in"):
        score(tiny, tiny, features="inception")


def test_offline_dinov2_asks_for_a_copy_and_uses_a_prepared_one(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("GENTOOLS_DATA", str(tmp_path))
    monkeypatch.setenv("GENTOOLS_OFFLINE", "1")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.snapshot_download", pytest.fail)
    with pytest.raises(ValueError, match="GENTOOLS_OFFLINE is set"):
        score(tiny, tiny, features="dinov2")

    config = transformers.Dinov2Config(hidden_size=4, num_hidden_layers=1, num_attention_heads=1)
    transformers.Dinov2Model(config).save_pretrained(prepared_model(pretrained.DINOV2))
    assert score(tiny, tiny, features="dinov2").frechet == pytest.approx(0, abs=1e-4)

    # A mistyped folder looks like a repository's name, and must not be taken for one.
    monkeypatch.delenv("GENTOOLS_OFFLINE")
    monkeypatch.setattr(transformers.Dinov2Model, "from_pretrained", pytest.fail)
    with pytest.raises(ValueError, match="should be a folder"):
        score(tiny, tiny, features="dinov2", weights="models/dinov2")


def test_dinov2_sees_what_its_own_image_processor_would_give_it(digits, tmp_path):
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=1, num_attention_heads=2)
    network = transformers.Dinov2Model(config).eval()
    network.save_pretrained(tmp_path)
    colour = digits.items[:12].view(4, 3, 28, 28)
    processor = transformers.BitImageProcessor(
        size={"shortest_edge": 224},
        image_mean=transformers.image_utils.IMAGENET_DEFAULT_MEAN,
        image_std=transformers.image_utils.IMAGENET_DEFAULT_STD,
    )
    pictures = [Image.fromarray(each.permute(1, 2, 0).numpy()) for each in colour]
    theirs = network(**processor(pictures, return_tensors="pt")).pooler_output
    ours = pretrained.dinov2(torch.device("cpu"), tmp_path).of([colour])
    assert (ours - theirs).abs().max() < 0.05 * (theirs[0] - theirs[1]).abs().max()

    found = score(digits[:8], Dataset(digits.items[8:24]), features="dinov2", weights=tmp_path)
    assert (found.features, found.inception_score, found.accuracy) == ("dinov2", None, None)
