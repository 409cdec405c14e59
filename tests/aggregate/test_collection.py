"""The consensus holds however the labels were collected, and is unsure where they say nothing."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from judges import panel

import crowdfit
from benchmarks.designs import DESIGNS, SPARSE_DESIGNS, Replay, at_random, second_look
from crowdfit import (
    EBCC,
    IBCC,
    Annotations,
    AutoAggregator,
    CrowdfitWarning,
    DawidSkene,
    OneCoin,
    simulate,
)
from crowdfit._annotators.confusion import leaning_prior
from crowdfit._annotators.one_sided import Sources
from crowdfit._annotators.shrunk import Shrinkage
from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator
from crowdfit._copies.selection import Census
from crowdfit._core.arrays import normalize

CASES = Path(__file__).parent / "cases"
pytestmark = pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")


def labels(items, annotators, given):
    frame = pl.DataFrame({"item": items, "annotator": annotators, "label": given})
    return Annotations.from_frame(frame, repeats="all")


def crowd(shares, known, n_annotators, each, n_items, seed=0):
    """The truth, and labels that are ``known`` this often and otherwise drawn by ``shares``."""
    rng = np.random.default_rng(seed)
    truth, guesses = (
        rng.choice(len(shares), size, p=shares) for size in (n_items, (each, n_items))
    )
    who = rng.random((n_annotators, n_items)).argsort(axis=0)[:each]
    given = np.where(rng.random(who.shape) < known, truth, guesses)
    return truth, labels(np.tile(np.arange(n_items), each), who.ravel(), given.ravel())


def case(name, model):
    """The model's accuracy and confidence on a case's items, and the vote's accuracy."""
    y = crowdfit.read_annotations(CASES / f"{name}.csv")
    truth = dict(pl.read_csv(CASES / f"{name}.truth.csv").rows())
    rows = np.flatnonzero(y.labels_per_item())
    right = np.array([truth[item] for item in y.items[rows]])
    vote = y.classes[y.vote_counts()[rows].argmax(axis=1)]
    confidence = model.fit(y).proba_[rows].max(axis=1).mean()
    return np.mean(model.labels_[rows] == right), confidence, np.mean(vote == right)


@pytest.mark.parametrize("name", ["second-look", "one-sided"])
def test_the_default_is_as_good_as_the_vote_and_knows_it(name):
    accuracy, confidence, vote = case(name, AutoAggregator())
    assert accuracy >= vote
    assert confidence == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("shares", [[0.7, 0.3], [0.3, 0.3, 0.25, 0.15]])
def test_no_design_costs_accuracy_or_calibration(design, shares):
    truth, whole = crowd(shares, 0.7, 15, 6, 600)
    y = DESIGNS[design](Replay(whole, 0))
    model = AutoAggregator().fit(y)
    accuracy = np.mean(model.labels_ == truth)
    assert accuracy > np.mean(y.vote_counts().argmax(axis=1) == truth) - 0.02
    # So few votes cannot show that these annotators are independent, and the default is cautious.
    assert -0.12 < model.proba_.max(axis=1).mean() - accuracy < 0.06


