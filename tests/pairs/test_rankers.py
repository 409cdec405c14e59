import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.stats import kendalltau
from sklearn.linear_model import LogisticRegression

import crowdfit
from crowdfit import AutoRanker, BradleyTerry, CrowdfitWarning, InputError, Preferences
from crowdfit._core.arrays import object_array
from crowdfit._rank.annotators import answers
from crowdfit._rank.base import gap_variances
from crowdfit._rank.gain import expected_gain
from crowdfit.simulate import pairwise_annotators

TRUTH = np.linspace(-1.5, 1.5, 12)
both = pytest.mark.parametrize("method", [AutoRanker, BradleyTerry])


def crowd(reliability=(1, 1, 1, 1), n=1500, seed=0, **habits):
    return pairwise_annotators(TRUTH, reliability, n, random_state=seed, **habits)


def tau(model):
    return kendalltau(model.scores_, TRUTH)[0]


def design(pairs):
    frame = pairs.to_frame()
    signs = np.eye(len(pairs))[frame["left"]] - np.eye(len(pairs))[frame["right"]]
    left_won = (frame["label"] == frame["left"].cast(pl.String)).to_numpy()
    return signs, np.where(frame["label"] == "tie", 0.5, left_won)


def verdicts(model, pairs):
    return crowdfit.audit(model, pairs).annotators.sort("annotator")["verdict"].to_list()


@pytest.mark.parametrize(("n_items", "n", "scale"), [(12, 900, None), (40, 700, 1.5)])
def test_bradley_terry_is_scikit_learns_logistic_regression(n_items, n, scale):
    pairs = pairwise_annotators(np.linspace(-1, 1, n_items), [1], n, tie_rate=0.2, random_state=0)
    signs, share = design(pairs)
    oracle = LogisticRegression(C=(scale or 1e4) ** 2, fit_intercept=False, tol=1e-12, max_iter=999)
    oracle.fit(np.vstack([signs, signs]), [1] * n + [0] * n, np.concatenate([share, 1 - share]))
    scores = BradleyTerry(prior_scale=scale).fit(pairs).scores_
    assert scores == pytest.approx(oracle.coef_[0], abs=1e-5)


def test_bradley_terry_intervals_invert_the_information():
    model = BradleyTerry().fit(pairs := crowd())
    signs, _ = design(pairs)
    chance = 1 / (1 + np.exp(-signs @ model.scores_))
    covariance = np.linalg.pinv(signs.T * chance * (1 - chance) @ signs, rtol=1e-9)
    reach = model.intervals_[:, 1] - model.scores_
    assert reach == pytest.approx(1.959964 * np.sqrt(np.diag(covariance)), rel=1e-3)


def test_the_default_maximises_its_posterior_given_its_annotators():
    pairs = crowd([1, 2, 0, -1, 1], side_bias=[0, 1, 0, 0, -1], tie_rate=0.2)
    model, (signs, share) = AutoRanker(tol=1e-6).fit(pairs), design(pairs)
    who = pairs.to_frame()["annotator"].to_numpy()
    ties = (2 * model.tie_rate_ / (1 - model.tie_rate_))[who]

    def cost(scores):
        odds = model.reliability_[who] * (signs @ scores) + model.side_bias_[who]
        fit = (share - 0.5) * odds - np.log(2 * np.cosh(odds / 2) + ties)
        return model._prior_precision * scores @ scores / 2 - fit.sum()

    assert model.scores_ == pytest.approx(minimize(cost, np.zeros(12)).x, abs=1e-4)


def test_the_outcomes_moments_match_enumeration():
    weights, outcomes = np.array([np.exp(0.4), 0.7, np.exp(-0.4)]), np.array([0.5, 0, -0.5])
    mean = np.average(outcomes, weights=weights)
    variance = np.average((outcomes - mean) ** 2, weights=weights)
    assert answers(np.array(0.8), 0.7) == pytest.approx((mean, variance, weights.sum()))


