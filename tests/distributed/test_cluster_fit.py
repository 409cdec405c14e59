"""A fit on a cluster must equal the one that a single process makes of the same files."""

import json
import os
import re
import signal
import warnings
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone

import crowdfit
from crowdfit import InputError, simulate
from crowdfit._aggregate import collapse, corrections
from crowdfit._aggregate.default import estimator as default
from crowdfit._aggregate.default import gold as default_gold
from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._audit.classes import answer_key
from crowdfit._audit.result import Workings, workings_of
from crowdfit._checks import gold_sample
from crowdfit._copies import dependence, search, teams
from crowdfit._core.read_log import ReadLog
from crowdfit._distributed import aggregate, sources, tasks
from crowdfit._distributed.blocks import ClusterBlocks, ClusterLabels, GoldFile
from crowdfit._distributed.classes import CLASSES as ON_CLUSTER
from crowdfit._labels.annotations import read_log
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import has_evidence
from crowdfit._read.options import ReadOptions

CLASSES = np.array(["bird", "cat", "dog"])


def crowd(n_items=400):
    rng = np.random.default_rng(0)
    truth = CLASSES[rng.integers(3, size=n_items)]
    y = simulate.confusion_annotators(
        truth, rng.uniform(0.4, 0.9, 12), labels_per_item=4, random_state=rng
    )
    return y.to_frame().sample(fraction=1, shuffle=True, seed=0)


def write_parts(folder, parts):
    folder.mkdir(parents=True, exist_ok=True)
    for number, part in enumerate(parts):
        part.write_parquet(folder / f"part-{number}.parquet")
    return folder


def table(rows):
    return pl.DataFrame(rows, schema=["item", "annotator", "label"], orient="row")


def messages(caught):
    return {str(each.message) for each in caught if each.category is crowdfit.CrowdfitWarning}


def aggregate_on_cluster(paths, model, folder, *, scheduler, gold=None, reading=None):
    gold = None if gold is None else GoldFile("gold.csv", gold)
    with aggregate.on_cluster(paths, scheduler, gold, reading or ReadOptions()) as y:
        audit = ON_CLUSTER.audit(ON_CLUSTER.fit(model, y), y, folder)
    sizes = {"n_items": len(y), "n_labels": y.n_labels}
    return SimpleNamespace(model=model, audit=audit, log=read_log(y.header), **sizes)


@pytest.fixture
def check(cluster, tmp_path, monkeypatch):
    """Fits both ways, compares everything, and returns the cluster's fit."""
    # One round of the answer key shows as much as forty.
    monkeypatch.setattr(answer_key, "_WORK", 0)

    def compare(path, estimator=None, gold=None, **reading):
        estimator = estimator or crowdfit.DawidSkene(max_iter=3)
        with warnings.catch_warnings(record=True) as warned_alone:
            warnings.simplefilter("always")
            y = crowdfit.read_annotations(path, **reading)
            y = y if gold is None else y.with_gold(gold)
            alone = clone(estimator).fit(y)
            audited = crowdfit.audit(alone, y)
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            address = cluster.scheduler_address
            fit = aggregate_on_cluster(
                [path],
                estimator,
                tmp_path,
                scheduler=address,
                gold=gold,
                reading=ReadOptions(**reading),
            )
        wanted = consensus_table(
            y.items, y.classes, alone.proba_, y.labels_per_item(), has_evidence(y), kind=y.kind
        )
        found = pl.read_parquet(tmp_path / "consensus")
        if not any("were merged" in note for note in fit.log.notes):
            assert found["item"].to_list() == wanted["item"].to_list()
        assert_frame_equal(found.sort("item"), wanted.sort("item"), rel_tol=0, abs_tol=1e-9)
        assert fit.model.annotators_.tolist() == y.annotators.tolist()
        assert (fit.n_items, fit.n_labels) == (len(y), y.n_labels)
        assert (fit.model.n_gold_, fit.model.n_iter_) == (alone.n_gold_, alone.n_iter_)
        assert fit.log.dropped == y._log.dropped
        assert set(fit.log.notes) >= set(y._log.notes)
        assert messages(warned) == messages(warned_alone)
        close = partial(assert_frame_equal, rel_tol=0, abs_tol=1e-8)
        close(fit.audit.annotators, audited.annotators)
        close(fit.audit.near_copies, audited.near_copies)
        close(fit.audit.agreement.pairs, audited.agreement.pairs)
        # Items that tie but for rounding may change places.
        queues = [fit.audit.review, audited.review]
        close(*(queue.sort("item") for queue in queues))
        close(
            *(
                queue.select(queue.columns[-1] if y.kind == "ordinal" else "risk")
                for queue in queues
            )
        )
        assert fit.audit.overview == audited.overview
        assert fit.audit.summary()["votes_overturned"] == len(audited.changed)
        assert workings_of(fit.audit).sizes() == Workings.sizes(workings_of(audited))
        for figure in ("headline", "gwet"):
            values = [getattr(one.agreement, figure).value for one in (fit.audit, audited)]
            assert values[0] == pytest.approx(values[1])

        fit.model.save(tmp_path / "model.crowdfit")
        loaded = crowdfit.load(tmp_path / "model.crowdfit")
        assert len(loaded.items_) == len(loaded.proba_) == 0
        np.testing.assert_allclose(loaded.confusion_, alone.confusion_, atol=1e-9)
        np.testing.assert_allclose(loaded.predict_proba(y), alone.predict_proba(y), atol=1e-9)
        return fit

    return compare


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("MajorityVote", {}),
        ("DawidSkene", {"tol": 1e-3, "max_annotators": 5, "n_init": 2, "random_state": 0}),
        ("OneCoin", {"tol": 1e-4}),
        ("MACE", {"tol": 1e-4}),
        ("IBCC", {"tol": 1e-4}),
    ],
)
def test_each_model(check, tmp_path, name, settings):
    labels = write_parts(tmp_path / "labels", crowd().iter_slices(300))
    check(labels, getattr(crowdfit, name)(**settings))


