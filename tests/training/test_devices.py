"""The choice of device, on mocked hardware."""

import pytest
import torch

from gentools._devices import pick_device
from gentools.cli import main
from gentools.training import Training, load_model


@pytest.fixture
def machine(monkeypatch):
    """`machine(cards, mps)` has that hardware. Its cards raise any `fault` at their first sum."""

    def build(cards=0, mps=False, fault=None, ones=torch.ones):
        def on_a_card(*size, device=None, **options):
            if fault and str(device).startswith("cuda"):
                raise RuntimeError(fault)
            return ones(*size, **options)

        monkeypatch.setattr(torch, "ones", on_a_card)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GeForce GTX 1060")
        monkeypatch.setattr(torch.cuda, "set_device", (made_current := []).append)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        return made_current

    monkeypatch.delenv("GENTOOLS_DEVICE", raising=False)
    return build


@pytest.mark.parametrize(("cards", "mps", "best"), [(1, 1, "cuda"), (0, 1, "mps"), (0, 0, "cpu")])
def test_the_fastest_device_is_chosen(machine, cards, mps, best):
    machine(cards, mps)
    assert pick_device().type == best


@pytest.mark.parametrize(
    ("variable", "argument", "chosen"),
    [
        ("cpu", "auto", "cpu"),
        (" CPU ", "auto", "cpu"),
        ("", "auto", "cuda"),
        ("cuda:1", "auto", "cuda:1"),
        ("cpu", "mps", "mps"),
        ("nonsense", torch.device("mps", 0), "mps"),
    ],
)
def test_an_argument_beats_the_variable_which_beats_the_hardware(
    machine, monkeypatch, variable, argument, chosen
):
    made_current = machine(2, mps=True)
    monkeypatch.setenv("GENTOOLS_DEVICE", variable)
    assert pick_device(argument) == torch.device(chosen)
    assert made_current == [torch.device(chosen)] * (":" in chosen)


def test_the_variable_reaches_training_and_loading(machine, monkeypatch, tiny):
    machine(1)
    monkeypatch.setenv("GENTOOLS_DEVICE", "cpu")
    assert Training(tiny).device.type == "cpu"
    assert load_model("pretrained-digits").denoiser.network.head.weight.is_cpu


@pytest.mark.parametrize("by_variable", [False, True])
@pytest.mark.parametrize(
    ("name", "message"),
    [("mps", "not available"), ("cuda:2", "machine's 2"), ("gpu", "choose"), ("auto:0", "choose")],
)
def test_a_wrong_name_is_traced_to_its_source(machine, monkeypatch, by_variable, name, message):
    machine(2)
    monkeypatch.setenv("GENTOOLS_DEVICE", name)
    with pytest.raises(ValueError, match=message) as error:
        pick_device("auto" if by_variable else name)
    assert ("GENTOOLS_DEVICE" in str(error.value)) == by_variable


def test_a_card_that_torch_was_not_built_for_is_named_and_passed_over(machine):
    machine(1, fault="CUDA error: no kernel image is available for execution on the device")
    with pytest.warns(UserWarning, match="using the CPU.*not built for the GeForce GTX 1060"):
        assert pick_device().type == "cpu"
    with pytest.raises(ValueError, match="not built for the GeForce GTX 1060"):
        pick_device("cuda")


@pytest.mark.parametrize(
    "command",
    [
        "demo",
        "lab",
        "train --data moons --out run",
        "sample pretrained-digits --out a.png",
        "eval pretrained-digits --data mnist-5k",
    ],
)
def test_each_command_that_computes_has_the_flag(machine, monkeypatch, tmp_path, capsys, command):
    machine()
    monkeypatch.chdir(tmp_path)
    assert main([*command.split(), "--device", "cuda"]) == 1
    assert "'cuda' is not available" in capsys.readouterr().err and not [*tmp_path.iterdir()]