def weak_graders(seed=0, n_items=2500):
    """Five grades from 60 annotators who miss by a grade or give the top one. One always does."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(5, n_items, p=[0.12, 0.18, 0.26, 0.2, 0.24])
    who = rng.random((60, n_items)).argsort(axis=0)[:3]
    given = np.clip(np.round(truth + rng.normal(0, 0.7, who.shape)), 0, 4).astype(int)
    leaning = np.append(rng.uniform(0, 0.35, 59), 1)
    given[rng.random(who.shape) < leaning[who]] = 4
    return truth, labels(np.tile(np.arange(n_items), 3), who.ravel(), given.ravel())


@pytest.mark.parametrize("design", SPARSE_DESIGNS)
def test_the_commonest_vote_does_not_take_over_where_few_items_have_a_second(design):
    truth, whole = weak_graders()
    y = SPARSE_DESIGNS[design](Replay(whole, 0))
    model, shares = AutoAggregator().fit(y), normalize(y.vote_counts())
    assert np.mean(model.labels_ == truth) > shares[np.arange(len(y)), truth].mean() - 0.03
    assert np.mean(model.labels_ == 4) < shares[:, 4].mean() + 0.1


def test_lone_votes_are_thinned_only_if_every_class_was_checked_alike():
    def weights(checked, lone):
        census = Census(np.array(checked), np.array(lone), np.ones((3, 2)), 0.0)
        return census.lone_weights(Shrinkage())

    assert weights([80.0, 20], [720.0, 180]) == pytest.approx([1 / 9, 1 / 9])
    assert weights([20.0, 180], [800.0, 0])[0] == 1


def test_a_small_random_overlap_sets_the_confidence_of_lone_votes():
    whole = crowd([0.5, 0.5], 0.6, 8, 3, 4000)[1]
    model = AutoAggregator().fit(Replay(whole, 0).first(np.where(np.arange(4000) < 300, 3, 1)))
    assert model.proba_[300:].max(axis=1).mean() == pytest.approx(0.8, abs=0.05)


def test_a_leaning_prior_matches_the_annotators_accuracy_and_mix_of_labels():
    counts = np.array([[[30.0, 30], [2, 38]], [[55, 5], [15, 25]]])
    prior = leaning_prior(np.array([[0.8, 0.2], [0.3, 0.7]]), counts, 1e-9, 100)
    assert prior * counts.sum(axis=2, keepdims=True) == pytest.approx(counts, abs=1e-4)


def test_whether_a_rule_spoke_is_evidence(tmp_path):
    rng = np.random.default_rng(0)
    truth, classes = rng.integers(2, size=3000), np.arange(6) % 2
    hit, false_alarm = np.full(6, 0.55), np.array([0.02, 0.02, 0.02, 0.02, 0.45, 0.05])
    rates = np.where(np.arange(2)[:, None] == classes, hit, false_alarm)
    spoke = rng.random((3000, 6)) < rates[truth]
    items, rules = np.nonzero(spoke)
    (model := AutoAggregator().fit(y := labels(items, rules, classes[rules]))).save(tmp_path / "m")
    exact = np.where(spoke[y.items, None], rates, 1 - rates).prod(axis=2)
    assert np.abs(model.proba_ - exact / exact.sum(axis=1, keepdims=True)).mean() < 0.05
    assert not model.near_copies_
    assert crowdfit.load(tmp_path / "m").predict_proba(y) == pytest.approx(model.proba_)


@pytest.mark.parametrize("constants", [[0, 0, 0], [0] * 8, [0, 0, 0, 0, 1], [1]])
def test_annotators_who_always_speak_and_give_one_class_are_no_evidence(constants):
    y = panel([0.8] * 3, n_items=300)[1]
    wide = np.column_stack([y.label_codes.reshape(300, 3), np.tile(constants, (300, 1))])
    assert np.abs(AutoAggregator().fit(wide).proba_ - AutoAggregator().fit(y).proba_).mean() < 0.05


def test_those_who_never_met_a_rare_class_are_not_one_sided_sources():
    given = np.array([[100.0, 0]] * 40 + [[99, 1]] * 10)
    assert not len(Sources.find(given).annotators)


@pytest.mark.parametrize("repeats", [False, True])
def test_an_item_with_50_000_votes_is_certain_and_leaves_the_others_alone(repeats):
    y, rng, n = crowd([1 / 3] * 3, 0.7, 10, 3, 300)[1], np.random.default_rng(0), 50_000
    added = (np.full(n, 300), np.arange(n) % (10 if repeats else 5000), rng.choice([0, 0, 1, 2], n))
    more = labels(*map(np.append, (y.item_codes, y.annotator_codes, y.label_codes), added))
    proba = AutoAggregator().fit(more).proba_
    assert np.abs(proba[:300] - AutoAggregator().fit(y).proba_).mean() < 0.03
    assert proba[300, 0] > 0.85


@pytest.mark.parametrize("size", [(5, 5, 400), (60, 3, 600)])
@pytest.mark.parametrize("n_classes", [2, 10, 30])
@pytest.mark.parametrize("commonest", [0, 0.7])
def test_random_labels_earn_no_confidence(size, n_classes, commonest):
    shares = (1 - commonest) / n_classes + commonest * (np.arange(n_classes) == 0)
    first, second = (crowd(shares, 0, *size, seed)[1] for seed in (1, 2))
    model = AutoAggregator().fit(first)
    for proba in (model.proba_, model.predict_proba(second), model.partial_fit(second).proba_):
        assert proba.max(axis=1).mean() == pytest.approx(shares.max(), abs=0.1)


def test_a_weak_crowd_with_many_classes_knows_its_accuracy():
    truth, y = crowd([1 / 30] * 30, 0.25, 5, 5, 600)
    model = AutoAggregator().fit(y)
    accuracy = np.mean(model.labels_ == truth)
    assert model.proba_.max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


@pytest.mark.parametrize("model", [DawidSkene(), OneCoin(), IBCC(), crowdfit.BWA()])
def test_published_models_keep_the_votes_of_one_sided_sources(model):
    accuracy, _, vote = case("one-sided", model)
    assert accuracy == vote
    assert "only ever give one class" in model.warnings_[0]


def test_a_published_model_that_collapses_is_fitted_again():
    truth, whole = crowd([1 / 8] * 8, 0.75, 60, 4, 800)
    y = second_look(Replay(whole, 0))
    with pytest.warns(CrowdfitWarning, match="fitted again"):
        model = IBCC().fit(y)
    assert np.mean(model.labels_ == truth) > np.mean(y.vote_counts().argmax(axis=1) == truth) - 0.03
    assert model.predict_proba(y) == pytest.approx(model.proba_)


def test_ebcc_says_when_its_starts_disagree():
    truth, y = panel([0.9, 0.8, 0.7], 3, fidelity=0.95, n_items=300)
    with pytest.warns(CrowdfitWarning, match="random starts disagree"):
        EBCC(n_init=6, random_state=0).fit(y, dict(enumerate(truth[:40])))
    assert not EBCC(random_state=0).fit(panel([0.85] * 5, n_items=300)[1]).warnings_


def test_gold_that_shows_nothing_clear_changes_only_the_confidence():
    truth, y = panel([0.8] * 5)
    blend = AutoAggregator().fit(y, dict(enumerate(truth[:50])))._ensemble.blend
    assert not blend.class_shift.any()
    assert blend.sharpness != 1


def lone_grader(matrix, seed, n_gold):
    """The truth, one annotator's labels by ``matrix``, and the default fitted with some gold."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, 1500, p=[0.45, 0.35, 0.2])
    given = (rng.random((1500, 1)) > np.cumsum(matrix, axis=1)[truth]).sum(axis=1)
    y = labels(np.arange(1500), np.zeros(1500, dtype=int), given)
    return truth, given, y, AutoAggregator().fit(y, dict(enumerate(truth[:n_gold].tolist())))


