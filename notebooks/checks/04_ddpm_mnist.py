"""The checks of `04_ddpm_mnist.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from itertools import count
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.optim import SGD, Optimizer

from gentools.course.comparisons import SameDistribution
from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import (
    all_learn,
    alpha_sigma,
    differ,
    in_turn,
    random_images,
    shaken,
    small_network,
    stratified,
)
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["noise_loss", "training_step", "clean_from_noise"]


def _after_two_steps(answer: Answer, start: Tensor, rate: float, momentum: float) -> Tensor:
    """A gradient left over from the first step shows only in the second."""
    weights = [each.clone().requires_grad_() for each in (start, -start, 2 * start)]
    groups = [{"params": weights[:2]}, {"params": weights[2:]}]
    optimiser = SGD(groups, lr=rate, momentum=momentum)
    for _ in range(2):
        answer(optimiser, torch.stack(weights).square().sum())
    return torch.stack(weights)


def _without_zeroing(optimiser: Optimizer, loss: Tensor) -> None:
    loss.backward()
    optimiser.step()


def _stepping_too_soon(optimiser: Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    optimiser.step()
    loss.backward()


def _uphill(optimiser: Optimizer, loss: Tensor) -> None:
    solved.training_step(optimiser, -loss)


Network = Callable[..., Tensor]


def _batch(g: Generator) -> tuple[Tensor, ...]:
    """Many copies of one picture, so that what the network is shown has one distribution."""
    x0 = torch.tensor([2.0, -1.0]).repeat(8000, 1, 1, 1)
    return x0, torch.arange(8000) % 3, torch.tensor(in_turn(g, [0.9, 0.5, 0.1], [0.7, 0.2]))


def _shown(answer: Answer, *batch: Tensor) -> Tensor:
    seen = []

    def spy(x: Tensor, t: Tensor, label: Tensor) -> Tensor:
        if t.shape != label.shape:
            raise ValueError(f"t should have shape {(*label.shape,)}, but it has {(*t.shape,)}")
        seen.append(torch.stack([*x.flatten(1).T, t, label - batch[1]], dim=1))
        return x

    for target in "noise", "x0":
        answer(spy, *batch, target)
    return torch.cat(seen, dim=1)


def _of_a_known_error(target: str) -> Answer:
    """The network knows the truth, and misses it by 0.5. The loss is 0.25, and its slope is 1."""

    def loss_and_slope(answer: Answer, x0: Tensor, label: Tensor, alpha_bar: Tensor) -> Any:
        miss = torch.tensor(0.5, requires_grad=True)

        def network(x: Tensor, t: Tensor, label: Tensor) -> Tensor:
            level = alpha_bar[t.long()].view(-1, 1, 1, 1)
            eps = (x - level.sqrt() * x0[:9]) / (1 - level).sqrt()
            return (eps if target == "noise" else x0[:9]) + miss

        loss = answer(network, x0[:9], label[:9], alpha_bar, target)
        return {"the loss": loss, "its gradient": torch.autograd.grad(loss, miss)[0]}

    return loss_and_slope


class _Constant(nn.Module):
    """Its guess ignores x, so its loss has no randomness."""

    def __init__(self) -> None:
        super().__init__()
        self.of_label = nn.Parameter(torch.zeros(2))

    def forward(self, x: Tensor, t: Tensor, label: Tensor) -> Tensor:
        return self.of_label[label].view(-1, 1, 1, 1).expand_as(x)


def _trained(answer: Answer, network: _Constant, steps: int, lr: float) -> dict[str, Any]:
    label = torch.arange(2).to(device := network.of_label.device)
    batches = ((torch.full((2, 1, 1, 2), 1 + n % 3 / 2).to(device), label) for n in count())
    losses = [*answer(network, batches, torch.tensor([0.9, 0.3]).to(device), "x0", steps, lr)]
    floats = all(isinstance(each, float) for each in losses)
    return {
        "each step's loss": torch.tensor(losses),
        "the weights": network.of_label,
        "floats": floats,
    }


def _block(answer: Answer, x: Tensor, condition: Tensor) -> nn.Module:
    return shaken(answer(x.shape[1])).to(x.device)


def _steered(answer: Answer, x: Tensor, condition: Tensor) -> bool:
    """The last item's condition changes that item, and no other."""
    block, other = _block(answer, x, condition), torch.cat([condition[:-1], -condition[-1:]])
    a, b = block(x, condition), block(x, other)
    return differ(a[-1], b[-1]) and not differ(a[:-1], b[:-1])


