"""The checks of `13_autoregressive_flows.ipynb`: inputs, known mistakes and hints."""

import math

import torch
from torch import Generator, Tensor, nn
from torch.autograd.functional import jacobian

from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import all_learn, differ, in_turn, shaken, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["log_normal", "affine_step", "class_posterior", "bits_per_dimension"]


def sequences(g: Generator, count: int = 1) -> list[Tensor]:
    """Each of shape (n, tokens, size)."""
    shape = in_turn(g, (3, 4, 2), (2, 2, 1), (1, 5, 3))
    return [torch.randn(shape, generator=g).requires_grad_() for _ in range(count)]


def _likelihoods(g: Generator) -> tuple[Tensor, Tensor]:
    n, classes = in_turn(g, (4, 3), (3, 3), (1, 5))
    shares = uniform(0.1, 1, g, classes)
    return uniform(-3, 0, g, n, classes) + in_turn(g, 0, -900), shares / shares.sum()


class _ToyBlock(nn.Module):
    """A causal block in which the label and every earlier token show."""

    def __init__(self, gain: Tensor) -> None:
        super().__init__()
        self.gain = nn.Parameter(gain)

    def forward(self, x: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        before = nn.functional.pad(x[:, :-1], (0, 0, 1, 0)).cumsum(dim=1)
        h = self.gain * before + label[:, None, None]
        return h.sin(), 0.3 * h.cos()


def _flow(g: Generator) -> tuple[nn.ModuleList, Tensor, Tensor]:
    (x,) = sequences(g)
    blocks = nn.ModuleList(map(_ToyBlock, uniform(0.3, 0.9, g, in_turn(g, 3, 2))))
    return blocks, x.detach(), torch.randint(10, (len(x),), generator=g)


def _shaken(answer: Answer, x: Tensor) -> nn.Module:
    return shaken(answer(*x.shape[1:], 32, 1)).to(x.device).eval()


def _outputs(block: nn.Module, x: Tensor, label: Tensor) -> Tensor:
    mu, log_scale = block(x, label)
    return torch.cat([mu, log_scale], dim=2)


def _sight(answer: Answer, x: Tensor, label: Tensor) -> Tensor:
    """Entry (i, j) says whether output i hears of token j."""
    block = _shaken(answer, x)
    slopes = jacobian(lambda x: _outputs(block, x, label).square().sum(dim=(0, 2)), x)
    return slopes.ne(0).any(dim=(1, 3))


def _hears_all(answer: Answer, x: Tensor, label: Tensor) -> bool:
    """Of tokens that are all alike, only their places can make the outputs differ."""
    block, blank = _shaken(answer, x), torch.zeros_like(x)
    by_class = [_outputs(block, blank, torch.full_like(label, c)) for c in (-1, 0, 9)]
    classes = all(differ(by_class[i], by_class[i - 1]) for i in range(3))
    return classes and differ(by_class[0][:, -1], by_class[0][:, -2])


def _learns(answer: Answer, x: Tensor, label: Tensor) -> bool:
    mu, log_scale = (block := _shaken(answer, x))(x, label)
    return differ(mu, log_scale) and all_learn(block, torch.cat([mu, log_scale]))


EXERCISES = [
    Exercise(
        solved.log_normal,
        inputs=sequences,
        differentiable=True,
        any_device=True,
        mistakes={
            "The constant is missing, so the density would not integrate to 1.": (
                lambda z: -(z**2).sum(dim=(1, 2)) / 2
            ),
            "The constant is counted once. Every number has its own.": (
                lambda z: -((z**2).sum(dim=(1, 2)) + math.log(2 * math.pi)) / 2
            ),
            "This is a mean. The log-densities of independent numbers add up.": (
                lambda z: solved.log_normal(z) / z[0].numel()
            ),
            "The sign is wrong: the density falls away from zero.": lambda z: -solved.log_normal(z),
        },
        hints=[
            "Work out the log-density of every number, and then add them up.",
            "Sum with dim=(1, 2), which keeps the batch's axis.",
        ],
    ),
    Exercise(
        solved.affine_step,
        inputs=lambda g: sequences(g, 3),
        differentiable=True,
        any_device=True,
        mistakes={
            "The log-determinant has the wrong sign. A positive log_scale shrinks space.": (
                lambda x, mu, a: ((x - mu) / a.exp(), a.sum(dim=(1, 2)))
            ),
            "This multiplies by exp(log_scale). On the way to noise, divide by it.": (
                lambda x, mu, a: ((x - mu) * a.exp(), -a.sum(dim=(1, 2)))
            ),
            "The log-determinant is a mean. It should be a sum over all of an item's numbers.": (
                lambda x, mu, a: ((x - mu) / a.exp(), -a.mean(dim=(1, 2)))
            ),
        },
        hints=[
            "The derivative of each z by its own x is exp(-log_scale).",
            "The determinant is the product of those, so its logarithm is a sum.",
        ],
    ),
    Exercise(
        solved.CausalBlock,
        inputs=lambda g: (torch.randn(2, 5, 3, generator=g), torch.tensor([9, -1])),
        cases=1,
        any_device=True,
        parts=[
            Part(
                "starts by giving zeros, in the right shapes",
                lambda f, x, label: f(*x.shape[1:], 32, 1).to(x.device)(x, label),
            ),
            Part(
                "never sees a token itself, or a later one",
                lambda *x: not _sight(*x).triu().any(),
                weight=2,
            ),
            Part("sees every earlier token", lambda *x: bool(_sight(*x).tril(-1).sum() == 10)),
            Part("tells -1 from the classes, and one position from another", _hears_all),
            Part("gives a separate mu and log_scale, and uses every layer that it makes", _learns),
        ],
        mistakes=mutations(
            solved.CausalBlock,
            {
                "A token can see itself or later ones. Mask them, and shift zeros in.": (
                    "stem(before)",
                    "stem(x)",
                ),
                "The label -1 shares a class's vector. Give the table 11 rows.": (
                    "label + 1",
                    "label % 10",
                ),
                "The mask lets the first position see nothing, which gives NaN.": (
                    "tril()",
                    "tril(-1)",
                ),
                "The last layer does not start at zero. Mind its bias too.": (
                    "nn.init.zeros_(self.head.bias)",
                    "pass",
                ),
            },
        ),
        hints=[
            "To shift, join one token of zeros to x[:, :-1].",
            "The mask is the lower triangle of a square of True, with the diagonal: .tril().",
            "An nn.Embedding takes no -1. Give it 11 rows, and look up label + 1.",
        ],
    ),
    Exercise(
        solved.to_noise,
        inputs=_flow,
        differentiable=True,
        any_device=True,
        mistakes=mutations(
            solved.to_noise,
            {
                "The tokens are never reversed.": ("x.flip(1)", "x"),
                "The numbers within each token are reversed. Reverse the tokens, axis 1.": (
                    "flip(1)",
                    "flip(2)",
                ),
                "Only the last block's log-determinant is counted.": ("sum(log_dets)", "log_det"),
                "The tokens are not reversed after the last block.": (
                    "return x,",
                    "return x.flip(1),",
                ),
                "The log-determinants are left out.": (" + sum(log_dets)", ""),
            },
        ),
        hints=["Each block reads the output of the one before. Keep a sum of log-determinants."],
    ),
    Exercise(
        solved.from_noise,
        inputs=_flow,
        any_device=True,
        parts=[
            Part("undoes one block", lambda f, blocks, *x: f(blocks[:1], *x, 1)),
            Part("undoes several", lambda f, *x: f(*x, 1)),
            Part("guides", lambda f, *x: [f(*x, 1.7), f(*x, 0.5)]),
            Part("keeps no gradients", lambda f, *x: not f(*x, 1).requires_grad, weight=0.5),
        ],
        mistakes=mutations(
            solved.from_noise,
            {
                "The blocks are undone first to last. Begin with the last.": ("reversed", "list"),
                "The block is shown the noise. It must see the tokens that you have finished.": (
                    "block(x,",
                    "block(z,",
                ),
                "The reversal of the tokens is not undone.": ("z.flip(1)", "z"),
                "Only mu is guided. Guide log_scale too.": ("guidance * (log_scale", "(log_scale"),
            },
        ),
        hints=[
            "The last thing that to_noise did was to reverse the tokens, so undo that first.",
            "Start from zeros. Token i of the block's output is right once x is, up to i - 1.",
            "Solve z = (x - mu) * exp(-log_scale) for x, and fill in just token i.",
        ],
    ),
    Exercise(
        solved.mended_denoise,
        inputs=lambda g: (
            lambda y: -y.cosh().sum(dim=(1, 2)),
            torch.randn(in_turn(g, 3, 2), 4, 2, generator=g),
            in_turn(g, 0.6, 0.3, 1.4),
        ),
        mistakes=mutations(
            solved.mended_denoise,
            {
                "This is the colleague's fault still. Try their code on one picture, then ten.": (
                    ".sum()",
                    ".mean()",
                ),
                "Tweedie's formula has the variance, sigma squared.": ("sigma**2", "sigma"),
            },
        ),
        hints=["Should one picture's score depend on how many others are in the batch?"],
    ),
    Exercise(
        solved.class_posterior,
        inputs=_likelihoods,
        mistakes={
            "The classes' shares are left out.": lambda log_p, shares: log_p.softmax(dim=1),
            "The shares are added to logarithms. Take their logarithm first.": (
                lambda log_p, shares: (log_p + shares).softmax(dim=1)
            ),
            "exp(-900) is 0 to a computer, so this divides 0 by 0. Use softmax.": (
                lambda log_p, shares: (p := log_p.exp() * shares) / p.sum(dim=1, keepdim=True)
            ),
        },
        hints=[
            "A product of probabilities is a sum of logarithms.",
            "softmax takes the exponential and divides by the total, without overflowing.",
        ],
    ),
    Exercise(
        solved.bits_per_dimension,
        inputs=lambda g: (uniform(-900, 2500, g, 4), in_turn(g, 784, 3072, 100)),
        mistakes={
            "This is in nats. Divide by log 2 for bits.": (
                lambda log_p, d: -log_p / d + math.log(255 / 2)
            ),
            "This treats a density as a probability. Allow for the width of a grey level.": (
                lambda log_p, d: -log_p / d / math.log(2)
            ),
            "A grey level is 2 / 255 wide, since the pictures run from -1 to 1.": (
                lambda log_p, d: solved.bits_per_dimension(log_p, d) + 1
            ),
        },
        hints=[
            "The log of the probability is log_density + pixels * log(2 / 255).",
            "Negate that, and divide it by the pixels and by log 2.",
        ],
    ),
]
