"""Right and wrong answers to lab 00, written by a model from the handout alone."""

import math
from itertools import pairwise

import numpy as np
import torch

MISJUDGED = {"clean_from_v__wrong_divides_by_alpha": "it is wrong only where alpha is 0"}


def add_noise(x0, eps, alpha):
    return alpha * x0 + (1 - alpha**2) ** 0.5 * eps


def add_noise__right_torch_sqrt(x0, eps, alpha):
    return alpha * x0 + torch.sqrt(1 - alpha**2) * eps


def add_noise__right_math_sqrt(x0, eps, alpha):
    return alpha * x0 + math.sqrt(1 - alpha**2) * eps


def clean_from_v(x, v, alpha, sigma):
    return alpha * x - sigma * v


def guide(with_label, without_label, scale):
    return without_label + scale * (with_label - without_label)


def guide__right_lerp(with_label, without_label, scale):
    return torch.lerp(without_label, with_label, scale)


def sampling_loop(network, x, label, alphas, scale):
    xs, guesses = [], []
    for alpha, after in pairwise(alphas):
        sigma = (1 - alpha**2) ** 0.5
        v = guide(network(x, alpha, label), network(x, alpha, None), scale)
        guess = clean_from_v(x, v, alpha, sigma).clamp(-1, 1)
        eps = (x - alpha * guess) / sigma
        x = add_noise(guess, eps, after)
        xs.append(x)
        guesses.append(guess)
    return torch.stack(xs), torch.stack(guesses)


def sampling_loop__right_angles_preallocated(network, x, label, alphas, scale):
    steps = len(alphas) - 1
    out = torch.empty(2, steps, *x.shape, dtype=x.dtype)
    for i in range(steps):
        now, then = math.acos(float(alphas[i])), math.acos(float(alphas[i + 1]))
        free, told = (
            math.cos(now) * x - math.sin(now) * network(x, float(alphas[i]), y)
            for y in (None, label)
        )
        picture = torch.clip((1 - scale) * free + scale * told, -1, 1)
        ratio = math.sin(then) / math.sin(now)
        x = ratio * x + (math.cos(then) - ratio * math.cos(now)) * picture
        out[0, i], out[1, i] = x, picture
    return out[0], out[1]


def sampling_loop__right_numpy_sqrt_keywords(network, x, label, alphas, scale):
    xs, guesses = [], []
    for alpha, after in pairwise(alphas):
        sigma = np.sqrt(1 - float(alpha) ** 2)
        v = network(x, alpha=alpha, label=label)
        if scale != 1:
            v = guide(v, network(x, alpha=alpha, label=None), scale)
        guesses.append(clean_from_v(x, v, alpha, sigma).clamp(-1, 1))
        x = add_noise(guesses[-1], (x - alpha * guesses[-1]) / (sigma + 1e-8), after)
        xs.append(x)
    return [torch.stack(xs), torch.stack(guesses)]


def sampling_loop__wrong_noise_from_v(network, x, label, alphas, scale):
    xs, guesses = [], []
    for alpha, after in pairwise(alphas):
        sigma = (1 - alpha**2) ** 0.5
        v = guide(network(x, alpha, label), network(x, alpha, None), scale)
        guess = clean_from_v(x, v, alpha, sigma).clamp(-1, 1)
        x = add_noise(guess, sigma * x + alpha * v, after)
        xs.append(x)
        guesses.append(guess)
    return torch.stack(xs), torch.stack(guesses)


def sampling_loop__wrong_x_never_updated(network, x, label, alphas, scale):
    xs, guesses = [], []
    for alpha, after in pairwise(alphas):
        sigma = (1 - alpha**2) ** 0.5
        v = guide(network(x, alpha, label), network(x, alpha, None), scale)
        guess = clean_from_v(x, v, alpha, sigma).clamp(-1, 1)
        xs.append(add_noise(guess, (x - alpha * guess) / sigma, after))
        guesses.append(guess)
    return torch.stack(xs), torch.stack(guesses)


