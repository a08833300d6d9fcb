"""The checks of `15_text_to_image.ipynb`: inputs, known mistakes and hints."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import avg_pool2d, unfold

from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import all_learn, differ, in_turn, shaken
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for
from gentools.models import Transformer

solved = solutions_for(__file__)

WARM_UPS = ["number_words", "masked_mean", "word_weights", "modulate"]


def padded(g: Generator, width: int = 0) -> tuple[Tensor, Tensor]:
    """Tokens (n, length, width), and which are there: in the first item, only the first."""
    n, length, usual = in_turn(g, (3, 4, 6), (4, 4, 4), (2, 5, 8))
    there = torch.arange(length) < 1 + 2 * torch.arange(n)[:, None]
    return torch.randn(n, length, width or usual, generator=g).requires_grad_(), there


def _caption(g: Generator) -> tuple[list[str], dict[str, int], int]:
    numbers = (torch.randperm(9, generator=g) + 1).tolist()
    vocabulary = dict(zip(["red", "blue", "cat", "on", "face"], numbers, strict=False))
    captions = "red cat", "cat of red on blue face", "", "blue on blue", "a cat", "face red cat on"
    return in_turn(g, *captions).split(), vocabulary, in_turn(g, 4, 3)


def _asking(g: Generator) -> tuple[Tensor, ...]:
    """In doubles, since the gradients of a row that sums to 1 nearly cancel."""
    k, there = padded(g)
    q = torch.randn(len(k), 4, k.shape[2], generator=g)
    return q.double().requires_grad_(), k.detach().double().requires_grad_(), there


def _modulated(g: Generator) -> list[Tensor]:
    x = 20 * padded(g)[0].detach()  # wide, so that any small number under the root will do
    return [each.requires_grad_() for each in (x, *torch.randn(2, *x[:, 0].shape, generator=g))]


WIDTH = 32


def _reading(g: Generator) -> tuple[Any, ...]:
    words, there = padded(g, WIDTH)
    return Transformer(WIDTH, 1), words.detach(), torch.randn(words.shape[1:], generator=g), there


def _without_padding(answer: Answer, *inputs: Any) -> tuple[Tensor, Tensor]:
    tokens, summary = answer(*inputs)
    return tokens[inputs[-1]], summary


def _told(*shape: int) -> Callable[[Generator], tuple[Tensor, ...]]:
    """Items of this shape, a condition, and a caption."""

    def inputs(g: Generator) -> tuple[Tensor, ...]:
        tokens, there = padded(g, WIDTH)
        x, condition = (torch.randn(len(there), *s, generator=g) for s in (shape, [WIDTH]))
        return x, condition, tokens.detach(), there

    return inputs


def _without_maps(answer: Answer, x: Tensor, _: Tensor, *caption: Tensor) -> Any:
    """With every linear map the identity, and fused ones several identities."""
    module = answer(WIDTH).to(x.device)
    with torch.no_grad():
        for each in module.parameters():
            identity = torch.eye(WIDTH, device=x.device).repeat(len(each) // WIDTH, 1)
            each.copy_(identity if each.ndim == 2 else 0 * each)
    return module(x, *caption)


def _has_four_maps(answer: Answer, x: Tensor, _: Tensor, *caption: Tensor) -> bool:
    module = answer(WIDTH)
    return _numbers(module) == 4 * WIDTH**2 and all_learn(module, module(x, *caption)[0])


def _stirred(name: str, test: Callable[..., object], *sizes: int) -> Part:
    """A test of the module that an answer makes, once its zeros have been moved."""
    return Part(name, lambda answer, *inputs: test(shaken(answer(WIDTH, *sizes)), *inputs))


def _hears_all(module: nn.Module, x: Tensor, c: Tensor, tokens: Tensor, there: Tensor) -> bool:
    out, other = module(x, c, tokens, there), torch.randn_like(tokens)
    return (
        differ(out, module(x, -c, tokens, there))
        and differ(out, module(x, c, other, there))
        and not differ(out, module(x, c, tokens.where(there[:, :, None], other), there))
    )


def _mixes_patches_alone(block: nn.Module, x: Tensor, *rest: Tensor) -> bool:
    out = block(x := x.clone().requires_grad_(), *rest)
    reached = torch.autograd.grad(out[0, 0].square().sum(), x)[0].ne(0).any(dim=2)
    return bool(reached[0].all() and not reached[1:].any())


def _normalises(block: nn.Module, x: Tensor, *rest: Tensor) -> bool:
    return bool((block(1e4 * x, *rest) - 1e4 * x).abs().max() < 30)


def _matrices(module: nn.Module) -> list[Tensor]:
    return [each for each in module.parameters() if each.ndim == 2]


def _numbers(module: nn.Module) -> int:
    return sum(each.numel() for each in _matrices(module))


def _learns_in_two_steps(answer: Answer, *inputs: Tensor) -> bool:
    optimiser = torch.optim.SGD((block := answer(WIDTH)).parameters(), lr=0.01)
    for _ in range(2):
        optimiser.zero_grad()
        block(*inputs).square().mean().backward()
        optimiser.step()
    slopes = [torch.zeros(1) if each.grad is None else each.grad for each in _matrices(block)]
    dials = [each for each in slopes if len(each) == 9 * WIDTH]
    return all(map(torch.any, slopes)) and all(each.any(dim=1).all() for each in dials)


def _ends_with_an_mlp(
    block: nn.Module, x: Tensor, c: Tensor, tokens: Tensor, there: Tensor
) -> bool:
    """What its last layer reads has heard the words, and is no linear layer's own output."""
    calls: list[tuple[Tensor, Tensor]] = []
    for layer in block.modules():
        if isinstance(layer, nn.Linear):
            layer.register_forward_hook(lambda _, given, out: calls.append((given[0], out.clone())))
    block(x, c, tokens := tokens.clone().requires_grad_(), there)
    hidden = next((given for given, _ in calls if given.shape[-1] == 2 * WIDTH), None)
    if hidden is None or any(torch.equal(hidden, out) for _, out in calls):
        return False
    return torch.autograd.grad(hidden.sum(), tokens, allow_unused=True)[0] is not None


