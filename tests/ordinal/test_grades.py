import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import norm
from sklearn.metrics import cohen_kappa_score

import crowdfit
from crowdfit import Annotations, AutoAggregator, simulate
from crowdfit._aggregate.default.ordinal import towards_bell
from crowdfit._annotators.ordinal import OrdinalTuning, _climb
from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator

TRUTH = np.random.default_rng(0).integers(1, 8, 300)


@pytest.fixture(scope="module")
def panel():
    bias, noise = [0, 0, 0, -1.2, 1.2, 0], [0.5, 0.5, 0.7, 0.4, 0.4, 2]
    y = simulate.ordinal_annotators(TRUTH, noise, bias, random_state=0)
    y = simulate.add_spammers(y, TRUTH, 1, random_state=1)
    return y, AutoAggregator().fit(y)


def verdicts(model, y):
    return crowdfit.audit(model, y).annotators.sort("annotator")["verdict"].to_list()


def test_newton_finds_the_optimum_that_a_general_optimiser_does():
    rng = np.random.default_rng(0)
    terms, counts = rng.normal(size=(3, 6, 4)), rng.poisson(3, (2, 6, 4)).astype(float)
    mean, precision = np.array([1.0, 0, 0]), np.array([2.0, 1, 3])
    found = _climb(counts, terms, np.full((2, 3), 3.0), mean, precision, OrdinalTuning())

    def logs(weights):
        return log_softmax(np.tensordot(weights, terms, 1), axis=1)

    best = minimize(lambda w: (w - mean) ** 2 @ precision / 2 - np.sum(counts[1] * logs(w)), mean)
    assert found[1] == pytest.approx(np.exp(logs(best.x)), abs=1e-3)


def test_the_order_beats_the_median_and_the_same_labels_as_classes(panel):
    y, model = panel
    error = np.abs(model.labels_ - TRUTH).mean()
    median = np.median(y.classes[y.label_codes].reshape(len(y), -1), axis=1)
    assert error < 0.7 * np.abs(median - TRUTH).mean()
    few = simulate.ordinal_annotators(
        TRUTH, [0.8] * 30, np.linspace(-1, 1, 30), labels_per_item=3, random_state=0
    )
    ordered, blind = (AutoAggregator().fit(each).labels_ for each in (few, few.to_frame()))
    assert np.abs(ordered - TRUTH).mean() < 0.9 * np.abs(blind - TRUTH).mean()


@pytest.mark.parametrize("method", ["auto", "majority"])
def test_bias_is_told_apart_from_noise(panel, method):
    y, _ = panel
    result = crowdfit.audit(make_estimator(AGGREGATE_METHODS, method).fit(y), y)
    table = result.annotators.sort("annotator")
    assert table["verdict"].to_list() == [*["reliable"] * 3, "harsh", "lenient", "weak", "random"]
    labels = y.classes[y.label_codes].reshape(len(y), -1) - TRUTH[:, None]
    assert table["bias"].to_numpy() == pytest.approx(labels.mean(axis=0), abs=0.15)
    assert table["noise"].to_numpy() == pytest.approx(labels.std(axis=0), abs=0.2)
    assert "below the consensus" in table["reason"][3]


def test_nobody_is_reliable_on_noise():
    table = np.random.default_rng(0).integers(5, size=(200, 4))
    y = Annotations.from_wide(table, kind="ordinal")
    assert verdicts(AutoAggregator().fit(y), y) == ["random"] * 4


def test_an_upside_down_scale_is_named():
    y = simulate.ordinal_annotators(TRUTH, [0.6] * 4, random_state=0)
    table = y.label_codes.reshape(len(y), -1) * [1, 1, 1, -1] + [0, 0, 0, 6]
    y = Annotations.from_wide(table, kind="ordinal")
    model = AutoAggregator().fit(y)
    assert verdicts(model, y) == [*["reliable"] * 3, "swaps-classes"]
    assert np.mean(model.labels_ + 1 == TRUTH) > 0.8


