"""The exercises of `11_latent_diffusion`."""

from torch import Tensor

from gentools.course.exercise import Exercise
from gentools.course.inputs import between, pictures


def draw_latent(mean: Tensor, log_variance: Tensor, noise: Tensor) -> Tensor:
    return mean + (log_variance / 2).exp() * noise


def gaussian_kl(mean: Tensor, log_variance: Tensor) -> Tensor:
    return (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2


def for_decoder(sample: Tensor, shift: Tensor, factor: Tensor) -> Tensor:
    return sample / factor + shift


EXERCISES = [
    Exercise(
        draw_latent,
        inputs=lambda g: pictures(g, 3),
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
        gaussian_kl,
        inputs=pictures,
        mistakes={
            "The sign is wrong: a KL divergence is never negative.": (
                lambda m, log_v: -gaussian_kl(m, log_v)
            ),
            "The half is missing.": lambda m, log_v: 2 * gaussian_kl(m, log_v),
            "This is the mean over the numbers. Independent divergences add up.": (
                lambda m, log_v: gaussian_kl(m, log_v) / m.numel()
            ),
            "The - 1 is missing: for a standard normal the answer must be 0.": (
                lambda m, log_v: gaussian_kl(m, log_v) + m.numel() / 2
            ),
        },
        hints=[
            "The variance is log_variance.exp().",
            "Work out the bracket for every number, sum them all, and halve.",
        ],
    ),
    Exercise(
        for_decoder,
        inputs=lambda g: (*pictures(g, 1), between(0.3, 0.9, g), between(0.2, 0.6, g)),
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
]
