import itertools

import numpy as np
import polars as pl
import pytest
from scipy.optimize import approx_fprime
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_val_score

import crowdfit
from crowdfit import Annotations, CrowdfitWarning, MultiLabelAggregator, MultiLabelClassifier
from crowdfit._annotators.detection import Detection, DetectionSteps, Strengths
from crowdfit._annotators.pooled_logistic import WeightPrior, fit_pooled
from crowdfit._em.set_blocks import SetBlocks
from crowdfit._labels.annotations import votes_of
from crowdfit._labels.sets import set_scale
from crowdfit._metrics.sets import score_sets
from crowdfit.simulate import multi_label_annotators

pytestmark = pytest.mark.filterwarnings("error::crowdfit.CrowdfitWarning")


def truth_of(n_items, shares=(0.4, 0.3, 0.2, 0.1, 0.03), seed=0):
    return np.random.default_rng(seed).random((n_items, len(shares))) < shares


def named(y):
    return set_scale(y).members[votes_of(y).values]


def gold_of(truth, rows):
    return {row: np.flatnonzero(truth[row]).tolist() for row in rows}


def f1(truth, proba):
    return f1_score(truth, proba > 0.5, average="micro")


def test_the_e_step_matches_enumeration():
    rng, truth = np.random.default_rng(0), truth_of(12, (0.5, 0.4))
    y = multi_label_annotators(truth, [0.8] * 4, 0.2, labels_per_item=2, random_state=0)
    y = y.with_gold(gold_of(truth, [3]))
    rates = Detection(np.array([0.3, 0.6]), *rng.uniform(0.1, 0.9, (2, 5, 2)))
    likelihood, with_class = 0.0, np.zeros(2)
    for item in range(len(y)):
        own, sets = y.item_codes == item, np.array(list(itertools.product([False, True], repeat=2)))
        sets, joint, who = truth[[3]] if item == 3 else sets, [], y.annotator_codes[own]
        for true in sets:
            naming = np.where(true, rates.recall[who], rates.false_alarm[who])
            prior = np.where(true, rates.share, 1 - rates.share).prod()
            joint.append(prior * np.where(named(y)[own], naming, 1 - naming).prod())
        likelihood, with_class = (
            likelihood + np.log(sum(joint)),
            with_class + joint @ sets / sum(joint),
        )
    steps = DetectionSteps(Strengths())
    for cells in (10**6, 1):
        counts = SetBlocks(y, block_cells=cells).total(lambda block: steps.e_step(rates, block))
        assert counts.log_likelihood == pytest.approx(likelihood)
        assert counts.with_class == pytest.approx(with_class)


def test_the_pooled_regression_is_at_its_optimum():
    rng = np.random.default_rng(0)
    terms, targets = rng.normal(size=(1, 50, 3)), rng.random((50, 3))
    weights = fit_pooled(terms, targets, (WeightPrior(1, 0.5, 2),))[0]
    precision = np.linalg.inv(0.5**2 + 2**2 * np.eye(3))

    def loss(w):
        return np.sum(np.logaddexp(0, terms[0] * w) - targets * terms[0] * w) + (
            (w - 1) @ precision @ (w - 1) / 2
        )

    assert approx_fprime(weights, loss) == pytest.approx(0, abs=1e-2)


def test_it_beats_the_vote_is_calibrated_and_judges_annotators():
    truth = truth_of(1500)
    recall, false_alarm = [0.9, 0.85, 0.4, 0.9, 0.3, 0], [0.01, 0.02, 0.01, 0.3, 0.3, 0]
    y = multi_label_annotators(truth, recall, false_alarm, labels_per_item=4, random_state=0)
    model, vote = MultiLabelAggregator().fit(y), MultiLabelAggregator("majority").fit(y)
    assert f1(truth, model.proba_) > f1(truth, vote.proba_) + 0.15
    exact = ((model.proba_ > 0.5) == truth).all(axis=1).mean()
    assert model.consensus_["confidence"].mean() == pytest.approx(exact, abs=0.04)
    for fitted in (model, vote):
        table = crowdfit.audit(fitted, y).annotators.sort("annotator")
        assert table["recall"].to_list() == pytest.approx(recall, abs=0.06)
        verdicts = ["reliable", "reliable", "misses-classes", "adds-classes", "random", "constant"]
        assert table["verdict"].to_list() == verdicts