def test_each_kind_of_annotator_is_found_and_discounted():
    reliability, bias = [1, 1, 1, 1, 0, 0, -1, 1], [0, 0, 0, 0, 0, 4, 0, -1.5]
    pairs = crowd(reliability, 4000, side_bias=bias, tie_rate=[0.4, *[0] * 7])
    model = AutoRanker().fit(pairs)
    assert model.scores_ == pytest.approx(TRUTH, abs=0.35)
    assert np.delete(model.reliability_, 5) == pytest.approx(np.delete(reliability, 5), abs=0.25)
    assert model.side_bias_[5] > 2.5
    assert model.tie_rate_[:2] == pytest.approx([0.4, 0], abs=0.06)
    expected = ["reliable"] * 4 + ["random", "one-sided", "reversed", "one-sided"]
    assert verdicts(model, pairs) == expected
    assert verdicts(BradleyTerry().fit(pairs), pairs)[4:] == expected[4:]


@both
def test_intervals_cover(method):
    rng, hits = np.random.default_rng(0), []
    for _ in range(25):
        truth = rng.normal(size=40)
        model = method().fit(pairwise_annotators(truth, [1] * 5, 1500, random_state=rng))
        low, high = model.intervals_.T + truth.mean()
        hits += list((low < truth) & (truth < high))
    assert 0.92 < np.mean(hits) < 0.97


def test_drawn_variances_match_exact_ones(monkeypatch):
    pairs = pairwise_annotators(np.linspace(-2, 2, 300), [1] * 3, 2000, random_state=0)
    exact, rows = AutoRanker().fit(pairs), (np.arange(299), np.arange(1, 300))
    widths, gaps = np.diff(exact.intervals_), gap_variances(exact, *rows)
    monkeypatch.setattr("crowdfit._rank.covariance._MOST_DENSE_ITEMS", 0)
    drawn = AutoRanker().fit(pairs)
    assert np.diff(drawn.intervals_) == pytest.approx(widths, rel=0.06)
    assert np.median(gap_variances(drawn, *rows) / gaps) == pytest.approx(1, abs=0.03)


def test_copies_of_one_verdict_do_not_narrow_the_intervals_as_new_ones_would():
    once = crowd([1], 150).to_frame()
    copies = pl.concat([once.with_columns(annotator=pl.lit(judge)) for judge in range(9)])
    single, copied = (
        np.diff(AutoRanker().fit(frame).intervals_).mean() for frame in (once, copies)
    )
    assert copied > 0.6 * single  # independent verdicts would give a third


@both
def test_an_item_that_always_wins_is_first_and_finite(method, recwarn):
    wins = pl.DataFrame({"annotator": 0, "left": 99, "right": range(12), "label": "99"})
    model = method().fit(pl.concat([crowd().to_frame(), wins], how="vertical_relaxed"))
    assert model.ranks_[-1] == 1
    assert np.abs(model.intervals_).max() < 10
    assert any("never lose" in text for text in model.warnings_) == (method is BradleyTerry)


@both
def test_groups_that_never_meet_are_ranked_apart(method):
    other = pl.DataFrame(
        {
            "annotator": 0,
            "left": [20, 21] * 10,
            "right": [21, 20] * 10,
            "label": ["21"] * 19 + ["20"],
        }
    )
    frame = pl.concat([other, crowd().to_frame()], how="vertical_relaxed")
    with pytest.warns(CrowdfitWarning, match="2 groups that were never compared"):
        model = method().fit(frame)
    assert model.consensus_.tail(2).select("rank", "group").rows() == [(2, 2), (1, 2)]
    assert model.scores_[-2:].sum() == pytest.approx(0, abs=1e-9)
    found = crowdfit.audit(model, frame)
    assert len(found.neighbours) == 12
    assert found.review.row(0, named=True)["reason"] == "joins two groups"


@both
@pytest.mark.parametrize("habits", [{}, {"side_bias": 2}, {"tie_rate": 0.9}])
def test_coin_tosses_give_no_ranking(method, habits):
    pairs = crowd([0] * 6, 3000, **habits)
    with pytest.warns(CrowdfitWarning, match="no more order than coin tosses"):
        model = method().fit(pairs)
    assert model.intervals_[:, 0].max() <= model.intervals_[:, 1].min()
    found = crowdfit.audit(model, pairs)
    assert not found.neighbours["distinct"].any()
    assert "reliable" not in found.annotators["verdict"]


