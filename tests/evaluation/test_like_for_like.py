"""The real column has the samples' count and classes, and classes are matched by name."""

from dataclasses import replace

import pytest
import torch

from gentools.data import Dataset, load_data, subset, to_uint8
from gentools.data.classes import labels_by_name
from gentools.evaluation import digit_features, frechet_distance, score, score_model
from gentools.evaluation.classes import proportional_rows, scale_counts
from gentools.evaluation.floors import comparison_rows, frechet_floor
from gentools.evaluation.samples import sample_like
from gentools.training import Training, load_model

WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


@pytest.fixture(scope="module")
def pick(digits):
    """Return real digits with these counts. Those from the end are not among those from the start.

    With `names`, the classes are labelled 0, 1, ..., as folders of these names would be.
    """

    digits = subset(digits, len(digits))  # Shuffled, since the stored order groups similar digits.

    def pick(counts, *, from_end=False, names=()):
        rows = []
        for digit, count in counts.items():
            members = (digits.labels == digit).nonzero()[:, 0]
            rows.append(members[-count:] if from_end else members[:count])
        labels = digits.labels[torch.cat(rows)]
        if names:
            labels = torch.arange(len(counts)).repeat_interleave(torch.tensor([*counts.values()]))
        return Dataset(digits.items[torch.cat(rows)], labels, "picked", tuple(names))

    return pick


def each_digit(count):
    return dict.fromkeys(range(10), count)


def notes_of(result):
    return " ".join(result.notes)


def test_scaled_counts_add_up_and_are_within_one_of_the_proportions():
    assert scale_counts({1: 500, 2: 15, 7: 15}, 100) == {1: 94, 2: 3, 7: 3}
    many_rare_classes = {0: 500} | dict.fromkeys(range(1, 501), 1)
    scaled = scale_counts(many_rare_classes, 100)
    assert scaled[0] == 50 and sum(scaled.values()) == 100


def test_equal_classes_take_turns_and_a_row_repeats_only_if_it_must(pick):
    data = pick(each_digit(3))
    assert data.labels[proportional_rows(data, 25)].tolist() == [i % 10 for i in range(25)]
    assert proportional_rows(data, 30).bincount().tolist() == [1] * 30
    assert proportional_rows(data, 60).bincount().tolist() == [2] * 30


@pytest.mark.parametrize("wanted", [[0, 0, 2], [0] * 7 + [2] * 30, [5]])
def test_the_real_column_has_exactly_the_samples_labels(wanted):
    labels = torch.tensor([0] * 8 + [2] * 12 + [5])[torch.randperm(21)]
    chosen, _ = comparison_rows(labels, torch.tensor(wanted), seed=0)
    assert sorted(labels[chosen].tolist()) == wanted


@pytest.mark.parametrize(("n", "real_n"), [(10, 100), (20, 40), (30, 30), (100, 20)])
@pytest.mark.slow
def test_the_floor_is_what_unseen_real_digits_score_whatever_the_two_sizes(digits, n, real_n):
    """`n` and `real_n` are the sizes of each class. Only the first case can set pictures aside."""
    features = digit_features(digits.items[:2000])
    labels = digits.labels[:2000].long()
    unseen, floors = [], []
    for _ in range(6):
        members = torch.stack([10 * torch.randperm(200) + digit for digit in range(10)])
        samples, real = members[:, :n].flatten(), members[:, -real_n:].flatten()
        assert labels[samples].bincount().tolist() == [n] * 10
        unseen.append(frechet_distance(features[samples], features[real]))
        floors.append(frechet_floor(features[real], labels[real], labels[samples]))
    assert sum(floors) == pytest.approx(sum(unseen), rel=0.25)


@pytest.mark.slow
def test_with_more_samples_than_real_pictures_the_columns_still_match(pick):
    found = score(pick(each_digit(30), from_end=True), pick(each_digit(20)))
    assert (found.n, found.floor_n, found.reference_n) == (300, 300, 200)
    assert "300 real" in str(found) and "with replacement" in notes_of(found)
    assert found.floor == found.matched_floor == pytest.approx(found.frechet, rel=0.4)
    # A repeated picture would be its own neighbour, and make these two 100% and 0.
    assert 0.7 < found.real.precision < 0.97
    assert found.real.nearest == pytest.approx(found.nearest, rel=0.1)


def test_samples_in_other_proportions_stand_beside_real_ones_in_those(pick):
    mostly_ones = pick(each_digit(10) | {1: 300})
    found = score(pick(each_digit(10), from_end=True), mostly_ones)
    assert found.frechet > 100 and found.floor == pytest.approx(found.frechet, rel=0.15)
    assert found.real.kid == pytest.approx(found.kid, rel=0.25)
    assert "not in the real proportions" in notes_of(found)


@pytest.mark.slow
def test_samples_without_labels_stand_beside_a_random_choice(pick):
    samples, real = pick(each_digit(7), from_end=True), pick(each_digit(40))
    labelled, unlabelled = score(samples, real), score(samples.items, real)
    assert labelled.notes == () and labelled.floor < unlabelled.floor
    assert unlabelled.matched_floor is None and "no labels" in notes_of(unlabelled)
    assert labelled.frechet == unlabelled.frechet