def test_a_little_gold_seldom_overturns_a_lone_annotator_who_is_best_left_alone(tmp_path):
    matrix = [[0.55, 0.25, 0.2], [0.3, 0.45, 0.25], [0.2, 0.25, 0.55]]
    fits = [lone_grader(matrix, seed, 40) for seed in range(12)]
    assert sum(np.any(model.labels_[40:] != given[40:]) for _, given, _, model in fits) <= 1
    for _, _, y, model in fits[:3]:
        model.save(tmp_path / "m")
        assert crowdfit.load(tmp_path / "m").predict_proba(y)[40:] == pytest.approx(
            model.proba_[40:]
        )


def test_clear_gold_overturns_a_lone_annotator_who_swaps_two_classes():
    truth, _, _, model = lone_grader([[0.1, 0.85, 0.05], [0.85, 0.1, 0.05], [0.1, 0.1, 0.8]], 0, 40)
    assert np.mean(model.labels_ == truth) > 0.8


def test_grades_keep_their_lone_votes_while_most_items_have_one_label():
    truth = np.random.default_rng(0).integers(5, size=300)
    whole = simulate.ordinal_annotators(truth, [1, 1, 1], [0, 0, -2], random_state=0)
    for extra, kept in ((0.1, True), (0.8, False)):
        y = at_random(Replay(whole, 0), extra)
        model, lone = AutoAggregator().fit(y), y.labels_per_item() == 1
        assert np.all(model.labels_[lone] == y.vote_counts()[lone].argmax(axis=1)) == kept
        assert ("single label keeps it" in model._summary()["auto"]["why"][-1]) == kept


def test_annotators_who_never_differ_earn_the_confidence_of_one_answer():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=3000)
    answer = np.where(rng.random(3000) < 0.7, truth, 1 - truth)

    def confidence(given, n_gold=0):
        gold = dict(enumerate(truth[:n_gold].tolist())) or None
        model = AutoAggregator().fit(np.column_stack([given] * 3), gold)
        assert np.array_equal(model.labels_[n_gold:], given[n_gold:])
        return model.proba_[n_gold:].max(axis=1).mean()

    assert confidence(answer) == pytest.approx(0.8, abs=0.02)
    assert confidence(answer, 100) == pytest.approx(0.7, abs=0.06)
    assert confidence(truth, 100) > 0.97
    # So few items can pass without a split among good annotators.
    assert confidence(truth[:100]) > 0.92


