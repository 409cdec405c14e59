"""What no method can know: quality without overlap, blank items, lone votes and unused classes."""

import numpy as np
import pytest
from crowds import from_rows

from crowdfit import Annotations, AutoAggregator, CrowdfitWarning
from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator

LABELS = (np.arange(200) % 20 == 0).astype(int)
LONE_VOTES = [(item, item % 7, label) for item, label in enumerate(LABELS.tolist())]


@pytest.fixture(params=AGGREGATE_METHODS)
def model(request):
    return make_estimator(AGGREGATE_METHODS, request.param, seed=0)


def test_without_overlap_the_votes_are_kept_with_a_warning(model):
    y = from_rows(LONE_VOTES * 2, repeats="all")
    with pytest.warns(CrowdfitWarning, match="never overlap"):
        model.fit(y)
    assert model.labels_.tolist() == model.predict(y).tolist() == LABELS.tolist()
    assert type(model).__name__ == "MajorityVote" or model.proba_.max() < 0.9


def test_a_blank_item_and_a_class_that_never_wins_keep_their_places(model):
    table = [["a", "a", "a"], [None, None, None], ["b", "b", "b"], ["a", "a", "c"]]
    model.fit(Annotations.from_wide(table, classes=["a", "b", "c", "unused"]))
    assert model.labels_.tolist() == ["a", None, "b", "a"]
    assert model.proba_.shape == (4, 4)
    assert model.proba_.sum(axis=1) == pytest.approx(1)


@pytest.mark.filterwarnings("error")
def test_unanimous_votes_stand(model):
    labels = np.arange(30) % 3
    model.fit(Annotations.from_wide(np.tile(labels[:, None], 4)))
    assert model.labels_.tolist() == labels.tolist()
    assert np.isfinite(model.confusion_).all()


def test_one_shared_item_neither_overrules_lone_votes_nor_makes_them_certain():
    model = AutoAggregator().fit(from_rows([*LONE_VOTES, (1, 6, 0)]))
    assert model.labels_.tolist() == LABELS.tolist()
    assert model.proba_[LABELS == 1].max() < 0.8
    assert model.proba_.max() < 0.99


def test_a_later_batch_with_overlap_makes_quality_known():
    with pytest.warns(CrowdfitWarning):
        model = AutoAggregator().fit(from_rows(LONE_VOTES))
    with pytest.warns(CrowdfitWarning):
        model.partial_fit(from_rows(LONE_VOTES))
    assert "votes are kept" in model._summary()["auto"]["why"][0]
    model.partial_fit(Annotations.from_wide(np.tile(LABELS[:, None], 3)))
    assert model.proba_.max(axis=1).min() > 0.9


@pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(5))
def test_any_tiny_table_gives_probabilities(model, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(rng.integers(1, [6, 5, 4]), size=(rng.integers(1, 40), 3)).tolist()
    y = from_rows(rows, classes=[0, 1, 2], repeats="all")
    model.fit(y, {rows[0][0]: int(rng.integers(3))} if seed % 2 else None)
    for proba in (model.proba_, model.predict_proba(y), model.confusion_, model.class_prior_):
        assert proba.min() >= 0
        assert proba.sum(axis=-1) == pytest.approx(1)
