"""The checks of `01_data_transforms.ipynb`: inputs, known mistakes and hints."""

import io
import math
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from PIL import Image
from torch import Generator, Tensor

from gentools.course.comparisons import Threshold
from gentools.course.exercise import Answer, Exercise, Part
from gentools.course.inputs import in_turn, uniform
from gentools.course.mutations import mutations
from gentools.course.solutions import solutions_for

solved = solutions_for(__file__)

WARM_UPS = ["from_pixels", "to_pixels", "central_square"]


def _levels(g: torch.Generator) -> tuple[Tensor]:
    """Every level, or only the darker ones, which must not be stretched."""
    shape = in_turn(g, (1, 1, 16, 16), (2, 3, 4, 5), (2, 1, 1, 1))
    return (torch.randperm(math.prod(shape), generator=g).to(torch.uint8).view(shape),)


def _near_levels(g: torch.Generator) -> tuple[Tensor]:
    """Never halfway between two, where two right ways to round may differ."""
    (levels,) = _levels(g)
    stretch, start = in_turn(g, (1, 0), (1, 70), (1, 0), (3, -256), (3, -50), (999, -400))
    return (
        solved.from_pixels(
            stretch * levels.float() + start + uniform(-0.45, 0.45, g, *levels.shape)
        ),
    )


def _wide_or_tall(g: torch.Generator) -> tuple[Tensor]:
    sizes = (2, 3, 4, 10), (3, 1, 10, 4), (1, 3, 5, 5), (2, 2, 7, 9), (4, 1, 15, 3), (1, 1, 6, 22)
    return (torch.randn(in_turn(g, *sizes), generator=g),)


def _side(images: Tensor) -> int:
    return min(images.shape[2:])


def _quarters(g: Generator) -> tuple[Tensor, int]:
    """Four flat colours, which every way of resizing keeps at the corners, and a size."""
    colours = torch.tensor([20, 90, 160, 230])[torch.rand(3, 4, generator=g).argsort()]
    square = colours.view(3, 2, 2).repeat_interleave(24, 1).repeat_interleave(24, 2)
    return square.byte(), in_turn(g, 12, 16)


def _file(pixels: Tensor, mode: str | None = None, **options: Any) -> io.BytesIO:
    picture = Image.fromarray(pixels.permute(1, 2, 0).numpy())
    (picture.convert(mode) if mode else picture).save(file := io.BytesIO(), "PNG", **options)
    file.seek(0)
    return file


def _corners(picture: Tensor) -> Tensor:
    return picture[:, [2, -3]][:, :, [2, -3]]


def _plain(answer: Answer, square: Tensor, size: int) -> dict[str, Any]:
    picture = answer(_file(square), size)
    if picture.is_floating_point():
        raise TypeError("the result is floats. Convert them with to_pixels")
    return {"the picture": torch.zeros_like(picture), "its corner pixels": _corners(picture)}


def _cropped(answer: Answer, square: Tensor, size: int) -> list[Tensor]:
    margins = (24, 24, 0, 0), (0, 0, 30, 30)
    return [_corners(answer(_file(torch.nn.functional.pad(square, m)), size)) for m in margins]


def _turned(answer: Answer, square: Tensor, size: int) -> Tensor:
    (note := Image.Exif())[0x0112] = 6
    return _corners(answer(_file(square, exif=note), size))


def _holed(answer: Answer, square: Tensor, size: int) -> Tensor:
    opacity = (torch.arange(48) < 24).expand(1, 48, 48).byte() * 255
    return _corners(answer(_file(torch.cat([square, opacity])), size))