def _passes_x_through(answer: Answer, x: Tensor, condition: Tensor) -> bool:
    block = answer(x.shape[1]).requires_grad_(False)
    for weights in block.parameters():
        weights.zero_()
    return not differ(block(x, condition), x)


def _bends(answer: Answer, x: Tensor, condition: Tensor) -> bool:
    """Without an activation, x and -x move the output equally far from where 0 leaves it."""
    block = _block(answer, x, condition)
    a, b = (block(each, condition) + block(-each, condition) for each in (x, x.flip(3)))
    return differ(a, b)


def _block_learns(answer: Answer, x: Tensor, condition: Tensor) -> bool:
    return all_learn(block := _block(answer, x, condition), block(x, condition))


def _digits(g: Generator) -> tuple[Tensor, ...]:
    return (
        torch.randn(3, 1, 28, 28, generator=g),
        torch.tensor([5, 400, 999]),
        torch.tensor([0, 9, 4]),
    )


def _listens_to(place: int) -> Answer:
    def listens(answer: Answer, *inputs: Tensor) -> bool:
        network, others = shaken(answer()), [*inputs]
        others[place] = inputs[place].roll(1)
        return differ(network(*inputs), network(*others))

    return listens


def _has_a_skip(answer: Answer, x: Tensor, t: Tensor, label: Tensor) -> bool:
    """With everything at 7 x 7 or less blanked out, the output must still depend on x."""
    network, small = shaken(answer()), []

    def blank(layer: nn.Module, given: Any, out: Any) -> Any:
        small.append(isinstance(out, Tensor) and out.ndim == 4 and 1 < out.shape[3] <= 7)
        return torch.zeros_like(out) if small[-1] else out

    for layer in network.modules():
        layer.register_forward_hook(blank)
    return differ(network(x, t, label), network(-x, t, label)) and any(small)


def _spans_the_pixels(answer: Answer, *inputs: Tensor) -> bool:
    """With large enough weights, the output must be able to reach black."""
    network = shaken(answer()).requires_grad_(False)
    for weights in network.parameters():
        weights.mul_(4)
    return bool(network(*inputs).min() < -0.5)


def _size(network: nn.Module) -> int:
    return sum(each.numel() for each in network.parameters())


def _echo(x: Tensor, t: Tensor, label: Tensor) -> Tensor:
    return torch.stack([x, t.to(x), label.to(x)])