@both
@pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")
@pytest.mark.parametrize("labels", [["a"], ["tie"], ["tie"] * 50, ["a"] * 50, ["a", "b"]])
def test_the_smallest_inputs_give_finite_results(method, labels, tmp_path):
    frame = pl.DataFrame({"left": "a", "right": "b", "label": labels})
    model = method().fit(frame)
    assert np.isfinite(model.intervals_).all()
    assert model.ranks_.tolist() == ([1, 2] if set(labels) == {"a"} else [1, 1])
    crowdfit.write_report(crowdfit.audit(model, frame), tmp_path / "report.html")


def test_a_table_that_lists_the_winner_first_is_not_taken_for_side_bias():
    frame = crowd().to_frame().with_columns(pl.col("label").cast(pl.Int64))
    frame = frame.select(
        "annotator", winner="label", loser=pl.col("left") + pl.col("right") - pl.col("label")
    )
    with pytest.warns(CrowdfitWarning, match="One side wins every comparison"):
        model = AutoRanker().fit(frame)
    assert model.scores_ == pytest.approx(TRUTH, abs=0.4)
    assert set(verdicts(model, frame)) == {"reliable"}


@both
def test_a_ladder_on_which_only_near_equals_meet_keeps_its_order(method):
    truth = 0.3 * np.arange(60)
    frame = pairwise_annotators(truth, [1] * 5, 15_000, random_state=0).to_frame()
    model = method().fit(frame.filter((pl.col("left") - pl.col("right")).abs() <= 3))
    assert kendalltau(model.scores_, truth)[0] > 0.9
    assert np.ptp(model.scores_) == pytest.approx(np.ptp(truth), rel=0.25)


def test_fixed_sides_are_warned_of_and_still_ranked():
    frame = pl.DataFrame({"left": "new", "right": "old", "label": ["left"] * 140 + ["right"] * 60})
    with pytest.warns(CrowdfitWarning, match="hardly ever change sides"):
        model = AutoRanker().fit(frame)
    assert model.scores_ @ [1, -1] == pytest.approx(np.log(140 / 60), abs=0.05)


def test_a_shared_leaning_is_not_taken_for_merit():
    frame = pairwise_annotators(
        np.zeros(8), [1] * 5, 6000, side_bias=1.5, random_state=0
    ).to_frame()
    frame = frame.filter((pl.col("left") < pl.col("right")) | (pl.int_range(pl.len()) % 5 == 0))
    with pytest.warns(CrowdfitWarning, match="coin tosses"):
        assert np.ptp(AutoRanker().fit(frame).scores_) < 0.5


@pytest.mark.parametrize(
    "gold",
    [
        {0: 1.0, 3: 2.0, 8: 3.0, 11: 50.0},
        pl.DataFrame({"item": [0, 3, 8, 11], "rank": [4, 3, 2, 1]}),
        pl.DataFrame({"left": [0, 9, 2], "right": [11, 1, 10], "label": ["right", "9", "10"]}),
    ],
)
def test_gold_turns_a_reversed_majority_round(gold):
    pairs = crowd([-1, -1, -1, 1], 3000)
    assert tau(AutoRanker().fit(pairs)) < -0.8
    model = AutoRanker().fit(pairs, gold=gold)
    assert tau(model) > 0.8
    table = crowdfit.audit(model, pairs, gold=gold).annotators.sort("annotator")
    assert table["verdict"].to_list() == ["reversed"] * 3 + ["reliable"]
    assert (table["gold_accuracy"] > 0.5).to_list() == [False] * 3 + [True]


def test_a_large_opposition_is_warned_of():
    with pytest.warns(CrowdfitWarning, match="may be upside down"):
        AutoRanker().fit(crowd([1, 1, 1, -1, -1], 4000))


