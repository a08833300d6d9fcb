"""Right and wrong answers to lab 13, written by a model from the handout alone."""

import math

import numpy as np
import torch
from torch import nn

from gentools.models import Transformer


def log_normal(z):
    return -0.5 * (z**2 + math.log(2 * math.pi)).sum(dim=(1, 2))


def affine_step(x, mu, alpha):
    return (x - mu) * (-alpha).exp(), -alpha.sum(dim=(1, 2))


class CausalBlock(nn.Module):
    def __init__(self, length, size, width, layers):
        super().__init__()
        self.embed = nn.Linear(size, width)
        self.position = nn.Parameter(0.3 * torch.randn(length, width))
        self.classes = nn.Parameter(0.3 * torch.randn(11, width))
        self.transformer = Transformer(width, layers)
        self.out = nn.Linear(width, 2 * size)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def shift(self, x):
        return torch.cat([torch.zeros_like(x[:, :1]), x[:, :-1]], dim=1)

    def mask(self, x):
        return torch.ones(x.shape[1], x.shape[1], dtype=torch.bool, device=x.device).tril()

    def context(self, label):
        return self.position + self.classes[label + 1][:, None]

    def forward(self, x, label):
        h = self.embed(self.shift(x)) + self.context(label)
        mu, alpha = self.out(self.transformer(h, self.mask(x))).chunk(2, dim=-1)
        return mu, alpha


class CausalBlock__right_embeddings_and_two_heads(nn.Module):
    def __init__(self, length, size, width, layers):
        super().__init__()
        self.embed = nn.Linear(size, width, bias=False)
        self.position, self.classes = nn.Embedding(length, width), nn.Embedding(11, width)
        self.transformer = Transformer(width, layers)
        self.mu, self.alpha = nn.Linear(width, size), nn.Linear(width, size)
        self.register_buffer("order", torch.arange(length))
        for table in (self.position, self.classes):
            nn.init.normal_(table.weight, std=0.3)
        for parameter in [*self.mu.parameters(), *self.alpha.parameters()]:
            nn.init.zeros_(parameter)

    def forward(self, x, label):
        h = self.embed(nn.functional.pad(x, (0, 0, 1, -1))) + self.position(self.order)
        h = h + self.classes(label % 11).unsqueeze(1)
        h = self.transformer(h, self.order[:, None] >= self.order)
        return self.mu(h), self.alpha(h)


class CausalBlock__right_any_class_adds_nothing(CausalBlock):
    def shift(self, x):
        shifted = x.roll(1, dims=1)
        shifted[:, 0] = 0
        return shifted

    def context(self, label):
        vector = self.classes[label.clamp(min=0)] * (label >= 0)[:, None]
        return self.position + vector[:, None]


class CausalBlock__wrong_no_shift(CausalBlock):
    def shift(self, x):
        return x


class CausalBlock__wrong_roll_wraps_round(CausalBlock):
    def shift(self, x):
        return x.roll(1, dims=1)


class CausalBlock__wrong_upper_mask(CausalBlock):
    def mask(self, x):
        return super().mask(x).T


class CausalBlock__wrong_mask_hides_itself(CausalBlock):
    def mask(self, x):
        return super().mask(x).tril(-1)


class CausalBlock__wrong_any_class_is_nine(CausalBlock):
    def context(self, label):
        return self.position + self.classes[:10][label][:, None]


class CausalBlock__wrong_any_class_is_zero(CausalBlock):
    def context(self, label):
        return self.position + self.classes[label.clamp(min=0)][:, None]


class CausalBlock__wrong_no_position(CausalBlock):
    def context(self, label):
        return self.classes[label + 1][:, None]


class CausalBlock__wrong_no_class(CausalBlock):
    def context(self, label):
        return self.position


class CausalBlock__wrong_bias_not_zeroed(CausalBlock):
    def __init__(self, length, size, width, layers):
        super().__init__(length, size, width, layers)
        self.out = nn.Linear(width, 2 * size)
        nn.init.zeros_(self.out.weight)


