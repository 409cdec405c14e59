"""Plans for numbers, comparisons and multi-label answers."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import crowdfit
from crowdfit import plan, simulate
from crowdfit._labels.annotations import keep_labels
from crowdfit._plan.outlook import outlook_of
from crowdfit._plan.plan import make_plan
from crowdfit._plan.pool import make_pool
from crowdfit._rank.gain import expected_gain

pytestmark = pytest.mark.filterwarnings("ignore:The budget is")
KEYS = ["item", "annotator"]


def planned_and_forecast(model, y, budget):
    rng = np.random.default_rng(0)
    made = make_plan(model, y, make_pool(y, None, None, None, None), budget, rng)
    return made.table(), outlook_of(made, rng).curve


def test_numbers_go_to_precise_annotators_and_the_error_falls_as_forecast():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 5, 800)
    full = simulate.numeric_annotators(truth, [0.5, 0.5, 0.7, 2, 2, 4], [0] * 6, random_state=0)
    y = keep_labels(full, rng.random((800, 6)).argsort(axis=1).ravel() < 2)
    table, curve = planned_and_forecast(crowdfit.NumericAggregator("gaussian").fit(y), y, 300)
    assert (table["annotator"] < 3).mean() > 0.95
    assert table.join(y.to_frame(), on=KEYS).is_empty()
    more = pl.concat([y.to_frame(), full.to_frame().join(table, on=KEYS, how="semi")])
    after = crowdfit.NumericAggregator("gaussian").fit(more).labels_
    assert curve[300] == pytest.approx(np.sqrt(np.mean((after - truth) ** 2)), rel=0.2)
    assert curve[300] < 0.6 * curve[0]


def test_someone_who_always_gives_one_number_is_not_taken_for_precise():
    rng = np.random.default_rng(0)
    wide = rng.normal(0, 3, (300, 1)) + rng.normal(size=(300, 5))
    wide[:, 4] = 1
    wide[rng.random(wide.shape) < 0.3] = np.nan
    y = crowdfit.Annotations.from_wide(wide, kind="numeric")
    table = plan(crowdfit.NumericAggregator().fit(y), y, budget=60, items=["new"], gold={0: 1.0})
    assert "4" not in table["annotator"].cast(str)
    assert "new" in table["item"][:5]
    assert "0" not in table["item"]


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    left, who = rng.integers(20, size=900), rng.integers(6, size=900)
    right = (left + rng.integers(1, 20, 900)) % 20
    wins = rng.random(900) < expit((left - right) * np.where(who == 5, 0, 0.4))
    frame = {"annotator": who, "left": left, "right": right, "label": np.where(wins, left, right)}
    return crowdfit.Preferences.from_frame(pl.DataFrame(frame))


@pytest.fixture(scope="module")
def ranker(pairs):
    return crowdfit.AutoRanker().fit(pairs)


def unordered(table):
    return [(*sorted(row[:2]), row[2]) for row in table.select("left", "right", "annotator").rows()]


def test_close_pairs_go_to_attentive_annotators_who_have_not_seen_them(ranker, pairs):
    table, curve = planned_and_forecast(ranker, pairs, 60)
    assert table.columns == ["item", "annotator", "gain", "left", "right"]
    assert len(set(unordered(table)) - set(unordered(pairs.to_frame()))) == 60
    assert (table["annotator"] == 5).sum() <= 2
    assert (table["left"] - table["right"]).abs().mean() < 4
    leads = ranker.scores_[table["left"]] > ranker.scores_[table["right"]]
    assert 0.25 < leads.mean() < 0.75
    assert curve[60] > curve[0]
    best = [table[name].to_numpy()[:1] for name in ("left", "right", "annotator")]
    assert table["gain"][0] == pytest.approx(expected_gain(ranker, *best)[0])


def test_pairs_keep_to_candidates_and_gold_and_take_in_new_items(ranker, pairs):
    candidates = pl.DataFrame({"item": [*range(10), 99], "annotator": 0})
    table = plan(ranker, pairs, budget=500, candidates=candidates, gold={0: 0.0, 1: 1.0, 2: 2.0})
    assert set(table["annotator"]) == {0}
    assert {99} <= {*table["left"], *table["right"]} <= set(candidates["item"])
    assert 99 in table.select("left", "right").row(0)
    assert all(max(pair[:2]) > 2 for pair in unordered(table))


def test_the_review_of_pairs_asks_several_people_who_have_not_seen_the_pair(ranker, pairs):
    review = crowdfit.audit(ranker, pairs).review.drop_nulls("ask_next")
    asked = unordered(review.rename({"ask_next": "annotator"}))
    assert not set(asked) & set(unordered(pairs.to_frame()))
    assert review["ask_next"].value_counts()["count"].max() < 0.5 * len(review)


@pytest.mark.parametrize("method", ["auto", "majority"])
def test_multi_label_answers_are_bought_where_they_mend_most(method):
    rng = np.random.default_rng(0)
    truth, slips = rng.random((500, 1, 3)) < 0.3, np.array([0.03, 0.05, 0.08, 0.15, 0.4])
    ticked = truth ^ (rng.random((500, 5, 3)) < slips[:, None])
    wide = [["|".join(np.array([*"abc"])[row]) or "[]" for row in item] for item in ticked]
    full = crowdfit.Annotations.from_wide(wide, kind="multi-label")
    y = keep_labels(full, rng.random((500, 5)).argsort(axis=1).ravel() < 2)
    table, curve = planned_and_forecast(crowdfit.MultiLabelAggregator(method).fit(y), y, 200)
    assert table.join(y.to_frame(), on=KEYS).is_empty()
    assert (table["annotator"] == 4).mean() < 0.05

    def exact_match(bought):
        kept = np.isin(np.arange(2500), y.item_codes * 5 + y.annotator_codes)
        kept[bought] = True
        proba = crowdfit.MultiLabelAggregator().fit(keep_labels(full, kept)).proba_
        return ((proba > 0.5) == truth[:, 0]).all(axis=1).mean()

    planned = exact_match((table["item"] * 5 + table["annotator"]).to_numpy())
    assert planned > exact_match(rng.choice(2500, 333, replace=False)) + 0.03
    assert curve[200] == pytest.approx(planned, abs=0.08)


def crowd_of_numbers():
    truth, noise = np.random.default_rng(0).normal(0, 5, 600), [1, 1, 1.1, 1.1, 1.2, 1.2, 6]
    y = simulate.numeric_annotators(truth, noise, [0] * 7, labels_per_item=3, random_state=0)
    return crowdfit.NumericAggregator().fit(y), y


def crowd_of_tags():
    truth, recall = np.random.default_rng(0).random((600, 4)) < 0.3, [0.9] * 6 + [0.3]
    y = simulate.multi_label_annotators(truth, recall, 0.04, labels_per_item=3, random_state=0)
    return crowdfit.MultiLabelAggregator().fit(y), y


@pytest.mark.parametrize("crowd", [crowd_of_numbers, crowd_of_tags])
def test_ask_next_names_several_reliable_people_who_have_not_seen_the_item(crowd, tmp_path):
    model, y = crowd()
    audit = crowdfit.audit(model, y)
    asked = audit.review[:100].select("item", annotator="ask_next")
    assert set(asked["annotator"]) <= set(range(6))
    assert asked.join(y.to_frame(), on=KEYS).is_empty()
    assert asked["annotator"].value_counts()["count"].max() < 40
    crowdfit.write_report(audit, tmp_path / "report.html")
    assert "Ask next" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("crowd", [crowd_of_numbers, crowd_of_tags])
def test_the_audit_remembers_the_gold_of_the_fit(crowd):
    model, y = crowd()
    gold = {item: label or [] for item, label in enumerate(model.labels_[:60])}
    model.fit(y, gold)
    told, untold = crowdfit.audit(model, y, gold=gold), crowdfit.audit(model, y)
    assert untold.annotators["gold_labels"].sum() == 180
    assert untold.annotators.equals(told.annotators)
    assert untold.review.equals(told.review)
