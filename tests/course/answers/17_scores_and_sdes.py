"""Right and wrong answers to lab 17, written by a model from the handout alone."""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F


def score_from_clean(x, clean, sigma):
    return (clean - x) / sigma**2


def matching_loss(score, x0, eps, sigma):
    return (sigma * score(x0 + sigma * eps, sigma) + eps).square().mean()


def langevin_step(x, slope, size, eps):
    return x + size * slope + (2 * size) ** 0.5 * eps


def annealed_langevin(score, x, sigmas, rate, noises):
    for sigma, draws in zip(sigmas, noises, strict=True):
        for eps in draws:
            x = langevin_step(x, score(x, sigma), rate * sigma**2, eps)
    return x


def annealed_langevin__right_indexed(score, x, sigmas, rate, noises):
    x = x.clone()
    for i in range(len(sigmas)):
        size = rate * float(sigmas[i]) ** 2
        for j in range(noises.shape[1]):
            x += size * score(x, sigmas[i]) + math.sqrt(2 * size) * noises[i, j]
    return x


def annealed_langevin__right_one_loop(score, x, sigmas, rate, noises):
    levels = sigmas.repeat_interleave(noises.shape[1])
    for sigma, eps in zip(levels, noises.flatten(0, 1), strict=True):
        x = x + sigma * (rate * sigma * score(x, sigma) + (2 * rate) ** 0.5 * eps)
    return x


def annealed_langevin__wrong_size_from_sigma(score, x, sigmas, rate, noises):
    for sigma, draws in zip(sigmas, noises, strict=True):
        for eps in draws:
            x = langevin_step(x, score(x, sigma), rate * sigma, eps)
    return x


def annealed_langevin__wrong_stale_score(score, x, sigmas, rate, noises):
    for sigma, draws in zip(sigmas, noises, strict=True):
        slope = score(x, sigma)
        for eps in draws:
            x = langevin_step(x, slope, rate * sigma**2, eps)
    return x


def annealed_langevin__wrong_size_as_in_paper(score, x, sigmas, rate, noises):
    for sigma, draws in zip(sigmas, noises, strict=True):
        for eps in draws:
            x = langevin_step(x, score(x, sigma), rate * (sigma / sigmas[-1]) ** 2, eps)
    return x


def euler_maruyama(drift, spread, x, times, noises):
    path = [x]
    for (t, then), eps in zip(pairwise(times), noises, strict=True):
        dt = then - t
        x = x + drift(x, t) * dt + spread(x, t) * abs(dt) ** 0.5 * eps
        path.append(x)
    return torch.stack(path)


def euler_maruyama__right_preallocated(drift, spread, x, times, noises):
    path = x.new_empty(len(times), *x.shape)
    path[0] = x
    for i, dt in enumerate(times.diff().tolist()):
        dw = math.sqrt(abs(dt)) * noises[i]
        path[i + 1] = path[i] + drift(path[i], times[i]) * dt + spread(path[i], times[i]) * dw
    return path


def euler_maruyama__wrong_noise_times_dt(drift, spread, x, times, noises):
    path = [x]
    for (t, then), eps in zip(pairwise(times), noises, strict=True):
        x = x + (drift(x, t) + spread(x, t) * eps) * (then - t)
        path.append(x)
    return torch.stack(path)


def euler_maruyama__wrong_abs_in_drift(drift, spread, x, times, noises):
    path = [x]
    for (t, then), eps in zip(pairwise(times), noises, strict=True):
        dt = abs(then - t)
        x = x + drift(x, t) * dt + spread(x, t) * dt**0.5 * eps
        path.append(x)
    return torch.stack(path)


def euler_maruyama__wrong_spread_after_drift(drift, spread, x, times, noises):
    path = [x]
    for (t, then), eps in zip(pairwise(times), noises, strict=True):
        x = x + drift(x, t) * (then - t)
        x = x + spread(x, t) * abs(then - t) ** 0.5 * eps
        path.append(x)
    return torch.stack(path)


def reverse_sde(score, x, sigmas, eta, noises):
    def drift(x, sigma):
        return -(1 + eta**2) * sigma * score(x, sigma)

    def spread(x, sigma):
        return eta * (2 * sigma) ** 0.5

    return euler_maruyama(drift, spread, x, sigmas, noises)


def reverse_sde__right_written_out(score, x, sigmas, eta, noises):
    path = [x]
    for (sigma, then), eps in zip(pairwise(sigmas), noises, strict=True):
        slope, fall = score(x, sigma), sigma - then
        x = langevin_step(x + sigma * slope * fall, slope, eta**2 * sigma * fall, eps)
        path.append(x)
    return torch.stack(path)


def reverse_sde__right_rising_time(score, x, sigmas, eta, noises):
    return euler_maruyama(
        lambda x, t: (1 + eta**2) * -t * score(x, -t),
        lambda x, t: (-2 * eta**2 * t) ** 0.5 * torch.ones_like(x),
        x,
        -sigmas,
        noises,
    )


def reverse_sde__wrong_langevin_sign(score, x, sigmas, eta, noises):
    return euler_maruyama(
        lambda x, t: (eta**2 - 1) * t * score(x, t),
        lambda x, t: eta * (2 * t) ** 0.5,
        x,
        sigmas,
        noises,
    )


def reverse_sde__wrong_no_two(score, x, sigmas, eta, noises):
    return euler_maruyama(
        lambda x, t: -(1 + eta**2) * t * score(x, t),
        lambda x, t: eta * t**0.5,
        x,
        sigmas,
        noises,
    )


def reverse_sde__wrong_eta_not_squared(score, x, sigmas, eta, noises):
    return euler_maruyama(
        lambda x, t: -(1 + eta) * t * score(x, t),
        lambda x, t: eta * (2 * t) ** 0.5,
        x,
        sigmas,
        noises,
    )