def test_gold_corrects_a_bias_that_all_share():
    y = simulate.ordinal_annotators(TRUTH, [0.5] * 4, -1, random_state=0)
    y = y.with_gold(dict(enumerate(TRUTH[:100].tolist())))
    model = AutoAggregator().fit(y)
    assert np.abs(model.labels_ - TRUTH)[100:].mean() < 0.35
    assert verdicts(model, y) == ["harsh"] * 4


def test_the_queue_and_the_report_suit_grades(panel, tmp_path):
    result = crowdfit.audit(panel[1], panel[0])
    assert result.review["expected_error"].is_sorted(descending=True)
    assert "grades far apart" in result.review["reason"]
    crowdfit.write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "2 annotators are steadily harsh or lenient" in page
    assert page.count("<circle") == 7


@pytest.mark.parametrize("method", [name for name in AGGREGATE_METHODS if name != "auto"])
def test_other_methods_take_grades_as_classes(panel, method):
    y = panel[0][:60]
    ordered, blind = (
        make_estimator(AGGREGATE_METHODS, method, seed=0).fit(each) for each in (y, y.to_frame())
    )
    assert ordered.consensus_.drop("expected").equals(blind.consensus_)


def test_scores_match_scikit_learn(panel):
    y, model = panel
    scores = crowdfit.evaluate(TRUTH, model.proba_, y.classes, kind="ordinal")
    assert scores["mae"] == pytest.approx(np.abs(model.labels_ - TRUTH).mean())
    kappa = cohen_kappa_score(TRUTH, model.labels_, weights="quadratic")
    assert scores["kappa_quadratic"] == pytest.approx(kappa)


def test_compare_ranks_by_the_size_of_errors(panel):
    gold, methods = dict(enumerate(TRUTH.tolist())), ["majority", "auto"]
    result = crowdfit.compare(panel[0], methods, gold=gold, metric="mae", splits=2)
    assert result.summary["method"].to_list() == ["auto", "majority"]
    assert result.summary["mae"].is_sorted()
    assert "distance" in crowdfit.compare(panel[0], "majority", splits=1).summary.columns


def test_the_default_classifier_uses_the_order():
    pytest.importorskip("torch")
    truth, bias = TRUTH[:200], np.linspace(-1, 1, 20)
    X = pl.DataFrame({"x": truth + np.random.default_rng(1).normal(0, 1.5, len(truth))})
    y = simulate.ordinal_annotators(truth, [0.8] * 20, bias, labels_per_item=3, random_state=0)
    ordered, blind = (
        crowdfit.AutoClassifier(random_state=0).fit(X, each) for each in (y, y.to_frame())
    )
    assert np.abs(ordered.labels_ - truth).mean() < 0.9 * np.abs(blind.labels_ - truth).mean()
    assert "expected" in ordered.consensus_.columns


def test_a_split_between_far_grades_favours_those_between():
    given = np.array([0.4, 0.2, 0.4])
    expected = given**0.4 * norm.pdf([0, 1, 2], 1, np.sqrt(0.8 + 1 / 12)) ** 0.6
    split, peaked = towards_bell(np.array([given, [0.02, 0.1, 0.88]]), 0.6)
    assert split == pytest.approx(expected / expected.sum())
    assert (split.argmax(), peaked.argmax()) == (1, 2)


def test_a_saved_model_keeps_its_own_constants(panel, tmp_path, monkeypatch):
    y, model = panel
    model.save(tmp_path / "model.crowdfit")
    monkeypatch.setattr("crowdfit._aggregate.default.ordinal._BELL_SHARE", 0)
    monkeypatch.setattr(OrdinalTuning.__init__, "__defaults__", ())
    assert np.array_equal(
        crowdfit.load(tmp_path / "model.crowdfit").predict_proba(y), model.predict_proba(y)
    )


