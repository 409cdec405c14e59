"""Annotators who were given different mixes of classes are not taken for biased."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import crowdfit
from crowdfit import Annotations, AutoAggregator, CrowdfitWarning, DawidSkene
from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._copies.teams import team_evidence

N_ITEMS = 2000


def answers(truth, n_annotators, rng):
    """Everyone is right 85% of the time."""
    return (truth[:, None] ^ (rng.random((len(truth), n_annotators)) > 0.85)).astype(float)


def some(each, n_annotators, rng):
    return rng.random((N_ITEMS, n_annotators)).argsort(axis=1) < each


def clinics(shares, each=3, supervisor=False):
    rng = np.random.default_rng(0)
    second = np.arange(N_ITEMS)[:, None] % 2 == 1
    truth = rng.random(N_ITEMS) < np.where(second[:, 0], *shares)
    chosen = some(each, 5, rng)
    asked = np.hstack([chosen & second, chosen & ~second, np.full((N_ITEMS, 1), supervisor)])
    cells = np.where(asked, answers(truth, 11, rng), np.nan)
    return truth, Annotations.from_wide(cells[:, asked.any(axis=0)])


@pytest.mark.parametrize(
    ("shares", "each", "supervisor"),
    [((0.05, 0.9), 3, False), ((0.1, 0.4), 3, False), ((0.05, 0.9), 2, True)],
)
def test_the_default_beats_the_vote_and_judges_each_team_fairly(shares, each, supervisor, tmp_path):
    truth, y = clinics(shares, each, supervisor)
    model = AutoAggregator().fit(y)
    assert np.mean(model.labels_ == truth) >= np.mean(y.vote_counts().argmax(axis=1) == truth)
    assert not model.warnings_
    assert any("work in teams" in why for why in model._summary()["auto"]["why"])
    annotators = crowdfit.audit(model, y).annotators
    assert annotators["accuracy"].to_numpy() == pytest.approx(0.85, abs=0.05)
    assert set(annotators["verdict"]) == {"reliable"}
    model.save(tmp_path / "model")
    assert crowdfit.load(tmp_path / "model").predict_proba(y) == pytest.approx(model.proba_)


@pytest.mark.parametrize("learner", ["EMClassifier", "MALFC"])
def test_a_classifier_with_weak_features_beats_the_vote_too(learner, tmp_path):
    truth, y = clinics((0.05, 0.9))
    features = np.random.default_rng(1).normal(size=(N_ITEMS, 2)) + truth[:, None]
    model = getattr(crowdfit, learner)().fit(features, y)
    model.save(tmp_path / "model")
    again = crowdfit.load(tmp_path / "model").predict_consensus(features, y).argmax(axis=1)
    vote = np.mean(y.vote_counts().argmax(axis=1) == truth)
    assert min(np.mean(model.labels_ == truth), np.mean(again == truth)) > vote
    assert set(crowdfit.audit(model, y, features).annotators["verdict"]) == {"reliable"}


def test_a_small_team_is_not_lost_in_a_large_crowd():
    rng = np.random.default_rng(0)
    small = np.arange(20_000) < 100
    truth = rng.random(len(small)) < np.where(small, 0.9, 0.05)
    asked = small[:, None] == (np.arange(6) < 3)
    asked[~small & (rng.random(len(small)) < 0.5)] = False
    cells = np.where(asked, answers(truth, 6, rng), np.nan)
    others = np.where(~asked.any(axis=1)[:, None], answers(truth, 3, rng), np.nan)
    model = AutoAggregator().fit(np.hstack([cells, others]))
    assert np.mean(model.labels_[small] == truth[small]) > 0.85


@pytest.mark.parametrize("method", [AutoAggregator, DawidSkene])
@pytest.mark.parametrize(("size", "shared"), [(5, 0), (60, 0), (5, 0.02)])
@pytest.mark.filterwarnings("ignore:The annotators work in teams")
def test_a_team_of_lopsided_guessers_is_not_reliable(method, size, shared):
    rng = np.random.default_rng(0)
    second, both = np.arange(N_ITEMS)[:, None] % 2 == 1, rng.random((N_ITEMS, 1)) < shared
    cells = [answers(rng.random(N_ITEMS) < 0.5, size, rng), rng.random((N_ITEMS, size)) < 0.8]
    asked = [some(3, size, rng) & (side | both) for side in (~second, second)]
    y = Annotations.from_wide(np.where(np.hstack(asked), np.hstack(cells), np.nan))
    model = method().fit(y)
    with pytest.warns(CrowdfitWarning, match="work apart from the others"):
        reliable = crowdfit.audit(model, y).annotators.sort("annotator")["verdict"] == "reliable"
    assert reliable[:size].mean() > 0.9
    assert not reliable[size:].any()


def test_an_update_does_not_take_a_new_team_with_other_items_for_liars():
    truth, y = clinics((0.9, 0.05))
    first, second = (
        Annotations.from_frame(y.to_frame().filter(pl.col("item") % 2 == side)) for side in (0, 1)
    )
    model = AutoAggregator().fit(first).partial_fit(second)
    assert np.mean(model.labels_ == truth[1::2]) > 0.92


def test_the_check_of_an_update_tells_newcomers_apart():
    model = AutoAggregator().fit(clinics((0.5, 0.5))[1])
    guesses = np.random.default_rng(0).integers(2, size=(300, 4))
    with pytest.warns(CrowdfitWarning, match="no more often than chance"):
        model.partial_fit(pl.DataFrame(guesses, schema=list("wxyz")).pipe(long_of))


def long_of(wide):
    return wide.with_row_index("item", N_ITEMS).unpivot(
        index="item", variable_name="annotator", value_name="label"
    )


def test_a_saved_model_keeps_the_constants_for_teams_that_it_was_fitted_with(monkeypatch, tmp_path):
    y = clinics((0.1, 0.7))[1]
    with monkeypatch.context() as earlier:
        retuned = partial(Tuning, most_mix_correlation=0.002, team_correlation=0.001)
        earlier.setattr("crowdfit._aggregate.default.estimator.Tuning", retuned)
        (model := AutoAggregator().fit(y)).save(tmp_path / "model")
    assert np.abs(AutoAggregator().fit(y).proba_ - model.proba_).max() > 0.05
    assert crowdfit.load(tmp_path / "model").predict_proba(y) == pytest.approx(model.proba_)


def test_a_published_model_warns_of_teams():
    with pytest.warns(CrowdfitWarning) as caught:
        DawidSkene().fit(clinics((0.05, 0.9))[1])
    assert any("work in teams" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("reviewers", [1, 2, 3])
def test_reviewers_of_flagged_items_are_no_team(reviewers):
    rng = np.random.default_rng(0)
    cells = answers(rng.random(N_ITEMS) < 0.1, 14, rng)
    first = some(1, 10, rng)
    flagged = cells[:, :10][first] == 1
    asked = np.hstack([first, some(reviewers, 4, rng) & flagged[:, None]])
    assert team_evidence(Annotations.from_wide(np.where(asked, cells, np.nan))) == 0


def test_teams_with_like_items_need_no_mix():
    assert team_evidence(clinics((0.3, 0.3))[1]) == 0