class CausalBlock__wrong_position_not_learned(CausalBlock):
    def __init__(self, length, size, width, layers):
        super().__init__(length, size, width, layers)
        del self.position
        self.position = 0.3 * torch.randn(length, width)


class CausalBlock__wrong_returns_the_scale(CausalBlock):
    def forward(self, x, label):
        mu, alpha = super().forward(x, label)
        return mu, alpha.exp()


def to_noise(blocks, x, label):
    total = 0
    for block in blocks:
        x, log_det = affine_step(x, *block(x, label))
        x, total = x.flip(1), total + log_det
    return x, log_normal(x) + total


def to_noise__right_recursive(blocks, x, label):
    if len(blocks) == 0:
        return x, torch.distributions.Normal(0.0, 1.0).log_prob(x).flatten(1).sum(1)
    mu, alpha = blocks[0](x, label)
    z, rest = to_noise__right_recursive(blocks[1:], ((x - mu) / alpha.exp()).flip(1), label)
    return z, rest - alpha.flatten(1).sum(1)


def to_noise__right_sums_last(blocks, x, label):
    backward, alphas = torch.arange(x.shape[1] - 1, -1, -1, device=x.device), []
    for block in blocks:
        mu, alpha = block(x, label)
        x = ((x - mu) * torch.exp(-alpha))[:, backward]
        alphas.append(alpha)
    each = -x.square() / 2 - math.log(math.tau) / 2 - sum(alphas)
    return x, torch.einsum("nls->n", each)


def to_noise__wrong_no_last_reversal(blocks, x, label):
    z, log_density = to_noise(blocks, x, label)
    return z.flip(1), log_density


def to_noise__wrong_no_reversal(blocks, x, label):
    total = 0
    for block in blocks:
        x, log_det = affine_step(x, *block(x, label))
        total = total + log_det
    return x, log_normal(x) + total


def to_noise__wrong_reverses_within_tokens(blocks, x, label):
    total = 0
    for block in blocks:
        x, log_det = affine_step(x, *block(x, label))
        x, total = x.flip(-1), total + log_det
    return x, log_normal(x) + total


def to_noise__wrong_last_determinant_only(blocks, x, label):
    for block in blocks:
        x, log_det = affine_step(x, *block(x, label))
        x = x.flip(1)
    return x, log_normal(x) + log_det


def to_noise__wrong_subtracts_determinant(blocks, x, label):
    z, log_density = to_noise(blocks, x, label)
    return z, 2 * log_normal(z) - log_density


def to_noise__wrong_blocks_see_the_data(blocks, x, label):
    z, total = x, 0
    for block in blocks:
        z, log_det = affine_step(z, *block(x, label))
        z, total = z.flip(1), total + log_det
    return z, log_normal(z) + total


def to_noise__wrong_detaches_between_blocks(blocks, x, label):
    total = 0
    for block in blocks:
        x, log_det = affine_step(x, *block(x.detach(), label))
        x, total = x.flip(1), total + log_det
    return x, log_normal(x) + total


def guided(block, x, label, guidance):
    mu, alpha = block(x, label)
    if guidance == 1:
        return mu, alpha
    mu_any, alpha_any = block(x, torch.full_like(label, -1))
    return mu_any + guidance * (mu - mu_any), alpha_any + guidance * (alpha - alpha_any)


def undo(block, z, label, guidance, ask=guided):
    x = torch.zeros_like(z)
    for i in range(z.shape[1]):
        mu, alpha = ask(block, x, label, guidance)
        x[:, i] = z[:, i] * alpha[:, i].exp() + mu[:, i]
    return x


@torch.no_grad()
def from_noise(blocks, z, label, guidance):
    for block in reversed(blocks):
        z = undo(block, z.flip(1), label, guidance)
    return z


