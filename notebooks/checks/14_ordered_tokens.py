"""The checks of `14_ordered_tokens.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Generator, Tensor, nn

from gentools.course.comparisons import SameDistribution
from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import all_learn, differ, in_turn, random_int, shaken, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for
from gentools.models import Transformer

solved = solutions_for(__file__)

WARM_UPS = ["pca_rebuild", "keep_first", "who_sees", "unit_tokens"]


def some_tokens(g: Generator) -> tuple[Tensor, Tensor]:
    """Tokens (n, count, size), and how many of them each item keeps."""
    n, count, size = in_turn(g, (4, 3, 2), (3, 3, 3), (6, 5, 4))
    kept = torch.arange(n)[torch.randperm(n, generator=g)] % (count + 1)
    return torch.randn(n, count, size, generator=g).requires_grad_(), kept


def _cloud(g: Generator) -> tuple[Tensor, int]:
    """Its variances are far apart, so that rounding cannot reorder the components."""
    n, d, k = in_turn(g, (40, 4, 2), (30, 5, 1), (50, 5, 3))
    turn = torch.linalg.qr(torch.randn(d, d, generator=g)).Q
    x = torch.randn(n, d, generator=g) * 0.5 ** torch.arange(d)
    return x @ turn + torch.randn(d, generator=g), k


def _far_from_zero(g: Generator) -> list[Tensor]:
    """So that an answer may add a small number before it divides."""
    tokens = some_tokens(g)[0].detach()
    return [(3 * tokens + tokens.sign()).requires_grad_()]


def _uncentred(x: Tensor, k: int) -> Tensor:
    directions: Tensor = torch.linalg.svd(x).Vh[:k]
    return x @ directions.T @ directions


class _ToyPrior(nn.Module):
    """The label, the place and every earlier token show in a context."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(0.7))

    def forward(self, tokens: Tensor, label: Tensor) -> Tensor:
        before = nn.functional.pad(tokens[:, :-1] + 0.4, (0, 0, 1, 0)).cumsum(dim=1)
        return (self.gain * before + label[:, None, None]).sin()


def _toy_head(z: Tensor, t: Tensor, context: Tensor) -> Tensor:
    """Like the notebook's, it joins its arguments along their third axis."""
    z, t, context = torch.cat([z, t, context], dim=2).tensor_split([z.shape[2], z.shape[2] + 1], 2)
    return 0.5 * z.tanh() + (1 + t) * context + t**2


def _batch(g: Generator) -> tuple[Any, ...]:
    tokens, label = some_tokens(g)
    t, eps = uniform(0, 1, g, *tokens.shape[:2], 1), torch.randn(tokens.shape, generator=g)
    return _ToyPrior(), _toy_head, tokens.detach(), label, t, eps


def _noise(g: Generator) -> tuple[Any, ...]:
    noise, label = some_tokens(g)
    return _ToyPrior(), _toy_head, noise.detach(), label


def _spares_the_encoder(answer: Answer, prior: Any, head: Any, tokens: Tensor, *rest: Any) -> bool:
    tokens = tokens.clone().requires_grad_()
    loss = answer(prior, head, tokens, *rest).sum()
    of_tokens, of_prior = torch.autograd.grad(loss, [tokens, prior.gain], allow_unused=True)
    return of_tokens is None and of_prior is not None


class _Seen(NamedTuple):
    """One call of an encoder, with what went into its transformer and what came out."""

    encoder: nn.Module
    x: Tensor
    h: Tensor
    mask: Tensor | None
    mixed: Tensor
    tokens: Tensor


def _watched(test: Callable[[_Seen], object]) -> Callable[[Answer, Tensor], object]:
    def observe(answer: Answer, x: Tensor) -> object:
        encoder, calls = shaken(answer(5, 3)).to(x.device).eval(), []
        for layer in encoder.modules():
            if isinstance(layer, Transformer):
                layer.register_forward_hook(lambda *call: calls.append(call), with_kwargs=True)
        tokens = encoder(x := x.clone().requires_grad_())
        if len(calls) != 1:
            raise TypeError("the encoder should call one Transformer, once")
        _, given, named, mixed = calls[0]
        passed = dict(zip(["x", "mask"], given, strict=False)) | named
        return test(_Seen(encoder, x, passed["x"], passed.get("mask"), mixed, tokens))

    return observe


