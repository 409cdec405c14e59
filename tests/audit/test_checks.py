"""The check after every fit."""

import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest

import crowdfit
from benchmarks.datasets import human_sets, load_crowd
from crowdfit import Annotations, AutoAggregator, DawidSkene, MajorityVote, simulate
from crowdfit._aggregate.base import fit_remote
from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator
from crowdfit._checks.check import check_fit
from crowdfit._checks.sums import sum_pairs
from crowdfit._core.notices import collecting_warnings
from crowdfit._em.blocks import LocalBlocks

pytestmark = pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")
CASES = Path(__file__).parent / "cases"
CHANCE = "no more often than chance"


def said(y, consensus=None):
    """The check's warnings on a consensus, which by default is the vote."""
    y = y if isinstance(y, Annotations) else Annotations.from_wide(y)
    proba = y.vote_counts() if consensus is None else np.eye(len(y.classes))[consensus]
    with collecting_warnings(quietly=True) as warnings:
        check_fit(y, y.classes, proba)
    return " ".join(warnings)


def guesses(seed=0, n_classes=3, shape=(150, 4)):
    return np.random.default_rng(seed).integers(n_classes, size=shape)


def test_pair_sums_match_an_enumeration_however_the_items_are_cut():
    rows = np.random.default_rng(0).integers([30, 6, 3], size=(200, 3))
    frame = dict(zip(["item", "annotator", "label"], rows.T, strict=True))
    y = Annotations.from_frame(pl.DataFrame(frame), repeats="all")
    first = {}
    for item, annotator, label in zip(y.item_codes, y.annotator_codes, y.label_codes, strict=True):
        first.setdefault((item, annotator), label)
    pairs = np.array(
        [(first[a], first[b]) for a in first for b in first if a[0] == b[0] and a[1] < b[1]]
    )
    for size in (20, 1000):
        sums = LocalBlocks(y, block_labels=size).total(lambda b: sum_pairs(np.arange(3.0), b))
        assert (sums.pairs, sums.agreeing) == (len(pairs), np.sum(pairs[:, 0] == pairs[:, 1]))
        assert sums.squared_steps == np.sum(np.diff(pairs) ** 2)
        assert sums.ends.tolist() == np.bincount(pairs.ravel()).tolist()


@pytest.mark.parametrize("method", AGGREGATE_METHODS)
def test_every_aggregator_is_checked(method):
    assert CHANCE in make_estimator(AGGREGATE_METHODS, method, seed=0).fit(guesses()).warnings_[0]


def test_classifiers_batches_and_blocks_are_checked():
    y = Annotations.from_wide(guesses())
    features = np.random.default_rng(1).normal(size=(len(y), 2))
    assert CHANCE in crowdfit.MALFC().fit(features, y).warnings_[0]
    model = AutoAggregator().fit(
        simulate.confusion_annotators(np.arange(90) % 4, [0.9] * 4, random_state=0)
    )
    assert model.warnings_ == []
    assert CHANCE in model.partial_fit(guesses() + 1).warnings_[0]
    elsewhere = DawidSkene()
    remote = Mock(header=y[:0], n_gold=0, n_labels=y.n_labels, total=lambda function: function(y))
    remote.classes, remote.__getitem__ = y.classes, lambda _, rows: y[rows]
    remote.gather = lambda function: [function(y)]
    remote.blocks.return_value = LocalBlocks(y, block_labels=100)
    fit_remote(elsewhere, remote)
    assert elsewhere.warnings_ == DawidSkene().fit(y).warnings_


def test_inner_fits_are_not_checked():
    class Outer(MajorityVote):
        def _fit(self, y):
            self.inner = MajorityVote().fit(y[:100])
            return super()._fit(y)

    model = Outer().fit(guesses())
    assert (len(model.warnings_), model.inner.warnings_) == (1, [])


@pytest.mark.parametrize("n_classes", [2, 3, 10, 30])
def test_random_labels_are_at_chance_even_with_tie_breakers(n_classes):
    for seed in range(10):
        labels = guesses(seed, n_classes, (300, 3)).astype(float)
        assert CHANCE in said(labels)
        labels[labels[:, 0] == labels[:, 1], 2] = np.nan
        assert CHANCE in said(labels)


def test_a_few_good_annotators_among_guessers_are_named():
    y = simulate.confusion_annotators(np.arange(200) % 2, [0.85] * 3 + [0.5] * 20, random_state=5)
    assert said(y).startswith("Only the annotators '0', '1' and '2' clearly agree")
    assert CHANCE in said(guesses(0, 2, (200, 23)))


