"""The checks of `11_latent_diffusion.ipynb`: inputs, known mistakes and hints."""

from typing import Any
from unittest.mock import Mock

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import (
    all_learn,
    differ,
    in_turn,
    random_images,
    shaken,
    stratified,
    uniform,
)
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["draw_latent", "gaussian_kl", "for_decoder"]


def _encoded(g: Generator) -> tuple[Tensor, Tensor]:
    mean, log_variance = random_images(g)
    return mean.clone().requires_grad_(), (log_variance - in_turn(g, 0, 6)).requires_grad_()


class _Toy(nn.Module):
    """An autoencoder whose every part shows in the result."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(1.7))

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        small = avg_pool2d(x, 2)
        return self.gain * small + 0.8, small.sin() - 0.5

    def decode(self, latent: Tensor) -> Tensor:
        return interpolate(latent / self.gain / 3 + latent.cos(), scale_factor=2)


def _toy(g: Generator) -> tuple[Any, ...]:
    n = in_turn(g, 3, 2, 4)
    x, noise = (torch.randn(n, 2, side, side, generator=g) for side in (4, 2))
    return _Toy(), x, noise, in_turn(g, 0.3, 2.0)


def _both_ways(answer: Answer, x: Tensor) -> tuple[Any, list[Tensor]]:
    mean, log_variance = (vae := shaken(answer()).to(x.device)).encode(x)
    return vae, [mean, log_variance, vae.decode(mean)]


def _is_free(answer: Answer, x: Tensor) -> bool:
    """Large weights can make any result well below zero."""
    vae, _ = _both_ways(answer, x)
    for weights in vae.parameters():
        weights.data.normal_(0, 0.3)
    mean_now, log_variance_now = vae.encode(x)
    ends = torch.cat([mean_now, log_variance_now]), vae.decode(mean_now)
    return all(each.min() < -0.5 for each in ends)


def _learns(answer: Answer, x: Tensor) -> bool:
    vae, results = _both_ways(answer, x)
    return all_learn(vae, torch.cat([each.flatten() for each in results]))


def _bends(answer: Answer, x: Tensor) -> bool:
    vae, _ = _both_ways(answer, x)
    ways = (lambda x: vae.encode(x)[0], x), (vae.decode, x[:, 0, :14, :7].view(-1, 2, 7, 7))
    return all(differ(f(4 * x) + f(-4 * x), 2 * f(0 * x)) for f, x in ways)


def _many(x: Tensor) -> Tensor:
    """So many numbers that a spread is the same whether it divides by n or by n - 1."""
    return x.repeat(100, 1, 8, 8)


def _has_no_graph(answer: Answer, vae: _Toy, x: Tensor, z: Tensor, _: float) -> bool:
    space = answer(vae, x)
    return not (space.encode(x).requires_grad or space.decode(z).requires_grad)


def _in_parts(answer: Answer, vae: _Toy, x: Tensor, *_: Any) -> bool:
    space = answer(vae, x)
    vars(vae)["encode"] = spy = Mock(wraps=vae.encode)
    z = space.encode(x[:1].repeat(1100, 1, 1, 1))
    return len(z) == 1100 and all(len(call.args[0]) <= 500 for call in spy.call_args_list)


def _terms(answer: Answer, *inputs: Any) -> tuple[Tensor, Tensor]:
    if not isinstance(terms := answer(*inputs), dict):
        raise TypeError('the result should be a dict, as in {"error": ..., "penalty": ...}')
    return terms["error"], terms["penalty"]


EXERCISES = [
    Exercise(
        solved.draw_latent,
        inputs=lambda g: (*_encoded(g), *random_images(g, 1)),
        differentiable=True,
        any_device=True,
        mistakes={
            "This scales the noise by the variance. Halve the log to get its root.": (
                lambda m, log_v, z: m + log_v.exp() * z
            ),
            "This scales the noise by a logarithm. Take its exponential.": (
                lambda m, log_v, z: m + log_v * z
            ),
            "This halves the variance. It is the logarithm that should be halved.": (
                lambda m, log_v, z: m + log_v.exp() / 2 * z
            ),
        },
        hints=[
            "It is the mean, plus the standard deviation times the noise.",
            "The standard deviation is exp(log_variance / 2).",
        ],
    ),
    Exercise(
        solved.gaussian_kl,
        inputs=_encoded,
        differentiable=True,
        any_device=True,
        mistakes={
            "The sign is wrong: a KL divergence is never negative.": (
                lambda m, log_v: -solved.gaussian_kl(m, log_v)
            ),
            "The half is missing.": lambda m, log_v: 2 * solved.gaussian_kl(m, log_v),
            "This is the mean over the numbers. Independent divergences add up.": (
                lambda m, log_v: solved.gaussian_kl(m, log_v) / m.numel()
            ),
            "The - 1 is missing: for a standard normal the answer must be 0.": (
                lambda m, log_v: solved.gaussian_kl(m, log_v) + m.numel() / 2
            ),
        },
        hints=[
            "The variance is log_variance.exp().",
            "Work out the bracket for every number, sum them all, and halve.",
        ],
    ),
    Exercise(
        solved.SmallVAE,
        inputs=lambda g: [torch.randn(2, 1, 56, 56, generator=g)],
        cases=1,
        any_device=True,
        parts=[
            Part(
                "gives the right shapes",
                lambda *x: [*map(torch.zeros_like, _both_ways(*x)[1])],
                weight=2,
            ),
            Part("has activations in both halves", _bends),
            Part(
                "gives a separate mean and log-variance", lambda *x: differ(*_both_ways(*x)[1][:2])
            ),
            Part("can go below zero, in both halves", _is_free),
            Part("uses every layer that it makes", _learns),
        ],
        mistakes=mutations(
            solved.SmallVAE,
            {
                "Without activations, the whole stack is one linear map.": ("SiLU", "Identity"),
                "An activation after a last layer keeps its results from going negative.": (
                    "self.decoder(latent)",
                    "self.decoder(latent).relu()",
                ),
            },
        ),
        hints=[
            "Two nn.Sequentials will do, one for each half.",
            "The encoder ends with 4 channels. .chunk(2, dim=1) cuts them into the two results.",
        ],
    ),
    Exercise(
        solved.vae_losses,
        inputs=_toy,
        observe=_terms,
        differentiable=True,
        mistakes=mutations(
            solved.vae_losses,
            {
                "The decoder is given the mean. Give it a draw.": (
                    "draw_latent(mean, log_variance, noise)",
                    "mean",
                ),
                "The error is a mean over the pixels, so the penalty outweighs it. Take the sum.": (
                    ".sum(",
                    ".mean(",
                ),
                "The penalty is not weighted.": ("weight * kl", "kl"),
            },
        ),
        hints=["gaussian_kl adds up all that it is given, so call it for one picture at a time."],
    ),
    Exercise(
        solved.for_decoder,
        inputs=lambda g: (
            *random_images(g, 1),
            stratified(-2, 3, g),
            in_turn(g, 0.18, 4, 1.3) * uniform(1, 1.2, g),
        ),
        mistakes={
            "This scales again instead of undoing it.": lambda z, shift, k: (z - shift) * k,
            "The steps are undone in the wrong order. Divide first.": (
                lambda z, shift, k: (z + shift) / k
            ),
            "The shift is never put back.": lambda z, shift, k: z / k,
            "This multiplies by the factor. To undo it, divide.": lambda z, shift, k: z * k + shift,
        },
        hints=[
            "Solve sample = (latent - shift) * factor for the latent.",
            "Undo the last step first: divide by the factor, and then add the shift.",
        ],
    ),
    Exercise(
        solved.LatentSpace,
        inputs=_toy,
        cases=3,
        parts=[
            Part("encode", lambda f, vae, x, *_: f(vae, _many(x)).encode(2 * x[:2] + 1), weight=2),
            Part("decode", lambda f, vae, x, z, _: f(vae, _many(x)).decode(z), weight=2),
            Part("encodes all of 1,100 pictures, at most 500 at a time", _in_parts),
            Part("keeps no gradients", _has_no_graph),
        ],
        mistakes=mutations(
            solved.LatentSpace,
            {
                "The factor is the spread. It should be one over that.": ("1 / mean", "mean"),
                "The factor is one over the variance. Use the standard deviation.": ("std", "var"),
                "Each batch is scaled by its own mean and spread. Use the measured ones.": (
                    "- self.shift) * self.factor",
                    "- means[0].mean()) / means[0].std()",
                ),
                "The scaling is not undone before decoding.": (
                    "for_decoder(z, self.shift, self.factor)",
                    "z",
                ),
            },
        ),
        hints=[
            "vae.encode gives two things. Only the mean matters here.",
            "`shift` and `factor` are single numbers, from .mean() and .std() of all the latents.",
        ],
    ),
    Exercise(
        solved.mended_finish,
        inputs=lambda g: (_Toy(), in_turn(g, 2, 8) * _toy(g)[2]),
        mistakes=mutations(
            solved.mended_finish,
            {
                "This is the colleague's fault still. Look at the histogram of the latents.": (
                    "(z).clamp(-1, 1)",
                    "(z.clamp(-1, 1))",
                ),
                "The latents are safe now. The pictures still need clamping.": (
                    ".clamp(-1, 1)",
                    "",
                ),
            },
        ),
        hints=["Which of the two is known to lie in [-1, 1]: a latent, or a picture?"],
    ),
]