def _reaches(source: Tensor, result: Tensor) -> Tensor:
    """Which of the first item's numbers in `source` matter to `result`."""
    (slope,) = torch.autograd.grad((result * torch.randn_like(result)).sum(), source, None, True)
    return slope[0] != 0


def _has_patches(seen: _Seen) -> bool:
    squares = torch.stack([_reaches(seen.x, row) for row in seen.h[:, :16].unbind(1)])
    shares = nn.functional.avg_pool2d(squares.float(), 7).flatten(1).round(decimals=3)
    one_each = torch.equal(shares @ shares.T, torch.eye(16))
    return one_each and differ(seen.tokens, seen.encoder(seen.x.roll(7, dims=3)))


def _has_queries(seen: _Seen) -> bool:
    rows = [_reaches(seen.mixed, token).any(dim=1) for token in seen.tokens.unbind(1)]
    own = torch.equal(torch.stack(rows), torch.eye(21, dtype=torch.bool)[16:])
    return own and differ(seen.h[:, -1], seen.h[:, -2])


EXERCISES = [
    Exercise(
        solved.pca_rebuild,
        inputs=_cloud,
        mistakes={
            "The rows are not centred. Take away their mean first.": _uncentred,
            "The mean is never put back.": lambda x, k: solved.pca_rebuild(x, k) - x.mean(dim=0),
            "This keeps one component too many.": lambda x, k: solved.pca_rebuild(x, k + 1),
        },
        hints=[
            "The directions are the first k rows of Vh, from the SVD of the centred rows.",
            "Multiply by their transpose to get k numbers a row, and by them to come back.",
        ],
    ),
    Exercise(
        solved.keep_first,
        inputs=some_tokens,
        differentiable=True,
        any_device=True,
        mistakes={
            "This keeps one token too many. A count of 0 keeps none.": (
                lambda tokens, kept: solved.keep_first(tokens, kept + 1)
            ),
            "This zeroes the first tokens, and keeps the rest.": (
                lambda tokens, kept: tokens - solved.keep_first(tokens, kept)
            ),
            "Every picture gets the first picture's count.": (
                lambda tokens, kept: solved.keep_first(tokens, kept[:1])
            ),
        },
        hints=[
            "Compare torch.arange(count) with kept[:, None], for a mask of shape (n, count).",
            "Give the mask a last axis of length 1, and multiply.",
        ],
    ),
    Exercise(
        solved.mended_dropout,
        inputs=lambda g: [1 + uniform(0, 1, g, 1, in_turn(g, 4, 3), 2).expand(20_000, -1, -1)],
        parts=[
            Part("gives each item a prefix, any length as likely", compare=SameDistribution()),
            Part(
                "lets gradients through",
                lambda f, z: f(z.clone().requires_grad_()).requires_grad,
                weight=0.25,
            ),
        ],
        cases=2,
        mistakes={
            "This is the colleague's fault still. Is token 2 ever kept without token 1?": (
                lambda tokens: tokens * (torch.rand_like(tokens[:, :, :1]) < 0.5)
            ),
            **mutations(
                solved.mended_dropout,
                {
                    "The last token is never kept: randint stops short of its upper end.": (
                        "count + 1",
                        "count",
                    ),
                    "Some items keep no token at all.": ("randint(1,", "randint(0,"),
                },
            ),
        },
        hints=["Draw one count for each item, and not a coin for each token."],
    ),
    Exercise(
        solved.who_sees,
        inputs=lambda g: (random_int(2, 9, g), in_turn(g, 1, 2, 3) * random_int(1, 4, g)),
        mistakes={
            "The patches are causal too. Each should see all of the others.": (
                lambda patches, count: solved.who_sees(0, patches + count)
            ),
            "Rows and columns are swapped. Row i marks what i sees.": (
                lambda patches, count: solved.who_sees(patches, count).T
            ),
            "A token should see itself too.": (
                lambda p, count: solved.who_sees(p, count) & ~(torch.arange(p + count) >= p).diag()
            ),
        },
        hints=[
            "Start from a lower triangle of True, with the diagonal.",
            "Then make all of the patches' columns True.",
        ],
    ),
    Exercise(
        solved.unit_tokens,
        inputs=_far_from_zero,
        differentiable=True,
        any_device=True,
        mistakes={
            "This makes the sum of the squares 1. It should be their mean.": (
                lambda z: z / z.norm(dim=2, keepdim=True)
            ),
            "The square root is missing.": lambda z: z / (z**2).mean(dim=2, keepdim=True),
            "This scales across the tokens, so that a later one changes an earlier one.": (
                lambda z: z / (z**2).mean(dim=1, keepdim=True).sqrt()
            ),
        },
        hints=[
            "Divide each token by the root of the mean of its squares.",
            "Take that mean over the last axis, with keepdim=True.",
        ],
    ),
    Exercise(
        solved.TokenEncoder,
        inputs=lambda g: [torch.randn(2, 1, 28, 28, generator=g)],
        cases=1,
        any_device=True,
        parts=[
            Part("gives the right shape", _watched(lambda seen: torch.zeros_like(seen.tokens))),
            Part(
                "gives each token a mean square of 1",
                _watched(lambda seen: not differ(seen.tokens.square().mean(dim=2), torch.ones(1))),
            ),
            Part("reads square patches, each with its position", _watched(_has_patches)),
            Part("makes each token from a query of its own", _watched(_has_queries)),
            Part(
                "masks as in exercise 3",
                _watched(
                    lambda s: s.mask is not None and torch.equal(s.mask, solved.who_sees(16, 5))
                ),
            ),
            Part(
                "uses every layer that it makes",
                _watched(lambda seen: all_learn(seen.encoder, seen.tokens[..., 0])),
            ),
        ],
        mistakes=mutations(
            solved.TokenEncoder,
            {
                "The transformer is not given the mask of exercise 3.": (
                    "who_sees(16,",
                    "~torch.tensor(False) | who_sees(16,",
                ),
                "The tokens are not scaled.": ("unit_tokens(", "("),
            },
        ),
        hints=[
            "A convolution with a kernel and a stride of 7 makes one vector of each patch.",
            "The queries are an nn.Parameter of shape (count, 64). Expand it along the batch.",
            "The tokens are the last `count` outputs of the transformer.",
        ],
    ),
    Exercise(
        solved.prior_loss,
        inputs=_batch,
        differentiable=True,
        parts=[
            Part("is the flow matching loss of each picture", weight=2),
            Part("sends gradients to the prior alone", _spares_the_encoder),
        ],
        mistakes=mutations(
            solved.prior_loss,
            {
                "The gradient reaches the tokens. Detach them.": (".detach()", ""),
                "The velocity points the wrong way: from the token to the noise.": (
                    "(eps - tokens)",
                    "(tokens - eps)",
                ),
                "The prior is shown the noisy tokens. It reads the clean ones.": (
                    "prior(tokens,",
                    "prior((1 - t) * tokens + t * eps,",
                ),
            },
        ),
        hints=["The prior reads clean tokens. The head gets the noisy ones, t and the contexts."],
    ),
    Exercise(
        solved.draw_tokens,
        inputs=_noise,
        any_device=True,
        parts=[
            Part("draws the first token, and leaves zeros", lambda f, *x: f(*x, 1, 4)),
            Part("draws each token from those before it", lambda f, *x: f(*x, 3, 5), weight=2),
            Part("keeps no gradients", lambda f, *x: not f(*x, 2, 2).requires_grad, weight=0.5),
        ],
        mistakes=mutations(
            solved.draw_tokens,
            {
                "Time runs upward. Start at t = 1, with the noise.": (
                    "range(steps, 0, -1)",
                    "range(1, steps + 1)",
                ),
                "The steps go toward the noise. Subtract the velocity.": ("z - head", "z + head"),
                "The finished token is not scaled.": ("unit_tokens(z)", "z"),
                "The prior is shown the noise. It must see the tokens that you have finished.": (
                    "prior(tokens,",
                    "prior(noise,",
                ),
            },
        ),
        hints=[
            "Start from zeros. Context i is right once the tokens are, up to i - 1.",
            "Slices such as [:, i : i + 1] keep the three axes that the head expects.",
            "With 4 steps, the head is asked at t = 1, 0.75, 0.5 and 0.25.",
        ],
    ),
]