@both
@pytest.mark.parametrize(
    "gold", [{4: 3, 5: 2, 7: 1}, pl.DataFrame({"winner": [5, 4], "loser": [7, 5]})]
)
def test_the_ranking_follows_gold(method, gold):
    model = method().fit(crowd(), gold=gold)
    assert model.ranks_[4] < model.ranks_[5] < model.ranks_[7]
    assert model.ranks_[[0, 11]].tolist() == method().fit(crowd()).ranks_[[0, 11]].tolist()


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        (pl.DataFrame({"winner": [1, 2, 3], "loser": [2, 3, 1]}), "circle"),
        (pl.DataFrame({"item": [1, 1], "score": [1, 2]}), "different scores"),
        ({"x": 1}, "No gold matches"),
        ({1: "good"}, "not numbers"),
        ([1, 2], "table of item and score"),
    ],
)
def test_bad_gold(gold, message):
    with pytest.raises(InputError, match=message):
        crowd(n=100).with_gold(gold)


@both
def test_ids_and_row_order_do_not_matter(method):
    frame = crowd([1, 1, 0], side_bias=0.5).to_frame()
    renamed = frame.select(
        (-pl.col(name).cast(pl.Int64) + 50) for name in ("annotator", "left", "right", "label")
    )
    model, other = method().fit(frame), method().fit(renamed.reverse())
    assert other.intervals_[::-1] == pytest.approx(model.intervals_, abs=1e-6)


@both
def test_a_saved_model_predicts_as_the_fitted_one(method, tmp_path):
    pairs = crowd([1, 1, 1, -1])
    model = method().fit(pairs)
    model.save(tmp_path / "model")
    loaded = crowdfit.load(tmp_path / "model")
    assert loaded.consensus_.equals(model.consensus_)
    assert loaded.predict(pairs) == pytest.approx(model.scores_, abs=1e-3)
    backwards = pairs.to_frame().filter(annotator=3)
    sign = np.sign(loaded.predict(backwards) @ TRUTH)
    assert sign == (1 if method is AutoRanker else -1)
    assert loaded.predict(backwards.with_columns(annotator=pl.lit("new"))) @ TRUTH < 0
    assert loaded.consensus_.equals(model.consensus_)


def test_a_new_batch_of_the_same_pairs_is_audited_on_its_own_answers():
    model = AutoRanker().fit(crowd())
    later = pairwise_annotators(-TRUTH, [1] * 4, 1500, random_state=0)
    assert np.array_equal(later.labels_per_item(), crowd().labels_per_item())
    assert crowdfit.audit(model, later).ranking["item"][0] < 2


def test_gain_prefers_close_pairs_and_good_annotators():
    model = AutoRanker().fit(crowd([1, 1, 1, 0], 800))
    left, right = np.array([5, 5, 0]), np.array([6, 6, 11])
    good, guessing, settled = expected_gain(model, left, right, object_array([0, 3, 0]))
    assert 1 > good > 10 * max(guessing, settled)


def test_methods_refuse_the_other_container():
    with pytest.raises(InputError, match="AutoRanker"):
        crowdfit.DawidSkene().fit(crowd())
    with pytest.raises(InputError, match="takes pairwise labels"):
        AutoRanker().fit(crowdfit.Annotations.from_wide([[0, 1], [1, 1]]))
    with pytest.raises(InputError, match="Preferences"):
        crowdfit.Annotations.from_wide([[0, 1], [1, 1]], kind="pairwise")
    with pytest.raises(InputError, match="read_annotations"):
        Preferences.from_frame("labels.csv")


@pytest.mark.parametrize("n", [400, 4000])
def test_judges_who_never_err_give_a_finite_ranking_and_are_reliable(n):
    pairs = pairwise_annotators(1000 * TRUTH, [1, 1, 1, 0], n, random_state=0)
    model = AutoRanker().fit(pairs)
    assert model.converged_
    assert np.abs(model.intervals_).max() < 50
    assert tau(model) == pytest.approx(1)
    assert verdicts(model, pairs) == [*["reliable"] * 3, "random"]
    assert n < 4000 or crowdfit.audit(model, pairs).neighbours["distinct"].all()
