"""The checks of `16_adapting_and_editing.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Generator, Tensor, nn

from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import differ, in_turn, random_images, shaken, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["merged_weight", "downhill", "best_length"]

Map = Callable[[Tensor], Tensor]


def toy_measure(x: Tensor) -> Tensor:
    """Linear, and with fewer numbers than `x`."""
    return 0.7 * x[..., 1:] + 0.3 * x[..., :-1]


def _by_the_guess(guess: Map, measure: Map, x: Tensor, seen: Tensor) -> Tensor:
    return solved.downhill(torch.clone, measure, guess(x), seen)


def _factors(g: Generator) -> tuple[Tensor, Tensor, Tensor, float]:
    outputs, inputs, rank = in_turn(g, (4, 4, 2), (3, 3, 3), (5, 5, 1))
    shapes = (outputs, inputs), (rank, inputs), (outputs, rank)
    weight, a, b = (torch.randn(shape, generator=g) for shape in shapes)
    return weight[in_turn(g, 0, 1) :], a, b[in_turn(g, 0, 1) :], float(uniform(1.2, 2, g))


def _restoring(g: Generator) -> tuple[Map, Map, Tensor, Tensor]:
    x, truth = random_images(g)
    return lambda x: (0.5 * x + x.roll(1, 2)).tanh(), toy_measure, x, toy_measure(truth)


Guess = Callable[..., Tensor]


def _can_learn(answer: Answer, inputs: int, outputs: int, rank: int) -> bool:
    """Whether the first gradient can change the product in `rank` directions, and not wildly."""
    a, b = answer(inputs, outputs, rank)
    return any(torch.linalg.matrix_rank(x) == rank and x.abs().max() < 10 for x in (a, b))


def _layer(g: Generator) -> tuple[nn.Linear, int, Tensor]:
    inputs, outputs, rank = in_turn(g, (5, 7, 2), (6, 6, 3))
    return nn.Linear(inputs, outputs), rank, torch.randn(4, 3, inputs, generator=g)


def _trained(module: nn.Module) -> list[Tensor]:
    return [each for each in module.parameters() if each.requires_grad]


def _adds_the_update(answer: Answer, layer: nn.Linear, rank: int, x: Tensor) -> bool:
    adapted = shaken(answer(layer, rank))
    update, adapted.scale = x @ (adapted.b @ adapted.a).T, 30.0
    return not differ(adapted(x), layer(x) + 30 * update)


def _passes_gradients(answer: Answer, layer: nn.Linear, rank: int, x: Tensor) -> Tensor:
    out = answer(layer, rank)(x := x.clone().requires_grad_())
    return torch.autograd.grad(out.sum(), x)[0]


def _trains_the_factors(answer: Answer, layer: nn.Linear, rank: int, x: Tensor) -> bool:
    adapted = answer(layer, rank)
    if {*_trained(adapted)} != {adapted.a, adapted.b} or len(adapted.a) != rank:
        return False
    slopes = torch.autograd.grad(adapted(x).square().sum(), _trained(adapted))
    return adapted.scale == 1 and any(each.any() for each in slopes)


def _nest(g: Generator) -> tuple[nn.Module, int, Tensor]:
    inner = nn.Sequential(nn.Linear(7, 4), nn.LayerNorm(4), nn.Sequential(nn.Linear(4, 3)))
    return nn.Sequential(nn.Linear(5, 7), inner), in_turn(g, 2, 1), torch.randn(4, 5, generator=g)


def _trainable_numbers(answer: Answer, network: nn.Module, rank: int, _: Tensor) -> int:
    return sum(each.numel() for each in _trained(answer(network, rank)))


def _spares(answer: Answer, network: nn.Module, *arguments: Any) -> bool:
    before = deepcopy(network)
    shaken(answer(network, *arguments))
    pairs = zip(_trained(before), _trained(network), strict=False)
    same = repr(before) == repr(network) and len(_trained(before)) == len(_trained(network))
    return same and all(torch.equal(*pair) for pair in pairs)


class _Toy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Conv2d(1, 1, 5, padding=2)

    def forward(self, x: Tensor, time: Tensor, label: Tensor | None = None) -> Tensor:
        return (self.layer(x) + (time + (0 if label is None else label)).view(-1, 1, 1, 1)).sin()


def _sketched(g: Generator) -> tuple[Any, ...]:
    x, sketch = torch.randn(2, 3, 1, 6, 6, generator=g)
    return (
        _Toy().requires_grad_(in_turn(g, True, False)),
        x,
        uniform(0, 1, g, 3),
        torch.arange(3),
        sketch,
    )


def _follows_the_equation(answer: Answer, toy: _Toy, x: Tensor, *rest: Tensor) -> bool:
    """It finds the four parts by their kinds, and joins them as the paper does."""
    branch, (*told, sketch) = shaken(answer(toy)), rest
    toys = sorted(
        (m for m in branch.modules() if isinstance(m, _Toy)), key=lambda m: len(_trained(m))
    )
    ways = {m.kernel_size[0]: m for m in branch.modules() if isinstance(m, nn.Conv2d)}
    if [len(_trained(each)) for each in toys] != [0, 2] or ways.keys() != {1, 3, 5}:
        return False
    wanted = toys[0](x, *told) + ways[1](toys[1](x + ways[3](sketch), *told))
    return not differ(branch(x, *rest), wanted)


def _starts_at_zero(answer: Answer, toy: _Toy, *_: Tensor) -> bool:
    ways = [m for m in answer(toy).modules() if getattr(m, "kernel_size", [5])[0] != 5]
    return len(ways) == 2 and not any(each.any() for way in ways for each in way.parameters())


def _guess(x: Tensor, t: int) -> Tensor:
    return 1.3 * (0.6 * x + 0.3 * x.roll(1, 2) + int(t) / 20).tanh()


def _to_edit(g: Generator) -> tuple[Any, ...]:
    x0, eps = random_images(g)
    return _guess, x0.tanh(), eps, (1 - uniform(0.1, 0.3, g, 10)).cumprod(0), [9, 7, 4, 3, 1]


def _restored(times: list[int]) -> Callable[..., Any]:
    def observe(answer: Answer, guess: Guess, x0: Tensor, eps: Tensor, *rest: Any) -> Any:
        noises = torch.stack([eps.roll(t) for t in times])
        return answer(guess, toy_measure, toy_measure(x0), noises, rest[0], times)

    return observe


def _keeps_no_gradients(answer: Answer, guess: Guess, *inputs: Any) -> bool:
    weight = torch.ones((), requires_grad=True)
    return not _restored([5, 1])(answer, lambda x, t: weight * guess(x, t), *inputs).requires_grad


EXERCISES = [
    Exercise(
        solved.merged_weight,
        inputs=_factors,
        mistakes={
            "The scale is not used.": lambda weight, a, b, scale: weight + b @ a,
            "The scale is for the update alone.": lambda weight, a, b, s: s * (weight + b @ a),
            "The weight itself is missing.": lambda weight, a, b, scale: scale * b @ a,
        },
        hints=[
            "A acts on the input first, so it stands on the right of the product.",
            "The product has the weight's own shape, (outputs, inputs).",
        ],
    ),
    Exercise(
        solved.mended_factors,
        inputs=lambda g: in_turn(g, (5, 7, 2), (6, 6, 3), (9, 4, 4)),
        parts=[
            Part("starts with no update", lambda f, *sizes: torch.matmul(*f(*sizes)[::-1])),
            Part("can learn an update of its full rank", _can_learn),
        ],
        mistakes=mutations(
            solved.mended_factors,
            {
                "A's gradient is a product with B, and B's with A. So one must start at random.": (
                    "torch.randn",
                    "torch.zeros",
                ),
                "Both are random, so the update does not start at zero.": (
                    "torch.zeros",
                    "torch.randn",
                ),
            },
        ),
        hints=["For the product to be zero, it is enough that one factor is."],
    ),
    Exercise(
        solved.LoRALinear,
        inputs=_layer,
        cases=2,
        any_device=True,
        parts=[
            Part("starts as the layer, on its device", lambda f, layer, rank, x: f(layer, rank)(x)),
            Part("adds its scale times the update", _adds_the_update),
            Part("trains a and b alone, as nn.Parameters, from a scale of 1", _trains_the_factors),
            Part("lets gradients through the frozen layer", _passes_gradients),
        ],
        mistakes=mutations(
            solved.LoRALinear,
            {
                "The layer is not frozen.": (".requires_grad_(False)", ""),
                "Multiply the detour, and nothing else, by `self.scale`, and by no other number.": (
                    "self.scale * ",
                    "",
                ),
            },
        ),
        hints=["Wrap a and b in nn.Parameter. A row x goes through A as x @ a.T."],
    ),
    Exercise(
        solved.with_lora,
        inputs=_nest,
        cases=2,
        parts=[
            Part("computes the same at first", lambda f, network, rank, x: f(network, rank)(x)),
            Part("trains each linear layer's factors, and nothing else", _trainable_numbers),
            Part(
                "leaves the original alone", lambda f, network, rank, _: _spares(f, network, rank)
            ),
        ],
        mistakes=mutations(
            solved.with_lora,
            {
                "Layers inside other modules are missed.": ("named_modules", "named_children"),
                "The other layers, such as norms, are not frozen.": (".requires_grad_(False)", ""),
                "The factors are frozen too. Freeze first, and then add them.": (
                    "    return network",
                    "    return network.requires_grad_(False)",
                ),
                "It changes the network that it was given. Copy it first.": ("deepcopy(", "("),
            },
        ),
        hints=[
            "named_modules() reaches every depth. Make a list of it before you change anything.",
            "network.set_submodule(name, new) replaces a layer by its dotted name.",
        ],
    ),
    Exercise(
        solved.ControlBranch,
        inputs=_sketched,
        cases=2,
        any_device=True,
        parts=[
            Part("starts as the network", lambda f, toy, x, *rest: f(toy).to(x.device)(x, *rest)),
            Part("starts two nn.Conv2d at zero, biases too", _starts_at_zero),
            Part(
                "adds a trainable copy's correction to a frozen copy's output",
                _follows_the_equation,
                weight=2,
            ),
            Part("leaves the original alone", lambda f, toy, *_: _spares(f, toy)),
        ],
        mistakes=mutations(
            solved.ControlBranch,
            {
                "The way in starts at zero too.": ("*self.way_in.parameters(), *", "*(), *"),
                "The frozen network is the caller's own. Copy it.": (
                    "deepcopy(network).requires_grad_(False)",
                    "network.requires_grad_(False)",
                ),
            },
        ),
        hints=["Two deepcopies, and two convolutions whose weights and biases are all zero."],
    ),
    Exercise(
        solved.editing_loop,
        inputs=_to_edit,
        parts=[
            Part("takes every step at a strength of 1", lambda f, *inputs: f(*inputs, 1.0)),
            Part("takes the last steps alone", lambda f, *x: [f(*x, 0.4), f(*x, 0.55)], weight=2),
            Part("changes nothing at a strength of 0", lambda f, *inputs: f(*inputs, 0.0)),
        ],
        mistakes=mutations(
            solved.editing_loop,
            {
                "The guess is not clamped to [-1, 1].": (".clamp(-1, 1)", ""),
                "Each step must work out its noise again, from the clamped guess.": (
                    "* noise",
                    "* eps",
                ),
                "A strength of 0 takes every step: times[-0:] is the whole list.": (
                    "len(times) - round",
                    "-round",
                ),
                "These are the first times. An edit takes the last, which have little noise.": (
                    "len(times) - round(strength * len(times)) :",
                    ": round(strength * len(times))",
                ),
            },
        ),
        hints=[
            "With 5 times and a strength of 0.4, noise x0 to the fourth, and take two steps.",
            "After the last time comes a level with alpha = 1 and sigma = 0.",
        ],
    ),
    Exercise(
        solved.downhill,
        inputs=_restoring,
        any_device=True,
        mistakes={
            "This is the gradient, which points uphill.": lambda *inputs: -solved.downhill(*inputs),
            "This takes the mean of the squares. Take their sum.": (
                lambda *inputs: solved.downhill(*inputs) / inputs[3].numel()
            ),
            "This is the gradient by the guess. Follow it back through the denoiser, to x.": (
                _by_the_guess
            ),
        },
        hints=[
            "Start from x.detach().requires_grad_(), which leaves the caller's x alone.",
            "torch.autograd.grad(mismatch, x) returns a tuple of one gradient.",
        ],
    ),
    Exercise(
        solved.best_length,
        inputs=lambda g: [3 * each for each in random_images(g)],
        mistakes={
            "This divides by the squares of what is wanted. The effect is what gets scaled.": (
                lambda wanted, effect: solved.best_length(effect, wanted)
            ),
            "This divides by the effect's length, and not by its square.": (
                lambda w, e: solved.best_length(w, e) * e.flatten(1).norm(dim=1)
            ),
            "This compares their lengths, and ignores their directions.": (
                lambda w, e: w.flatten(1).norm(dim=1) / e.flatten(1).norm(dim=1)
            ),
        },
        hints=[
            "The squared distance is a parabola in the length. Set its derivative to 0.",
            "The answer is a ratio of two dot products, each over the last three axes.",
        ],
    ),
    Exercise(
        solved.restoring_loop,
        inputs=_to_edit,
        parts=[
            Part("corrects one guess", _restored([4])),
            Part("gives each corrected guess the next noise", _restored([8, 5, 1]), weight=2),
            Part("keeps no gradients", _keeps_no_gradients, weight=0.5),
        ],
        mistakes=mutations(
            solved.restoring_loop,
            {
                "The corrected guess is not clamped to [-1, 1].": (".clamp(-1, 1)", ""),
                "The correction is added to x. It belongs to the guess.": ("(x0 + l", "(x + l"),
                "What is wanted is the rest of the way, from the measured guess to `seen`.": (
                    "seen - measure(x0)",
                    "seen",
                ),
                "Every step has the first noise.": ("* eps", "* noises[0]"),
            },
        ),
        hints=[
            "downhill wants a function of x alone: lambda x: guess(x, t).",
            "What is wanted is seen - measure(x0), and the effect is measure(direction).",
        ],
    ),
]
