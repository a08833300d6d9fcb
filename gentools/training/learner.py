"""One training step: from a batch of data to slightly better weights."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from gentools._seeds import derive_seed, seeded
from gentools.diffusion import diffusion_loss
from gentools.diffusion.denoisers import ANY_CLASS
from gentools.training.config import RunConfig
from gentools.training.ema import EMA
from gentools.training.networks import OwnNetwork
from gentools.training.optimiser import make_optimiser


class Learner:
    """A network with everything that a step changes: its optimiser, loss scaler and average."""

    def __init__(
        self,
        config: RunConfig,
        device: torch.device,
        precision: torch.dtype,
        own: OwnNetwork | None,
    ) -> None:
        self.settings = s = config.settings
        self.device, self.precision = device, precision
        with seeded(derive_seed(s.seed, "weights", 0), device):
            self.network = config.make_network(own)
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.denoiser = config.make_model(self.network).denoiser
        self.optimiser = make_optimiser(self.network, s.lr, s.weight_decay)
        # Small gradients underflow in fp16, so the loss is scaled up and they are scaled back.
        self.scaler = torch.GradScaler(device.type, enabled=precision == torch.float16)
        self.ema = EMA(self.network, s.ema, decay=s.ema_decay, gamma=s.ema_gamma)

    def learn(self, x0: Tensor, label: Tensor | None) -> float:
        """Take a step and return its loss. A step with no finite gradient is skipped, as NaN."""
        self.network.train()
        self.optimiser.zero_grad()
        loss = self._backpropagate(x0, label)

        self.scaler.unscale_(self.optimiser)
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip or math.inf)
        finite = bool(norm.isfinite() and loss.isfinite())
        if finite:
            self.scaler.step(self.optimiser)
            self.ema.update(self.network)
        self.scaler.update()
        return loss.item() if finite else math.nan

    def _backpropagate(self, x0: Tensor, label: Tensor | None) -> Tensor:
        s, n = self.settings, len(x0)
        t = self.denoiser.schedule.draw_times(n, s.times)
        x0 = x0.to(self.device)
        eps = torch.randn_like(x0)
        if label is not None:  # hide some labels, so that guidance has something to compare with
            label = torch.where(torch.rand(n) < s.label_dropout, ANY_CLASS, label).to(self.device)

        # A batch too large for memory goes through in parts, and their gradients add up.
        total = torch.zeros((), device=self.device)
        size = math.ceil(n / s.accumulate)
        for start in range(0, n, size):
            part = slice(start, start + size)
            its_label = None if label is None else label[part]
            with torch.autocast(self.device.type, self.precision, self.precision != torch.float32):
                losses = diffusion_loss(
                    self.denoiser, x0[part], eps[part], t[part], its_label, min_snr=s.min_snr
                )
            share = losses.sum() / n  # not the part's own mean, as parts may differ in size
            self.scaler.scale(share).backward()
            total += share.detach()
        return total

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "scaler": self.scaler.state_dict(),
            "ema": self.ema.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        try:
            self.network.load_state_dict(state["network"])
        except RuntimeError as error:
            difference = str(error).splitlines()[1].strip()
            raise ValueError(f"this run was started with another network: {difference}") from error
        self.optimiser.load_state_dict(state["optimiser"])
        self.ema.load_state_dict(state["ema"])
        if state["scaler"]:  # empty unless the run was in fp16
            self.scaler.load_state_dict(state["scaler"])
