"""The checks of `19_masked_diffusion.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Generator, Tensor

from gentools.course.comparisons import SameDistribution
from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import in_turn, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["hide_tokens", "token_surprise", "masked_bound"]


def some_sequences(g: Generator) -> tuple[Tensor, Tensor]:
    """Logits, and tokens to go with them."""
    n, length, symbols = in_turn(g, (3, 5, 4), (4, 4, 4), (1, 6, 3))
    logits = 2 * torch.randn(n, length, symbols, generator=g)
    return logits, torch.randint(symbols, (n, length), generator=g)


def _to_hide(g: Generator) -> tuple[Tensor, ...]:
    _, tokens = some_sequences(g)
    return tokens, uniform(0, 1, g, *tokens.shape), uniform(0.2, 0.8, g, len(tokens))


def _with_sure_mistakes(g: Generator) -> tuple[Tensor, Tensor]:
    logits, tokens = some_sequences(g)
    return (in_turn(g, 1, 1, 1, 1, 60, 1) * logits).requires_grad_(), tokens


def _some_hidden(g: Generator) -> tuple[Tensor, Tensor]:
    n, length = in_turn(g, (3, 5), (4, 4), (2, 7))
    count = 1 + torch.arange(n)[:, None]
    hidden = uniform(0, 1, g, n, length).argsort(dim=1) < count
    return uniform(0.1, 3, g, n, length).requires_grad_(), hidden


def _at(values: Tensor, tokens: Tensor) -> Tensor:
    return values.gather(2, tokens[:, :, None])[:, :, 0]


Map = Callable[[Tensor], Tensor]


def _model(tokens: Tensor) -> Tensor:
    """Its guess at each place depends on every token, and on where that is."""
    places = torch.arange(1, tokens.shape[1] + 1, device=tokens.device)
    seen = ((tokens + 1) * places.sqrt()).sum(dim=1, keepdim=True) + 0.7 * places
    return 2 * (seen[..., None] * torch.arange(1, 5, device=tokens.device)).sin()


def _short(g: Generator) -> tuple[Any, ...]:
    return _model, torch.randint(4, in_turn(g, (4, 3), (3, 2), (2, 4)), generator=g)


def _many_copies(g: Generator) -> tuple[Any, ...]:
    return _model, torch.randint(4, (1, in_turn(g, 4, 3)), generator=g).repeat(20_000, 1)


def _shown(answer: Answer, model: Map, tokens: Tensor) -> list[Tensor]:
    seen = []

    def watched(shown: Tensor) -> Tensor:
        seen.append(shown.clone())
        return model(shown)

    return [answer(watched, tokens), seen[0]]


def _hidden(answer: Answer, model: Map, tokens: Tensor) -> Tensor:
    """Which places, and then all of that as one number."""
    hidden = (_shown(answer, model, tokens)[1] == solved.MASK).float()
    return torch.cat([hidden.sum(dim=1, keepdim=True), hidden], dim=1)


def _scored(answer: Answer, model: Map, tokens: Tensor) -> dict[str, bool]:
    scale = torch.ones((), requires_grad=True)
    loss, shown = _shown(answer, lambda shown: scale * model(shown), tokens := tokens[:50])
    wanted = solved.masked_bound(
        solved.token_surprise(model(shown), tokens), shown == solved.MASK
    ).nan_to_num()
    right = loss.shape == wanted.shape and torch.allclose(loss.nan_to_num(), wanted, atol=1e-4)
    return {"the bound for what the model was shown": right, "a gradient": loss.requires_grad}


def _to_unmask(g: Generator) -> tuple[Any, ...]:
    tokens = torch.randint(4, (3, 6), generator=g)
    counts = in_turn(g, [1] * 6, [2, 1, 3], [3, 1], [2])
    blank = torch.rand(3, 6, generator=g).argsort(dim=1) < sum(counts)
    return _model, tokens.masked_fill(blank, solved.MASK), counts, _urgency, _choice


def _urgency(logits: Tensor) -> Tensor:
    return logits[..., 0] + logits[..., 3] - 5


def _choice(logits: Tensor) -> Tensor:
    return (logits + torch.tensor([0, 1, -1, 0.5])).argmax(dim=2)


def _picked(answer: Answer, logits: Tensor, tokens: Tensor) -> Tensor:
    return answer(logits[:1, :3].repeat(20_000, 1, 1) / 2)


EXERCISES = [
    Exercise(
        solved.hide_tokens,
        inputs=_to_hide,
        any_device=True,
        mistakes={
            "This hides a share 1 - t. At t = 0 nothing is hidden.": (
                lambda tokens, dice, t: torch.where(dice < t[:, None], tokens, solved.MASK)
            ),
            "A hidden token becomes 0 here, which is a symbol. Make it MASK.": (
                lambda tokens, dice, t: tokens * (dice >= t[:, None])
            ),
            "Every sequence gets the first one's time. Each has its own.": (
                lambda tokens, dice, t: torch.where(dice < t[0], solved.MASK, tokens)
            ),
        },
        hints=["t[:, None] has a row for each sequence.", "Try torch.where, or masked_fill."],
    ),
    Exercise(
        solved.token_surprise,
        inputs=_with_sure_mistakes,
        differentiable=True,
        any_device=True,
        mistakes={
            "This is the log-probability. The surprise is minus that.": (
                lambda logits, tokens: -solved.token_surprise(logits, tokens)
            ),
            "The softmax runs along the places. It should run along the symbols.": (
                lambda logits, tokens: -_at(logits.log_softmax(dim=1), tokens)
            ),
            "Logits are not yet log-probabilities. Normalise them.": (
                lambda logits, tokens: -_at(logits, tokens)
            ),
            "A tiny chance rounds to 0 before its logarithm is taken. Use log_softmax.": (
                lambda logits, tokens: -_at(logits.softmax(dim=2), tokens).log()
            ),
        },
        hints=[
            "log_softmax gives every symbol's log-probability, and gather picks one at each place.",
            "Or use cross_entropy with reduction='none'. It wants the symbols on axis 1.",
        ],
    ),
    Exercise(
        solved.exact_surprise,
        inputs=_short,
        mistakes=mutations(
            solved.exact_surprise,
            {
                "This averages the surprises, which gives the bound. Average the chances.": (
                    "math.log(len(totals)) - (-torch.stack(totals)).logsumexp(dim=0)",
                    "torch.stack(totals).mean(dim=0)",
                ),
                "This sums the orders' chances. Only one order is drawn, so take their mean.": (
                    "math.log(len(totals))",
                    "0",
                ),
                "No token is ever shown to the model.": ("= tokens[:, place]", "= MASK"),
                "The model sees the token that it is asked for.": ("model(shown)", "model(tokens)"),
            },
        ),
        hints=[
            "itertools.permutations(range(length)) gives the orders. Start each from all MASK.",
            "Within an order, surprises add. Between orders, chances do: exp(-total).",
        ],
    ),
    Exercise(
        solved.masked_bound,
        inputs=_some_hidden,
        differentiable=True,
        mistakes={
            "This is the mean over the hidden tokens. The bound is for all of the sequence.": (
                lambda surprise, hidden: solved.masked_bound(surprise, hidden) / hidden.shape[1]
            ),
            "This only sums. A sequence with few hidden tokens must count for as much as any.": (
                lambda surprise, hidden: (surprise * hidden).sum(dim=1)
            ),
            "Tokens that the network can see are counted too.": (
                lambda surprise, hidden: hidden.shape[1] * surprise.sum(dim=1) / hidden.sum(dim=1)
            ),
        },
        hints=["The next place is any of the hidden ones, so take their mean. There are L turns."],
    ),
    Exercise(
        solved.masked_loss,
        inputs=_many_copies,
        cases=2,
        any_device=True,
        parts=[
            Part("hides the right number, at any places", _hidden, SameDistribution()),
            Part("scores what it hid", _scored),
        ],
        mistakes=mutations(
            solved.masked_loss,
            {
                "It never hides every token, though that is where sampling starts.": (
                    "length + 1",
                    "length",
                ),
                "The hidden tokens are always the first ones.": (".argsort(", ".mul(0).argsort("),
                "The model is shown the tokens that it should guess.": (
                    "tokens.masked_fill(hidden, MASK)",
                    "tokens",
                ),
            },
        ),
        hints=[
            "torch.rand(n, length).argsort(dim=1) gives each sequence a random permutation.",
            "Compare that with a count of shape (n, 1). torch.randint leaves out its upper end.",
        ],
    ),
    Exercise(
        solved.unmasking_loop,
        inputs=_to_unmask,
        mistakes=mutations(
            solved.unmasking_loop,
            {
                "Places that are filled already can be chosen again.": (
                    ".masked_fill(tokens != MASK, -math.inf)",
                    "",
                ),
                "A priority may be negative, so 0 does not rule a place out. Use -math.inf.": (
                    "-math.inf",
                    "0",
                ),
                "The lowest priorities go first.": ("= priority(", "= -priority("),
                "The model never sees the new tokens.": ("model(tokens)", "model(states[0])"),
                "It takes the likeliest symbol. Leave that choice to `pick`.": (
                    "pick(logits)",
                    "logits.argmax(dim=2)",
                ),
            },
        ),
        hints=[
            "Give the filled places a priority of -math.inf, and take the topk's indices.",
            "gather reads at those indices, and scatter writes there, into a new tensor.",
        ],
    ),
    Exercise(
        solved.mended_pick,
        inputs=some_sequences,
        observe=_picked,
        compare=SameDistribution(),
        cases=2,
        mistakes=mutations(
            solved.mended_pick,
            {
                "This is the colleague's fault still. Where does a sample's variety come from?": (
                    "sample()",
                    "mode",
                ),
                "The softmax is taken twice.": ("=logits)", "=logits.softmax(dim=2))"),
            },
        ),
        hints=["Draw each symbol with its chance: see torch.distributions.Categorical."],
    ),
]