@torch.no_grad()
def from_noise__right_fixed_point(blocks, z, label, guidance):
    for block in list(blocks)[::-1]:
        x = z = z.flip(1)
        for _ in range(z.shape[1]):
            mu, alpha = guided(block, x, label, guidance)
            x = z * alpha.exp() + mu
        z = x
    return z


@torch.no_grad()
def from_noise__right_one_doubled_batch(blocks, z, label, guidance):
    both = torch.cat([torch.full_like(label, -1), label])
    x = z
    for block in reversed(blocks):
        x = x.flip(1)
        for i in range(x.shape[1]):
            answers = block(x.repeat(2, 1, 1), both)
            mu, alpha = (torch.lerp(*a[:, i].chunk(2), float(guidance)) for a in answers)
            x[:, i] = torch.addcmul(mu, x[:, i], alpha.exp())
    return x


def from_noise__wrong_blocks_in_order(blocks, z, label, guidance):
    return from_noise(list(blocks)[::-1], z, label, guidance)


def from_noise__wrong_reverses_afterwards(blocks, z, label, guidance):
    for block in reversed(blocks):
        z = undo(block, z, label, guidance).flip(1)
    return z


def from_noise__wrong_one_pass(blocks, z, label, guidance):
    for block in reversed(blocks):
        z = z.flip(1)
        mu, alpha = guided(block, z, label, guidance)
        z = z * alpha.exp() + mu
    return z


def from_noise__wrong_ignores_guidance(blocks, z, label, guidance):
    return from_noise(blocks, z, label, 1)


def from_noise__wrong_guidance_counts_from_zero(blocks, z, label, guidance):
    return from_noise(blocks, z, label, guidance + 1)


def from_noise__wrong_guides_only_mu(blocks, z, label, guidance):
    def ask(block, x, label, guidance):
        return guided(block, x, label, guidance)[0], block(x, label)[1]

    for block in reversed(blocks):
        z = undo(block, z.flip(1), label, guidance, ask)
    return z


def from_noise__wrong_guides_only_above_one(blocks, z, label, guidance):
    return from_noise(blocks, z, label, max(guidance, 1))


def mended_denoise(log_density, y, sigma):
    y = y.detach().requires_grad_()
    (slope,) = torch.autograd.grad(log_density(y).sum(), y)
    return (y + sigma**2 * slope).detach()


def mended_denoise__right_backward_times_n(log_density, y, sigma):
    leaf = y.detach().clone().requires_grad_()
    log_density(leaf).mean().backward()
    return y.detach() + sigma * sigma * len(y) * leaf.grad


def mended_denoise__right_functional(log_density, y, sigma):
    values, pull_back = torch.func.vjp(log_density, y)
    return y + sigma**2 * pull_back(torch.ones_like(values))[0]


def mended_denoise__wrong_unchanged(log_density, y, sigma):
    y = y.detach().requires_grad_()
    (slope,) = torch.autograd.grad(log_density(y).mean(), y)
    return (y + sigma**2 * slope).detach()


def mended_denoise__wrong_sigma_not_squared(log_density, y, sigma):
    return mended_denoise(log_density, y, sigma**0.5)


def mended_denoise__wrong_downhill(log_density, y, sigma):
    return mended_denoise(lambda y: -log_density(y), y, sigma)


def mended_denoise__wrong_times_every_number(log_density, y, sigma):
    return mended_denoise__wrong_unchanged(lambda y: log_density(y) * y.numel(), y, sigma)


def mended_denoise__wrong_slope_of_the_density(log_density, y, sigma):
    return mended_denoise(lambda y: log_density(y).exp(), y, sigma)


def class_posterior(log_likelihoods, shares):
    return (log_likelihoods + shares.log()).softmax(dim=1)


def bits_per_dimension(log_density, pixels):
    return -(log_density / pixels + math.log(2 / 255)) / math.log(2)


