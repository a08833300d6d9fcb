import io

import pytest
import torch
from PIL import Image

from gentools.training import Step, Training
from gentools.viz import (
    loss_bar,
    plot_curves,
    plot_loss,
    plot_points,
    plot_rows,
    progress_bar,
)


@pytest.mark.parametrize("n", [1, 2, 200])
def test_the_running_mean_of_a_straight_line_lies_on_it(n, tmp_path):
    plot = plot_loss([Step(i, 2.0 * i, 0, 0, 0) for i in range(1, n + 1)])
    raw, mean = plot.axes[0].lines
    assert len(raw.get_xdata()) == n and mean.get_ydata() == pytest.approx(2 * mean.get_xdata())
    plot.save(tmp_path / "loss.png")
    assert Image.open(tmp_path / "loss.png").size == (640, 320)


def test_points_are_drawn_where_they_are_in_a_colour_a_class():
    points = torch.randn(6, 2)
    (dots,) = plot_points(points, torch.arange(6) % 3).axes[0].collections
    assert dots.get_offsets().tolist() == points.tolist()
    assert len({tuple(colour) for colour in dots.get_facecolors()}) == 3
    (legend,) = plot_points(points, torch.arange(6) % 3).legends
    keys = [each.get_facecolor() for each in legend.get_patches()]
    assert keys == [tuple(colour) for colour in dots.get_facecolors()[:3]]
    assert not plot_points(points, 8 * torch.arange(6)).legends  # all of one colour


def test_the_progress_bar_passes_every_step_on_and_ends_full(tiny, capsys):
    assert [step.number for step in progress_bar(Training(tiny, steps=3))] == [1, 2, 3]
    last = capsys.readouterr().out.split("\r")[-1]
    assert last.startswith("100%") and "00:00 left, step 3" in last


@pytest.mark.slow
def test_the_bar_says_that_a_run_was_saved_or_had_finished(tiny, tmp_path, capsys):
    for step in progress_bar(Training(tiny, tmp_path, steps=9)):
        if step.number == 2:
            break
    assert len(Training(tiny, tmp_path).history) == 2
    assert f"stopped at step 2, and saved in {tmp_path}" in capsys.readouterr().out
    assert [len([*progress_bar(Training(tiny, tmp_path))]) for _ in range(2)] == [7, 0]
    assert "already finished, at step 9" in capsys.readouterr().out


def test_a_loop_of_ones_own_gets_a_bar_too(capsys):
    assert [*loss_bar(iter([3.0, 1.5]), 2)] == [3.0, 1.5]
    assert capsys.readouterr().out.split("\r")[-1].strip().endswith("step 2, loss 1.500")


def test_curves_keep_their_values_and_names():
    x = torch.arange(3)
    lines = plot_curves(x, {"up": 2 * x, "down": -x}, "x", "y").axes[0].lines
    drawn = {line.get_label(): list(line.get_ydata()) for line in lines}
    assert drawn == {"up": [0, 2, 4], "down": [0, -1, -2]}


def test_each_picture_of_a_table_lies_under_its_own_names():
    rows = {"dark": -torch.ones(3, 1, 4, 8), "grey": torch.zeros(3, 1, 4, 8)}
    rows["grey"][2] = 0.5
    rows["bytes"] = torch.full((3, 1, 4, 8), 60, dtype=torch.uint8)
    plot = plot_rows(rows, "abc", "letter")
    picture, axes = Image.open(io.BytesIO(plot._repr_png_())).convert("L"), plot.axes[0]

    def under(column, row):
        x, y = axes.transData.transform((column.get_position()[0], row.get_position()[1]))
        return picture.getpixel((x, picture.height - y))

    columns, names = axes.get_xticklabels(), axes.get_yticklabels()
    seen = {row.get_text(): [under(column, row) for column in columns] for row in names}
    assert seen == {"dark": [0, 0, 0], "grey": [128, 128, 191], "bytes": [60] * 3}
    with pytest.raises(ValueError, match="2 columns"):
        plot_rows(rows, "ab", "letter")


@pytest.mark.parametrize(("sign", "scale"), [(1, "log"), (-1, "linear")])
def test_named_terms_and_validation_are_drawn_on_a_scale_that_can_show_them(sign, scale):
    history = [Step(n, 3.0, 0.1, n, n).with_metrics({"$kl": sign * n}) for n in (1, 2, 3)]
    history[1] = history[1].with_metrics({"validation": 7})
    plot = plot_loss(history)
    drawn = {line.get_label(): line.get_xydata().tolist() for line in plot.axes[0].lines}
    assert drawn["$kl"] == [[n, sign * n] for n in (1, 2, 3)] and drawn["validation"] == [[2, 7]]
    assert plot.axes[0].get_yscale() == scale
