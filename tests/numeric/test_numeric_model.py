"""The consensus of numbers, against closed forms and simulated crowds."""

import warnings
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import crowdfit
from crowdfit import Annotations, CrowdfitWarning, InputError, NumericAggregator
from crowdfit._aggregate.numeric.estimator import rule_of
from crowdfit._aggregate.numeric.rule import METHODS
from crowdfit._annotators.gaussian import weigh
from crowdfit._annotators.gaussian_fit import fit_crowd, summarize_labels
from crowdfit._annotators.variances import variance_prior
from crowdfit._em.number_blocks import ItemPrior, LocalNumberBlocks
from crowdfit.simulate import numeric_annotators

RNG = np.random.default_rng(0)
TRUTH = RNG.normal(50, 15, 600)
NOISE, BIAS = RNG.uniform(1, 9, 15), np.linspace(-6, 6, 15)
Y = numeric_annotators(TRUTH, NOISE, BIAS, labels_per_item=4, random_state=1)
TABLE = TRUTH[:100, None] + RNG.normal([-2, 0, 0, 1, 1], [2, 2, 3, 3, 5], (100, 5))


def rmse(model, truth=TRUTH):
    return np.sqrt(np.mean((model.labels_ - truth) ** 2))


def coverage(model, truth=TRUTH):
    low, high = model.intervals_.T
    return np.mean(((low <= truth) & (truth <= high))[low < high])


def changed(y, **columns):
    return Annotations.from_frame(y.to_frame().with_columns(**columns), kind="numeric")


def test_it_recovers_the_annotators_and_beats_the_mean():
    model = NumericAggregator().fit(Y)
    assert model.bias_ == pytest.approx(BIAS, abs=1.5)
    assert model.noise_ == pytest.approx(NOISE, abs=1)
    best = np.sqrt(np.mean(1 / np.bincount(Y.item_codes, NOISE[Y.annotator_codes] ** -2)))
    assert rmse(model) < 1.08 * best < rmse(NumericAggregator("mean").fit(Y))
    assert model.consensus_.columns == ["item", "label", "low", "high", "votes"]
    assert not model.warnings_


@pytest.mark.parametrize(("n_annotators", "per_item"), [(30, 5), (30, 2), (300, 3), (4, None)])
def test_intervals_cover(n_annotators, per_item):
    covered = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        bias, noise = rng.normal(0, 3, n_annotators), rng.uniform(2, 8, n_annotators)
        crowd = {"labels_per_item": per_item, "random_state": rng}
        y = numeric_annotators(TRUTH, noise, bias - bias.mean(), **crowd)
        covered.append(coverage(NumericAggregator().fit(y)))
    assert 0.93 <= np.mean(covered) <= 0.97


def test_intervals_allow_for_teams_that_never_meet():
    rng = np.random.default_rng(0)
    bias, team = rng.normal(0, 6, (60, 2)), np.arange(600) % 60
    table = np.full((600, 60, 2), np.nan)
    table[np.arange(600), team] = TRUTH[:, None] + rng.normal(bias[team] - bias.mean(), 1)
    assert coverage(NumericAggregator().fit(table.reshape(600, -1))) > 0.88


def test_the_mean_and_the_median_are_plain():
    table = np.where(TABLE > 75, np.nan, TABLE)[TRUTH[:100] < 70]
    assert NumericAggregator("mean").fit_predict(table) == pytest.approx(np.nanmean(table, 1))
    assert NumericAggregator("median").fit_predict(table) == pytest.approx(np.nanmedian(table, 1))


def test_the_gaussian_consensus_is_the_joint_posterior_mean():
    y = Y[:40]
    model = NumericAggregator("gaussian").fit(y)
    crowd, noise = rule_of(model).crowd, model.noise_[y.annotator_codes]
    design = np.hstack([np.eye(40)[y.item_codes], np.eye(15)[y.annotator_codes]]) / noise[:, None]
    prior = np.diag([0] * 40 + [1 / (crowd.bias_spread * crowd.unit**2)] * 15)
    labels = y.to_frame()["label"].to_numpy() / noise
    exact = np.linalg.solve(design.T @ design + prior, design.T @ labels)
    assert np.append(model.labels_, model.bias_) == pytest.approx(exact, abs=1e-6)


def test_the_variance_prior_is_recovered():
    rng = np.random.default_rng(0)
    variances = 2 * 8 / rng.chisquare(8, 20_000) * rng.chisquare(10, 20_000) / 10
    assert variance_prior(variances, np.full(20_000, 10.0)) == pytest.approx((8, 2), rel=0.06)


