"""In what precision, and in what layout, a device computes."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gentools._arguments import choose

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# On a CPU, torch's strided bf16 convolution of a map one pixel wide has a wrong gradient.
# Our U-Nets make such a map from any picture narrower than this.
NARROWEST_IN_BF16 = 5


def pick_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is half precision where the hardware is made for it, and fp32 elsewhere."""
    automatic = torch.float32
    if device.type == "cpu" and _cpu_has_bf16():
        automatic = torch.bfloat16
    if device.type == "cuda":  # Colab's T4 claims bf16, but only emulates it, slowly
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        automatic = torch.bfloat16 if native else torch.float16
    return choose("precision", name, {"auto": automatic, **PRECISIONS})


def safe_precision(name: str, device: torch.device, shape: Sequence[int]) -> str:
    """The same name, or `fp32` if it could mean bf16 for items too narrow for that."""
    narrow = device.type == "cpu" and len(shape) > 1 and shape[-1] < NARROWEST_IN_BF16
    if narrow and name == "bf16":
        reason = f"on a CPU, bf16 can go wrong for items under {NARROWEST_IN_BF16} wide"
        warnings.warn(f"training in fp32: {reason}", stacklevel=3)
    return "fp32" if narrow and name in ("auto", "bf16") else name


def layout_for(device: torch.device, *, channels_last: bool) -> torch.memory_format:
    """`channels_last` says that a network can work so, which is faster except on an Apple GPU."""
    if device.type == "mps":  # its backward pass is some 30 times slower: pytorch issue 193349
        return torch.contiguous_format
    return torch.channels_last if channels_last else torch.preserve_format


def protect_norms(network: nn.Module, device: torch.device) -> None:
    """Older torches crash in a channels-last GroupNorm on a CPU, if all before it is frozen."""
    if device.type == "cpu" and torch.__version__ < "2.14":
        for layer in network.modules():
            if isinstance(layer, nn.GroupNorm):
                layer.register_forward_pre_hook(_contiguous_if_first_to_learn)


def _contiguous_if_first_to_learn(
    norm: nn.Module, inputs: tuple[Tensor, ...]
) -> tuple[Tensor, ...]:
    learns = torch.is_grad_enabled() and any(w.requires_grad for w in norm.parameters())
    return tuple(x.contiguous() if learns and not x.requires_grad else x for x in inputs)


def _cpu_has_bf16() -> bool:
    """Older versions of torch tell only through a private function, which newer ones may drop."""
    if hasattr(torch.cpu, "_is_avx512_bf16_supported"):
        return torch.cpu._is_avx512_bf16_supported()
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