def test_a_rare_class_borrows_skill_from_the_others():
    truth = truth_of(500, (0.4, 0.3, 0.3, 0.02))
    y = multi_label_annotators(
        truth, [0.95, 0.9, 0.3, 0.3], [0.005, 0.005, 0.3, 0.3], random_state=0
    )
    with pytest.warns(CrowdfitWarning, match="Only the answers of '0' and '1' tell items apart"):
        model = MultiLabelAggregator().fit(y)
    assert f1_score(truth[:, 3], model.proba_[:, 3] > 0.5) > 0.85


def test_a_little_gold_finds_misses_that_annotators_share():
    rng, truth = np.random.default_rng(1), truth_of(1200)
    plain = truth & (rng.random(truth.shape) < 0.4)
    chances = np.where(plain, 0.95, np.where(truth, 0.2, 0.003))
    said = {f"a{k}": rng.random(truth.shape) < chances for k in range(3)}
    table = {who: list(gold_of(own, range(1200)).values()) for who, own in said.items()}
    y = Annotations.from_wide(pl.DataFrame(table), kind="multi-label")
    without, given = (MultiLabelAggregator().fit(y, g) for g in (None, gold_of(truth, range(50))))
    assert np.array_equal(given.proba_[:50], truth[:50])
    assert f1(truth[50:], given.proba_[50:]) > f1(truth[50:], without.proba_[50:]) + 0.1
    assert np.array_equal(given.predict_proba(y)[50:], given.proba_[50:])


@pytest.mark.parametrize("seed", range(4))
def test_random_answers_get_no_confidence(seed):
    rates = np.random.default_rng(seed).uniform(0.2, 0.5, 5)
    y = multi_label_annotators(truth_of(200), rates, rates, labels_per_item=3, random_state=seed)
    with pytest.warns(CrowdfitWarning, match="chance"):
        model = MultiLabelAggregator().fit(y)
    assert model.consensus_["confidence"].max() < 0.25
    assert "reliable" not in crowdfit.audit(model, y).annotators["verdict"]


def test_one_class_at_chance_is_named():
    recall, false_alarm = np.tile([[0.9, 0.9, 0.3], [0.02, 0.02, 0.3]], (4, 1, 1)).swapaxes(0, 1)
    y = multi_label_annotators(truth_of(400, [0.3] * 3), recall, false_alarm, random_state=0)
    with pytest.warns(CrowdfitWarning, match="chance on '2',"):
        model = MultiLabelAggregator().fit(y)
    assert model.proba_[:, 2] == pytest.approx(0.3, abs=0.03)


def test_single_answers_are_kept_and_flagged():
    y = multi_label_annotators(truth_of(300), [0.9] * 3, labels_per_item=1, random_state=0)
    with pytest.warns(CrowdfitWarning, match="No item has answers from two"):
        assert np.array_equal(MultiLabelAggregator().fit(y).proba_ > 0.5, named(y))


def test_repeats_count_once_and_a_batch_may_lack_classes():
    y = multi_label_annotators(truth_of(100), [0.8] * 3, classes=list("abcde"), random_state=0)
    model = MultiLabelAggregator().fit(y)
    twice = Annotations.from_frame(pl.concat([y.to_frame()] * 2), kind=y.kind, repeats="all")
    assert MultiLabelAggregator().fit(twice).proba_ == pytest.approx(model.proba_, abs=0.01)
    assert model.predict([["B", "b", "b", "b"], ["[]"] * 4]).tolist() == ["b", ""]
    assert model.predict([["[]"] * 3]).tolist() == [""]
    with pytest.raises(crowdfit.InputError, match="'z' are not among"):
        model.predict([["z"] * 3])


