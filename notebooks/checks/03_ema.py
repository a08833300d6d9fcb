"""The checks of `03_ema.ipynb`: inputs, known mistakes and hints."""

import math
from collections.abc import Iterator

import torch
from torch import Generator, Tensor, nn

from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import in_turn, random_images, stratified, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["ema_update", "half_life", "cosine_decay"]


def _decay(g: torch.Generator) -> Tensor:
    return 1 - in_turn(g, 0.3, 0.1, 0.9, 0.01, 0.6, 0.001) * uniform(0.8, 1, g)


def _network(g: Generator) -> tuple[nn.Module, float, int]:
    network = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    return network, in_turn(g, 0.3, 0.99, 0.6), in_turn(g, 4, 15, 1)


def _training(network: nn.Module, steps: int) -> Iterator[None]:
    """Changes the weights and buffers at each step, as training would."""
    for step in range(steps):
        for each in network.state_dict().values():
            each.copy_(torch.arange(each.numel()).view(each.shape).add(step).cos() * 3 + 4)
        yield


def _followed(
    answer: Answer, network: nn.Module, decay: float, steps: int, warm_up: bool = False
) -> nn.Module:
    average = answer(network, decay, warm_up)
    for _ in _training(network, steps):
        average.update(network)
    for each in network.buffers():  # which the copy must not share
        each.add_(1)
    return average.network


def _flat(tensors: Iterator[Tensor]) -> Tensor:
    return torch.cat([each.flatten().float() for each in tensors])


def _is_apart(answer: Answer, network: nn.Module, decay: float, steps: int) -> bool:
    copy = _followed(answer, network, decay, steps)
    untouched = network.training and all(each.requires_grad for each in network.parameters())
    frozen = not any(each.requires_grad for each in copy.parameters())
    return untouched and frozen and not copy.training


def _precise(answer: Answer, network: nn.Module, decay: float, steps: int) -> bool:
    copy = _followed(answer, network.bfloat16(), decay, steps)
    return {each.dtype for each in copy.parameters()} == {torch.float32} and all(
        each.dtype == torch.bfloat16 for each in network.parameters()
    )


def _layers(g: Generator) -> list[nn.Module]:
    inner = nn.Sequential(nn.Embedding(5, 7), nn.LayerNorm(3), nn.Conv2d(2, 4, 3))
    return [nn.Sequential(nn.Linear(2, 11), inner, nn.Linear(2, 3, bias=False))]


def _of_kind(kind: type[nn.Module], name: str, group: int) -> Answer:
    """Whether each such parameter is in this group once, and not in the other."""

    def placed(answer: Answer, network: nn.Module) -> bool:
        groups = [[*map(id, each)] for each in answer(network)]
        layers = (layer for layer in network.modules() if isinstance(layer, kind))
        wanted = [id(each) for x in layers if (each := getattr(x, name)) is not None]
        return all(groups[group].count(x) == 1 and x not in groups[1 - group] for x in wanted)

    return placed


