"""Verdicts rest on evidence: not on luck, an annotator's own repeats, or classes never met."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from audit.from_counts import annotator_table

import crowdfit
from crowdfit import Annotations, AutoAggregator, DawidSkene, MajorityVote, audit, simulate
from crowdfit._audit.classes.answer_key import key_by_refit
from crowdfit._audit.classes.skill import Skill
from crowdfit._audit.classes.tally import Tally
from crowdfit._audit.classes.verdicts import judge
from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator
from crowdfit._em.blocks import LocalBlocks

pytestmark = pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning", "error::RuntimeWarning")
CASES = Path(__file__).parent / "cases"


def table_of(y, model=MajorityVote, gold=None):
    return audit(model().fit(y, gold), y).annotators.sort("annotator")


def misled_crowd(seed=0, n_items=1500):
    """Eight annotators who follow one misleading cue, on about a third of the items."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=n_items)
    cue = np.where(rng.random(n_items) < 0.35, (truth + 1) % 3, truth)
    y = simulate.confusion_annotators(cue, np.linspace(0.7, 0.92, 8), random_state=seed)
    return y, truth, (y.label_codes.reshape(-1, 8) == truth[:, None]).mean(axis=0)


def covered(table, true):
    return (table["accuracy_low"].to_numpy() <= true) & (true <= table["accuracy_high"].to_numpy())


@pytest.mark.parametrize("method", AGGREGATE_METHODS)
def test_nobody_is_reliable_on_random_labels(method):
    rng = np.random.default_rng(list(AGGREGATE_METHODS).index(method))
    for n_classes in (2, int(rng.integers(3, 31))):
        y = Annotations.from_wide(rng.integers(n_classes, size=(rng.integers(30, 200), 4)))
        model = make_estimator(AGGREGATE_METHODS, method, seed=0).fit(y)
        assert set(audit(model, y).annotators["quality"]) == {"too-few-labels"}


def test_features_find_no_experts_among_guessers():
    y = crowdfit.read_annotations(CASES / "noise.csv")
    features = np.random.default_rng(0).normal(size=(len(y), 30))
    table = audit(crowdfit.MALFC().fit(features, y), y, features).annotators
    assert set(table["verdict"]) == {"too-few-labels"}
    assert table["accuracy"].to_numpy() == pytest.approx(0.1, abs=0.02)


def test_gold_shows_the_one_expert_among_guessers():
    truth = np.arange(300) % 3
    y = simulate.confusion_annotators(truth, [0.95, 1 / 3, 1 / 3], random_state=0)
    verdicts = table_of(y, gold=dict(enumerate(truth[:80])))["verdict"].to_list()
    assert verdicts == ["reliable", "random", "random"]


def test_two_who_agree_are_found_beside_two_who_say_the_opposite():
    y = simulate.confusion_annotators(np.arange(300) % 2, [0.9] * 3 + [0.1] * 2, random_state=0)
    assert table_of(y)["verdict"].to_list() == ["reliable"] * 3 + ["swaps-classes"] * 2


def test_own_repeats_and_copied_answers_are_no_evidence():
    repeats = crowdfit.read_annotations(CASES / "own-repeats.csv", repeats="all")
    assert set(table_of(repeats, AutoAggregator)["verdict"]) == {"too-few-labels"}
    assert set(table_of(np.tile(np.arange(200) % 2, (3, 1)).T)["accuracy_low"]) == {0}
    y = simulate.confusion_annotators(np.arange(400) % 2, [0.85] * 3 + [0.5], random_state=0)
    guesser = y.to_frame().filter(annotator=3)
    loud = Annotations.from_frame(pl.concat([y.to_frame(), *[guesser] * 4]), repeats="all")
    table = table_of(loud, AutoAggregator)
    assert table["verdict"].to_list() == ["reliable"] * 3 + ["random"]


def test_those_who_never_met_a_rare_class_cannot_be_judged():
    truth = (np.arange(40_000) % 500 == 0).astype(int)
    matrix = np.array([[0.998, 0.002], [0.2, 0.8]])
    y = simulate.confusion_annotators(truth, [matrix] * 1200, labels_per_item=3, random_state=0)
    table = table_of(y)
    met = np.bincount(y.annotator_codes, truth[y.item_codes])
    assert set(table.filter(met == 0)["verdict"]) == {"too-few-labels"}
    assert set(table["verdict"]) <= {"too-few-labels", "reliable"}
    assert table.filter(confused_class=1)["confused_share"].mean() == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize("model", [MajorityVote, DawidSkene, AutoAggregator])
def test_a_good_one_sided_rule_is_reliable_and_a_blind_one_is_not(model):
    y = crowdfit.read_annotations(CASES / "one-sided.csv")
    assert set(table_of(y, model)["verdict"]) == {"reliable"}
    blind = pl.DataFrame({"item": y.items[::3].tolist(), "annotator": "blind", "label": "spam"})
    table = table_of(Annotations.from_frame(pl.concat([y.to_frame(), blind])), model)
    assert table["verdict"].to_list() == ["one-class"] + ["reliable"] * 6


def test_a_near_copy_keeps_its_quality():
    y = simulate.confusion_annotators(np.arange(600) % 4, [0.85] * 5 + [0.5], random_state=0)
    labels = y.label_codes.reshape(600, 6)
    table = table_of(np.c_[labels, labels[:, 4:]], AutoAggregator)
    assert table["verdict"].to_list() == ["reliable"] * 4 + ["near-copy"] * 4
    assert table["quality"].to_list() == ["reliable"] * 5 + ["weak", "reliable", "weak"]


