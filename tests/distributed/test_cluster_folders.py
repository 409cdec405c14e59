"""``aggregate --scheduler`` must write the folder that one machine writes."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from crowdfit import simulate
from crowdfit._audit.classes import answer_key
from crowdfit._audit.numbers import audit as number_audit
from crowdfit._catalogue import make_method
from crowdfit._checks import gold_sample
from crowdfit._distributed import numbers, sources
from crowdfit._distributed.blocks import ClusterLabels
from crowdfit._estimate import cross_fit
from crowdfit._metrics import agreement

RNG = np.random.default_rng(0)
GRADES, VALUES = RNG.integers(1, 5, 400), RNG.normal(1e6, 15, 400)
CROWDS = {
    "nominal": simulate.confusion_annotators(GRADES, [0.5, 0.6, 0.75, 0.8, 0.9], random_state=0),
    "ordinal": simulate.ordinal_annotators(GRADES, [0.4, 0.5, 0.6, 1.2], random_state=0),
    "numeric": simulate.numeric_annotators(
        VALUES + 3, range(1, 9), RNG.normal(0, 3, 8), labels_per_item=4, random_state=0
    ),
}
DRAWN = RNG.choice(400, 60, replace=False)


@pytest.fixture
def both_ways(cluster, tmp_path, run, monkeypatch):
    """Writes the folders ``one`` and ``many``, and returns what the two commands printed."""
    monkeypatch.chdir(tmp_path)
    # A few rounds show as much as many.
    monkeypatch.setattr(sources, "_ROWS_PER_TASK", 900)
    monkeypatch.setattr(answer_key, "_WORK", 0)
    monkeypatch.setattr(
        cross_fit,
        "make_method",
        lambda kind, name, _, seed, **rest: make_method(kind, name, {"max_iter": 2}, seed, **rest),
    )

    def aggregate(kind, gold_rows, *flags, **gold_columns):
        votes = CROWDS[kind].to_frame().sample(fraction=0.9, shuffle=True, seed=0)
        label = pl.when(pl.col("item") != 77).then("label")
        votes.with_columns(label, item=pl.format("doc{}", "item")).write_parquet("y.parquet")
        command = ("aggregate", "y.parquet", "--kind", kind, *flags)
        if len(gold_rows):
            truth = (VALUES if kind == "numeric" else GRADES)[gold_rows]
            gold = {"item": [f"doc{row}" for row in gold_rows], "label": truth, **gold_columns}
            pl.DataFrame(gold).write_csv("gold.csv")
            command += ("--gold", "gold.csv")
        on_cluster = ("--scheduler", cluster.scheduler_address)
        printed = run(*command, "--out", "one"), run(*command, "--out", "many", *on_cluster)
        assert len(list(Path("many/consensus").iterdir())) > 1
        return printed[0].output, printed[1].output.replace("many", "one")

    return aggregate


def assert_same_tables(*names):
    for name in names:
        one = pl.read_csv(f"one/{name}.csv")
        parts = name == "consensus"
        many = pl.read_parquet("many/consensus") if parts else pl.read_csv(f"many/{name}.csv")
        assert_frame_equal(many, one, rel_tol=0, abs_tol=1e-6)


def summary(folder):
    """Its entries by their paths, less the digests of the files."""

    def entries(value, path):
        if isinstance(value, dict | list):
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                yield from entries(inner, f"{path}/{key}")
        else:
            yield path, value

    content = json.loads(Path(folder, "summary.json").read_bytes())
    return dict(entries(content | {"outputs": None}, ""))


@pytest.mark.parametrize(
    ("kind", "gold_rows", "flags"),
    [
        ("nominal", [], ("--set", "max_iter=2")),
        ("nominal", DRAWN, ("--method", "dawid-skene", "--set", "max_iter=2")),
        ("nominal", DRAWN[:3], ("--method", "majority")),
        ("ordinal", [], ("--set", "max_iter=2")),
        ("ordinal", DRAWN, ("--method", "majority")),
        ("numeric", [], ("--method", "mean")),
        ("numeric", DRAWN, ("--set", "max_iter=2")),
        ("numeric", range(400), ("--method", "median")),
    ],
)
def test_every_output_is_the_same(both_ways, kind, gold_rows, flags):
    alone, on_cluster = both_ways(kind, gold_rows, *flags)
    assert on_cluster == alone
    assert_same_tables("consensus", "annotators", "review", *["estimates"] * bool(len(gold_rows)))
    assert summary("many") == pytest.approx(summary("one"), abs=1e-6)
    assert Path("many/report.html").read_bytes() == Path("one/report.html").read_bytes()


@pytest.mark.parametrize(
    ("kind", "method"), [("nominal", "majority"), ("ordinal", "majority"), ("numeric", "mean")]
)
def test_the_figures_are_the_same_where_the_client_has_only_samples(
    both_ways, monkeypatch, kind, method
):
    monkeypatch.setattr(gold_sample, "_MOST_COMPARED_LABELS", 400)
    for module in (agreement, numbers, number_audit):
        monkeypatch.setattr(module, "MOST_PAIRED_LABELS", 500)
    fetch, sizes = ClusterLabels.__getitem__, []

    def counting(y, rows):
        sizes.append(len(part := fetch(y, rows)))
        return part

    monkeypatch.setattr(ClusterLabels, "__getitem__", counting)
    # One item was sure to be drawn, and must speak for no other.
    both_ways(kind, DRAWN, "--method", method, probability=[1.0] + [0.15] * 59)
    if kind == "numeric":  # whose queue has a limit of its own
        assert [size for size in sizes if size >= 200] == [len(pl.read_csv("many/review.csv"))]
    assert_same_tables("estimates", *["annotators"] * (kind != "numeric"))
    one, many = summary("one"), summary("many")
    assert one["/estimates/no_interval"] is None
    exact = ("/estimates", "/median_margin", "/krippendorff", "/agreement")
    for path in one:
        if path.startswith(exact):
            assert many[path] == pytest.approx(one[path], abs=1e-6), path