EXERCISES = [
    Exercise(
        solved.ema_update,
        inputs=lambda g: (
            in_turn(g, 1, 1, 0) * random_images(g, 1)[0],
            *random_images(g, 1),
            _decay(g),
        ),
        observe=lambda answer, average, *others: answer(
            average.clone(), *others
        ),  # may be in place
        mistakes={
            "The two shares are reversed. `decay` is how much of the old average is kept.": (
                lambda average, weights, d: (1 - d) * average + d * weights
            ),
            "The shares add up to more than 1, so this grows. Scale the weights by 1 - decay.": (
                lambda average, weights, d: d * average + weights
            ),
            "The old average never fades. Scale it by decay.": (
                lambda average, weights, d: average + (1 - d) * weights
            ),
            "This moves away from the weights. The step should be toward them.": (
                lambda average, weights, d: average + (1 - d) * (average - weights)
            ),
        },
        hints=[
            "The result is a weighted mean of two things, so its two shares add up to 1.",
            "Keep a share `decay` of the average, and take the rest from the weights.",
        ],
    ),
    Exercise(
        solved.half_life,
        inputs=lambda g: (_decay(g),),
        mistakes={
            "After 1 / (1 - decay) steps about 1/e is left, not a half.": lambda d: 1 / (1 - d),
            "This is the rule of thumb, good for decay near 1. Solve decay**n = 1/2 exactly.": (
                lambda d: math.log(2) / (1 - d)
            ),
            "The fraction is upside down: a decay nearer 1 should give a longer life.": (
                lambda d: 1 / solved.half_life(d)
            ),
            "This is negative, because log(decay) is. Use log(1/2), not log(2).": (
                lambda d: -solved.half_life(d)
            ),
            "This uses 1 - decay, the share of the new weights. What fades does so by decay.": (
                lambda d: solved.half_life(1 - d)
            ),
        },
        hints=[
            "After n updates, what was in the average has been scaled by decay**n.",
            "Set decay**n = 1/2, and take the logarithm of both sides.",
        ],
    ),
    Exercise(
        solved.MovingAverage,
        inputs=_network,
        cases=3,
        parts=[
            Part("averages the parameters", lambda *x: _flat(_followed(*x).parameters()), weight=2),
            Part("warms up", lambda *x: _flat(_followed(*x, warm_up=True).parameters())),  # type: ignore[misc]
            Part("copies the buffers", lambda *x: _flat(_followed(*x).buffers())),
            Part("freezes its copy in eval mode, and not the original", _is_apart),
            Part("keeps fp32 weights for a bf16 network", _precise),
        ],
        mistakes=mutations(
            solved.MovingAverage,
            {
                "self.network is the trained network itself. Copy it.": ("deepcopy(", "("),
                "The average never moves: `average = ...` only rebinds a name. Change the tensor "
                "in place, with copy_.": ("average.copy_(", "average = ("),
                "This converts the original to fp32 too. Copy first, and convert the copy.": (
                    "deepcopy(network).float()",
                    "deepcopy(network.float())",
                ),
                "The warm-up counts from 0. The first update is number 1.": ("= 0", "= -1"),
                "The warm-up's decay goes on rising past `decay`.": ("min(decay, ", "min(1, "),
                "The buffers keep their first values.": ("ours.copy_(theirs)", "pass"),
            },
        ),
        hints=[
            "deepcopy gives a network with weights of its own. Then call .float(), .eval() and "
            ".requires_grad_(False) on it.",
            "zip(self.network.parameters(), network.parameters()) pairs the weights. The same "
            "goes for .buffers().",
            "Inside `with torch.no_grad():`, write each new value with average.copy_(...).",
        ],
    ),
    Exercise(
        solved.mended_blend,
        inputs=lambda g: (
            torch.randn(in_turn(g, 3, 8), 5, generator=g),
            in_turn(g, 0.9, 0.5, 0.99),
        ),
        mistakes=mutations(
            solved.mended_blend,
            {
                "This is the colleague's fault still. What does it give if all the snapshots are "
                "equal?": ("shares / shares.sum()", "(1 - decay) * shares"),
                "The shares add up to 1 now, but the oldest snapshot has all that was missing. "
                "Each should count `decay` times the next.": (
                    "shares / shares.sum()",
                    "torch.cat([shares[:1], (1 - decay) * shares[1:]])",
                ),
                "The oldest counts the most. The last snapshot is the newest.": (
                    "@ snapshots",
                    "@ snapshots.flip(0)",
                ),
                "Now all the snapshots count the same.": ("decay **", "1.0 **"),
            },
        ),
        hints=["What must the shares of any average add up to?"],
    ),
    Exercise(
        solved.cosine_decay,
        inputs=lambda g: (stratified(0.02, 0.98, g), in_turn(g, 0.1, 0.7, 0) * uniform(1, 1.3, g)),
        mistakes={
            "This falls all the way to 0. It should end at `floor`.": (
                lambda u, floor: solved.cosine_decay(u, 0 * floor)
            ),
            "This starts above 1. Once the floor is added, the fall is only 1 - floor.": (
                lambda u, floor: floor + solved.cosine_decay(u, 0 * floor)
            ),
            "The cosine runs from 1 to -1, so this goes below the floor. Add 1 and halve it.": (
                lambda u, floor: floor + (1 - floor) * torch.cos(torch.pi * u)
            ),
            "The angle stops at 1 radian. Multiply progress by pi.": (
                lambda u, floor: solved.cosine_decay(u / torch.pi, floor)
            ),
            "This is a quarter of a wave, which hits the floor at full speed. Use half a wave.": (
                lambda u, floor: floor + (1 - floor) * torch.cos(torch.pi * u / 2)
            ),
        },
        hints=[
            "(1 + cos(pi * progress)) / 2 falls from 1 to 0.",
            "Scale that by the height of the fall, 1 - floor, and add the floor.",
        ],
    ),
    Exercise(
        solved.rates_for,
        inputs=lambda g: (
            in_turn(g, 12, 30),
            float(stratified(0.001, 0.5, g)),
            in_turn(g, 3, 1, 7),
            in_turn(g, 0.1, 0.0, 0.3, 0.01, 0.5, 0.2),
        ),
        mistakes=mutations(
            solved.rates_for,
            {
                "The first rate is 0, which wastes a step.": ("1, warm_up + 1", "warm_up"),
                "The climb starts from 0. It should start from peak / warm_up.": (
                    "torch.arange(1, warm_up + 1) / warm_up",
                    "torch.linspace(0, 1, warm_up)",
                ),
                "The last step stops short of the floor.": (
                    "steps - warm_up)",
                    "steps - warm_up + 1)[:-1]",
                ),
                "These are shares of the peak. Multiply by it.": ("peak * ", ""),
            },
        ),
        hints=["Make the climb with torch.arange and the fall with torch.linspace, and join them."],
    ),
    Exercise(
        solved.decay_groups,
        inputs=_layers,
        cases=1,
        parts=[
            Part("decays a linear layer's matrix", _of_kind(nn.Linear, "weight", 0)),
            Part("decays a convolution's kernel", _of_kind(nn.Conv2d, "weight", 0)),
            Part("spares a bias", _of_kind(nn.Linear, "bias", 1)),
            Part("spares a normalisation's gain", _of_kind(nn.LayerNorm, "weight", 1)),
            Part("spares an embedding", _of_kind(nn.Embedding, "weight", 1)),
        ],
        mistakes=mutations(
            solved.decay_groups,
            {
                "An embedding table is decayed.": (" and not isinstance(layer, nn.Embedding)", ""),
                "Parameters are listed more than once. Pass recurse=False.": ("recurse=False", ""),
                "Kernels are spared. They have four axes.": (">= 2", "== 2"),
            },
        ),
        hints=[
            "network.modules() gives every layer, and layer.parameters(recurse=False) its own.",
            "Biases and gains have one axis. Embedding tables are known by isinstance.",
        ],
    ),
]