@pytest.fixture
def small_samples(monkeypatch):
    """Makes every sample a part of the labels. Yields the number of labels in each fetch."""
    for module, size in (
        (search, 1400),
        (dependence, 1000),
        (teams, 900),
        (default_gold, 800),
        (corrections, 800),
    ):
        monkeypatch.setattr(module, "_SAMPLE_LABELS", size)
    monkeypatch.setattr(gold_sample, "_MOST_COMPARED_LABELS", 1000)
    monkeypatch.setattr(default, "Tuning", partial(Tuning, support_labels=600))
    fetch, sizes = ClusterLabels.__getitem__, []

    def counting(y, rows):
        sizes.append((part := fetch(y, rows)).n_labels)
        return part

    monkeypatch.setattr(ClusterLabels, "__getitem__", counting)
    return sizes


@pytest.mark.parametrize("kind", ["nominal", "ordinal"])
def test_the_default_with_gold_near_copies_and_samples(check, tmp_path, small_samples, kind):
    truth = np.random.default_rng(0).integers(1, 5, 400)
    y = simulate.confusion_annotators(truth, [0.6, 0.6, 0.7, 0.75, 0.8], random_state=0)
    votes = y.to_frame().cast({"annotator": str})
    copy = votes.filter(annotator="0").with_columns(annotator=pl.lit("copy"))
    votes = pl.concat([votes, copy]).sample(fraction=0.9, shuffle=True, seed=0)
    gold = pl.DataFrame({"item": range(0, 120, 3), "label": truth[:120:3]})
    labels = write_parts(tmp_path / "labels", votes.iter_slices(500))
    fit = check(labels, crowdfit.AutoAggregator(tol=1e-3), gold=gold, kind=kind)
    assert [pair[:2] for pair in fit.model.near_copies_] == [(0, 5)]
    # Only the pairs' kappa takes a sample that is larger than these labels.
    assert 0 < sorted(small_samples)[-2] < 0.7 * len(votes)


@pytest.mark.parametrize("spelling", ["{}", "doc{}", "0{}.5", "{}x"])
def test_items_with_text_ids_are_in_the_order_of_one_machine(check, tmp_path, spelling):
    item = pl.when(pl.col("item") % 5 == 0).then(pl.format(spelling, "item"))
    votes = crowd().with_columns(item=item.otherwise(pl.format("-{}", "item")))
    check(write_parts(tmp_path / "labels", votes.iter_slices(500)), crowdfit.MajorityVote())


@pytest.mark.parametrize("repeats", ["first", "last", "all"])
def test_repeats_follow_the_order_of_files_and_rows(check, tmp_path, repeats):
    first = crowd(150)
    again = [
        first.sample(60, seed=n).with_columns(pl.col("label").shuffle(seed=n)) for n in range(11)
    ]
    fit = check(write_parts(tmp_path / "labels", [first, *again]), repeats=repeats)
    assert (fit.log.dropped["conflicting repeat"] > 0) == (repeats != "all")


