from itertools import product

import numpy as np
import pytest
from crowds import blobs, from_rows
from sklearn.model_selection import GridSearchCV

import crowdfit
from crowdfit import DawidSkene, InputError, MajorityVote, simulate

ASYMMETRIC = np.array([[0.8, 0.2, 0.0], [0.0, 0.6, 0.4], [0.1, 0.1, 0.8]])


def thin_crowd(seed=0):
    """Ten classes, a few busy annotators and a long tail of thin ones."""
    truth = np.random.default_rng(seed).integers(10, size=600)
    accuracies = np.random.default_rng(seed).uniform(0.55, 0.8, 150)
    y = simulate.confusion_annotators(
        truth, accuracies, labels_per_item=4, tail=1, random_state=seed
    )
    return truth, y


@pytest.mark.parametrize("gold", [None, {1: 2}])
def test_the_posterior_and_objective_match_enumeration(gold):
    rows = [(0, 0, 0), (0, 1, 0), (0, 1, 1), (1, 0, 1), (1, 2, 2), (2, 1, 2), (2, 2, 2), (3, 0, 0)]
    model = DawidSkene(smoothing=0.5, max_iter=3, tol=0).fit(from_rows(rows, repeats="all"), gold)
    marginals = np.zeros((4, 3))
    for truth in product(range(3), repeat=4):
        if gold is None or truth[1] == gold[1]:
            joint = np.prod(model.class_prior_[list(truth)])
            joint *= np.prod([model.confusion_[who, truth[item], said] for item, who, said in rows])
            marginals[range(4), truth] += joint
    evidence = marginals[0].sum()
    assert model.proba_ == pytest.approx(marginals / evidence)
    penalty = 0.5 * np.log(model.confusion_).sum()
    assert model.objectives_[-1] == pytest.approx(np.log(evidence) + penalty)


def test_one_round_gives_the_hand_worked_laplace_counts():
    rows = [(0, "a", 0), (0, "b", 0), (1, "a", 0), (1, "b", 1), (2, "a", 1), (2, "c", 1)]
    model = DawidSkene(max_annotators=2, smoothing=1, max_iter=1).fit(from_rows(rows))
    assert model.confusion_[0] == pytest.approx(np.array([[2.5, 1], [1.5, 2]]) / 3.5)
    for pooled in model.confusion_[1:]:
        assert pooled == pytest.approx(np.array([[2, 1.5], [1, 2.5]]) / 3.5)


@pytest.mark.parametrize("smoothing", ["crowd", 0, 1])
@pytest.mark.parametrize("max_annotators", [None, 1, 6])
@pytest.mark.parametrize("init", ["majority", "random"])
def test_the_objective_never_falls(smoothing, max_annotators, init):
    truth, y = thin_crowd()
    model = DawidSkene(smoothing=smoothing, max_annotators=max_annotators, init=init)
    model.set_params(max_iter=25, tol=0, random_state=0).fit(y, {0: truth[0], 1: truth[1]})
    assert (model.n_iter_, model.converged_) == (25, False)
    assert np.diff(model.objectives_).min() > -1e-8


def test_it_stops_at_the_first_small_gain_per_label():
    _, y = thin_crowd()
    model = DawidSkene(tol=1e-4).fit(y)
    gains = np.diff(model.objectives_) / y.n_labels
    assert model.converged_
    assert gains[-1] < 1e-4 <= gains[:-1].min()


def test_it_recovers_asymmetric_annotators_and_the_class_prior():
    truth = np.random.default_rng(0).choice(3, 6000, p=[0.5, 0.3, 0.2])
    matrices = np.array([ASYMMETRIC, ASYMMETRIC[::-1, ::-1], *[0.7 * np.eye(3) + 0.1] * 3])
    model = DawidSkene().fit(simulate.confusion_annotators(truth, matrices, random_state=1))
    assert model.confusion_ == pytest.approx(matrices, abs=0.04)
    assert model.class_prior_ == pytest.approx([0.5, 0.3, 0.2], abs=0.02)


def test_the_default_does_not_collapse_on_thin_annotators_as_add_one_does():
    models = (MajorityVote(), DawidSkene(), DawidSkene(smoothing=1))
    crowds = [thin_crowd(seed) for seed in range(4)]
    vote, default, add_one = (
        np.mean([model.fit_predict(y) == truth for truth, y in crowds]) for model in models
    )
    assert default > vote - 0.02
    assert add_one < vote - 0.15


def test_pooling_equals_renaming_the_tail_to_one_annotator():
    _, y = thin_crowd()
    busiest = set(y.annotators[np.argsort(-y.labels_per_annotator())[:3]])
    rows = [(item, who if who in busiest else -1, said) for item, who, said in y.to_frame().rows()]
    renamed = DawidSkene(smoothing=1).fit(from_rows(rows, repeats="all"))
    assert DawidSkene(smoothing=1, max_annotators=4).fit(y).proba_ == pytest.approx(renamed.proba_)


def test_auto_keeps_distinct_annotators_and_pools_a_uniform_tail():
    truth = np.random.default_rng(0).integers(3, size=1500)
    accuracies = [0.95, 0.35, 0.95] + [0.7] * 97
    y = simulate.confusion_annotators(truth, accuracies, labels_per_item=4, tail=1, random_state=0)
    model = DawidSkene(max_annotators="auto", smoothing=1, tol=1e-4).fit(y)
    assert 4 <= model.max_annotators_ <= 15


def test_an_unseen_annotator_counts_as_the_pool():
    _, y = thin_crowd()
    model = DawidSkene(max_annotators=4).fit(y)
    pooled = int(y.annotators[model.pooled_][0])
    proba = model.predict_proba(from_rows([(0, pooled, 3), (1, 9999, 3), (2, 0, 3)]))
    assert proba[1] == pytest.approx(proba[0])
    assert proba[1] != pytest.approx(proba[2])


def test_restarts_keep_the_best_objective():
    _, y = thin_crowd()
    single, several = (
        DawidSkene(init="random", smoothing=1, n_init=n, max_iter=10, random_state=3).fit(y)
        for n in (1, 8)
    )
    assert several.objectives_[-1] > single.objectives_[-1]


def test_grid_search_needs_no_gold():
    search = GridSearchCV(DawidSkene(), {"smoothing": [1, 1000]}, cv=3).fit(blobs()[2])
    assert search.best_params_ == {"smoothing": 1}


@pytest.mark.parametrize(
    "setting",
    [
        {"smoothing": -1},
        {"max_annotators": 0},
        {"max_annotators": "all"},
        {"init": "x"},
        {"tol": "a"},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        DawidSkene(**setting).fit(blobs()[2])


def test_the_anaesthesia_priors_of_dawid_and_skene(data_folder):
    y = crowdfit.read_annotations(data_folder / "crowd/anaesthesia/labels.csv", repeats="all")
    assert DawidSkene(smoothing=0).fit(y).class_prior_.round(2).tolist() == [0.40, 0.42, 0.11, 0.07]