def sampling_loop__wrong_clamp_discarded(network, x, label, alphas, scale):
    xs, guesses = [], []
    for alpha, after in pairwise(alphas):
        sigma = (1 - alpha**2) ** 0.5
        v = guide(network(x, alpha, label), network(x, alpha, None), scale)
        guess = clean_from_v(x, v, alpha, sigma)
        guess.clamp(-1, 1)
        x = add_noise(guess, (x - alpha * guess) / sigma, after)
        xs.append(x)
        guesses.append(guess)
    return torch.stack(xs), torch.stack(guesses)


def mended_start(n):
    return torch.randn(n, 1, 28, 28)


def mended_start__right_numpy(n):
    return torch.from_numpy(np.random.default_rng().standard_normal((n, 1, 28, 28))).float()


def mended_start__right_inverse_cdf(n):
    return torch.special.ndtri(torch.rand(n, 1, 28, 28).clamp(1e-6, 1 - 1e-6))


def mended_start__wrong_centred_uniform(n):
    return 2 * torch.rand(n, 1, 28, 28) - 1


def mended_start__wrong_standardised_uniform(n):
    return (torch.rand(n, 1, 28, 28) - 0.5) * 12**0.5


def mended_start__wrong_clamped(n):
    return torch.randn(n, 1, 28, 28).clamp(-1, 1)


def mended_start__wrong_one_picture_repeated(n):
    return torch.randn(1, 1, 28, 28).repeat(n, 1, 1, 1)


def add_noise__right_by_angle(x0, eps, alpha):
    angle = torch.acos(alpha)
    return torch.cos(angle) * x0 + torch.sin(angle) * eps


def add_noise__right_with_math(picture, noise, a):
    return float(a) * picture + math.sqrt(1 - float(a) ** 2) * noise


def add_noise__right_built_up(x0, eps, alpha):
    x = x0.clone()
    x *= alpha
    x += eps * torch.sqrt((1 - alpha) * (1 + alpha))
    return x


def add_noise__wrong_clamped_to_pixel_range(x0, eps, alpha):
    return alpha * x0.clamp(-1, 1) + (1 - alpha**2).sqrt() * eps


def add_noise__wrong_floor_under_variance(x0, eps, alpha):
    return alpha * x0 + (1 - alpha**2).clamp(min=1e-3).sqrt() * eps


def add_noise__wrong_overwrites_eps(x0, eps, alpha):
    eps *= (1 - alpha**2).sqrt()
    return alpha * x0 + eps


def clean_from_v__right_by_angle(x, v, alpha, sigma):
    angle = math.atan2(sigma, alpha)
    return math.cos(angle) * x - math.sin(angle) * v


def clean_from_v__right_by_solving(x, v, alpha, sigma):
    mixing = torch.tensor([[alpha, sigma], [-sigma, alpha]], dtype=x.dtype)
    both = torch.linalg.solve(mixing, torch.stack([x.flatten(), v.flatten()]))
    return both[0].reshape(x.shape)


def clean_from_v__right_by_cramers_rule(noisy, blend, a, s):
    return (noisy * a - blend * s) / (a * a + s * s)


def clean_from_v__wrong_divides_by_alpha(x, v, alpha, sigma):
    # Not a number at the noisy end, where alpha is 0.
    eps = sigma * x + alpha * v
    return (x - sigma * eps) / alpha


def clean_from_v__wrong_squeezed(x, v, alpha, sigma):
    return (alpha * x - sigma * v).squeeze()


def clean_from_v__wrong_overwrites_x(x, v, alpha, sigma):
    x *= alpha
    x -= sigma * v
    return x


def guide__right_by_lerp(with_label, without_label, scale):
    return torch.lerp(without_label, with_label, float(scale))


def guide__right_as_a_weighted_sum(cond, uncond, w):
    return w * cond + (1 - w) * uncond


def guide__right_from_the_labelled_guess(with_label, without_label, scale):
    if scale == 1:
        return with_label
    return with_label + (scale.item() - 1) * (with_label - without_label)


def guide__wrong_scale_at_least_one(with_label, without_label, scale):
    return without_label + scale.clamp(min=1) * (with_label - without_label)


def guide__wrong_zero_means_unguided(with_label, without_label, scale):
    if scale == 0:
        return with_label
    return without_label + scale * (with_label - without_label)


def guide__wrong_overwrites_without_label(with_label, without_label, scale):
    without_label += scale * (with_label - without_label)
    return without_label
