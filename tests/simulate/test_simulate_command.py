import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from crowds import blobs


@pytest.fixture(autouse=True)
def _table_without_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, truth, _ = blobs(n_items=120, n_classes=2)
    pl.DataFrame(X).with_columns(label=np.array(["cat", "dog"])[truth]).write_csv("table.csv")


def accuracies():
    labels = pl.read_csv("out/labels.csv").join(pl.read_csv("out/gold.csv"), on="item")
    right = (pl.col("label") == pl.col("label_right")).mean()
    return dict(labels.group_by("annotator").agg(right).rows())


def test_the_output_is_called_simulated_and_feeds_the_other_commands(run):
    result = run("simulate", "table.csv", "--out", "out", "--spammers", 1, "--malicious", 1)
    assert result.stdout.startswith("Simulated 840 labels")
    summary = json.loads(Path("out/simulation.json").read_text())
    assert summary["accuracy"] == pytest.approx(accuracies())
    assert list(summary["accuracy"])[4:] == [
        "simulated-4",
        "simulated-spammer-0",
        "simulated-malicious-0",
    ]
    assert "label" not in pl.read_csv("out/features.csv").columns
    features = ("--features", "out/features.csv")
    run("train", "out/labels.csv", *features, "--method", "ma-lfc", "--out", "fit")
    scores = run("evaluate", "fit/consensus.csv", "--gold", "out/gold.csv", "--json").stdout
    assert json.loads(scores)["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("flags", "matrix", "expected"),
    [
        (("--accuracy", "1,0"), "", [1, 0]),
        (("--accuracy", "1", "--annotators", 3), "", [1, 1, 1]),
        (("--confusion", "matrix.csv"), "cat,dog\n1,0\n0,1\n\n1,0\n1,0\n", [1, 0.5]),
        (("--errors", "matrix.csv"), "0, 1, 0\n0, 1, 1\n", [1, 0, 0.5]),
        (("--scheme", "non-homogeneous", "--annotators", 2, "--error", 1), "", [0.5, 0.5]),
        (("--error", 0, "--unscaled"), "", [1] * 5),
    ],
)
def test_each_scheme_gives_the_accuracies_asked_for(run, flags, matrix, expected):
    Path("matrix.csv").write_text(matrix)
    run("simulate", "table.csv", "--out", "out", *flags)
    assert [value for _, value in sorted(accuracies().items())] == pytest.approx(expected, abs=0.05)


def test_a_long_tail_in_one_file_is_fixed_by_the_seed(run):
    flags = ("--annotators", 30, "--labels-per-item", 3, "--tail", 1)
    for name, seed in (("a.csv", 1), ("b.csv", 1), ("c.csv", 2)):
        run("simulate", "table.csv", "--out", name, "--seed", seed, *flags)
    assert Path("a.csv").read_text() == Path("b.csv").read_text() != Path("c.csv").read_text()
    work = pl.read_csv("a.csv")["annotator"].value_counts()["count"]
    assert work.sum() == 360
    assert work.max() > 5 * work.median()


def test_the_tables_own_ids_and_classes_are_kept(run):
    Path("own.csv").write_text("clip,genre\n007,01\nb,02\n")
    run(
        "simulate",
        "own.csv",
        "--item",
        "clip",
        "--label",
        "genre",
        "--accuracy",
        1,
        "--out",
        "x.csv",
    )
    assert Path("x.csv").read_text().splitlines()[1:] == ["007,simulated-0,01", "b,simulated-0,02"]


def test_spellings_of_one_true_class_are_one_class(run):
    Path("own.csv").write_text("label\ncat\nCat \ncat\n-1\n")
    result = run("simulate", "own.csv", "--accuracy", "1,0", "--out", "out")
    assert accuracies() == {"simulated-0": 1, "simulated-1": 0}
    assert not result.stderr


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("item,x\n1,2\n", (), "no label column"),
        ("item,label\na,0\na,1\n", (), "repeats 'a'"),
        ("item,label\na,0\nb,\nc,1\n", (), "blank for the items 'b'"),
        ("item,label\na,0\nb,0\n", (), "fewer than two classes"),
        ("item,label\na,0\nb,1\n", ("--scheme", "biased-coin"), "has no features"),
        ("item,label\na,0\nb,1\n", ("--scheme", "biased-coin", "--error", 0), "does not apply"),
        ("item,label\na,0\nb,1\n", ("--accuracy", "90"), "from 0 to 1"),
        ("item,label\na,0\nb,1\n", ("--confusion", "table.csv"), "table.csv, line 2"),
        ("item,label\na,0\nb,1\n", ("--out", "."), "is also an input"),
    ],
)
def test_bad_input_exits_2_and_loses_nothing(run, content, flags, message):
    Path("gold.csv").write_text(content)
    assert message in run("simulate", "gold.csv", "--out", "out", *flags, status=2).stderr
    assert Path("gold.csv").read_text() == content
    assert not Path("out").exists()