def test_gold_corrects_an_error_that_everyone_shares():
    hits = []
    for seed in range(5):
        y, truth, true = misled_crowd(seed)
        table = table_of(y, gold=dict(enumerate(truth[:200])))
        hits += list(covered(table, true))
        assert table["accuracy"].to_numpy() == pytest.approx(table["gold_accuracy"], abs=0.07)
        assert "reliable" not in table.filter(true < 0.6)["verdict"]
    assert np.mean(hits) >= 0.9
    assert not covered(table_of(y), true).any()


def test_the_audit_remembers_the_gold_of_a_saved_fit(tmp_path):
    y, truth, _ = misled_crowd(n_items=300)
    gold = dict(enumerate(truth[:60]))
    DawidSkene().fit(y, gold).save(tmp_path / "model.crowdfit")
    model = crowdfit.load(tmp_path / "model.crowdfit")
    assert audit(model, y).annotators.equals(audit(model, y, gold=gold).annotators)
    assert set(audit(model, y, gold={299: 0}).annotators["gold_labels"]) == {61}
    assert set(audit(model, y[100:]).annotators["gold_labels"]) == {0}


def test_gold_on_the_hardest_items_does_not_condemn_everyone():
    rng = np.random.default_rng(0)
    truth, hard = np.arange(1000) % 2, np.arange(1000) < 100
    right = rng.random((1000, 5)) < np.where(hard, 0.4, 0.92)[:, None]
    y = Annotations.from_wide(np.where(right, truth[:, None], 1 - truth[:, None]))
    result = audit(DawidSkene().fit(y, dict(enumerate(truth[:50]))), y)
    assert set(result.annotators["verdict"]) == {"reliable"}
    assert "harder than the others" in result.warnings[0]


def test_intervals_widen_where_errors_fall_on_the_same_items():
    rng = np.random.default_rng(0)
    truth, widths = np.arange(2000) % 2, []
    for accuracy in (np.full(2000, 0.78), np.where(rng.random(2000) < 0.4, 0.525, 0.95)):
        right = rng.random((2000, 7)) < accuracy[:, None]
        table = table_of(np.where(right, truth[:, None], 1 - truth[:, None]))
        assert covered(table, right.mean(axis=0)).all()
        widths.append((table["accuracy_high"] - table["accuracy_low"]).mean())
    assert widths[0] < 0.08 < widths[1] / 2


def test_each_label_is_graded_across_blocks(monkeypatch):
    y = simulate.confusion_annotators(np.arange(300) % 3, [0.8] * 4, random_state=0)
    whole = key_by_refit(y, None, np.ones(4), 0).right()
    monkeypatch.setitem(LocalBlocks.__init__.__kwdefaults__, "block_labels", 400)
    assert key_by_refit(y, None, np.ones(4), 0).right() == pytest.approx(whole)


@pytest.mark.parametrize("seed", range(20))
def test_a_reason_never_contradicts_its_verdict(seed):
    rng = np.random.default_rng(seed)
    n_classes = int(rng.integers(2, 6))
    shares = rng.dirichlet(np.full(n_classes, rng.choice([0.3, 5])))
    sizes = np.exp(rng.uniform(1, 8, 300)).astype(int)
    kinds = [np.eye(n_classes), np.eye(n_classes)[::-1], np.eye(n_classes)[[0] * n_classes]]
    counts = []
    for size in sizes:
        mix = rng.dirichlet([2, 0.2, 0.2, 0.5])
        matrix = np.tensordot(mix[:3], kinds, 1) + mix[3] / n_classes
        counts.append(rng.multinomial(size, (shares[:, None] * matrix).ravel()))
    counts = np.reshape(counts, (-1, n_classes, n_classes)).astype(float)
    for row in annotator_table(np.arange(300), np.arange(n_classes), counts).to_dicts():
        verdict, reason = row["verdict"], row["reason"]
        figures = [int(figure) for figure in re.findall(r"(\d+)%", reason)]
        if verdict == "reliable":
            assert figures[0] >= 67, row
        elif verdict == "weak" and "guessing" in reason:
            assert figures[0] - figures[1] <= 0.6 * (100 - figures[1]) + 1, row
        elif verdict == "weak":
            assert figures[0] < figures[1], row
        elif verdict == "random":
            assert figures[0] - figures[1] <= 0.5 * (100 - figures[1]) + 1, row
        elif verdict == "one-class":
            assert figures[0] >= 85, row
            assert int(re.search(r"about ([\d,]+)", reason)[1].replace(",", "")) >= 4, row
        elif verdict == "swaps-classes":
            assert figures[0] >= 60, row
        elif "anywhere" in reason:
            assert figures[0] < 67 <= figures[1], row
        elif "are not" in reason:
            assert int(re.search(r"about ([\d,]+)", reason)[1].replace(",", "")) <= 40, row
        else:
            assert row["labels"] < 10, row


def test_few_items_of_other_classes_is_the_reason_only_where_they_are_few():
    # The first has many of both classes, but the key can vouch for few of their labels.
    tally = Tally.from_dense(np.array([[[100.0, 9], [45, 27]], [[179, 0], [0, 2]]]))
    skill = Skill.from_tally(tally, np.array([25.0, 100]))
    verdicts, reasons, _ = judge(tally, skill, ["a", "b"], {}).values()
    assert verdicts == ["too-few-labels"] * 2
    assert reasons[0].startswith("accuracy could be anywhere")
    assert reasons[1].startswith("about 2 of their 181 items are not a")