def _other_modes(answer: Answer, square: Tensor, size: int) -> list[Tensor]:
    return [_corners(answer(_file(square // 51 * 51, mode), size)) for mode in "LP"]


def _stripes_left(answer: Answer, square: Tensor, size: int) -> dict[str, Tensor]:
    stripes = (torch.arange(5 * size) % 2 * 255).byte().expand(3, 5 * size, -1)
    return {"the spread that is left": answer(_file(stripes), size).float().std()}


def _in_a_folder(observe: Callable[..., Any], untidy: bool = False, flip: bool = False) -> Answer:
    """`observe` is given the data set, made from a folder of three pictures in two classes."""

    def observed(answer: Answer, square: Tensor, size: int) -> Any:
        names = "dogs/a.png", "cats/c.PNG", "cats/b.png"
        files = {name: _file(square.rot90(n, (1, 2))).read() for n, name in enumerate(names)}
        if untidy:
            files |= {"birds/notes.txt": b"Buy milk.", "cats/a.png": files[names[0]][:90]}
        with TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(exist_ok=True)
                Path(folder, name).write_bytes(content)
            return observe(answer(Path(folder), size, flip))

    return observed


def _items(data: Any) -> Tensor:
    return torch.stack([_corners(data[index][0]) for _ in range(4) for index in range(len(data))])


def _labels(data: Any) -> dict[str, Any]:
    labels = torch.tensor([int(data[n][1]) for n in range(len(data))])
    return {"the labels": labels, "classes": " ".join(data.classes)}


def _skips(data: Any) -> bool:
    return sorted(data.skipped) == ["a.png", "notes.txt"] and len(data) == 3


def _mirrored(data: Any) -> dict[str, bool]:
    first, reads = data[0][0].clone(), [data[0][0] for _ in range(200)]
    same, mirror = (sum(torch.equal(x, each) for each in reads) for x in (first, first.flip(2)))
    return {"an even chance": 55 < same < 145, "from left to right": same + mirror == 200}


def _epoch(answer: Answer, n: int, size: int) -> tuple[Tensor, ...]:
    batches = [*answer(torch.arange(n) + 0.5, torch.arange(n), size)]
    images, labels = (torch.cat(each) for each in zip(*batches, strict=True))
    return images.long(), labels, torch.tensor([len(x) for x, _ in batches])


def _matched(*arguments: Any) -> bool:
    return torch.equal(*_epoch(*arguments)[:2])


def _shuffled_once_each(answer: Answer, n: int, size: int) -> bool:
    rows, _, sizes = _epoch(answer, n, size)
    in_order = torch.arange(n)
    whole = torch.equal(rows.sort().values, in_order) and bool((sizes[:-1] == size).all())
    return whole and not torch.equal(rows, in_order)


EXERCISES = [
    Exercise(
        solved.from_pixels,
        inputs=_levels,
        mistakes={
            "This runs from 0 to 1. Stretch it to twice that, and then move it down.": (
                lambda p: p / 255
            ),
            "This is centred, but runs only from -0.5 to 0.5.": lambda p: p / 255 - 0.5,
            "White falls just short of 1. There are 256 levels, but the largest is 255.": (
                lambda p: p / 128 - 1
            ),
            "Doubling a uint8 wraps round at 256. Convert to float before any arithmetic.": (
                lambda p: 2 * p / 255 - 1
            ),
            "Subtracting from a uint8 wraps round below 0. Convert to float first.": (
                lambda p: (p - 128) / 128
            ),
        },
        hints=[
            "You need the straight line that sends 0 to -1 and 255 to 1.",
            "Convert with .float(), divide by half of 255, and subtract 1.",
        ],
    ),
    Exercise(
        solved.to_pixels,
        inputs=_near_levels,
        mistakes={
            "Values beyond [-1, 1] wrap round, so too black turns white. Clamp before the cast.": (
                lambda x: ((x + 1) * 127.5).round().to(torch.uint8)
            ),
            "A cast alone drops the fraction, which darkens the picture. Round first.": (
                lambda x: ((x.clamp(-1, 1) + 1) * 127.5).to(torch.uint8)
            ),
            "This only casts. Clamp first, so that nothing wraps round, and then round.": (
                lambda x: ((x + 1) * 127.5).to(torch.uint8)
            ),
            "This takes x to run from 0 to 1, so every dark grey turns black. It starts at -1.": (
                lambda x: (x.clamp(0, 1) * 255).round().to(torch.uint8)
            ),
            "The scale is right, but these are still fractions. Round, and cast to uint8.": (
                lambda x: (x.clamp(-1, 1) + 1) * 127.5
            ),
        },
        hints=[
            "Undo exercise 1: add 1, then multiply by 127.5.",
            "You need .clamp(-1, 1) before that, and .round().to(torch.uint8) after it.",
        ],
    ),
    Exercise(
        solved.central_square,
        inputs=_wide_or_tall,
        mistakes={
            "This is the top left square. Start half of the spare length further in.": (
                lambda x: x[..., : _side(x), : _side(x)]
            ),
            "This skips all of the spare length. Half of it belongs on each side.": (
                lambda x: x[..., -_side(x) :, -_side(x) :]
            ),
            "This works for wide pictures, but leaves tall ones as they were.": (
                lambda x: solved.central_square(x) if x.shape[3] > x.shape[2] else x
            ),
            "This works for tall pictures, but leaves wide ones as they were.": (
                lambda x: solved.central_square(x) if x.shape[2] > x.shape[3] else x
            ),
        },
        hints=[
            "The last two dimensions are height and width. The square's side is the smaller.",
            "The square starts (height - side) // 2 from the top, and likewise from the left.",
        ],
    ),
    Exercise(
        solved.load_picture,
        inputs=_quarters,
        cases=2,
        parts=[
            Part("gives a square picture's bytes, channels first", _plain, weight=2),
            Part("keeps the central square", _cropped),
            Part("turns a phone photo upright", _turned),
            Part("shows white through a hole", _holed),
            Part("takes grey and palette pictures", _other_modes),
            Part("averages fine stripes to a flat grey", _stripes_left, Threshold(at_most=30)),
        ],
        mistakes=mutations(
            solved.load_picture,
            {
                "The note about which way is up is ignored.": (
                    "ImageOps.exif_transpose(file)",
                    "file",
                ),
                "Converting to RGB drops the transparency, and shows what it hid. Lay the picture "
                "on white first.": ("Image.alpha_composite(paper, upright)", "upright"),
                "The picture is squashed, and not cropped.": ("central_square(", "("),
                "Shrinking skips pixels. Ask for antialias=True.": ("True", "False"),
                "Rows and columns are swapped. A file's axes are row, column, channel.": (
                    "(2, 0, 1)",
                    "(2, 1, 0)",
                ),
            },
        ),
        hints=[
            "Work in PIL first: open, turn upright, convert to RGBA, lay on white, convert to RGB.",
            "np.array(picture) is (row, column, channel). Use .permute to put the channel first.",
            "central_square and interpolate take a batch, and interpolate needs floats. So add an "
            "axis with [None], and go through from_pixels and to_pixels.",
        ],
    ),
    Exercise(
        solved.PhotoSet,
        inputs=_quarters,
        cases=1,
        parts=[
            Part("gives floats, in the order of the paths", _in_a_folder(_items), weight=2),
            Part("numbers the classes alphabetically", _in_a_folder(_labels)),
            Part(
                "makes no class of a folder with no picture",
                _in_a_folder(lambda data: len(data.classes) == 2, untidy=True),
            ),
            Part("skips and lists what it cannot read", _in_a_folder(_skips, untidy=True)),
            Part("mirrors at random, anew at every read", _in_a_folder(_mirrored, flip=True)),
        ],
        mistakes=mutations(
            solved.PhotoSet,
            {
                "An item is still bytes. Give it as floats.": ("from_pixels(", "("),
                "This turns pictures upside down. Left to right is the last axis.": (
                    "flip(2)",
                    "flip(1)",
                ),
                "Every read of a picture is the same. Toss the coin in __getitem__.": (
                    "torch.rand(()) < 0.5",
                    "index % 2",
                ),
                "It mirrors pictures even when `flip` is false.": ("self.flip and ", ""),
                "A folder with no readable picture has become a class.": (
                    "sorted(set(names))",
                    "sorted(each.name for each in Path(folder).iterdir())",
                ),
            },
        ),
        hints=[
            'sorted(Path(folder).rglob("*")) lists folders as well as files.',
            "Put load_picture inside `try:`, and on OSError add path.name to self.skipped.",
            "Keep path.parent.name for each picture that loaded. The classes are the sorted set "
            "of those, and a label is a place in that list.",
            "Toss the coin in __getitem__, and not in __init__.",
        ],
    ),
    Exercise(
        solved.mended_batches,
        inputs=lambda g: in_turn(g, (23, 5), (24, 8)),
        cases=2,
        parts=[
            Part("keeps each label with its picture", _matched),
            Part("gives every picture once, in shuffled batches", _shuffled_once_each),
        ],
        mistakes=mutations(
            solved.mended_batches,
            {
                "This is the colleague's fault still. Look at the labels of one batch.": (
                    "labels[rows]",
                    "labels[start : start + size]",
                ),
                "Either nothing is shuffled now, or some pictures are lost or come twice.": (
                    "randperm",
                    "arange",
                ),
            },
        ),
        hints=["Which rows do the pictures come from, and which do the labels?"],
    ),
]
