"""Right and wrong answers to lab 03, written by a model from the handout alone."""

import math
from copy import deepcopy

import numpy as np
import torch
from torch import nn


def ema_update(average, weights, decay):
    return decay * average + (1 - decay) * weights


def half_life(decay):
    return math.log(0.5) / torch.log(decay)


class MovingAverage:
    def __init__(self, network, decay, warm_up=True):
        self.network = deepcopy(network).float().eval().requires_grad_(False)
        self.decay, self.warm_up, self.n = decay, warm_up, 0

    def update(self, network):
        self.n += 1
        d = min(self.decay, (1 + self.n) / (10 + self.n)) if self.warm_up else self.decay
        with torch.no_grad():
            for mine, theirs in zip(self.network.parameters(), network.parameters(), strict=True):
                mine.copy_(ema_update(mine, theirs.float(), d))
            for mine, theirs in zip(self.network.buffers(), network.buffers(), strict=True):
                mine.copy_(theirs)


class MovingAverage__right_state_dict:
    def __init__(self, network, decay, warm_up=True):
        self.network = deepcopy(network)
        self.network.to(torch.float32)
        self.network.train(False)
        for p in self.network.parameters():
            p.requires_grad = False
        self.names = {name for name, _ in network.named_parameters(remove_duplicate=False)}
        self.limit, self.ramp, self.count = decay, warm_up, 1

    def update(self, network):
        d = self.limit
        if self.ramp:
            d = min(d, (1 + self.count) / (10 + self.count))
        old, new = self.network.state_dict(), network.state_dict()
        mixed = {
            k: d * old[k] + (1 - d) * v.float() if k in self.names else v for k, v in new.items()
        }
        self.network.load_state_dict(mixed)
        self.count += 1


class MovingAverage__right_mul_add(MovingAverage):
    @torch.no_grad()
    def update(self, network):
        self.n += 1
        d = min(self.decay, (1 + self.n) / (10 + self.n)) if self.warm_up else self.decay
        for mine, theirs in zip(self.network.parameters(), network.parameters(), strict=True):
            mine.mul_(d).add_(theirs, alpha=1 - d)
        for mine, theirs in zip(self.network.buffers(), network.buffers(), strict=True):
            mine.copy_(theirs)


class MovingAverage__wrong_counts_from_zero(MovingAverage):
    def __init__(self, network, decay, warm_up=True):
        super().__init__(network, decay, warm_up)
        self.n = -1


class MovingAverage__wrong_buffers_shared(MovingAverage):
    def update(self, network):
        super().update(network)
        for mine, theirs in zip(self.network.buffers(), network.buffers(), strict=True):
            mine.data = theirs.data


class MovingAverage__wrong_decay_overwritten(MovingAverage):
    def update(self, network):
        super().update(network)
        if self.warm_up:
            self.decay = min(self.decay, (1 + self.n) / (10 + self.n))


class MovingAverage__wrong_original_made_float(MovingAverage):
    def __init__(self, network, decay, warm_up=True):
        super().__init__(network.float(), decay, warm_up)


def mended_blend(snapshots, decay):
    ages = torch.arange(len(snapshots) - 1, -1, -1)
    shares = decay**ages
    return shares / shares.sum() @ snapshots


def mended_blend__right_bias_correction(snapshots, decay):
    average = torch.zeros_like(snapshots[0])
    for snapshot in snapshots:
        average = decay * average + (1 - decay) * snapshot
    return average / (1 - decay ** len(snapshots))


def mended_blend__wrong_starts_from_first(snapshots, decay):
    average = snapshots[0]
    for snapshot in snapshots[1:]:
        average = decay * average + (1 - decay) * snapshot
    return average


def mended_blend__wrong_oldest_counts_most(snapshots, decay):
    shares = decay ** torch.arange(len(snapshots))
    return shares / shares.sum() @ snapshots


def cosine_decay(progress, floor):
    return floor + (1 - floor) * (1 + torch.cos(torch.pi * progress)) / 2


def rates_for(steps, peak, warm_up, floor):
    climb = torch.arange(1, warm_up + 1) / warm_up
    fall = cosine_decay(torch.linspace(0, 1, steps - warm_up), floor)
    return peak * torch.cat([climb, fall])


def rates_for__right_loop(steps, peak, warm_up, floor):
    rates = []
    for i in range(steps):
        if i < warm_up:
            rates.append(peak * (i + 1) / warm_up)
        else:
            u = (i - warm_up) / (steps - warm_up - 1)
            rates.append(peak * (floor + (1 - floor) * (1 + math.cos(math.pi * u)) / 2))
    return torch.tensor(rates)