def test_agreement_of_each_class_is_that_of_its_yes_or_no():
    y = multi_label_annotators(truth_of(80, [0.4, 0.2]), [0.8] * 5, 0.1, random_state=0)
    keep = np.random.default_rng(0).random(y.n_labels) < 0.6
    frame = y.to_frame().filter(keep)
    measured = crowdfit.agreement(Annotations.from_frame(frame, kind=y.kind))
    for column in range(2):
        alone = crowdfit.agreement(frame.with_columns(label=named(y)[keep, column].astype(int)))
        alpha = measured.per_class_alpha[str(column)]
        assert alpha.value == pytest.approx(alone.headline.value)
        assert (alpha.low, alpha.high) == pytest.approx(
            (alone.headline.low, alone.headline.high), abs=0.04
        )
        assert measured.per_class["agreement"][column] == pytest.approx(
            alone.per_class["agreement"][1]
        )
    whole = crowdfit.agreement(frame.with_columns(label=votes_of(y).values[keep]))
    assert measured.raw.value == pytest.approx(whole.raw.value)


def test_pooled_figures_of_one_class_are_the_usual_ones():
    y = multi_label_annotators(truth_of(60, [0.3]), [0.8] * 3, 0.1, random_state=0)
    measured, usual = crowdfit.agreement(y), crowdfit.agreement(named(y).reshape(60, 3).astype(int))
    for name in ("headline", "fleiss_kappa", "gwet"):
        assert getattr(measured, name).value == pytest.approx(getattr(usual, name).value)


def test_scores_match_scikit_learn():
    truth, predicted = truth_of(200), truth_of(200, seed=1)
    scores = score_sets(truth, predicted)
    for average in ("micro", "macro"):
        assert scores[f"f1_{average}"] == pytest.approx(f1_score(truth, predicted, average=average))


def test_the_classifier_learns_through_misses():
    X = np.random.default_rng(0).normal(size=(800, 4))
    truth = np.c_[X[:, 0] > 0.3, X[:, 1] * X[:, 2] > 0.2, X[:, 3] > 1]
    rates = [0.9, 0.8, 0.7, 0.3], [0.02, 0.02, 0.02, 0.3]
    y = multi_label_annotators(truth[:500], *rates, labels_per_item=2, random_state=0)
    model = MultiLabelClassifier(random_state=0).fit(X[:500], y)
    assert f1(truth[500:], model.predict_proba(X[500:])) > 0.82
    assert (
        f1(truth[:500], model.proba_) > f1(truth[:500], MultiLabelAggregator().fit(y).proba_) + 0.04
    )
    assert np.abs(model.predict_proba(X[500:]).mean(axis=0) - truth[500:].mean(axis=0)).max() < 0.06


POINTS = np.random.default_rng(0).normal(size=(150, 3))
SIGNS = multi_label_annotators(POINTS > 0, [0.8] * 5, 0.1, classes=list("abc"), random_state=0)


@pytest.fixture(scope="module")
def of_signs():
    return MultiLabelClassifier(random_state=0).fit(POINTS, SIGNS)


def test_the_score_of_answers_is_their_log_likelihood(of_signs):
    rates, said = of_signs._rule.rates, named(SIGNS).reshape(150, 5, 3)
    if_present, if_absent = (
        np.where(said, rate[:5], 1 - rate[:5]).prod(axis=1)
        for rate in (rates.recall, rates.false_alarm)
    )
    proba = of_signs.predict_proba(POINTS)
    expected = np.log(proba * if_present + (1 - proba) * if_absent).sum() / SIGNS.n_labels
    assert of_signs.score(POINTS, SIGNS) == pytest.approx(expected)
    assert of_signs.score(POINTS, SIGNS.to_frame()) == pytest.approx(expected)
    assert of_signs.score(POINTS[::-1], SIGNS) < expected - 0.2


