import argparse
import shutil
from itertools import islice
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.testing import assert_close

from gentools.data import Dataset, load_data
from gentools.training import Training, freeze, load_model, load_weights, unfreeze


def small():
    return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))


def weights_of(network):
    return {name: tensor.clone() for name, tensor in network.state_dict().items()}


def changed_parts(before, network):
    after = network.state_dict()
    return {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}


@pytest.mark.parametrize("nest", ["", "state_dict", "model_state_dict", "ema_model_state_dict"])
@pytest.mark.parametrize("prefix", ["", "module.", "module._orig_mod.", "_orig_mod.module."])
@pytest.mark.parametrize("suffix", [".pt", ".safetensors"])
def test_every_common_way_to_save_weights_loads(tmp_path, nest, prefix, suffix):
    theirs, ours, path = small(), small(), tmp_path / f"weights{suffix}"
    state = {prefix + name: tensor for name, tensor in theirs.state_dict().items()}
    if suffix == ".pt":
        torch.save({nest: state, "epoch": 3} if nest else state, path)
    else:
        save_file({f"{nest}.{name}".lstrip("."): t for name, t in state.items()}, path)
    assert not any(load_weights(ours, path))
    assert_close(ours.state_dict(), theirs.state_dict())


def test_the_prefixes_are_those_that_torch_really_adds(tmp_path):
    theirs, ours = small(), nn.DataParallel(small())
    torch.save(nn.DataParallel(torch.compile(theirs, backend="eager")).state_dict(), tmp_path / "w")
    load_weights(ours, tmp_path / "w")
    assert_close(ours.module.cpu().state_dict(), theirs.cpu().state_dict())


def test_the_average_is_preferred_unless_a_key_says_otherwise(tmp_path):
    raw, average, ours, path = small(), small(), small(), tmp_path / "w.pt"
    torch.save(
        {"model_state_dict": raw.state_dict(), "ema_model_state_dict": average.state_dict()}, path
    )
    for key, expected in {None: average, "model_state_dict": raw}.items():
        load_weights(ours, path, key=key)
        assert_close(ours.state_dict(), expected.state_dict())
    with pytest.raises(ValueError, match="no weights under 'net'; it has model_state_dict"):
        load_weights(ours, path, key="net")


def test_a_mismatch_is_reported_and_loads_nothing_unless_allowed(tmp_path):
    state, ours = small().state_dict(), small()
    state |= {"extra": state.pop("0.bias"), "1.bias": torch.ones(9)}
    torch.save(state, tmp_path / "w.pt")
    before = weights_of(ours)
    with pytest.raises(ValueError, match=r"1 missing \(0.bias\); 1 unexpected \(extra\); 1 missh"):
        load_weights(ours, tmp_path / "w.pt")
    assert not changed_parts(before, ours)
    assert load_weights(ours, tmp_path / "w.pt", strict=False) == (
        ["0.bias"],
        ["extra"],
        ["1.bias"],
    )
    assert_close(ours[0].weight, state["0.weight"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (small(), "could run code"),
        ({"state_dict": small().state_dict(), "args": argparse.Namespace()}, "could run code"),
        ([1, 2], "holds a list"),
        ({"net": small().state_dict()}, "it has net"),
        ({"other": torch.ones(1)}, "nothing in"),
        ({"0.bias": torch.full((3,), torch.nan)}, "NaN in 0.bias"),
    ],
)
def test_a_file_that_cannot_be_used_is_explained(tmp_path, content, message):
    torch.save(content, tmp_path / "w.pt")
    with pytest.raises(ValueError, match=message):
        load_weights(small(), tmp_path / "w.pt", strict=False)


@pytest.mark.parametrize("name", ["w.pt", "w.safetensors"])
@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"PK\x03\x04 and no more"])
def test_a_damaged_file_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        load_weights(small(), tmp_path / name)


def test_a_run_starts_from_another_with_its_network_and_target_and_outlives_it(tmp_path):
    stored = Path(__file__).parents[1] / "released/stored/format-1"
    parent = shutil.copytree(stored / "run", tmp_path / "parent")
    data, model = load_data(stored / "data.npz"), load_model(parent, device="cpu")
    training = Training(data, tmp_path / "child", init=parent, steps=2, device="cpu")
    assert_close(training.model.sample(2, steps=3)[0], model.sample(2, steps=3)[0])
    list(training)
    shutil.rmtree(parent)
    assert len(list(Training(data, tmp_path / "child", steps=3))) == 1


def test_a_base_that_fits_only_in_part_needs_strict_off_and_gets_a_warning(tiny):
    colour = Dataset(tiny.items.repeat(1, 3, 1, 1), tiny.labels)
    with pytest.raises(ValueError, match=r"misshapen \(stem.weight"):
        Training(colour, init="pretrained-digits")
    with pytest.warns(UserWarning, match="not loaded"):
        Training(colour, init="pretrained-digits", strict=False)


def test_frozen_parts_hold_still_until_unfrozen_and_a_resume_remembers_which(tiny, tmp_path):
    def training():
        return Training(tiny, tmp_path, init="pretrained-digits", freeze="stem, down", steps=9)

    first = training()
    start = weights_of(first.network)
    for step in islice(first, 3):
        if step.number == 3:
            unfreeze(first.network, "down")
    for network in (first.network, first.model.denoiser.network):
        assert changed_parts(start, network) & {"stem", "down", "up"} == {"up"}
    list(second := training())
    assert changed_parts(start, second.network) & {"stem", "down", "up"} == {"down", "up"}


def test_parts_are_matched_by_whole_names_or_patterns(tiny):
    network = nn.ModuleDict({"up": small(), "upper": small()})
    freeze(network, "up", "*.1.bias")
    free = [name for name, weights in network.named_parameters() if weights.requires_grad]
    assert free == ["upper.0.weight", "upper.0.bias", "upper.1.weight"]
    with pytest.raises(ValueError, match="no part 'down'; its parts are up, upper"):
        freeze(network, "down")
    with pytest.raises(ValueError, match="nothing to train"):
        Training(tiny, freeze="*")


def test_a_checkpoint_of_our_own_gives_its_averaged_weights(tiny, tmp_path):
    list(training := Training(tiny, tmp_path, steps=30, batch_size=2, device="cpu"))
    (checkpoint,) = tmp_path.glob("checkpoints/*.pt")
    network = Training(tiny, init=str(checkpoint), steps=1, device="cpu").network
    assert_close(network.state_dict(), training.model.denoiser.network.state_dict(), atol=0, rtol=0)
