import numpy as np
import polars as pl
import pytest

from crowdfit import Annotations, DawidSkene, MajorityVote, audit, simulate
from crowdfit._audit.classes import review
from crowdfit._labels.annotations import keep_labels

TRUTH = np.arange(400) % 2
# Annotators 0 to 2 are accurate; 3 and 4 mostly give the other class.
# Votes by annotator, and the reason that they call for.
CASES = {
    1000: ({0: 0, 1: 1}, "tie"),
    1001: ({0: 1}, "single vote"),
    1002: ({0: 0, 1: 0, 2: 1}, "trusted annotators disagree"),
    1003: ({3: 1, 4: 1}, "unanimous vote overturned"),
    1004: ({0: 0, 3: 1, 4: 1}, "majority overturned"),
    1005: ({0: 0, 1: 0, 3: 1}, "annotators disagree"),
    1006: ({0: 0, 1: 0, 2: 0}, "annotators agree"),
    1007: ({0: None}, "no votes"),
}


@pytest.fixture(scope="module")
def crowd():
    y = simulate.confusion_annotators(TRUTH, [0.95, 0.9, 0.85, 0.2, 0.2], random_state=0)
    rows = [(item, *vote) for item, (votes, _) in CASES.items() for vote in votes.items()]
    added = pl.DataFrame(rows, y.to_frame().schema, orient="row")
    return Annotations.from_frame(pl.concat([y.to_frame(), added]))


@pytest.fixture(scope="module")
def model(crowd):
    return DawidSkene().fit(crowd)


@pytest.fixture(scope="module")
def queue(model, crowd):
    return audit(model, crowd).review


def test_each_item_gets_its_reason(queue):
    reasons = dict(queue.select("item", "reason").rows())
    assert {item: reasons[item] for item in CASES} == {k: v[1] for k, v in CASES.items()}


@pytest.mark.parametrize(
    ("accuracies", "reason"),
    [([0.7, 0.7, 0.7, 0.7], "few or weak votes"), ([0.6, 0.6, 0.95, 0.95], "no trusted annotator")],
)
def test_a_doubtful_agreement_is_explained(accuracies, reason):
    truth = np.arange(2000) % 2
    y = simulate.confusion_annotators(truth, accuracies, random_state=0)
    y = keep_labels(y, (y.item_codes >= 20) | (y.annotator_codes < 2))
    queue = audit(DawidSkene().fit(y), y).review.sort("item")[:20]
    assert set(queue["reason"]) == {"tie", reason}


def test_the_queue_shows_the_models_consensus_by_falling_risk(queue, model):
    assert queue.columns[:4] == ["item", "label", "confidence", "reason"]
    assert queue["risk"].is_sorted(descending=True)
    assert queue.select("item", "label", "confidence").row(0) == (1007, None, None)
    voted = queue.sort("item")[:-1]
    assert voted["label"].to_list() == model.labels_[:-1].tolist()
    assert voted["confidence"].to_numpy() == pytest.approx(model.proba_[:-1].max(axis=1))
    assert (voted["label"] != voted["runner_up"]).all()


def test_the_next_to_ask_is_trusted_and_new_to_the_item(queue):
    ask = dict(queue.select("item", "ask_next").rows())
    assert (ask[1000], ask[1002]) == (2, None)
    assert ask[1001] in (1, 2)
    assert ask[1003] in (0, 1, 2)


def test_changed_lists_the_overturned_votes(model, crowd):
    votes = crowd.vote_counts()
    overturned = (votes[:, 0] != votes[:, 1]) & (
        votes.argmax(axis=1) != model.proba_.argmax(axis=1)
    )
    changed = audit(model, crowd).changed
    assert sorted(changed["item"]) == crowd.items[overturned].tolist()
    assert (changed["label"] != changed["vote"]).all()


def test_gold_settles_an_item_unless_the_consensus_contradicts_it(model, crowd):
    queue = audit(model, crowd, gold={1001: 1, 1006: 1}).review
    assert 1001 not in queue["item"]
    assert queue.select("item", "reason", "risk").row(0) == (1006, "gold disagrees", 1)


def test_a_vote_that_gold_overturns_is_not_the_models_change(crowd):
    y = crowd.with_gold({1006: 1})
    assert 1006 not in audit(DawidSkene().fit(y), y).changed["item"]


def test_a_long_queue_keeps_its_head(queue, model, crowd, monkeypatch):
    monkeypatch.setattr(review, "LONGEST_QUEUE", 20)
    assert audit(model, crowd).review["risk"].to_list() == queue["risk"][:20].to_list()


@pytest.mark.parametrize("method", [MajorityVote, DawidSkene])
def test_the_queue_finds_more_errors_than_the_vote_margin(method):
    truth = np.arange(3000) % 3
    accuracies = np.linspace(0.35, 0.95, 20)
    y = simulate.confusion_annotators(truth, accuracies, labels_per_item=4, random_state=0)
    model = method().fit(y)
    wrong = model.labels_ != truth
    margin = np.diff(np.sort(y.vote_counts())[:, -2:]).ravel()
    by_queue = wrong[audit(model, y).review["item"][:300]].sum()
    assert by_queue > 1.1 * wrong[np.argsort(margin, kind="stable")[:300]].sum()
