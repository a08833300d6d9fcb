import pytest
import torch
from PIL import Image

from gentools.training import Step, Training
from gentools.viz import plot_loss, plot_points, progress_bar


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


def test_the_progress_bar_passes_every_step_on_and_ends_full(tiny, capsys):
    assert [step.number for step in progress_bar(Training(tiny, steps=3))] == [1, 2, 3]
    last = capsys.readouterr().out.split("\r")[-1]
    assert last.startswith("100%") and "00:00 left, step 3" in last


def test_leaving_the_bar_early_saves_the_run(tiny, tmp_path):
    for step in progress_bar(Training(tiny, tmp_path, steps=9)):
        if step.number == 2:
            break
    assert len(Training(tiny, tmp_path).history) == 2