def test_gold_shows_a_bias_that_most_annotators_share():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 5, 600)
    grades = truth[:, None] + [1, 1, 1, 1, 0] + rng.normal(0, 0.4, (600, 5))
    y = crowdfit.Annotations.from_wide(grades.round().clip(0, 6).astype(int), kind="ordinal")
    gold = dict(enumerate(truth[:40].tolist()))
    table = crowdfit.audit(crowdfit.MajorityVote().fit(y, gold), y).annotators
    assert table["annotator"][0] == 4
    assert table["bias"].to_list() == pytest.approx([0, 1, 1, 1, 1], abs=0.2)
    assert table["verdict"].to_list() == ["reliable"] + ["lenient"] * 4


def test_scores_read_as_grades_are_warned_of():
    rng = np.random.default_rng(0)
    scores = (rng.uniform(0, 60, (80, 1)) + rng.normal(0, 3, (80, 3))).round()
    with pytest.warns(crowdfit.CrowdfitWarning, match="kind='numeric'"):
        crowdfit.MajorityVote().fit(crowdfit.Annotations.from_wide(scores, kind="ordinal"))


def graded(truth, n_annotators):
    noise = np.random.default_rng(1).normal(0, 0.6, (len(truth), n_annotators))
    return np.clip(np.rint(truth[:, None] + noise), 1, 7)


def behind_the_median(table, truth):
    labels = AutoAggregator().fit(Annotations.from_wide(table, kind="ordinal")).labels_
    return np.abs(labels - truth).mean() / np.abs(np.nanmedian(table, axis=1) - truth).mean()


def test_a_team_with_the_milder_cases_is_not_taken_for_harsh():
    table = graded(truth := np.sort(TRUTH), 6)
    table[:150, 3:] = table[150:, :3] = np.nan
    assert behind_the_median(table, truth) < 1.1


@pytest.mark.parametrize("n_reviewers", [1, 2])
def test_reviewers_of_highly_graded_items_do_not_shift_the_scale(n_reviewers):
    truth = np.clip(np.rint(np.random.default_rng(0).normal(4, 1.2, 2000)), 1, 7)
    table = graded(truth, 3 + n_reviewers)
    table[:, :3][np.arange(2000)[:, None] % 3 != np.arange(3)] = np.nan
    table[np.nanmax(table[:, :3], axis=1) < 5, 3:] = np.nan
    assert behind_the_median(table, truth) < 1.06
    y = Annotations.from_wide(table, kind="ordinal")
    annotators = crowdfit.audit(AutoAggregator().fit(y), y).annotators
    assert set(annotators["verdict"]) == {"reliable"}
    assert annotators["bias"].abs().max() < 0.2


def test_someone_who_always_gives_the_top_grade_does_not_make_the_others_harsh():
    table = np.column_stack([graded(TRUTH, 2), np.full(len(TRUTH), 7)])
    y = Annotations.from_wide(table, kind="ordinal")
    assert verdicts(AutoAggregator().fit(y), y) == ["reliable", "reliable", "one-class"]
    assert behind_the_median(table, TRUTH) < 1


def test_annotators_with_a_few_labels_each_are_not_told_apart_by_luck():
    truth = np.tile(TRUTH, 2)
    table = graded(truth, 450)
    table[np.random.default_rng(0).random(table.shape).argsort(axis=1) > 2] = np.nan
    assert behind_the_median(table, truth) < 1.1


def test_gold_shows_which_of_two_raters_has_the_scale_upside_down():
    truth = np.arange(100) % 5 + 1
    y = crowdfit.Annotations.from_wide(np.column_stack([truth, 6 - truth]), kind="ordinal")
    y = y.with_gold(dict(enumerate(truth[:40])))
    table = crowdfit.audit(crowdfit.MajorityVote().fit(y), y).annotators
    assert table.select("annotator", "verdict").rows() == [(0, "reliable"), (1, "swaps-classes")]
