import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

import crowdfit
from crowdfit import Annotations, CrowdfitWarning, InputError, simulate
from crowdfit._checks.gold_sample import GoldSample, gold_sample
from crowdfit._estimate.classes import class_shares, consensus_accuracy
from crowdfit._estimate.cross_fit import fit_without_gold
from crowdfit._estimate.intervals import Corrected, regress, share_interval
from crowdfit._estimate.item_values import Moments
from crowdfit._estimate.numbers import true_mean
from crowdfit._labels.annotations import keep_labels
from crowdfit._labels.scales.sets import set_texts


@pytest.fixture(scope="module")
def blind(misled):
    return fit_without_gold(misled[0]).proba_


def gold_at(truth, rows, **columns):
    return pl.DataFrame({"item": rows, "label": truth[rows], **columns})


def holds(interval, value):
    return (interval.low - 1e-12 <= value) & (value <= interval.high + 1e-12)


@pytest.mark.parametrize(("n_items", "n_gold"), [(2000, 200), (2000, 30), (250, 200)])
def test_gold_alone_covers_by_enumeration(n_items, n_gold):
    rows, rest = np.arange(n_gold), np.arange(n_gold, n_items)
    sample = GoldSample(rows, np.full(n_gold, len(rest) / n_gold), len(rest), rows, False)
    found = np.arange(n_gold + 1)
    truth = (rows[:, None] < found).astype(float)
    correct, residuals = regress(truth, sample.weights, np.zeros_like(truth))
    corrected = Corrected(Moments.of(correct(np.zeros((len(rest), len(found))))), residuals)
    interval = share_interval(corrected, found, sample)
    coverage = [
        hypergeom.pmf(found, n_items, total, n_gold) @ holds(interval, total / n_items)
        for total in np.round(np.array([0, 0.004, 0.01, 0.02, 0.1, 0.5, 0.99]) * n_items)
    ]
    assert min(coverage) > 0.91
    assert np.mean(coverage) > 0.95
    half = (interval.high - interval.low)[n_gold // 2] / 2
    assert half == pytest.approx(0.98 * np.sqrt(1 / n_gold - 1 / n_items), rel=0.2)


def test_residuals_are_those_of_leaving_each_item_out():
    rng = np.random.default_rng(0)
    truth, others = rng.random((12, 1)), rng.random((20, 1))
    residuals = regress(truth, np.ones(12), np.zeros((12, 1)), others[:12])[1]
    inputs, kept = np.column_stack([np.ones(12), others[:12]]), np.arange(12) != 3
    gram = inputs[kept].T @ inputs[kept] + np.diag([0, 3.0])
    expected = truth[3] - inputs[3] @ np.linalg.solve(gram, inputs[kept].T @ truth[kept])
    assert residuals[3] == pytest.approx(expected)


@pytest.mark.parametrize("model", ["misled", "reversed", "noise"])
def test_shares_hold_however_wrong_the_model_is(misled, blind, model):
    (y, truth), rng = misled, np.random.default_rng(1)
    proba = {"misled": blind, "reversed": blind[:, ::-1], "noise": rng.permutation(blind)}[model]
    shares, covered, widths, doubted = np.bincount(truth) / len(truth), [], [], 0
    for _ in range(100):
        known = y.with_gold(gold_at(truth, rng.choice(len(y), 150, replace=False)))
        sample = gold_sample(known)
        interval = class_shares(known, sample, proba)
        covered.append(holds(interval, shares))
        widths.append(interval.high - interval.low)
        doubted += bool(sample.fault)
    assert np.mean(covered, axis=0).min() >= 0.92
    assert doubted <= 1
    alone = 2 * 1.96 * np.sqrt(shares * (1 - shares) * 0.9 / 150)
    assert np.mean(widths, axis=0).sum() < alone.sum()


def test_unequal_probabilities_are_used(misled, blind):
    y, truth = misled
    # The truth itself sets the chances, so nothing but the weights can undo them.
    chance = np.where(truth == 1, 0.3, 0.06)
    rows = np.flatnonzero(np.random.default_rng(5).random(len(y)) < chance)
    gold = gold_at(truth, rows, probability=chance[rows])
    table = crowdfit.estimate(y, gold)
    share = table.filter(quantity="share", of="1").row(0, named=True)
    assert share["low"] < np.mean(truth == 1) < share["high"] < np.mean(truth[rows] == 1)
    labels = y.to_frame().filter(annotator=0)
    skill = table.filter(quantity="annotator_accuracy", of="0").row(0, named=True)
    assert skill["low"] < np.mean(labels["label"].to_numpy() == truth) < skill["high"]
    assert crowdfit.estimate(y.with_gold(gold.to_pandas())).equals(table)


def test_a_fit_is_not_graded_by_gold_that_it_saw(misled, blind):
    y, truth = misled
    known = y.with_gold(gold_at(truth, np.arange(0, len(y), 10)))
    guesses = np.random.default_rng(0).integers(3, size=len(y))

    class Memoriser:
        def __init__(self, labels):
            self.classes_, gold = labels.classes, labels.gold_codes
            self.proba_ = np.eye(3)[np.where(gold >= 0, gold, guesses)]

    delivered = Memoriser(known).proba_
    interval = consensus_accuracy(known, gold_sample(known), blind, delivered, Memoriser)
    assert holds(interval, np.mean(delivered.argmax(axis=1) == truth))
    assert interval.high < 0.55


@pytest.mark.parametrize(
    ("pick", "why"),
    [("queue", "harder"), ("surest", "easier"), ("class", "all of it is '0'"), ("test", "test")],
)
def test_hand_picked_gold_gives_no_interval(misled, blind, pick, why):
    y, truth = misled
    order = np.argsort(blind.max(axis=1), kind="stable")
    picks = {"queue": order[:10], "surest": order[-100:], "class": np.flatnonzero(truth == 0)[:60]}
    if pick == "test":
        y = keep_labels(y, (y.item_codes < 20) | ((y.item_codes + y.annotator_codes) % 5 < 3))
    with pytest.warns(CrowdfitWarning, match=f"hand-picked.*{why}"):
        table = crowdfit.estimate(y, gold_at(truth, picks.get(pick, np.arange(20))))
    assert table["low"].count() == table["high"].count() == 0 == table["estimate"].null_count()


@pytest.mark.parametrize(("start", "why"), [(0, "first items"), (750, "last items")])
def test_a_stated_draw_must_reach_all_the_items(misled, start, why):
    y, truth = misled
    rows = start + np.arange(0, 750, 5)
    assert why in gold_sample(y.with_gold(gold_at(truth, rows, probability=0.2))).fault
    assert gold_sample(y.with_gold(gold_at(truth, rows))).fault is None


def test_gold_is_checked_against_some_items_and_stands_for_all(misled, blind, monkeypatch):
    y, truth = misled
    fair = y.with_gold(gold_at(truth, np.arange(0, len(y), 10), probability=0.1))
    whole = gold_sample(fair)
    monkeypatch.setattr("crowdfit._checks.gold_sample._MOST_COMPARED_LABELS", y.n_labels // 5)
    assert (sample := gold_sample(fair)).fault is None
    assert (sample.n_rest, sample.weights.tolist()) == (whole.n_rest, whole.weights.tolist())
    assert gold_sample(y.with_gold(gold_at(truth, np.argsort(blind.max(axis=1))[:50]))).harder


def test_small_random_samples_are_seldom_doubted(misled):
    (y, truth), rng = misled, np.random.default_rng(0)
    draws = [rng.choice(len(y), 12, replace=False) for _ in range(60)]
    assert not any(gold_sample(y.with_gold(gold_at(truth, rows))).fault for rows in draws)


def test_other_gold_beside_a_sample_speaks_only_for_itself(misled, blind):
    y, truth = misled
    hard = np.argsort(blind.max(axis=1))[:100]
    rows = np.setdiff1d(np.arange(0, len(y), 10), hard)
    both = y.with_gold(gold_at(truth, hard)).with_gold(gold_at(truth, rows, probability=0.1))
    sample = gold_sample(both)
    assert sample.fault is None
    assert sample.rows.tolist() == rows.tolist()
    assert holds(class_shares(both, sample, blind), np.bincount(truth) / len(y)).all()


def test_gold_for_every_item_is_exact(misled):
    y, truth = misled
    table = crowdfit.estimate(y, dict(enumerate(truth))).head(4)
    for column in ("estimate", "low", "high"):
        assert table[column].to_list() == pytest.approx([*np.bincount(truth) / len(y), 1])


def test_the_mean_holds_under_a_shared_bias_and_a_long_tail():
    rng = np.random.default_rng(0)
    truth = rng.lognormal(size=1000)
    y = Annotations.from_wide(
        (0.5 * truth + 3)[:, None] + rng.normal(0, 0.4, (1000, 3)), kind="numeric"
    )
    values, covered, widths = fit_without_gold(y).labels_, [], []
    for _ in range(100):
        known = y.with_gold(gold_at(truth, rng.choice(1000, 80, replace=False)))
        interval = true_mean(known, gold_sample(known), values)
        covered.append(holds(interval, truth.mean()))
        widths.append(interval.high - interval.low)
    assert np.mean(covered) >= 0.92
    assert np.mean(widths) < 0.6 * 2 * 1.96 * truth.std() / np.sqrt(80)
    assert crowdfit.estimate(known).rows() == [
        ("mean", None, *map(pytest.approx, np.ravel(interval)))
    ]


@pytest.mark.parametrize("none", ["[]", ""])
def test_multi_label_shares_hold_when_everyone_misses_the_same_cases(none):
    rng, names = np.random.default_rng(0), np.array(["a", "b", "c"])
    truth = rng.random((600, 3)) < [0.5, 0.3, 0.1]
    seen = truth & (rng.random(truth.shape) < 0.6)

    def cells(named):
        return ["|".join(names[row]) or none for row in named]

    answers = [cells(seen ^ (rng.random(seen.shape) < 0.05)) for _ in range(3)]
    frame = pl.DataFrame({"item": [*range(600)] * 3, "annotator": np.repeat(range(3), 600)})
    frame = frame.with_columns(label=np.concatenate(answers))
    y = Annotations.from_frame(frame, kind="multi-label", none=none)
    gold = gold_at(np.array(cells(truth)), rng.choice(600, 150, replace=False), probability=0.25)
    right = np.mean(crowdfit.MultiLabelAggregator().fit(y, gold).labels_ == set_texts(names, truth))
    table, real = crowdfit.estimate(y, gold), np.append(truth.mean(axis=0), right)
    assert table["of"].to_list() == ["a", "b", "c", None]
    assert np.all((table["low"].to_numpy() <= real) & (real <= table["high"].to_numpy()))
    assert table["low"][0] > seen[:, 0].mean()


def test_what_cannot_be_estimated_says_so(misled):
    y, truth = misled
    with pytest.raises(InputError, match="need gold"):
        crowdfit.estimate(y)
    with pytest.warns(CrowdfitWarning, match="only 2 sampled items"):
        crowdfit.estimate(y, {0: truth[0], 1: truth[1]})
    with pytest.warns(CrowdfitWarning) as warned:
        table = crowdfit.estimate(y, gold_at(truth, np.arange(50), probability=0.0))
    assert "rounded" in str(warned[0].message)
    assert table["low"].count() == 0


def judges(accuracies, n_items=900):
    truth = np.arange(n_items) % 3
    y = simulate.confusion_annotators(truth, accuracies, random_state=0)
    return y, truth, gold_at(truth, np.arange(0, n_items, 7))


def test_a_panel_is_as_good_as_all_on_the_other_items():
    y, truth, gold = judges([0.5, 0.93, 0.5, 0.93, 0.5, 0.93, 0.5, 0.93, 0.5])
    chosen = crowdfit.panel(y, gold)
    assert 3 <= len(chosen.annotators) <= 4
    assert {*chosen.annotators} <= {1, 3, 5, 7}
    kept = y.to_frame().filter(pl.col("annotator").is_in(chosen.annotators))
    few, everyone = (
        np.mean(crowdfit.AutoAggregator().fit_predict(one) == truth) for one in (kept, y)
    )
    assert few > everyone - 0.015
    assert chosen.low <= few - everyone <= chosen.high


def test_everyone_is_kept_where_each_one_counts():
    y, _, gold = judges([0.75] * 3)
    assert crowdfit.panel(y, gold).annotators == [0, 1, 2]


def test_a_few_busy_annotators_in_a_crowd_are_no_panel():
    y, _, gold = judges([0.8] * 12)
    crowd = keep_labels(y, (y.annotator_codes < 2) | ((y.item_codes + y.annotator_codes) % 2 == 0))
    with pytest.raises(InputError, match="label the same items"):
        crowdfit.panel(crowd, gold)


def test_costs_choose_the_cheapest_panel():
    y, _, gold = judges([1.0, 0.97, 0.97, 0.97, 0.6])
    assert crowdfit.panel(y, gold).annotators == [0]
    chosen = crowdfit.panel(y, gold, costs=dict(enumerate([50, 1, 1, 1, 2])))
    assert sorted(chosen.annotators) == [1, 2, 3]
    assert (chosen.cost, chosen.cost_of_all) == (3, 55)
    with pytest.raises(InputError, match="no number of 0 or more for '1', '4'"):
        crowdfit.panel(y, gold, costs={0: 1, 1: "dear", 2: 1, 3: 1})


def test_luck_on_the_gold_is_not_taken_for_skill():
    y, _, gold = judges([0.4] * 40, 420)
    chosen = crowdfit.panel(y, gold)
    best = crowdfit.audit(crowdfit.MajorityVote().fit(y, gold), y).annotators["gold_accuracy"].max()
    assert chosen.tried["accuracy"][0] < best - 0.05
    assert len(chosen.annotators) > 10


def test_gold_finds_the_one_good_judge_whom_four_with_shared_errors_outvote():
    rng = np.random.default_rng(1)
    truth, shared = rng.integers(5, size=1000), rng.normal(0, 1.2, 1000)
    errors = [*(shared + rng.normal(0, 0.5, (4, 1000))), rng.normal(0, 0.6, 1000)]
    y = Annotations.from_wide(np.rint(truth + errors).clip(0, 4).astype(int).T)
    gold = gold_at(truth, np.arange(200))
    with pytest.warns(CrowdfitWarning, match="the annotator '4' alone is right on"):
        crowdfit.estimate(y, gold)
    chosen = crowdfit.panel(y, gold)
    assert chosen.annotators == [4]
    assert chosen.low > 0.05