def test_messy_rows_are_cleaned_as_in_one_process(check, tmp_path):
    tidy = crowd(200).with_columns(pl.format("w{}", "annotator").alias("annotator"))
    messy = [
        ("7 ", "new", "Cat "),
        ("8", "w1 ", "DOG"),
        ("only blank", "idle", " "),
        ("only skipped", "skipper", "n/a"),
        ("9", "W2", "cat|dog"),
        (None, "w1", "stray"),
        ("3", None, "cat"),
    ]
    rest = table(messy).rename({"item": "task", "annotator": "worker"})
    labels = write_parts(tmp_path / "labels", [tidy, tidy.clear(), rest, tidy.head(500)])
    fit = check(labels, missing=["n/a"], multi_label="drop")
    assert fit.model.classes_.tolist() == CLASSES.tolist()
    assert fit.audit.review["item", "reason"].rows()[:2] == [
        ("only blank", "no votes"),
        ("only skipped", "no votes"),
    ]


def test_columns_kept_in_folder_names_and_integers_of_two_widths(check, tmp_path):
    for (name,), part in crowd().group_by("annotator"):
        narrow = pl.col("item").cast(pl.Int32 if name % 2 else pl.Int64) * 4
        folder = tmp_path / "labels" / "year=2020" / f"annotator={name}"
        write_parts(folder, [part.select(narrow, "label")])
    (tmp_path / "labels" / "_SUCCESS").touch()
    check(tmp_path / "labels", classes=["dog", "cat", "bird", "fish"])


@pytest.mark.parametrize("estimator", [crowdfit.AutoAggregator, crowdfit.DawidSkene])
@pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")
def test_corrections_teach_nothing_on_a_cluster_either(check, tmp_path, estimator):
    truth = np.arange(200) % 2
    y = crowdfit.simulate.confusion_annotators(truth, [0.7] * 5, random_state=0)
    wrong = np.flatnonzero(y.vote_counts().argmax(axis=1) != truth)
    gold = pl.DataFrame({"item": wrong, "label": truth[wrong]})
    check(write_parts(tmp_path / "labels", [y.to_frame()]), estimator(tol=1e-3), gold=gold)


def test_gold_is_clamped_and_may_add_a_class(check, tmp_path):
    gold = pl.DataFrame(
        {"item": ["5", "77", "301", "absent"], "label": ["Cat", "fish", "dog", "x"]}
    )
    fit = check(write_parts(tmp_path / "labels", [crowd()]), gold=gold)
    assert fit.model.classes_.tolist() == [*CLASSES, "fish"]
    assert len(fit.audit.review) == 400 - 3
    assert fit.audit.review["risk"].is_sorted(descending=True)


def test_annotators_who_never_overlap(check, tmp_path):
    check(write_parts(tmp_path / "labels", [crowd().unique("item", maintain_order=True)]))


def test_votes_from_rules_are_kept(check, tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=300)
    spoke = rng.random((300, 6)) < np.where(truth[:, None] == np.arange(6) % 2, 0.6, 0.1)
    rows = [(item, rule, rule % 2) for item, rule in np.argwhere(spoke).tolist()]
    fit = check(write_parts(tmp_path / "labels", [table(rows)]))
    assert any("only ever give one class" in message for message in fit.model.warnings_)


def test_a_collapsed_fit_is_anchored(check, tmp_path, monkeypatch):
    monkeypatch.setattr(collapse, "_many_moved", lambda before, after: 1)
    fit = check(write_parts(tmp_path / "labels", [crowd()]))
    assert any("was fitted again" in message for message in fit.model.warnings_)


