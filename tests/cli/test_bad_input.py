import shlex
from pathlib import Path

import polars as pl
import pytest

from crowdfit import MajorityVote, read_annotations
from crowdfit._workflow import results

pytestmark = pytest.mark.usefixtures("demo_folder")

TRAIN = "train labels.csv --method ma-lfc --out out --features"
FILES = {
    "empty.csv": "item,annotator,label\n",
    "blank.csv": "item,annotator,label\n1,a,\n",
    "one.csv": "item,annotator,label\n1,a,x\n2,a,x\n",
    "other.csv": "item,label\nnowhere,class_0\n",
    "strangers.csv": "item,size\nnowhere,1\n",
}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("aggregate absent.csv --out out", ["absent.csv"]),
        ("aggregate empty.csv --out out", ["empty.csv"]),
        ("aggregate blank.csv --out out", ["blank.csv", "no votes"]),
        ("aggregate one.csv --out out", ["one.csv", "two classes", "--classes"]),
        ("aggregate labels.csv --out out --label nope", ["labels.csv", "'nope'"]),
        ("aggregate labels.csv --out out --gold other.csv", ["other.csv", "No gold label matches"]),
        ("aggregate labels.csv --out out --method best", ["'best'", "dawid-skene"]),
        (
            "aggregate labels.csv --out out --method dawid-skene --set m=8",
            ["'m'", "max_annotators"],
        ),
        ("aggregate labels.csv --out out --set oops", ["KEY=VALUE"]),
        ("aggregate labels.csv --out gold.csv", ["gold.csv", "--out"]),
        ("aggregate labels.csv --out out --update vote", ["cannot be updated"]),
        (
            "aggregate labels.csv --out out --scheduler local --method glad",
            ["one-coin, mace, ibcc"],
        ),
        ("train labels.csv --method ma-lfc --out out", ["--features"]),
        (f"{TRAIN} strangers.csv", ["strangers.csv", "match no row"]),
        (f"{TRAIN} infinite.csv", ["infinite.csv", "alcohol"]),
        (f"{TRAIN} features.csv --min-share 15", ["min_share", "at most 1"]),
        ("predict labels.csv --labels labels.csv --out out", ["not a crowdfit model"]),
        ("predict vote --out out", ["--features", "--labels"]),
        ("predict vote --features features.csv --out out", ["crowdfit train"]),
        ("predict vote --labels one.csv --out out", ["one.csv", "not among the model's classes"]),
        ("convert labels.csv --out labels.csv", ["also an input"]),
        ("evaluate gold.csv --gold other.csv", ["other.csv", "No gold label matches"]),
    ],
)
def test_bad_input_exits_2_with_one_message(run, command, words):
    for name, text in FILES.items():
        Path(name).write_text(text)
    pl.read_csv("features.csv").with_columns(alcohol=float("inf")).write_csv("infinite.csv")
    MajorityVote().fit(read_annotations("labels.csv")).save("vote")
    result = run(*shlex.split(command), status=2)
    (error,) = (line for line in result.stderr.splitlines() if line.startswith("Error: "))
    assert all(word in error for word in words), error
    assert not result.stdout
    assert not Path("out").exists()


def test_an_interrupted_run_leaves_earlier_outputs_whole(run, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    run("aggregate", "labels.csv", "--out", "out", "--method", "majority")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr(results, "write_report", interrupt)
    run("aggregate", "labels.csv", "--out", "out", "--method", "dawid-skene", status=130)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_the_demo_does_not_overwrite_a_users_labels(run):
    Path("labels.csv").write_text("mine")
    assert "would overwrite" in run("demo", "--out", ".", status=2).stderr
    assert Path("labels.csv").read_text() == "mine"


def test_control_codes_and_markup_reach_the_terminal_as_text(run):
    labels = ["\x1b[31mred", "[bold]b[/x]"]
    rows = [(item, who, labels[item % 2]) for item in range(6) for who in ("\x07", "b")]
    pl.DataFrame(rows, ["item", "annotator", "label"], orient="row").write_csv("odd.csv")
    output = run("aggregate", "odd.csv", "--out", "out").output
    assert "\\x1b[31mred" in output
    assert "[bold]b[/x]" in output
    assert all(character.isprintable() for character in output.replace("\n", ""))


def test_flags_that_contradict_the_model_or_the_method_are_refused(run, demo_folder):
    run("aggregate", "labels.csv", "--out", "out")
    for command in (("predict", "out", "--labels"), ("aggregate", "--update", "out")):
        refused = run(*command, "labels.csv", "--kind", "ordinal", "--out", "new", status=2)
        assert "fitted to nominal labels" in refused.stderr
    flags = ("--kind", "numeric", "--set", "method=median", "--out", "new")
    assert "no setting 'method'" in run("aggregate", "labels.csv", *flags, status=2).stderr