def test_one_coin_warns_where_the_commoner_class_takes_the_disputed_items():
    rng = np.random.default_rng(0)
    truth, who = rng.random(600) < 0.45, rng.random((12, 600)).argsort(axis=0)[:3]
    # Two annotators in three seldom say yes, and the others often do.
    hits, false_alarms = np.where(who < 8, 0.35, 0.95), np.where(who < 8, 0.02, 0.3)
    given = rng.random(who.shape) < np.where(truth, hits, false_alarms)
    y = labels(np.tile(np.arange(600), 3), who.ravel(), given.ravel())
    model = OneCoin().fit(y)
    assert np.mean(model.labels_ == truth) < np.mean(y.vote_counts().argmax(axis=1) == truth) - 0.03
    assert "from their majority's class" in model.warnings_[0]
    assert DawidSkene().fit(y).warnings_ == []


def screened():
    """Five screeners label every item, and two of twenty reviewers each one that they flag."""
    rng = np.random.default_rng(0)
    truth = rng.random(2000) < 0.1
    given = truth[:, None] ^ (rng.random((2000, 3)) < 0.1)
    who = rng.random((2000, 20)).argsort(axis=1)[:, :3] + 5
    who[:, 0] = np.arange(2000) % 5
    items, turns = np.nonzero(given[:, :1] | (np.arange(3) == 0))
    return labels(items, who[items, turns], given[items, turns])


def test_a_model_that_believes_the_screeners_warns_and_leaves_the_verdicts_alone():
    y = screened()
    model = crowdfit.BWA().fit(y)
    assert "from their majority's class" in model.warnings_[0]
    assert set(crowdfit.audit(model, y).annotators["verdict"]) <= {"reliable", "too-few-labels"}


def test_published_models_warn_that_they_count_repeats_as_votes():
    frame = crowd([0.5, 0.5], 0.7, 4, 2, 200)[1].to_frame()
    y = Annotations.from_frame(pl.concat([frame] * 3), repeats="all")
    assert "800 of the 1,200 labels are an annotator's repeats" in DawidSkene().fit(y).warnings_[0]
    assert AutoAggregator().fit(y).warnings_ == []


@pytest.mark.parametrize(("n_classes", "n_gold"), [(2, 15), (2, 100), (3, 60)])
def test_gold_that_holds_only_corrections_does_not_turn_the_crowd_into_liars(n_classes, n_gold):
    truth, y = crowd([1 / n_classes] * n_classes, 0.65, 6, 3, 2000)
    vote = y.vote_counts().argmax(axis=1)
    wrong = np.flatnonzero(vote != truth)[:n_gold]
    model = AutoAggregator().fit(y, dict(zip(wrong, truth[wrong], strict=True)))
    assert np.mean(model.labels_ == truth) > np.mean(vote == truth) - 0.01
    with pytest.warns(CrowdfitWarning, match="little but corrections"):
        annotators = crowdfit.audit(model, y).annotators
    assert set(annotators["verdict"]) == {"reliable"}


@pytest.mark.parametrize("method", AGGREGATE_METHODS)
@pytest.mark.parametrize("n_random", [0, 100])
def test_no_method_learns_from_corrections(method, n_random):
    truth, y = crowd([0.5, 0.5], 0.4, 20, 3, 1000)
    rows = np.union1d(np.flatnonzero(y.vote_counts().argmax(axis=1) != truth), range(n_random))
    rows, fit = rows.astype(int), make_estimator(AGGREGATE_METHODS, method, seed=0).fit
    expected = fit(y).labels_
    expected[rows] = truth[rows]
    model = fit(y, dict(zip(rows, truth[rows], strict=True)))
    assert np.mean(model.labels_ == expected) > 0.99
    assert (model.proba_[rows, truth[rows]] == 1).all()
    assert model.n_gold_ == len(rows)
    accuracy = crowdfit.audit(model, y).annotators["accuracy"].mean()
    assert accuracy == pytest.approx(np.mean(y.label_codes == truth[y.item_codes]), abs=0.03)


@pytest.mark.parametrize("n_random", [0, 25])
def test_corrections_still_overturn_liars_who_outvote_an_honest_annotator(n_random):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=1000)
    y = Annotations.from_wide(truth[:, None] ^ (rng.random((1000, 3)) > [0.25, 0.25, 0.95]))
    wrong = np.flatnonzero(y.vote_counts().argmax(axis=1) != truth)
    rows = [*wrong[-150:], *range(n_random)]
    model = AutoAggregator().fit(y, dict(zip(rows, truth[rows], strict=True)))
    assert np.mean(model.labels_ == truth) > 0.9


def test_random_gold_still_overturns_a_whole_crowd_that_swaps_the_classes():
    truth, y = crowd([0.5, 0.5], 0.65, 6, 3, 2000)
    model = AutoAggregator().fit(y, dict(enumerate(1 - truth[:40])))
    assert np.mean(model.labels_ == 1 - truth) > 0.88