def test_a_prior_on_items_is_weighed_and_shows_the_noise_of_lone_labels():
    y = numeric_annotators(TRUTH, [2, 8], [3, -3], labels_per_item=1, random_state=0)
    prior = ItemPrior(TRUTH + np.random.default_rng(1).normal(0, 2, 600), np.full(600, 4.0))
    blocks = LocalNumberBlocks(y, prior)
    crowd = fit_crowd(blocks, blocks.total(summarize_labels)).parameters
    noise, bias = np.sqrt(crowd.variance) * crowd.unit, crowd.bias * crowd.unit
    assert np.append(noise, bias) == pytest.approx([2, 8, 3, -3], abs=0.8)
    share = (4 / (4 + noise**2))[y.annotator_codes]
    labels = y.to_frame()["label"].to_numpy() - bias[y.annotator_codes]
    posterior = weigh(replace(crowd, robust=False), blocks.blocks[0]).mean * crowd.unit
    assert posterior == pytest.approx(share * labels + (1 - share) * prior.mean)


def test_the_size_of_blocks_does_not_matter():
    whole, parts = LocalNumberBlocks(Y), LocalNumberBlocks(Y, block_labels=300)
    fits = [
        fit_crowd(blocks, blocks.total(summarize_labels)).parameters for blocks in (whole, parts)
    ]
    assert len(parts.blocks) > 5
    assert fits[0].variance == pytest.approx(fits[1].variance, rel=1e-8)


@pytest.mark.parametrize("typo", [700, -50, 1e9, 1e140])
@pytest.mark.parametrize("n_annotators", [2, 3, 5])
def test_one_mistyped_number_does_not_carry_an_item(typo, n_annotators):
    table = TABLE[:, :n_annotators].copy()
    clean = NumericAggregator().fit(table)
    table[7, 0] = typo
    model = NumericAggregator().fit(table)
    assert abs(model.labels_[7] - TRUTH[7]) < 6
    assert np.delete(model.labels_ - clean.labels_, 7) == pytest.approx(0, abs=0.3)


def test_a_typo_that_cannot_be_told_gets_a_wide_interval():
    table = TABLE[:, :2].copy()
    table[0], table[1] = [27, 72], [np.nan, 5000]
    intervals = NumericAggregator().fit(table).intervals_
    assert intervals[0, 0] < 27 < 72 < intervals[0, 1]
    assert intervals[1, 0] < 50


def test_annotators_who_never_vary_or_who_copy_do_not_capture_it():
    assert (
        rmse(NumericAggregator().fit(np.c_[TABLE[:, :2], np.full((100, 3), 50.1)]), TRUTH[:100])
        < 2.5
    )
    with pytest.warns(CrowdfitWarning, match="may be copies"):
        model = NumericAggregator().fit(np.c_[TABLE, TABLE[:, 4], TABLE[:, 4]])
    assert rmse(model, TRUTH[:100]) < 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("factor", "offset"), [(1e-140, 0), (1e140, 0), (-1.8, 32), (1, 1e6)])
def test_the_unit_does_not_matter(method, factor, offset):
    table = TABLE.copy()
    table[3, 1] = 600
    gold = dict(enumerate(TRUTH[:20] + 4))
    base = NumericAggregator(method).fit(table, gold)
    gold = {item: value * factor + offset for item, value in gold.items()}
    model = NumericAggregator(method).fit(table * factor + offset, gold)
    assert (model.labels_ - offset) / factor == pytest.approx(base.labels_, abs=1e-5)
    assert np.sort((model.intervals_ - offset) / factor) == pytest.approx(base.intervals_, abs=1e-5)


def test_renaming_does_not_move_it():
    model = NumericAggregator().fit(
        changed(Y, item=-pl.col("item"), annotator=-pl.col("annotator"))
    )
    assert model.labels_[::-1] == pytest.approx(NumericAggregator().fit(Y).labels_, abs=1e-7)


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1, 10), (0.5, 0), (2.54, -20)])
def test_gold_corrects_what_all_share(factor, offset):
    y = changed(Y, label=pl.col("label") * factor + offset)
    model = NumericAggregator().fit(y, dict(enumerate(TRUTH[:40])))
    assert model.labels_[:40].tolist() == TRUTH[:40].tolist()
    assert rmse(model) < 1.1 * rmse(NumericAggregator().fit(Y))
    assert 0.92 < coverage(model) < 0.985


def test_a_typo_in_gold_and_gold_of_one_value_mislead_no_other_item():
    with pytest.warns(CrowdfitWarning, match="On 1 item, gold is far"):
        model = NumericAggregator().fit(Y, dict(enumerate(TRUTH[:30])) | {0: 5000})
    assert np.abs(model.labels_ - TRUTH)[1:].mean() < 2
    controls = dict.fromkeys(np.flatnonzero(abs(TRUTH - 30) < 1.5).tolist(), 30)
    assert rmse(NumericAggregator().fit(Y, controls)) < 2.5