def test_the_score_of_true_classes_is_the_micro_f1(of_signs):
    truth = POINTS > 0.3
    lists = [np.array(list("abc"))[row].tolist() for row in truth]
    expected = f1(truth, of_signs.predict_proba(POINTS))
    texts = ["|".join(row) for row in lists]
    for spelled in (truth, truth.astype(int), lists, pl.Series(lists), texts, np.array(texts)):
        assert of_signs.score(POINTS, spelled) == pytest.approx(expected)
    assert of_signs.score(POINTS, of_signs.predict(POINTS)) == 1
    with pytest.warns(CrowdfitWarning, match="classes that no annotator used"):
        assert of_signs.score(POINTS, [f"{text}|d" for text in texts]) < expected
    with pytest.raises(crowdfit.InputError, match="150 rows of features and 3 true"):
        of_signs.score(POINTS, texts[:3])


def test_scikit_learn_splits_and_searches_without_gold():
    model = MultiLabelClassifier(random_state=0)
    scores = cross_val_score(model, POINTS, SIGNS, cv=2, error_score="raise")
    search = GridSearchCV(model, {"random_state": [0]}, cv=2).fit(POINTS, SIGNS)
    assert search.best_score_ == pytest.approx(scores.mean())


def test_each_newcomer_of_a_batch_counts(of_signs):
    frame = SIGNS.to_frame().with_columns(pl.col("annotator") + 10)
    for X in (POINTS, None):
        known, new = (of_signs.predict_consensus(X, y) for y in (SIGNS, frame))
        assert np.abs(known - new).mean() < 0.02


def test_the_classifier_says_when_features_are_noise():
    y = multi_label_annotators(truth_of(200), [0.9] * 3, random_state=0)
    X = np.random.default_rng(1).normal(size=(300, 5))
    with pytest.warns(CrowdfitWarning, match="features tell nothing"):
        model = MultiLabelClassifier(random_state=0).fit(X[:200], y)
    assert model.predict_proba(X[200:]).std(axis=0).max() < 0.05


def test_a_team_that_never_meets_a_class_is_not_taken_to_miss_it():
    rng = np.random.default_rng(0)
    truth = rng.random((300, 3)) < np.repeat([[0.02, 0.3, 0.3], [0.98, 0.3, 0.3]], 150, axis=0)
    named = rng.random((300, 3, 3)) < np.where(truth[:, None], 0.85, 0.05)
    rows = [
        (item, 3 * (item // 150) + member, np.array(list("abc"))[named[item, member]].tolist())
        for item, member in np.ndindex(300, 3)
    ]
    frame = pl.DataFrame(rows, ["item", "annotator", "label"], orient="row")
    assert np.mean((crowdfit.MultiLabelAggregator().fit(frame).proba_ > 0.5) == truth) > 0.95


@pytest.mark.parametrize("method", ["auto", "majority"])
def test_constant_annotators_who_outvote_the_rest_are_named(method):
    answers = [["a|b", "a|b", own] for own in ["a", "b|c", "[]", "a|b"] * 20]
    with pytest.warns(CrowdfitWarning, match="annotators '0' and '1' each give one answer"):
        model = MultiLabelAggregator(method).fit(answers)
    table = crowdfit.audit(model, answers).annotators
    assert sorted(table.filter(verdict="constant")["annotator"]) == [0, 1]


def test_gold_that_holds_only_corrections_does_no_harm():
    truth = truth_of(1500)
    y = multi_label_annotators(
        truth, [0.8] * 8, 0.05, classes=list("abcde"), labels_per_item=3, random_state=0
    )
    blind = MultiLabelAggregator().fit(y).proba_ > 0.5
    wrong = np.flatnonzero((blind != truth).any(axis=1))[:40].tolist()
    gold = {item: np.array(list("abcde"))[truth[item]].tolist() for item in wrong}
    found = MultiLabelAggregator().fit(y, gold).proba_ > 0.5
    assert f1_score(truth, found, average="micro") >= f1_score(truth, blind, average="micro")