def rates_for__right_numpy(steps, peak, warm_up, floor):
    wave = (1 + np.cos(np.linspace(0, np.pi, steps - warm_up))) / 2
    climb = np.linspace(0, 1, warm_up + 1)[1:]
    return torch.from_numpy(peak * np.concatenate([climb, floor + (1 - floor) * wave]))


def rates_for__right_linspace(steps, peak, warm_up, floor):
    climb = torch.linspace(peak / warm_up, peak, warm_up)
    return torch.cat([climb, peak * cosine_decay(torch.linspace(0, 1, steps - warm_up), floor)])


def rates_for__wrong_climbs_from_zero(steps, peak, warm_up, floor):
    fall = cosine_decay(torch.linspace(0, 1, steps - warm_up), floor)
    return peak * torch.cat([torch.linspace(0, 1, warm_up), fall])


def rates_for__wrong_stops_short_of_floor(steps, peak, warm_up, floor):
    fall = cosine_decay(torch.arange(steps - warm_up) / (steps - warm_up), floor)
    return peak * torch.cat([torch.arange(1, warm_up + 1) / warm_up, fall])


def decay_groups(network):
    decayed, spared = [], []
    for layer in network.modules():
        for p in layer.parameters(recurse=False):
            (spared if p.ndim < 2 or isinstance(layer, nn.Embedding) else decayed).append(p)
    return decayed, spared


def decay_groups__right_by_layer_type(network):
    mixers = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose2d)
    chosen = {id(m.weight) for m in network.modules() if isinstance(m, mixers)}
    every = list(network.parameters())
    return [p for p in every if id(p) in chosen], [p for p in every if id(p) not in chosen]


def decay_groups__wrong_embeddings_decayed(network):
    every = list(network.parameters())
    return [p for p in every if p.ndim > 1], [p for p in every if p.ndim <= 1]


def decay_groups__wrong_only_biases_and_embeddings_spared(network):
    decayed, spared = [], []
    for layer in network.modules():
        for name, p in layer.named_parameters(recurse=False):
            (spared if name == "bias" or isinstance(layer, nn.Embedding) else decayed).append(p)
    return decayed, spared


def decay_groups__wrong_kernels_spared(network):
    decayed, spared = [], []
    for layer in network.modules():
        for p in layer.parameters(recurse=False):
            (decayed if p.ndim == 2 and not isinstance(layer, nn.Embedding) else spared).append(p)
    return decayed, spared


def ema_update__right_in_place(average, weights, decay):
    return average.mul_(decay).add_(weights, alpha=1 - decay.item())


def ema_update__right_by_lerp(average, weights, decay):
    with torch.no_grad():
        return torch.lerp(weights, average, float(decay))


def ema_update__right_as_a_correction(old, new, d):
    return old + (1 - d) * (new - old)


def ema_update__wrong_overwrites_weights(average, weights, decay):
    weights *= 1 - decay
    return decay * average + weights


def ema_update__wrong_decay_capped(average, weights, decay):
    decay = decay.clamp(max=0.99)
    return decay * average + (1 - decay) * weights


def ema_update__wrong_zero_average_restarts(average, weights, decay):
    if not average.any():
        return weights.clone()
    return decay * average + (1 - decay) * weights


def half_life__right_as_a_float(decay):
    return math.log(0.5, decay)


def half_life__right_in_base_two(d):
    return -1 / torch.log2(d)


def half_life__right_by_bisection(decay):
    low, high = 0.0, 1e12
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if decay.item() ** middle > 0.5 else (low, middle)
    return torch.tensor(low)


def half_life__wrong_first_order(decay):
    return math.log(2) / (1 - decay)


def half_life__wrong_short_log_two(decay):
    return -0.69 / decay.log()


def half_life__wrong_at_least_one(decay):
    return (math.log(0.5) / decay.log()).clamp(min=1)


def cosine_decay__right_by_half_angle(progress, floor):
    return 1 - (1 - floor) * torch.sin(progress * math.pi / 2) ** 2


def cosine_decay__right_about_the_middle(u, lowest):
    return (1 + lowest) / 2 + (1 - lowest) / 2 * (u * math.pi).cos()


def cosine_decay__right_in_numpy(progress, floor):
    wave = 0.5 * (1 + np.cos(np.pi * progress.numpy()))
    return torch.as_tensor(wave + (1 - wave) * floor.numpy())


def cosine_decay__wrong_short_pi(progress, floor):
    return floor + (1 - floor) * (1 + torch.cos(3.14 * progress)) / 2


def cosine_decay__wrong_by_smoothstep(progress, floor):
    return 1 - (1 - floor) * progress**2 * (3 - 2 * progress)


def cosine_decay__wrong_zero_floor_replaced(progress, floor):
    floor = floor or 0.1
    return floor + (1 - floor) * (1 + torch.cos(torch.pi * progress)) / 2
