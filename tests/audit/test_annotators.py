from itertools import combinations

import numpy as np
import polars as pl
import pytest
from audit.from_counts import annotator_table

from crowdfit import (
    Annotations,
    AutoAggregator,
    CrowdfitWarning,
    DawidSkene,
    MajorityVote,
    audit,
    simulate,
)

COLUMNS = ["annotator", "labels", "accuracy", "accuracy_low", "accuracy_high", "verdict"]


def coin(accuracy, n_classes):
    wrong = (1 - accuracy) / (n_classes - 1)
    return np.where(np.eye(n_classes), accuracy, wrong)


def by_id(y, model=MajorityVote, **options):
    return audit(model().fit(y), y, **options).annotators.sort("annotator")


def with_rows(y, rows):
    added = pl.DataFrame(rows, y.to_frame().schema, orient="row")
    return Annotations.from_frame(pl.concat([y.to_frame(), added]))


@pytest.mark.parametrize("model", [MajorityVote, DawidSkene])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.92, 0.08], [1 / 3] * 3, [0.7, 0.15, 0.1, 0.05]])
def test_each_kind_of_annotator_gets_its_verdict(shares, model):
    n_classes = len(shares)
    truth = np.random.default_rng(7).choice(n_classes, 800, p=shares)
    kinds = [
        *[("reliable", coin(accuracy, n_classes)) for accuracy in (0.8, 0.85, 0.85, 0.9, 0.9)],
        ("weak", coin(0.65 if n_classes == 2 else 0.55, n_classes)),
        ("random", coin(1 / n_classes, n_classes)),
        ("random", np.tile(shares, (n_classes, 1))),
        ("one-class", np.eye(n_classes)[[0] * n_classes]),
        ("one-class", coin(0.95, n_classes)[[-1] * n_classes]),
        ("swaps-classes", coin(0.9, n_classes)[[1, 0, *range(2, n_classes)]]),
    ]
    verdicts, matrices = zip(*kinds, strict=True)
    table = by_id(simulate.confusion_annotators(truth, matrices, random_state=0), model)
    assert table["verdict"].to_list() == list(verdicts)
    assert "swaps '0' and '1'" in table["reason"][-1]
    assert table["reason"][-3].startswith("answers '0' on 100%")


@pytest.mark.parametrize("model", [MajorityVote, DawidSkene, AutoAggregator])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_near_copies_are_named_and_do_not_vouch_for_each_other(n_classes, model):
    accuracies = [0.85, 0.85, 0.8, 0.8, 0.7]
    y = simulate.confusion_annotators(np.arange(600) % n_classes, accuracies, random_state=0)
    copied = y.label_codes[y.annotator_codes == 4].tolist()
    y = with_rows(y, [(item, 5, label if item % 40 else 0) for item, label in enumerate(copied)])
    result = audit(model().fit(y), y)
    table = result.annotators.sort("annotator")
    assert result.near_copies.select("annotator", "other", "items").rows() == [(4, 5, 600)]
    assert table["verdict"].to_list() == ["reliable"] * 4 + ["near-copy"] * 2
    assert table["reason"][4].startswith("matches '5'")
    assert table["accuracy"].to_numpy() == pytest.approx([*accuracies, 0.7], abs=0.05)


def test_a_lucky_label_does_not_beat_a_hundred_good_ones():
    truth = np.arange(100) % 3
    y = simulate.confusion_annotators(truth, [0.9] * 4, random_state=0)
    y = with_rows(y, [(0, 99, 0)])
    table = audit(DawidSkene().fit(y), y).annotators
    assert table.columns[:6] == COLUMNS
    assert table.select("annotator", "verdict").row(-1) == (99, "too-few-labels")
    assert table["accuracy_low"].is_sorted(descending=True)


@pytest.mark.parametrize("model", [MajorityVote, DawidSkene])
def test_an_annotators_own_label_does_not_flatter_them(model):
    accuracies = np.linspace(0.5, 0.9, 6)
    truth = np.arange(12_000) % 2
    y = simulate.confusion_annotators(truth, accuracies, labels_per_item=3, random_state=0)
    assert by_id(y, model)["accuracy"].to_numpy() == pytest.approx(accuracies, abs=0.025)


@pytest.mark.parametrize(("n_classes", "labels_per_item"), [(2, 3), (3, 2), (5, 5)])
def test_intervals_cover_about_95_percent(n_classes, labels_per_item):
    rng = np.random.default_rng(100)
    accuracies, truth = rng.uniform(0.55, 0.95, 300), rng.integers(n_classes, size=8000)
    y = simulate.confusion_annotators(
        truth, accuracies, labels_per_item=labels_per_item, random_state=0
    )
    low, high = by_id(y).select("accuracy_low", "accuracy_high").to_numpy().T
    assert 0.92 <= np.mean((low <= accuracies) & (accuracies <= high)) <= 0.985


def test_labels_that_nothing_checks_earn_no_verdict():
    truth = np.arange(600) % 2
    y = simulate.confusion_annotators(truth, [0.9, 0.5, 0.7], labels_per_item=1, random_state=0)
    with pytest.warns(CrowdfitWarning, match="never overlap"):
        table = by_id(y)
    assert set(table["verdict"]) == {"too-few-labels"}
    assert set(table["accuracy_low"]) == {0}


def test_two_annotators_intervals_allow_either_to_be_at_fault():
    y = simulate.confusion_annotators(np.arange(2000) % 2, [0.99, 0.75], random_state=0)
    low, high = by_id(y).select("accuracy_low", "accuracy_high").to_numpy().T
    assert np.all((low < 0.75) & (high > 0.99))


def test_with_gold_for_everything_the_figures_are_plain_counts():
    truth = np.arange(300) % 3
    y = simulate.confusion_annotators(truth, [0.9, 0.7, 0.4], random_state=0)
    table = by_id(y, gold=dict(enumerate(truth)))
    right = (y.label_codes.reshape(300, 3) == truth[:, None]).mean(axis=0)
    assert table["gold_labels"].to_list() == [300] * 3
    assert table["gold_accuracy"].to_numpy() == pytest.approx(right)
    assert table["accuracy"].to_numpy() == pytest.approx(right, abs=0.003)
    width = (table["accuracy_high"] - table["accuracy_low"]).to_numpy()
    assert width == pytest.approx(2 * 1.96 * np.sqrt(right * (1 - right) / 300), rel=0.02)


def test_spammer_score_and_commonest_confusion_from_counts():
    counts = np.random.default_rng(0).integers(1, 50, (6, 4, 4)).astype(float)
    table = annotator_table(np.arange(6), np.arange(4), counts).sort("annotator")
    assert table.columns[:6] == COLUMNS
    for row, matrix in zip(table.to_dicts(), counts, strict=True):
        rates = matrix / matrix.sum(axis=1, keepdims=True)
        score = sum(np.sum((a - b) ** 2) for a, b in combinations(rates, 2)) / (4 * 3)
        mistake = row["confused_class"], row["confused_with"]
        assert row["spammer_score"] == pytest.approx(score)
        assert matrix[mistake] == (matrix * (1 - np.eye(4))).max()
        assert row["confused_share"] == pytest.approx(rates[mistake])


def test_perfect_and_idle_annotators_have_no_confusion():
    counts = np.array([np.zeros((2, 2)), 50 * np.eye(2)])
    table = annotator_table(np.array(["idle", "perfect"]), np.array(["a", "b"]), counts)
    assert table.select("annotator", "verdict", "spammer_score", "confused_class").rows() == [
        ("perfect", "reliable", 1, None),
        ("idle", "too-few-labels", None, None),
    ]
