"""One training step: from a batch of data to slightly better weights."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from gentools._devices import send
from gentools.diffusion import diffusion_loss
from gentools.diffusion.denoisers import ANY_CLASS
from gentools.parallel import Team
from gentools.training.config import RunConfig
from gentools.training.ema import EMA
from gentools.training.freezing import frozen_names
from gentools.training.gradients import Gradients
from gentools.training.hardware import advice_on_memory
from gentools.training.networks import OWN
from gentools.training.optimiser import make_optimisers, step_if


class Learner:
    """A network with everything that a step changes: its optimisers, loss scaler and average."""

    def __init__(
        self,
        config: RunConfig,
        network: nn.Module,
        device: torch.device,
        precision: torch.dtype,
        team: Team,
        compile: bool,
    ) -> None:
        self.settings = s = config.settings
        self.device, self.precision, self._team = device, precision, team
        self.network = network
        if team.size > 1:  # each process may have been handed a network with weights of its own
            network.load_state_dict(team.led(network.state_dict))
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.denoiser = config.make_model(network).denoiser
        # CUDA graphs launch a whole pass at once, but each replay overwrites the last gradients.
        graphs = device.type == "cuda" and team.size == s.accumulate == 1
        mode = None if not compile else "reduce-overhead" if graphs else "default"
        self._gradients = Gradients(network, team, compile=mode, foreign=s.model == OWN)
        self.optimisers = make_optimisers(network, s.optimiser, s.lr, s.weight_decay)
        # Small gradients underflow in fp16, so the loss is scaled up and they are scaled back.
        self.scaler = torch.GradScaler(device.type, enabled=precision == torch.float16)
        self.ema = EMA(network, s.ema, decay=s.ema_decay, gamma=s.ema_gamma)

    def learn(self, x0: Tensor, label: Tensor | None) -> Tensor:
        """Take a step and return its loss. A step with no finite gradient is skipped, as NaN."""
        self.network.train()
        self.network.zero_grad()
        with advice_on_memory(self.settings.batch_size, self.settings.accumulate):
            loss = self._backpropagate(x0, label)

        for optimiser in self.optimisers.values():
            self.scaler.unscale_(optimiser)
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip or math.inf)
        finite = norm.isfinite() & loss.isfinite()
        for optimiser in self.optimisers.values():
            step_if(optimiser, finite)
        self.ema.update(self.network)
        self.scaler.update()
        return loss.where(finite, math.nan)

    def _backpropagate(self, x0: Tensor, label: Tensor | None) -> Tensor:
        # Every process draws for the whole batch, so an item's noise is the same whoever takes it.
        s, n = self.settings, len(x0)
        t = self.denoiser.schedule.draw_times(n, s.times, s.time_shift)
        x0 = send(x0, self.device)
        eps = torch.randn_like(x0)
        if label is not None:  # hide some labels, so that guidance has something to compare with
            label = send(label.where(torch.rand(n) >= s.label_dropout, ANY_CLASS), self.device)
        if not self._team.leads:  # or all would drop out the same units
            torch.manual_seed(int(torch.randint(2**31, ())) + self._team.rank)

        def losses_of(network: nn.Module, part: slice) -> Tensor:
            self.denoiser.network = network
            inputs = x0[part], eps[part], t[part], None if label is None else label[part]
            with torch.autocast(self.device.type, self.precision, self.precision != torch.float32):
                return diffusion_loss(self.denoiser, *inputs, min_snr=s.min_snr, v_cap=s.v_cap)

        return self._gradients.compute(losses_of, n, s.accumulate, self.scaler)

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "frozen": frozen_names(self.network),
            **{name: optimiser.state_dict() for name, optimiser in self.optimisers.items()},
            "scaler": self.scaler.state_dict(),
            "ema": self.ema.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        try:
            self.network.load_state_dict(state["network"])
        except RuntimeError as error:
            difference = str(error).splitlines()[1].strip()
            raise ValueError(f"this run was started with another network: {difference}") from error
        if "frozen" in state:  # format 1 does not say
            for name, parameter in self.network.named_parameters():
                parameter.requires_grad_(name not in state["frozen"])
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(state[name])
        self.ema.load_state_dict(state["ema"])
        if state["scaler"]:  # empty unless the run was in fp16
            self.scaler.load_state_dict(state["scaler"])
