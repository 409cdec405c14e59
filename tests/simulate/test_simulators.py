from itertools import permutations

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_rand_score

from crowdfit import Annotations, InputError, simulate

N = 12_000
TRUTH = np.arange(N) % 3
REGIONS = np.arange(N) // (N // 2)


def wide(y):
    return y.label_codes.reshape(len(y), -1)


def error_by_region(y):
    wrong = wide(y) != TRUTH[:, None]
    return [wrong[region == REGIONS].mean(axis=0) for region in (0, 1)]


def confusion_of(y, annotator):
    own = y.annotator_codes == annotator
    counts = np.zeros((3, 3))
    np.add.at(counts, (TRUTH[y.item_codes[own]], y.label_codes[own]), 1)
    return counts / counts.sum(axis=1, keepdims=True)


def test_a_biased_coin_follows_an_asymmetric_matrix_and_errs_evenly():
    errors = [[0, 0.2, 0.9], [0.6, 1, 0.1]]
    y = simulate.biased_coin(TRUTH, REGIONS, errors, random_state=0)
    np.testing.assert_allclose(error_by_region(y), errors, atol=0.02)
    np.testing.assert_allclose(confusion_of(y, 1), 0.3 + 0.1 * np.eye(3), atol=0.03)


def test_the_papers_matrix_gives_the_papers_accuracies():
    accuracies = 1 - np.mean(simulate.PAPER_ERRORS, axis=0)
    np.testing.assert_allclose(accuracies, [0.57, 0.53, 0.66, 0.61, 0.51])


def test_a_non_homogeneous_annotator_is_perfect_at_home():
    errors = np.array(error_by_region(simulate.non_homogeneous(TRUTH, REGIONS, random_state=0)))
    assert not errors.diagonal().any()
    np.testing.assert_allclose(errors, [[0, 0.35], [0.35, 0]], atol=0.02)


def test_annotators_follow_their_confusion_matrices():
    matrices = [[[0.7, 0.3, 0], [0, 1, 0], [0.5, 0.1, 0.4]], [[0.33] * 3] * 3]
    y = simulate.confusion_annotators(TRUTH, matrices, random_state=0)
    np.testing.assert_allclose([confusion_of(y, 0), confusion_of(y, 1)], matrices, atol=0.03)


@pytest.mark.parametrize("redraws", [100, 1])
def test_sparse_assignment_is_weighted_drawing_without_replacement(monkeypatch, redraws):
    monkeypatch.setattr("crowdfit.simulate._assignment._MAX_REDRAWS", redraws)
    y = simulate.confusion_annotators(TRUTH, [1] * 4, labels_per_item=2, tail=1.5, random_state=0)
    weights = np.arange(1, 5) ** -1.5
    weights /= weights.sum()
    expected = np.zeros(4)
    for first, second in permutations(range(4), 2):
        expected[[first, second]] += weights[first] * weights[second] / (1 - weights[first])
    np.testing.assert_allclose(y.labels_per_annotator() / N, expected, atol=0.015)
    assert (np.diff(y.annotator_codes.reshape(N, 2)) != 0).all()


def test_a_steep_tail_can_still_use_everyone():
    y = simulate.confusion_annotators([0, 1], [1] * 60, labels_per_item=60, tail=3, random_state=0)
    assert y.labels_per_annotator().tolist() == [2] * 60


def test_schemes_with_regions_can_be_sparse_too():
    y = simulate.non_homogeneous(TRUTH, REGIONS, 1, labels_per_item=1, random_state=0)
    assert y.n_labels == N
    np.testing.assert_array_equal(y.label_codes == TRUTH, y.annotator_codes == REGIONS)


def test_added_annotators_guess_or_mislead_and_change_nothing_else():
    base = simulate.confusion_annotators(TRUTH, [0.9], random_state=0).with_gold({3: 0})
    y = simulate.add_spammers(base, TRUTH, 1, random_state=1)
    y = simulate.add_malicious(y, TRUTH, 1, 0.8, random_state=2)
    np.testing.assert_array_equal(wide(y)[:, 0], base.label_codes)
    np.testing.assert_allclose(confusion_of(y, 1), 1 / 3, atol=0.03)
    np.testing.assert_allclose(confusion_of(y, 2), 0.4 - 0.2 * np.eye(3), atol=0.03)
    assert y.gold == {3: 0}


def test_more_spammers_extend_fewer_and_take_new_names():
    truth = ["cat", "dog"] * 10
    base = Annotations.from_wide(pl.DataFrame({"spammer-0": truth}))
    few, many = (simulate.add_spammers(base, truth, n, random_state=0) for n in (0, 3))
    assert many.annotators.tolist() == [f"spammer-{n}" for n in range(4)]
    np.testing.assert_array_equal(wide(few), wide(many)[:, :1])
    np.testing.assert_array_equal(
        wide(simulate.add_spammers(base, truth, 2, random_state=0)), wide(many)[:, :3]
    )


def test_clusters_follow_scaled_features_of_any_table():
    rng = np.random.default_rng(0)
    groups = np.arange(200) % 2
    X = np.column_stack([groups, groups, 1000 * rng.normal(size=200)])
    table = pl.DataFrame({"item": range(200), "kind": np.array(["a", "b"])[groups], "x": groups})
    assert adjusted_rand_score(groups, simulate.clusters(X, 2, random_state=0)) == 1
    assert adjusted_rand_score(groups, simulate.clusters(table, 2, random_state=0)) == 1
    assert adjusted_rand_score(groups, simulate.clusters(X, 2, scale=False, random_state=0)) < 0.1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: simulate.biased_coin([0, 1], [0, 5]), "from 0 to 4"),
        (lambda: simulate.biased_coin([0, 1], [0, 0], [[0.1], [0.2, 0.3]]), "matrix of prob"),
        (lambda: simulate.biased_coin([0, 1], [0, 0], [[1.5]]), "matrix of prob"),
        (lambda: simulate.non_homogeneous([0, 1], ["a", "b"]), "whole number"),
        (lambda: simulate.confusion_annotators([0, 0], [1]), "two classes"),
        (lambda: simulate.confusion_annotators([0, 1, None], [1]), "for every item"),
        (lambda: simulate.confusion_annotators([0, 1], [[[1, 1], [0, 1]]]), "rows sum to 1"),
        (lambda: simulate.confusion_annotators([0, 1], [1], labels_per_item=2), "at most 1"),
        (lambda: simulate.confusion_annotators([0, 1], [1], tail=1), "needs labels_per_item"),
        (
            lambda: simulate.add_spammers(Annotations.from_wide([[0], [1]]), [0], 1),
            "each of y.items",
        ),
        (lambda: simulate.clusters([[0], [1]], 3), "at most 2"),
        (lambda: simulate.clusters([[0], [np.nan]], 2, scale=False), "no gaps"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