def log_normal__right_distribution(z):
    return torch.distributions.Normal(0.0, 1.0).log_prob(z).sum(-1).sum(-1)


def log_normal__right_norm_and_constant(z):
    flat = z.flatten(1)
    return -(flat.norm(dim=1) ** 2) / 2 - flat.shape[1] / 2 * np.log(2 * np.pi)


def log_normal__right_loop(z):
    return torch.stack([(-0.5 * (item * item + math.log(2 * math.pi))).sum() for item in z])


def log_normal__wrong_constant_once(z):
    return -0.5 * ((z**2).sum(dim=(1, 2)) + math.log(2 * math.pi))


def log_normal__wrong_mean(z):
    return -0.5 * (z**2 + math.log(2 * math.pi)).mean(dim=(1, 2))


def log_normal__wrong_last_axis_only(z):
    return -0.5 * (z**2 + np.log(2 * np.pi)).sum(dim=-1)


def affine_step__right_divide(x, mu, alpha):
    return (x - mu) / torch.exp(alpha), -alpha.flatten(1).sum(1)


def affine_step__right_log_of_diagonal(x, mu, alpha):
    diagonal = torch.exp(-alpha)
    return x * diagonal - mu * diagonal, diagonal.log().sum(-1).sum(-1)


def affine_step__right_einsum(x, mu, alpha):
    return x.sub(mu).mul(math.e ** (-alpha)), torch.einsum("nls->n", -alpha)


def affine_step__wrong_determinant_sign(x, mu, alpha):
    return (x - mu) * torch.exp(-alpha), alpha.sum(dim=(1, 2))


def affine_step__wrong_determinant_not_log(x, mu, alpha):
    return (x - mu) * torch.exp(-alpha), torch.exp(-alpha).flatten(1).prod(1)


def affine_step__wrong_scales_up(x, mu, alpha):
    return (x - mu) * torch.exp(alpha), -alpha.sum(dim=(1, 2))


def class_posterior__right_logsumexp(log_likelihoods, shares):
    joint = log_likelihoods + torch.log(shares)[None]
    return torch.exp(joint - torch.logsumexp(joint, 1, keepdim=True))


def class_posterior__right_subtract_the_largest(log_likelihoods, shares):
    weights = (log_likelihoods - log_likelihoods.max(dim=1, keepdim=True).values).exp() * shares
    return weights / weights.sum(dim=1, keepdim=True)


def class_posterior__right_reweigh_softmax(log_likelihoods, shares):
    return nn.functional.normalize(log_likelihoods.softmax(-1) * shares, p=1, dim=-1)


def class_posterior__wrong_underflows(log_likelihoods, shares):
    joint = log_likelihoods.exp() * shares
    return joint / joint.sum(dim=1, keepdim=True)


def class_posterior__wrong_shares_not_logged(log_likelihoods, shares):
    return nn.functional.softmax(log_likelihoods + shares, dim=1)


def class_posterior__wrong_ignores_shares(log_likelihoods, shares):
    return log_likelihoods.softmax(dim=1)


def bits_per_dimension__right_whole_picture(log_density, pixels):
    log_probability = log_density + pixels * math.log(2 / 255)
    return -log_probability / math.log(2) / pixels


def bits_per_dimension__right_offset(log_density, pixels):
    return math.log2(127.5) - log_density * math.log2(math.e) / pixels


def bits_per_dimension__right_numpy(log_density, pixels):
    return -log_density / (pixels * np.log(2)) + np.log2(255) - 1


def bits_per_dimension__wrong_no_cell(log_density, pixels):
    return -log_density / pixels / math.log(2)


def bits_per_dimension__wrong_one_cell_for_the_picture(log_density, pixels):
    return -(log_density + math.log(2 / 255)) / pixels / math.log(2)


def bits_per_dimension__wrong_nats(log_density, pixels):
    return -(log_density / pixels + math.log(2 / 255))