EXERCISES = [
    Exercise(
        solved.noise_loss,
        inputs=lambda g: (small_network(g), *random_images(g), *alpha_sigma(g)),
        differentiable=True,
        any_device=True,
        mistakes={
            "This compares the output with the clean picture. Here it should predict the noise.": (
                lambda f, x0, eps, a, s: ((f(a * x0 + s * eps) - x0) ** 2).mean()
            ),
            "The network is shown the clean picture. Give it the noisy one.": (
                lambda f, x0, eps, a, s: ((f(x0) - eps) ** 2).mean()
            ),
            "This sums the errors, so it grows with the batch and the picture. Take their mean.": (
                lambda f, x0, eps, a, s: ((f(a * x0 + s * eps) - eps) ** 2).sum()
            ),
            "This is the absolute error, whose best guess is a median. Square the error.": (
                lambda f, x0, eps, a, s: (f(a * x0 + s * eps) - eps).abs().mean()
            ),
            "The target is the scaled noise, sigma * eps. It should be eps itself.": (
                lambda f, x0, eps, a, s: ((f(a * x0 + s * eps) - s * eps) ** 2).mean()
            ),
        },
        hints=[
            "First make the noisy picture, and pass it to the network.",
            "Subtract eps from the output, square it, and take .mean().",
        ],
    ),
    Exercise(
        solved.ddpm_loss,
        inputs=_batch,
        cases=2,
        any_device=True,
        parts=[
            Part(
                "shows the network the right x, t and label", _shown, SameDistribution(), weight=2
            ),
            Part("scores a guess at the noise", _of_a_known_error("noise")),
            Part("scores a guess at x0", _of_a_known_error("x0")),
        ],
        mistakes=mutations(
            solved.ddpm_loss,
            {
                "The whole batch has one time. Each picture needs its own.": (
                    "(len(x0),), device=x0.device)",
                    "(1,), device=x0.device).mul(0).expand(len(x0))",
                ),
                "alpha-bar is the square of alpha. Take the roots.": (
                    "level.sqrt(), (1 - level).sqrt()",
                    "level, 1 - level",
                ),
                "Time 0 is never drawn.": ("randint(", "randint(1, "),
                "With x0 as the target, it still compares with the noise.": ("- x0)", "- eps)"),
                "With the noise as the target, it still compares with x0.": ('== "noise"', '== ""'),
            },
        ),
        hints=[
            "torch.randint(T, (n,), device=x0.device) draws the times.",
            "alpha and sigma need the shape (n, 1, 1, 1). The network's t keeps the shape (n,).",
            "noise_loss wants a network of x alone: give it `lambda x: network(x, t, label)`.",
        ],
    ),
    Exercise(
        solved.training_step,
        inputs=lambda g: (
            *random_images(g, 1),
            float(stratified(0.03, 0.3, g)),
            in_turn(g, 0, 0.5),
        ),
        observe=_after_two_steps,
        mistakes={
            "The old gradients are never cleared, so they pile up from step to step.": (
                _without_zeroing
            ),
            "The weights never move. Call backward(), then step(), with no zero_grad() between.": (
                _stepping_too_soon
            ),
            "This climbs the loss. The optimiser subtracts the gradient already.": _uphill,
        },
        hints=[
            "Three calls: clear the old gradients, compute the new ones, and move the weights.",
            "They are optimiser.zero_grad(), loss.backward() and optimiser.step().",
        ],
    ),
    Exercise(
        solved.train_ddpm,
        inputs=lambda g: (_Constant(), in_turn(g, 8, 3), in_turn(g, 0.3, 0.1)),
        observe=_trained,
        cases=2,
        mistakes=mutations(
            solved.train_ddpm,
            {
                "The rate never falls.": (" * (1 - step / steps)", ""),
                "The rate falls a step too soon. The first step has all of lr.": (
                    "step / steps",
                    "(step + 1) / steps",
                ),
                "This is Adam. Use AdamW, with its usual weight decay.": ("AdamW", "Adam"),
                "Each fall is taken from the last rate, so they compound. Start from lr.": (
                    "= lr * (1",
                    "*= (1",
                ),
                "AdamW has its usual betas. Pass betas=(0.8, 0.95).": ("0.8, 0.95", "0.9, 0.999"),
                "It yields tensors, and each keeps a whole graph alive. Yield loss.item().": (
                    "loss.item()",
                    "loss",
                ),
                "A new optimiser is made at every step, and forgets its running means.": (
                    "        x0, label",
                    "        optimiser.state.clear()\n        x0, label",
                ),
            },
        ),
        hints=[
            "Make the optimiser once, before the loop. next(batches) gives (x0, label).",
            'Set the rate before each step, with optimiser.param_groups[0]["lr"] = ...',
        ],
    ),
    Exercise(
        solved.time_waves,
        inputs=lambda g: (torch.randint(60, (in_turn(g, 3, 4),), generator=g), in_turn(g, 8, 6, 2)),
        any_device=True,
        mistakes=mutations(
            solved.time_waves,
            {
                "The sines come first. Put the cosines first.": (
                    "cos(), angles.sin",
                    "sin(), angles.cos",
                ),
                "The frequencies rise. They should fall from 1.": ("** -(", "** ("),
                "The exponent is divided by the width. Divide it by half of that.": (
                    "/ half",
                    "/ width",
                ),
            },
        ),
        hints=[
            "t[:, None] * frequencies has a row for each time, and a column for each frequency."
        ],
    ),
    Exercise(
        solved.ResBlock,
        inputs=lambda g: (torch.randn(3, in_turn(g, 8, 16), 5, 7, generator=g), torch.randn(3, 64)),
        cases=2,
        any_device=True,
        parts=[
            Part(
                "keeps the shape", lambda f, *inputs: torch.zeros_like(_block(f, *inputs)(*inputs))
            ),
            Part("steers each item by its own condition", _steered),
            Part("passes x through when its weights are zero", _passes_x_through),
            Part("has an activation", _bends),
            Part("uses every layer that it makes", _block_learns),
        ],
        mistakes=mutations(
            solved.ResBlock,
            {
                "The result should be x plus the correction, with nothing done to that sum.": (
                    "return x + ",
                    "return ",
                ),
                "The condition is never used.": (" * (1 + scale) + shift", ""),
                "Without silu, two convolutions are no better than one.": ("silu(", "("),
            },
        ),
        hints=[
            "Make layers in __init__, as attributes of self. Only call them in forward.",
            "One linear layer can give both the scales and the shifts. "
            ".chunk(2, dim=1) parts them.",
            "They need the shape (n, channels, 1, 1): index with [:, :, None, None].",
        ],
    ),
    Exercise(
        solved.SmallUNet,
        inputs=_digits,
        cases=1,
        any_device=True,
        parts=[
            Part(
                "keeps the shape", lambda f, x, *rest: torch.zeros_like(f().to(x.device)(x, *rest))
            ),
            Part("listens to the time", _listens_to(1)),
            Part("listens to the label", _listens_to(2)),
            Part("goes down to 7 x 7, with a skip connection past that level", _has_a_skip),
            Part("grows with `width`", lambda f, *_: _size(f(24)) > 1.3 * _size(f(16))),
            Part("can draw black, which is -1", _spans_the_pixels),
            Part(
                "uses every layer that it makes", lambda f, *x: all_learn(n := shaken(f()), n(*x))
            ),
        ],
        mistakes=mutations(
            solved.SmallUNet,
            {
                "The skip connection is missing.": (" + skip", ""),
                "The label never reaches the blocks.": (" + self.of_label(label)", ""),
                "There is an activation after the last layer, so no pixel can be black.": (
                    "self.head(silu(self.norm(h)))",
                    "silu(self.head(silu(self.norm(h))))",
                ),
            },
        ),
        hints=[
            "Make one attribute for each layer of the table. Layers in a plain list are never "
            "trained: give each a name, or use nn.ModuleList.",
            "Work out the condition once, and give it to every block.",
            "Keep the output of the first block in a variable of its own, and add it later.",
        ],
    ),
    Exercise(
        solved.mended_call,
        inputs=lambda g: (
            _echo,
            torch.randn(3, generator=g),
            in_turn(g, 0, 7, 999),
            torch.arange(3),
        ),
        mistakes=mutations(
            solved.mended_call,
            {
                "This is the colleague's fault still. What times did your loss give the network?": (
                    "), t, device",
                    "), t / 1000, device",
                ),
            },
        ),
        hints=["A network must be told the time in the units that it was trained with."],
    ),
    Exercise(
        solved.clean_from_noise,
        inputs=lambda g: (*random_images(g), *alpha_sigma(g)),
        mistakes={
            "The noise is gone, but the picture is still faded. Divide by alpha.": (
                lambda x, eps, a, s: x - s * eps
            ),
            "This adds the noise a second time. Subtract it.": (
                lambda x, eps, a, s: (x + s * eps) / a
            ),
            "Only x is divided by alpha. The noise must be too.": (
                lambda x, eps, a, s: x / a - s * eps
            ),
            "This takes alpha for the paper's alpha-bar. Our alpha is already its root.": (
                lambda x, eps, a, s: (x - s * eps) / a.sqrt()
            ),
            "This would be right if the network predicted v, but here it predicts the noise.": (
                lambda x, eps, a, s: a * x - s * eps
            ),
        },
        hints=[
            "Solve x = alpha * x0 + sigma * eps for x0.",
            "Subtract sigma * eps from both sides, then divide both by alpha.",
        ],
    ),
]