def _stays_small(network: nn.Module, x: Tensor, *rest: Tensor) -> bool:
    return bool(network(1e4 * x, *rest).abs().max() < 30)


def _has_its_blocks(answer: Answer, *_: Tensor) -> bool:
    none, one, two = (_numbers(answer(WIDTH, layers)) for layers in range(3))
    return two - one == one - none > 0


def _keeps_places(network: nn.Module, x: Tensor, *rest: Tensor) -> bool:
    """With no block, a square of the output can depend only on the same square of the input."""
    out, reached = network(x := x.clone().requires_grad_(), *rest), []
    for square in unfold(out * torch.randn_like(out), 8, stride=8).unbind(2):
        (slope,) = torch.autograd.grad(square.sum(), x, retain_graph=True)
        reached.append(avg_pool2d(slope[0].ne(0).float(), 8).mean(dim=0).flatten())
    return not differ(torch.stack(reached), torch.eye(16))


def _tells_places_apart(network: nn.Module, x: Tensor, *rest: Tensor) -> bool:
    if not any(each.numel() == 16 * WIDTH for each in network.parameters()):
        return False
    squares = unfold(network(torch.ones_like(x), *rest), 8, stride=8)
    return all(differ(squares[:, :, 5], squares[:, :, other]) for other in (6, 9))


_HEARS = "hears the condition and the words, but not the padding", _hears_all


