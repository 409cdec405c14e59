from itertools import combinations, product

import numpy as np
import pytest
from crowds import from_rows
from judges import panel
from scipy import sparse
from scipy.cluster.hierarchy import linkage

from crowdfit import Annotations, DawidSkene, MajorityVote, simulate
from crowdfit._annotators.shrunk import ConfusionModel, Shrinkage
from crowdfit._copies.blocs import average_linkage
from crowdfit._copies.dependence import measure_dependence
from crowdfit._copies.pairs import as_block, busy_pairs
from crowdfit._copies.search import near_copies
from crowdfit._copies.weighted_em import WeightedSteps
from crowdfit._copies.weights import WeightedLabels, label_weights, no_redundancy


def found(y, method=DawidSkene):
    return {pair[:2] for pair in near_copies(y, method().fit(y).proba_)}


@pytest.mark.parametrize("method", [DawidSkene, MajorityVote])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("fidelity", [1.0, 0.96])
def test_a_bloc_is_found_even_when_it_has_captured_the_consensus(method, n_classes, fidelity):
    _, y = panel([0.9, 0.9], 3, fidelity=fidelity, n_classes=n_classes)
    assert found(y, method) == {(0, 1), (0, 2), (1, 2)}


def test_a_pair_comes_with_its_figures():
    truth, y = panel([0.8] * 4, 2, source=0.7, n_items=1500)
    (pair,) = near_copies(y, np.eye(3)[truth])
    assert pair[:4] == (0, 1, 1500, 1.0)
    assert pair.expected == pytest.approx(0.7**2 + 0.3**2 / 2, abs=0.04)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "accuracies",
    [[0.98, 0.98, 0.6, 0.6, 0.6], [1, 1, 0.7, 0.7], [0.95, 0.95, 0.5, 0.5, 0.5], [1, 1]],
)
def test_experts_are_not_taken_for_copies(accuracies, seed):
    assert not found(panel(accuracies, n_classes=2, seed=seed)[1], MajorityVote)


def test_a_shared_habit_is_not_copying():
    truth = np.random.default_rng(0).integers(3, size=500)
    good = 0.1 + 0.7 * np.eye(3)
    merges_two = np.array([[0.96, 0.02, 0.02], [0.96, 0.02, 0.02], [0.02, 0.02, 0.96]])
    one_class = np.tile([1.0, 0, 0], (3, 1))
    matrices = [good] * 4 + [merges_two] * 2 + [one_class] * 2
    assert not found(simulate.confusion_annotators(truth, matrices, random_state=0))


def test_one_copier_is_found_in_a_sparse_crowd_of_thin_annotators():
    truth = np.random.default_rng(0).integers(3, size=1500)
    y = simulate.confusion_annotators(
        truth, np.full(1200, 0.7), labels_per_item=4, tail=0.7, random_state=0
    )
    rows = y.to_frame().rows()
    rows += [(item, 5000, label) for item, who, label in rows if who == 1]
    y = from_rows(rows)
    assert found(y) == {(1, len(y.annotators) - 1)}


def test_pairs_match_a_plain_count():
    _, y = panel([0.6, 0.7, 0.8], n_items=40)
    pairs, wide = busy_pairs(y), y.label_codes.reshape(40, 3)
    agreed = (wide[:, :, None] == wide[:, None]).sum(axis=0) * (1 - np.eye(3))
    assert pairs.agreed[:3, :3] == pytest.approx(agreed)
    assert pairs.shared[:3, :3] == pytest.approx(40 * (1 - np.eye(3)))


def test_copies_share_a_vote_only_where_they_meet_and_so_do_repeats():
    rows = [(0, 0, 0), (0, 1, 0), (0, 2, 1), (1, 0, 1), (1, 2, 0), (1, 2, 1)]
    block = as_block(from_rows(rows, repeats="all"))
    identical = sparse.csr_array(([1.0, 1.0], ([0, 1], [1, 0])), (3, 3))
    assert label_weights(block, identical).tolist() == [0.5, 0.5, 1, 1, 0.5, 0.5]
    # With two known annotators, the third code stands for different newcomers.
    assert label_weights(block, no_redundancy(2)).tolist() == [1] * 6


def dependence_by_pairs(y, fit):
    """The correlation of errors, summed pair by pair."""
    proba = fit.proba(WeightedLabels(y, no_redundancy(len(y.annotators))))
    accuracy, covariance, scale = fit.model.accuracy(fit.counts), 0.0, 0.0
    for item, true in product(range(len(y)), range(len(y.classes))):
        span = slice(*y.indptr[item : item + 2])
        chances = accuracy[y.annotator_codes[span], true]
        residuals, spreads = (y.label_codes[span] == true) - chances, (chances - chances**2) ** 0.5
        for a, b in combinations(range(len(chances)), 2):
            covariance += proba[item, true] * residuals[a] * residuals[b] / len(chances)
            scale += proba[item, true] * spreads[a] * spreads[b] / len(chances)
    return covariance / scale


def measured(y):
    labels = WeightedLabels(y, no_redundancy(len(y.annotators)), Shrinkage())
    fit = WeightedSteps(ConfusionModel(Shrinkage(), labels.summary), labels).fit(20, 1e-5)
    return fit, measure_dependence(y, fit, labels)


def test_dependence_matches_a_sum_over_pairs():
    rng = np.random.default_rng(0)
    wide = np.where(rng.random((60, 6)) < 0.3, None, rng.integers(3, size=(60, 6)))
    fit, dependence = measured(y := Annotations.from_wide(wide))
    assert dependence.weighted_sum / dependence.precision == pytest.approx(
        dependence_by_pairs(y, fit)
    )


@pytest.mark.parametrize("shared", [0.0, 0.4, 0.7])
def test_dependence_recovers_a_known_correlation_when_all_is_gold(shared):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=4000)
    wrong = shared * rng.normal(size=(4000, 1)) + (1 - shared**2) ** 0.5 * rng.normal(
        size=(4000, 6)
    )
    wrong = wrong > 0.7
    y = Annotations.from_wide(truth[:, None] ^ wrong).with_gold(dict(enumerate(truth)))
    _, (weighted_sum, precision) = measured(y)
    wanted = np.corrcoef(wrong.T)[np.triu_indices(6, 1)].mean()
    assert weighted_sum / precision == pytest.approx(wanted, abs=0.005)


def test_two_votes_an_item_say_nothing_of_dependence():
    assert measured(panel([0.8, 0.8])[1])[1].precision == 0


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_joined_as_by_scipys_average_linkage(seed):
    rng, size = np.random.default_rng(seed), 2 + 5 * seed
    skill = rng.uniform(0.4, 1, size)
    noise = rng.normal(0, 0.05, (size, size))
    likeness = np.outer(skill, skill) + noise + noise.T
    expected = [{row} for row in range(size)]
    for left, right, distance, _ in linkage(2 - likeness[np.triu_indices(size, 1)], "average"):
        if distance <= 1.5:
            expected.append(expected[int(left)] | expected[int(right)])
    groups, joined = [{row} for row in range(size)], []
    for left, right in average_linkage(likeness, 0.5):
        groups[left] = groups[left] | groups[right]
        joined.append(groups[left])
    assert joined == expected[size:]