@pytest.mark.parametrize(
    ("n", "real_n", "short"),
    [(64, 65, ["samples"]), (65, 64, ["real pictures"]), (4, 8, ["samples", "real pictures"])],
)
def test_a_side_with_too_few_pictures_is_named_and_there_is_no_frechet(digits, n, real_n, short):
    real = Dataset(digits.items[:real_n])
    found = score(digits.items[-n:], real, features="digit-classifier")
    assert found.frechet is None and found.floor is None
    named = [side for side in ("samples", "real pictures") if f"Too few {side}" in str(found)]
    assert named == short and "\nFrechet distance" not in str(found)


def test_a_smaller_reference_keeps_the_class_proportions(pick):
    real = pick({3: 150, 8: 50})
    found = score(pick({3: 9, 8: 3}, from_end=True), real, reference=48)
    assert found.reference_n == 48  # 36 and 12, of which exactly a quarter are set aside
    assert "replacement" not in notes_of(found) and "proportions" not in notes_of(found)


@pytest.mark.parametrize("real_names", [(), ("7", "3")])
@pytest.mark.parametrize("sample_names", [(), ("3",)])
def test_a_class_is_matched_by_its_name_or_else_its_number(pick, real_names, sample_names):
    real = pick({7: 12, 3: 12}, names=real_names)
    found = score(pick({3: 8}, from_end=True, names=sample_names), real)
    assert (found.features, found.accuracy) == ("digit-classifier", 1)


def test_names_that_look_the_same_match_and_those_of_one_set_stay_apart(pick):
    real = pick({7: 12, 3: 12}, names=("07", "Caf\u00e9"))
    samples = pick({3: 4, 7: 4}, from_end=True, names=("cafe\u0301", "7"))
    assert labels_by_name(samples).keys() == labels_by_name(real).keys()
    assert labels_by_name(pick({1: 1, 2: 1}, names=("03", "3"))) == {"03": 0, "3": 1}


def test_equal_labels_with_other_names_are_not_matched(pick):
    real = pick(each_digit(3), names=WORDS)
    for samples in (pick({0: 8}, names=("cat",)), pick({0: 8})):
        found = score(samples, real)
        assert found.accuracy is None and "have no class" in notes_of(found)


def test_samples_of_a_class_that_is_not_real_are_left_out_of_every_measure(pick):
    real, threes = pick({3: 40, 7: 40}), pick({3: 8}, from_end=True)
    copies = real.items[:20]  # They would bring the nearest distance to 0.
    mixed = [Dataset(copies, torch.full((20,), 5)), threes]
    found, expected = score(iter(mixed), real), score(threes, real)
    assert "20 samples are left out" in notes_of(found) and "'5'" in notes_of(found)
    assert replace(found, notes=()) == replace(expected, notes=())


def test_a_tensor_of_labels_is_in_the_real_numbering_unless_that_is_ambiguous(pick):
    words = pick(each_digit(3), names=WORDS)
    assert score(words[:8], words).accuracy == 1
    assert score((words.items[:8], torch.full((8,), 10)), words).accuracy is None

    numbered = pick({1: 4, 2: 4, 3: 4, 4: 4}, names="1234")  # The label 3 is the folder 4.
    found = score(pick({3: 8})[:], numbered)
    assert found.accuracy is None and "no class names" in notes_of(found)


def test_a_model_is_asked_for_the_real_classes_by_name_and_in_proportion(pick, pretrained):
    real = pick({7: 30, 3: 10}, names=("7", "3"))
    (batch,) = sample_like(pretrained, real, 8, steps=1)
    assert sorted(batch.labels.tolist()) == [3] * 2 + [7] * 6

    named = replace(pretrained, class_names=WORDS)
    real = pick({7: 10, 3: 10, 1: 10}, names=("seven", "three", "other"))
    (batch,) = sample_like(named, real, 4, steps=1)
    assert batch.labels.tolist() == [7, 3, 7, 3] and batch.class_names == WORDS
    (batch,) = sample_like(named, real, 4, steps=1, label="two")
    assert batch.labels.tolist() == [2] * 4


@pytest.mark.slow
def test_a_real_class_that_the_model_lacks_is_named(pick, pretrained):
    real = pick({7: 60, 3: 1}, names=("7", "cat"))
    found = score_model(pretrained, real, 8, sampling={"steps": 4})
    assert found.n == 8 and found.accuracy == 1 and "model has no class 'cat'" in notes_of(found)


def test_a_model_is_given_the_conditions_of_pictures_with_the_labels_it_is_asked_for(tiny):
    data = replace(tiny, conditions={"grey": tiny.items})
    model = Training(data, steps=1).model
    (batch,) = sample_like(model, data, 5, steps=1)
    images, _ = model.sample(5, tiny.labels[:5], conditions={"grey": tiny.items[:5]}, steps=1)
    assert batch.labels.tolist() == [0, 1, 2, 3, 4]
    assert torch.equal(batch.items, to_uint8(images))


@pytest.mark.slow
def test_a_model_that_reads_is_given_the_real_captions():
    model, emoji = load_model("pretrained-emoji", device="cpu"), load_data("emoji")
    rows = torch.tensor([5, 900])
    (batch,) = sample_like(model, emoji, 2, among=rows, steps=1)
    prompts = [emoji.captions[row] for row in proportional_rows(emoji, 2, among=rows)]
    images, _ = model.sample(2, prompt=prompts, steps=1)
    assert torch.equal(batch.items, to_uint8(images))


@pytest.mark.slow
def test_a_good_model_scores_near_the_floor_of_uneven_classes(pick, pretrained):
    found = score_model(pretrained, pick(each_digit(20) | {8: 400}), 100)
    assert found.frechet < 2 * found.floor and found.notes == ()