EXERCISES = [
    Exercise(
        solved.number_words,
        inputs=_caption,
        mistakes={
            "An unknown word leaves a 0 in the middle. Leave it out.": (
                lambda words, known, n: solved.number_words(
                    words, dict.fromkeys(words, 0) | known, n
                )
            ),
            "This cuts the caption before it drops the unknown words.": (
                lambda words, known, n: solved.number_words(words[:n], known, n)
            ),
            "The zeros go after the words.": (
                lambda words, known, n: solved.number_words(words[::-1], known, n).flip(0)
            ),
        },
        hints=[
            "Make a list of the known words' numbers.",
            "Add more than enough zeros, and then cut the list to its length.",
        ],
    ),
    Exercise(
        solved.masked_mean,
        inputs=padded,
        differentiable=True,
        any_device=True,
        mistakes={
            "The padding is averaged in.": lambda tokens, there: tokens.mean(dim=1),
            "This divides by the whole length. Count only the tokens that are there.": (
                lambda tokens, there: (tokens * there[:, :, None]).mean(dim=1)
            ),
            "This sums the tokens, and does not divide.": (
                lambda tokens, there: (tokens * there[:, :, None]).sum(dim=1)
            ),
        },
        hints=[
            "Multiply by there[:, :, None], and sum over the tokens.",
            "Each caption has its own count.",
        ],
    ),
    Exercise(
        solved.mended_reader,
        inputs=_reading,
        observe=_without_padding,
        mistakes={
            "This is the colleague's fault still. What can the transformer know of the order?": (
                lambda f, words, position, there: (
                    tokens := f(words, there[:, None, None]) + position,
                    solved.masked_mean(tokens, there),
                )
            ),
            **mutations(
                solved.mended_reader,
                {
                    "The positions are gone.": (" + position,", ","),
                    "The transformer is not given the mask.": (", there[:, None, None]", ""),
                    "The summary counts the padding.": (
                        "masked_mean(tokens, there)",
                        "tokens.mean(dim=1)",
                    ),
                    "The positions are added twice.": ("None, None])", "None, None]) + position"),
                },
            ),
        },
        hints=["Swap two words. Which of the sums inside changes?"],
    ),
    Exercise(
        solved.word_weights,
        inputs=_asking,
        differentiable=True,
        any_device=True,
        mistakes={
            "The padding gets weight too.": (
                lambda q, k, there: solved.word_weights(q, k, torch.ones_like(there))
            ),
            "The rows no longer sum to 1. Hide the padding before the softmax.": (
                lambda q, k, there: (
                    solved.word_weights(q, k, torch.ones_like(there)) * there[:, None]
                )
            ),
            "A logit of 0 still gets weight. Set it to minus infinity.": (
                lambda q, k, there: solved.word_weights(
                    q, k * there[:, :, None], torch.ones_like(there)
                )
            ),
            "The logits are not divided by the root of the width.": (
                lambda q, k, there: solved.word_weights(q * q.shape[2] ** 0.5, k, there)
            ),
        },
        hints=[
            "The logits are (n, patches, length), so the mask needs an axis in the middle.",
            "masked_fill puts -torch.inf wherever its mask is true.",
        ],
    ),
    Exercise(
        solved.Attention,
        inputs=_told(3, WIDTH),
        cases=2,
        any_device=True,
        parts=[
            Part(
                "mixes the context's values by the weights of exercise 3", _without_maps, weight=2
            ),
            Part("makes four separate maps, and uses each", _has_four_maps),
        ],
        mistakes=mutations(
            solved.Attention,
            {
                "It adds x to its answer. The block will do that.": (
                    "return self",
                    "return x + self",
                ),
                "The padding is not hidden.": (", there)\n", ", there | True)\n"),
            },
        ),
        hints=["Queries come from x. Keys and values both come from the context."],
    ),
    Exercise(
        solved.modulate,
        inputs=_modulated,
        differentiable=True,
        any_device=True,
        mistakes={
            "A scale of 0 should leave the normalised token as it is. Multiply by 1 + scale.": (
                lambda x, shift, scale: solved.modulate(x, shift, scale - 1)
            ),
            "The tokens are not normalised first.": (
                lambda x, shift, scale: x * (1 + scale[:, None]) + shift[:, None]
            ),
            "The shift is scaled too. Add it last.": (
                lambda x, shift, scale: solved.modulate(x, shift * (1 + scale), scale)
            ),
        },
        hints=[
            "torch.nn.functional.layer_norm(x, [width]) normalises each token.",
            "All of an item's tokens share its shift and scale, so give those a middle axis.",
        ],
    ),
    Exercise(
        solved.AdaLNBlock,
        inputs=_told(3, WIDTH),
        cases=2,
        any_device=True,
        parts=[
            Part(
                "starts as the identity, by a zero weight and bias",
                lambda f, x, *rest: f(WIDTH).to(x.device)(x, *rest),
            ),
            Part("trains every branch, shift, scale and gate by step 2", _learns_in_two_steps),
            Part(
                "has two attentions of its own, an MLP and a modulation",
                lambda f, *_: _numbers(f(WIDTH)) == 21 * WIDTH**2,
            ),
            _stirred(*_HEARS),
            _stirred("lets an item's patches see each other", _mixes_patches_alone),
            _stirred("normalises what goes into each branch, and not the sum", _normalises),
            _stirred(
                "ends with an MLP that has an activation, and reads the sum", _ends_with_an_mlp
            ),
        ],
        mistakes=mutations(
            solved.AdaLNBlock,
            {
                "The modulation's bias starts at zero too.": (
                    "nn.init.zeros_(self.modulation.bias)",
                    "",
                ),
                "The patches attend to the caption's padding.": (
                    "tokens, there)[",
                    "tokens, there | True)[",
                ),
                "A branch reads x as it is, and not only its modulated copy.": (
                    "modulate(x, shift[2], scale[2])",
                    "x",
                ),
            },
        ),
        hints=[
            "One linear layer of 9 * width outputs gives all three shifts, scales and gates.",
            "Each branch is x = x + gate * branch(modulate(x, shift, scale)).",
            "Patches have no padding, so their mask is all True.",
        ],
    ),
    Exercise(
        solved.SmallDiT,
        inputs=_told(3, 32, 32),
        cases=1,
        any_device=True,
        parts=[
            Part(
                "gives a picture of zeros at first",
                lambda f, x, *rest: f(WIDTH, 2).to(x.device)(x, *rest),
            ),
            Part("keeps `layers` separate blocks, in an nn.ModuleList", _has_its_blocks),
            _stirred("puts each patch back in its place", _keeps_places, 0),
            _stirred("gives each patch a position, in an nn.Parameter", _tells_places_apart, 0),
            _stirred(*_HEARS, 2),
            _stirred("normalises before its last layer", _stays_small, 2),
            _stirred("uses every layer that it makes", lambda f, *x: all_learn(f, f(*x)), 2),
        ],
        mistakes=mutations(
            solved.SmallDiT,
            {
                "The patches are not put back as squares. Does your join undo your cut?": (
                    "fold(self.head(self.norm(h)).transpose(1, 2), 32, 8, stride=8)",
                    "self.head(self.norm(h)).reshape(x.shape)",
                ),
                "The head's bias starts at zero too.": ("nn.init.zeros_(self.head.bias)", ""),
            },
        ),
        hints=[
            "unfold(x, 8, stride=8) is (n, 192, 16), and fold(patches, 32, 8, stride=8) undoes it.",
            "Keep the blocks in an nn.ModuleList, or their weights will not be trained.",
        ],
    ),
]
