"""Every warm-up against mutants of its solution, and against answers written without the check."""

import runpy
from pathlib import Path

import pytest

from gentools.course.catalogue import WARM_UPS as EXERCISES

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
HERE = Path(__file__).parent
mutants = runpy.run_path(str(HERE / "mutants.py"))["mutants"]
RIGHT, WRONG = (
    {name: f for name, f in runpy.run_path(str(HERE / file)).items() if "__" in name.strip("_")}
    for file in ("answers/right.py", "answers/wrong.py")
)
SEEDS = 0, 1, 987_654

# What tells apart each mutant that computes the same as the solution.
EQUIVALENT = {
    "from_pixels": ["pixels / 127.5", "pixels.long()"],
    "central_square": ["left + height", "top + width", "min(width, height)", "shape[2:]"],
    "alpha_bars": ["dim=-1"],
    "noise_loss": ["(eps - network(x))"],
    "attend": ["k.shape[1]", "v.shape[1]"],
    "best_guess": ["(alpha * points - x)", "** 2), dim=-1"],
    "ddpm_step": ["t <= 0"],
    "frechet_1d": ["(mean_b - mean_a)", "(variance_b.sqrt() - variance_a.sqrt())"],
    "frechet": ["(mean_b - mean_a)", "cov_b @ cov_a"],
    "flow_loss": ["(eps - x0 - network(x))"],
    "energy": ["(points - x)", "** 2), dim=-1"],
    "nearest_other": ["min(dim=0)"],
    "pca_rebuild": ["svd(mean - x", "svd(x - mean).Vh"],
    "keep_first": ["kept.device"],
    "word_weights": ["k.shape[2]", "transpose(2, 1)"],
    "downhill": ["(x)) - seen)", "x)[-1]", "x = x.requires_grad_()"],
    "bend": ["path[0] - moves"],
    "typical_gap": ["(real - x0)"],
    "token_surprise": ["[:, :, -1]"],
    "masked_bound": ["surprise.shape[1]"],
}
# These differ only where two real numbers are exactly equal, which is not held against anyone.
TIES = {
    "precision": ["distances < reach"],
    "drop_labels": ["chance <= rate"],
    "hide_tokens": ["dice <= t"],
    "is_spurious": ["to_training > near", "to_sample <= near"],
}
FORGIVEN = {
    "drop_labels__hides_at_the_rate": "a tie",
    "is_spurious__training_boundary_near": "a tie",
    "is_spurious__sample_boundary_near": "a tie",
    "clean_from_v__divides_by_alpha": "right by algebra, except at one end of time",
    "flow_loss__velocity_from_x": "right by algebra, except at one end of time",
    "first_items__in_single_precision": "right by algebra, except for rounding",
    "unscale__in_doubles": "more precise than was asked",
    "batch_mean__rebuilt_without_gradient": "the handout asks only for the number",
}


@pytest.mark.parametrize("name", EXERCISES)
def test_each_mutant_that_changes_the_behaviour_is_caught(name):
    exercise, harmless = EXERCISES[name], EQUIVALENT.get(name, []) + TIES.get(name, [])
    tried = dict(mutants(exercise.solution))
    passing = [source for source, mutant in tried.items() if exercise.judge(mutant).right]
    assert len(tried) >= 5 and len(passing) == len(harmless), passing
    assert all(any(sign in source for source in passing) for sign in harmless), passing


def test_there_are_three_of_each_kind_for_every_exercise():
    for answers in RIGHT, WRONG:
        assert sorted(name.partition("__")[0] for name in answers) == sorted([*EXERCISES] * 3)


@pytest.mark.parametrize("name", [*RIGHT, *WRONG])
def test_the_verdict_is_true_whatever_the_seed(name):
    exercise, answer = EXERCISES[name.partition("__")[0]], (RIGHT | WRONG)[name]
    verdicts = [exercise.judge(answer, seed) for seed in SEEDS]
    assert {each.right for each in verdicts} == {name in RIGHT or name in FORGIVEN}, verdicts