def test_gold_tells_two_annotators_apart():
    y = numeric_annotators(TRUTH[:200], [1, 10], random_state=0)
    assert rmse(NumericAggregator().fit(y, dict(enumerate(TRUTH[:40]))), TRUTH[:200]) < 2.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("table", "warning"),
    [
        (TABLE[:, :1], "never overlap"),
        (np.where(np.eye(5)[np.arange(100) % 5], TABLE, np.nan), "never overlap"),
        ([[3.0]], "never overlap"),
        (np.full((20, 3), 0.1), "never differ"),
        (np.zeros((20, 3)), "never differ"),
        (np.tile(TABLE[:, :1], 3), "never differ"),
        (np.random.default_rng(0).uniform(0, 100, (200, 4)), "share nothing"),
        ([[1.0, 2.0]], "too few to tell"),
    ],
)
def test_labels_that_show_nothing_are_warned_of(method, table, warning, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", CrowdfitWarning)
        model = NumericAggregator(method).fit(table)
        if method == "auto":
            crowdfit.write_report(crowdfit.audit(model, table), tmp_path / "report.html")
    assert any(warning in text for text in model.warnings_)
    low, high = model.intervals_.T
    assert np.all((low <= model.labels_) & (model.labels_ <= high))
    if warning != "never differ":
        assert np.min(high - low) > np.nanstd(table)


def test_new_batches_and_model_files(tmp_path):
    model = NumericAggregator().fit(Y, dict(enumerate(TRUTH[:20] + 5)))
    model.save(tmp_path / "model")
    loaded = crowdfit.load(tmp_path / "model")
    assert loaded.consensus_.equals(model.consensus_)
    assert loaded.predict(Y[20:]) == pytest.approx(model.labels_[20:], rel=1e-12)
    with pytest.warns(CrowdfitWarning, match="knows none"):
        wider = loaded.predict_interval(changed(Y, annotator=pl.col("annotator") + 100))
    assert np.mean(np.diff(wider)) > 1.2 * np.mean(np.diff(model.intervals_))
    assert np.mean((wider[:, 0] < TRUTH + 5) & (wider[:, 1] > TRUTH + 5)) > 0.9


def test_an_item_without_labels_has_no_value():
    table = np.vstack([TABLE, np.full(5, np.nan)])
    for method in METHODS:
        assert NumericAggregator(method).fit(table).consensus_.row(-1) == (100, None, None, None, 0)


def test_a_method_of_another_kind_names_those_that_fit():
    with pytest.raises(InputError, match="auto, mean, median, gaussian"):
        crowdfit.DawidSkene().fit(Y)
    with pytest.raises(InputError, match=r"takes numeric labels.*dawid-skene"):
        NumericAggregator().fit(Annotations.from_wide([["a", "b"]]))
    with pytest.raises(InputError, match="method must be one of"):
        NumericAggregator("mode").fit(Y)


def test_many_biased_passers_by_do_not_set_the_level():
    bias = np.append(np.zeros(20), np.full(180, 5.0))
    y = numeric_annotators(TRUTH, np.full(200, 2), bias, labels_per_item=4, tail=1, random_state=0)
    off = [
        np.mean(NumericAggregator(method).fit_predict(y) - TRUTH) for method in ("auto", "gaussian")
    ]
    assert 0 < off[0] < 0.75 * off[1]


def test_honest_disagreement_is_not_taken_for_typos():
    rng = np.random.default_rng(0)
    sizes = rng.lognormal(3, 1.2, 600)
    rates = np.where(rng.random(600) < 0.8, 0, rng.uniform(0.3, 1, 600))
    for truth, table in (
        (sizes, sizes[:, None] * rng.normal(1, 0.2, (600, 2))),
        (100 * rates, 100.0 * (rng.random((600, 5)) < rates[:, None])),
    ):
        auto, mean = (rmse(NumericAggregator(method).fit(table), truth) for method in METHODS[:2])
        assert auto < 1.03 * mean


def test_a_typo_is_found_among_labels_that_otherwise_agree_exactly():
    table = np.tile(TRUTH[:30, None].round(), 3)
    table[4, 1] *= 10
    with pytest.warns(CrowdfitWarning, match="very same numbers"):
        assert NumericAggregator().fit_predict(table) == pytest.approx(table[:, 0], abs=0.1)


def behind_the_mean(table, truth):
    return rmse(NumericAggregator().fit(table), truth) / np.std(table.mean(axis=1) - truth)


def test_a_rare_count_is_no_outlier():
    rng = np.random.default_rng(0)
    rates = rng.beta(0.1, 2, 300)
    assert behind_the_mean(1.0 * (rng.random((300, 7)) < rates[:, None]), rates) < 1.03


def test_a_few_huge_items_do_not_decide_the_weights():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        sizes = rng.lognormal(0, 3, 200)
        assert behind_the_mean(sizes[:, None] * rng.lognormal(0, 0.1, (200, 3)), sizes) < 1.03


def test_annotators_who_share_their_errors_do_not_vouch_for_each_other():
    errors = np.random.default_rng(1).normal(0, 8, (600, 5))
    errors[:, 1] = errors[:, 0] + errors[:, 1] / 10
    assert behind_the_mean(TRUTH[:, None] + errors, TRUTH) < 1.03


def sharing_errors(unit=1):
    """Four annotators who err together, and a last one who is nearer the truth."""
    rng = np.random.default_rng(0)
    table = TRUTH[:, None] + rng.normal(0, [3, 3, 3, 3, 6], (600, 5))
    table[:, :4] += rng.normal(0, 20, (600, 1))
    return Annotations.from_wide(unit * table, kind="numeric"), dict(enumerate(TRUTH[:100]))


@pytest.mark.parametrize("unit", [1, 10])
def test_gold_gives_the_weight_to_one_who_does_not_share_the_others_errors(unit):
    y, gold = sharing_errors(unit)
    model = NumericAggregator().fit(y, gold)
    low, high = model.intervals_[100:].T
    assert np.std((model.labels_ - TRUTH)[100:]) < 7
    assert 0.91 < np.mean((low < TRUTH[100:]) & (TRUTH[100:] < high)) < 0.99


@pytest.mark.parametrize("method", ["auto", "mean"])
def test_verdicts_and_ranks_agree_with_ample_gold(method):
    y, gold = sharing_errors()
    table = crowdfit.audit(NumericAggregator(method).fit(y, gold), y, gold=gold).annotators
    assert table.select("annotator", "verdict").row(0) == (4, "reliable")
    assert table["correlation"][0] > 0.85
    np.testing.assert_allclose(table["noise"], [6, 20, 20, 20, 20], rtol=0.25)


def test_several_items_that_typos_carried_do_not_bend_the_line_to_gold():
    table = TABLE[:, :3].copy()
    table[:4, :2] *= 10
    with pytest.warns(CrowdfitWarning, match="On 4 items, gold is far"):
        model = NumericAggregator().fit(table, dict(enumerate(TRUTH[:50])))
    assert rmse(model, TRUTH[:100]) < 1.5


def test_gold_for_the_largest_errors_alone_is_no_slope():
    truth = np.random.default_rng(0).normal(size=2000)
    y = crowdfit.simulate.numeric_annotators(truth, [0.7] * 8, labels_per_item=3, random_state=1)
    blind = NumericAggregator().fit(y).labels_
    worst = np.argsort(-np.abs(blind - truth))[:15].tolist()
    found = NumericAggregator().fit(y, dict(zip(worst, truth[worst], strict=True))).labels_
    assert np.mean((found - truth) ** 2) <= np.mean((blind - truth) ** 2)


def reviewed(chosen_by, harshness=0.0):
    """Five annotators share out the items, and three reviewers rate the highest 30% again."""
    rng = np.random.default_rng(0)
    truth, rows = rng.normal(50, 15, 2000), np.arange(2000)
    table = truth[:, None] + rng.normal(0, 10, (2000, 8)) - harshness * (np.arange(8) >= 5)
    first, table[:, :5] = table[rows, rows % 5], np.nan
    table[rows, rows % 5] = first
    key = {"label": first, "truth": truth}[chosen_by]
    table[key < np.quantile(key, 0.7), 5:] = np.nan
    return table, truth


@pytest.mark.parametrize("chosen_by", ["label", "truth"])
def test_reviewers_of_highly_rated_items_are_not_taken_to_be_harsh(chosen_by):
    table, truth = reviewed(chosen_by)
    model, mean = (NumericAggregator(method).fit(table) for method in ("auto", "mean"))
    assert rmse(model, truth) < 1.03 * rmse(mean, truth)
    assert coverage(model, truth) > 0.93
    for fitted in (model, mean):
        assert crowdfit.audit(fitted, table).annotators["bias"].abs().max() < 2


def test_reviewers_who_are_harsh_are_still_found():
    bias = NumericAggregator().fit(reviewed("label", harshness=10)[0]).bias_
    assert bias[:5].mean() - bias[5:].mean() == pytest.approx(10, abs=2)


def test_repeats_that_count_as_independent_labels_are_warned_of():
    frame = Y.to_frame()
    again = frame.filter(pl.col("annotator") < 3).with_columns(pl.col("label") + 0.1)
    y = Annotations.from_frame(pl.concat([frame, again]), kind="numeric", repeats="all")
    with pytest.warns(CrowdfitWarning, match="repeats on an item"):
        NumericAggregator().fit(y)