def test_more_partitions_than_items(check, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_ROWS_PER_TASK", 1)
    rows = [("x", "a", 0), ("x", "b", 1), ("x", "c", 1), ("y", "a", 0)]
    check(write_parts(tmp_path / "labels", [table(rows)]))


def test_other_formats_are_read_by_one_worker(check, tmp_path):
    crowd().pivot("annotator", index="item").write_csv(tmp_path / "wide.csv")
    assert "one worker" in check(tmp_path / "wide.csv").log.notes[0]


@pytest.mark.parametrize(
    ("rows", "gold", "message"),
    [
        ([(1, "a", "x"), (2, "b", "x")], None, "at least two classes"),
        ([(1, "a", None), (2, "b", "")], None, "no votes.*blank label: 2"),
        (
            [(1, "a", "x"), (2, "b", "y")],
            {"item": [9], "label": ["x"]},
            "csv: No gold label matches",
        ),
    ],
)
def test_unusable_labels_are_explained(cluster, tmp_path, rows, gold, message):
    with pytest.raises(InputError, match=message):
        aggregate_on_cluster(
            [write_parts(tmp_path / "labels", [table(rows)])],
            crowdfit.DawidSkene(),
            tmp_path,
            scheduler=cluster.scheduler_address,
            gold=gold and pl.DataFrame(gold),
        )


def test_a_folder_that_a_worker_cannot_see_is_named(tmp_path):
    with pytest.raises(InputError, match="every worker can write"):
        aggregate.write_part(crowd(20), tmp_path / "absent" / "0.parquet")
    with pytest.raises(InputError, match="A worker cannot see"):
        sources._read_whole({}, [tmp_path / "absent.csv"], ReadLog())


def test_the_command_writes_every_output(cluster, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = write_parts(tmp_path / "labels", crowd().iter_slices(900))
    on_cluster = ("aggregate", "labels", "--out", "out", "--scheduler", cluster.scheduler_address)
    run(*on_cluster, "--set", "max_iter=2")
    assert json.loads((tmp_path / "out/summary.json").read_text())["method"] == "auto"
    run("aggregate", labels, "--out", "out", "--method", "majority")
    assert not (tmp_path / "out" / "consensus").exists()
    run(*on_cluster, "--method", "majority")
    assert not (tmp_path / "out" / "consensus.csv").exists()
    run("aggregate", labels, "--out", "alone", "--method", "majority")
    summary, alone = (
        json.loads((tmp_path / f"{n}/summary.json").read_text()) for n in ("out", "alone")
    )
    for key in ("items", "labels", "ties", "classes", "class_prior", "krippendorff_alpha"):
        assert summary[key] == pytest.approx(alone[key])
    assert (
        len(pl.read_parquet("out/consensus/*.parquet")) == len(pl.read_csv("out/review.csv")) == 400
    )
    assert_frame_equal(pl.read_csv("out/annotators.csv"), pl.read_csv("alone/annotators.csv"))
    page, own = ((tmp_path / f"{n}/report.html").read_text("utf-8") for n in ("out", "alone"))
    for sentence in (
        "1,600 labels on 400 items",
        "The consensus is in doubt[^<]*",
        "tied on [^<]*",
    ):
        assert re.search(sentence, page)[0] == re.search(sentence, own)[0]
    run("predict", "out/model.crowdfit", "--labels", labels, "--out", "again.csv")
    assert_frame_equal(pl.read_csv("again.csv"), pl.read_csv("alone/consensus.csv"))


def test_the_reading_flags_apply_to_gold_too(cluster, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_parts(tmp_path / "labels", [crowd().rename({"label": "animal"})])
    (tmp_path / "gold.csv").write_text("item,animal,habitat\n0,cat,house\n1,NA,field\n")
    flags = ("--gold", "gold.csv", "--label", "animal", "--missing", "NA")
    run("aggregate", "labels", "--out", "out", "--scheduler", cluster.scheduler_address, *flags)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert (summary["gold_matched"], summary["classes"]) == (1, CLASSES.tolist())


def test_more_partitions_than_one_task_combines(check, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "_FAN_IN", 2)
    check(write_parts(tmp_path / "labels", [crowd()]))


def test_a_worker_killed_in_mid_fit_changes_nothing(check, tmp_path, monkeypatch):
    total, rounds, killed = ClusterBlocks.total, count(), []

    def total_with_an_accident(blocks, function):
        if next(rounds) == 5:
            (holder, *_), *_ = blocks._client.who_has(blocks._parts[:1]).values()
            killed.append(blocks._client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
        return total(blocks, function)

    monkeypatch.setattr(ClusterBlocks, "total", total_with_an_accident)
    labels = write_parts(tmp_path / "labels", crowd().iter_slices(300))
    check(labels, crowdfit.AutoAggregator(max_iter=3, tol=0))
    assert killed


def test_a_grade_that_gold_adds_in_the_middle_moves_no_label(check, tmp_path):
    y = simulate.ordinal_annotators([1, 2, 4, 5] * 30, [0.5] * 3, random_state=0)
    gold = pl.DataFrame({"item": [0, 1], "label": [1, 3]})
    check(write_parts(tmp_path / "labels", [y.to_frame()]), gold=gold, kind="ordinal")


def test_an_annotator_is_excluded_from_every_piece(cluster, tmp_path):
    votes = crowd()
    name, folder = votes["annotator"][0], write_parts(tmp_path / "labels", votes.iter_slices(500))

    def fit(exclude):
        reading, model = ReadOptions(exclude=exclude), crowdfit.MajorityVote()
        address = cluster.scheduler_address
        return aggregate_on_cluster([folder], model, tmp_path, scheduler=address, reading=reading)

    assert fit([name]).n_labels == (votes["annotator"] != name).sum()
    with pytest.raises(InputError, match="no annotator 'nobody'"):
        fit([name, "nobody"])