def test_own_repeats_are_no_agreement():
    assert "never once" not in said(
        crowdfit.read_annotations(CASES / "own-repeats.csv", repeats="all")
    )
    rows = guesses(shape=(300, 2))
    frame = Annotations.from_wide(rows).to_frame()
    assert CHANCE in said(Annotations.from_frame(frame.vstack(frame).vstack(frame), repeats="all"))


def test_a_consensus_that_defies_the_votes():
    truth = np.arange(200) % 2
    y = simulate.confusion_annotators(truth, [0.9] * 3, random_state=0)
    assert "One class takes everything: the consensus is '0' on 100%" in said(y, truth * 0)
    assert said(y, 1 - truth).startswith("The model overturns")
    assert said(y.with_gold(dict(enumerate(1 - truth))), 1 - truth) == ""
    truth = np.arange(200) % 4
    outvoted = said(np.c_[truth, truth, np.zeros((200, 3), int)])
    assert "always give that class" in outvoted
    assert CHANCE not in outvoted


def test_annotators_who_never_differ():
    truth = np.arange(200) % 2
    assert "never once differ on the 200 items" in said(np.c_[truth, truth, truth])
    assert said(np.c_[truth, truth][:30]) == ""
    y = Annotations.from_wide(np.c_[truth, truth, truth])
    reasons = crowdfit.audit(AutoAggregator().fit(y), y).annotators["reason"]
    assert reasons.str.contains("never once differ").all()


def test_a_vocabulary_of_ones_own():
    warning = said(crowdfit.read_annotations(CASES / "own-vocabulary.csv"))
    assert warning.startswith("The annotator 'judge_2' shares no class with the others")
    assert CHANCE not in warning
    codes = simulate.confusion_annotators(np.arange(90) % 2, [0.9] * 5, random_state=0).label_codes
    codes = codes.reshape(90, 5)
    assert "annotators '3' and '4' share no class" in said(codes + np.array([0, 0, 0, 2, 2]))
    assert "'4' writes '2', a class of their own, and never '1'" in said(codes * [1, 1, 1, 1, 2])
    assert said(crowdfit.read_annotations(CASES / "one-sided.csv")) == ""


def test_numbers_read_as_classes():
    assert "kind='numeric'" in said(crowdfit.read_annotations(CASES / "decimal-scores.csv"))
    rng = np.random.default_rng(0)
    for n_items, step in [(25, 1), (300, 1), (100, 10)]:
        sliders = rng.uniform(0, 100, (n_items, 1)) + rng.normal(0, 12, (n_items, 3))
        assert "kind='numeric'" in said(np.clip(sliders // step * step, 0, 100).astype(int))
    assert "kind='numeric'" in said(rng.lognormal(3, 1, (20, 30)).astype(int) * 10)
    for top in (5, 10):
        grades = rng.uniform(1, top, (200, 1)) + rng.normal(0, 1, (200, 3))
        assert said(np.clip(grades.round(), 1, top).astype(int)) == ""
    for accuracy in (0.4, 0.9):
        ids = simulate.confusion_annotators(np.arange(600) % 60, [accuracy] * 3, random_state=0)
        assert said(ids) == said(ids.label_codes.reshape(-1, 3) * 101) == ""


@pytest.mark.parametrize("seed", range(20))
def test_healthy_crowds_tiny_or_with_a_rare_class_get_no_warning(seed):
    rng = np.random.default_rng(seed)
    tiny = np.arange(rng.integers(4, 25)) % rng.integers(2, 5)
    assert said(simulate.confusion_annotators(tiny, [0.85] * 3, random_state=seed)) == ""
    rare = np.arange(2000) % 500 == 0
    accuracies = [rng.choice([0.9, 0.97, 0.999])] * 10
    y = simulate.confusion_annotators(rare, accuracies, labels_per_item=3, random_state=seed)
    assert said(y) == said(y, rare.astype(int)) == ""


def test_of_the_human_sets_only_hitspam_is_warned_of(data_folder):
    warned = {name: said(load_crowd(data_folder, name).y) for name in human_sets(data_folder)}
    assert "never once differ" in warned.pop("hitspam")
    assert not any(warned.values()), warned


def test_the_warning_leads_the_terminal_the_summary_and_the_report(run, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text((CASES / "decimal-scores.csv").read_text() + "t1,,5.0\n")
    lines = run("aggregate", labels, "--out", tmp_path / "out").stderr.splitlines()
    assert lines[0].startswith("Warning: The labels are numbers")
    assert lines[0].endswith("--kind numeric.")
    assert "have no annotator" in lines[1]
    assert lines[2].startswith("Note: ")
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["warnings"][0] in lines[0]
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert page.index("The labels are numbers") < page.index('class="subtitle"')