def _velocity_and_jacobian(score, x, sigma):
    with torch.enable_grad():
        x = x.detach().requires_grad_()
        v = -sigma * score(x, sigma)
        rows = [torch.autograd.grad(each.sum(), x, retain_graph=True)[0] for each in v.unbind(1)]
    return v.detach(), torch.stack(rows, dim=1)


def _climb(score, x, sigmas):
    growth = 0
    for sigma, then in pairwise(sigmas):
        v, jacobian = _velocity_and_jacobian(score, x, sigma)
        growth = growth + jacobian.diagonal(dim1=1, dim2=2).sum(1) * (then - sigma)
        x = x + v * (then - sigma)
    return x, growth


def _log_gaussian(x, std):
    return torch.distributions.Normal(0.0, std).log_prob(x).sum(1)


def ode_log_density(score, x, sigmas):
    x, growth = _climb(score, x, sigmas)
    return _log_gaussian(x, sigmas[-1]) + growth


def ode_log_density__right_vjp(score, x, sigmas):
    n, d = x.shape
    total = x.new_zeros(n)
    for sigma, then in pairwise(sigmas):
        slope, pull = torch.func.vjp(lambda y, sigma=sigma: score(y, sigma), x)
        for i, unit in enumerate(torch.eye(d, dtype=x.dtype)):
            total = total - sigma * (then - sigma) * pull(unit.expand(n, d))[0][:, i]
        x = x - sigma * (then - sigma) * slope
    variance = float(sigmas[-1]) ** 2
    return total - x.square().sum(1) / (2 * variance) - d / 2 * math.log(2 * math.pi * variance)


def ode_log_density__wrong_sign(score, x, sigmas):
    x, growth = _climb(score, x, sigmas)
    return _log_gaussian(x, sigmas[-1]) - growth


def ode_log_density__wrong_constant_once(score, x, sigmas):
    x, growth = _climb(score, x, sigmas)
    variance = float(sigmas[-1]) ** 2
    return growth - x.square().sum(1) / (2 * variance) - math.log(2 * math.pi * variance) / 2


def ode_log_density__wrong_whole_jacobian(score, x, sigmas):
    growth = 0
    for sigma, then in pairwise(sigmas):
        v, jacobian = _velocity_and_jacobian(score, x, sigma)
        growth = growth + jacobian.sum((1, 2)) * (then - sigma)
        x = x + v * (then - sigma)
    return _log_gaussian(x, sigmas[-1]) + growth


def mended_clean(model, x, sigma):
    return model(x / (1 + sigma**2) ** 0.5, sigma)


def mended_clean__right_angle(model, x, sigma):
    return model(torch.as_tensor(sigma).atan().cos() * x, sigma)


def mended_clean__wrong_no_root(model, x, sigma):
    return model(x / (1 + sigma**2), sigma)


def mended_clean__wrong_sigma_scaled_too(model, x, sigma):
    alpha = (1 + sigma**2) ** -0.5
    return model(alpha * x, alpha * sigma)


def mended_clean__wrong_guess_scaled_back(model, x, sigma):
    alpha = (1 + sigma**2) ** -0.5
    return model(alpha * x, sigma) / alpha


def score_from_clean__right_direct(x, clean, sigma):
    return (clean - x) / sigma**2


def score_from_clean__right_by_noise(x, clean, sigma):
    eps = (x - clean) / sigma
    return -eps / sigma


def score_from_clean__right_precision(x, clean, sigma):
    precision = torch.as_tensor(sigma).pow(-2)
    return precision * clean - precision * x


def score_from_clean__wrong_sign(x, clean, sigma):
    return (x - clean) / sigma**2


def score_from_clean__wrong_not_squared(x, clean, sigma):
    return (clean - x) / sigma


def score_from_clean__wrong_kept_the_half(x, clean, sigma):
    return (clean - x) / (2 * sigma**2)


def matching_loss__right_simplified(score, x0, eps, sigma):
    return (sigma * score(x0 + sigma * eps, sigma) + eps).square().mean()


def matching_loss__right_mse(score, x0, eps, sigma):
    return F.mse_loss(-sigma * score(x0 + sigma * eps, sigma), eps)


def matching_loss__right_weighted_target(score, x0, eps, sigma):
    x = x0 + sigma * eps
    error = score(x, sigma) - (x0 - x) / sigma**2
    return (sigma**2 * error**2).sum() / error.numel()


def matching_loss__wrong_sign(score, x0, eps, sigma):
    return (sigma * score(x0 + sigma * eps, sigma) - eps).square().mean()


def matching_loss__wrong_weight_after_squaring(score, x0, eps, sigma):
    return (sigma * (score(x0 + sigma * eps, sigma) + eps / sigma).square()).mean()


def matching_loss__wrong_score_at_clean(score, x0, eps, sigma):
    return (sigma * score(x0, sigma) + eps).square().mean()


def langevin_step__right_direct(x, slope, size, eps):
    return x + size * slope + (2 * size) ** 0.5 * eps


def langevin_step__right_torch_sqrt(x, slope, size, eps):
    mean, std = x + slope * size, torch.sqrt(torch.as_tensor(2 * size))
    return mean + std * eps


def langevin_step__right_factored(x, slope, size, eps):
    root = size**0.5
    return x + root * (root * slope + math.sqrt(2) * eps)


def langevin_step__wrong_no_root(x, slope, size, eps):
    return x + size * slope + 2 * size * eps


def langevin_step__wrong_no_two(x, slope, size, eps):
    return x + size * slope + size**0.5 * eps


def langevin_step__wrong_downhill(x, slope, size, eps):
    return x - size * slope + (2 * size) ** 0.5 * eps
