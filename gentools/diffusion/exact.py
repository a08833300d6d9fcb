"""Exact denoisers. For simple data, the optimal denoiser has a formula and needs no training."""

import torch
from torch import Tensor

from gentools.diffusion.conditions import ANY_CLASS, Condition, named
from gentools.diffusion.denoisers import Denoiser
from gentools.diffusion.schedules import Schedule


class GaussianMixture(Denoiser):
    """The exact denoiser, E[x0 | x], for data from a mixture of isotropic Gaussians.

    Args:
        schedule: the noise schedule.
        means: the mean of each component, with the shape (components, *item_shape).
        std: the standard deviation. It is one number, or one number for each component.
        weights: the relative probability of each component. By default they are equal.
        labels: the class of each component. By default, component k has the class k.
    """

    def __init__(
        self,
        schedule: Schedule,
        means: Tensor,
        std: Tensor | float,
        weights: Tensor | None = None,
        labels: Tensor | None = None,
    ) -> None:
        self.schedule = schedule
        self.means = means
        self.std = torch.as_tensor(std, dtype=means.dtype)
        self.weights = torch.ones(len(means)) if weights is None else weights
        self.labels = torch.arange(len(means)) if labels is None else labels
        if not means.is_floating_point():
            raise ValueError(f"expected floats, such as pictures in [-1, 1], not {means.dtype}")
        if not len(means) == len(self.weights) == len(self.labels):
            raise ValueError(f"{len(means)} components need as many weights and labels")

    def __call__(self, x: Tensor, t: Tensor, label: Condition = None) -> tuple[Tensor, Tensor]:
        flat = x.flatten(1)  # (batch, dimensions)
        means = self.means.to(x).flatten(1)  # (components, dimensions)
        std = self.std.to(x)
        alpha, sigma = self._alpha_sigma(flat, t)

        # With noise added, component k is the Gaussian N(alpha * mean_k, variance_k).
        variance = (alpha * std) ** 2 + sigma**2
        # This is |x - alpha * mean_k|**2, expanded to save memory: (batch, components).
        squared_distance = (
            flat.square().sum(1, keepdim=True)
            - 2 * alpha * flat @ means.T
            + alpha**2 * means.square().sum(1)
        )
        log_density = -(squared_distance / variance + flat.shape[1] * variance.log()) / 2

        # Bayes' rule gives the probability that x came from each component: (batch, components).
        log_prior = self._log_prior(named(label).get("label"), x)
        posterior = (log_density + log_prior).softmax(dim=1)

        # If x came from component k, the expected values are
        #     x0 = (alpha * std**2 * x + sigma**2 * mean_k) / variance_k
        #     eps = sigma * (x - alpha * mean_k) / variance_k
        # Each prediction is the average of these under the posterior.
        w = posterior / variance
        x0 = alpha * (w * std**2).sum(1, keepdim=True) * flat + sigma**2 * w @ means
        eps = sigma * (w.sum(1, keepdim=True) * flat - alpha * w @ means)
        return x0.view(x.shape), eps.view(x.shape)

    def _log_prior(self, label: Tensor | None, x: Tensor) -> Tensor:
        """Return each component's log weight, which is -inf if the label rules it out."""
        weights = self.weights.to(x)
        if label is not None:
            in_class = label[:, None] == self.labels.to(x.device)  # (batch, components)
            allowed = in_class | (label[:, None] == ANY_CLASS)
            if not allowed.any(dim=1).all():
                raise ValueError(f"labels must be among {self.labels.unique().tolist()}")
            weights = weights * allowed
        return weights.log()


class TrainingSet(GaussianMixture):
    """The exact denoiser for a finite set of `items`, which may have `labels`.

    No network has a lower training loss on these items. But it only ever generates copies of them.
    """

    def __init__(self, schedule: Schedule, items: Tensor, labels: Tensor | None = None) -> None:
        super().__init__(schedule, items, std=0.0, labels=labels)
