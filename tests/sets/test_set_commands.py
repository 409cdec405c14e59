import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from crowdfit.simulate import multi_label_annotators

TAGS, KIND = Path(__file__).with_name("tags.csv"), ("--kind", "multi-label")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scores(run, predictions, gold, *options):
    result = run("evaluate", predictions, "--gold", gold, *KIND, "--json", *options)
    return json.loads(result.stdout)


def test_a_blank_means_no_tag(run):
    Path("gold.csv").write_text("item,label\nt0,billing\nt1,\n")
    run("aggregate", TAGS, *KIND, "--none", "", "--gold", "gold.csv", "--out", "out")
    consensus, annotators = (pl.read_csv(f"out/{n}.csv") for n in ("consensus", "annotators"))
    assert consensus.columns[:5] == ["item", "label", "confidence", "votes", "p_billing"]
    assert annotators.columns[:5] == ["annotator", "labels", "recall", "precision", "verdict"]
    assert consensus.row(1)[:4] == ("t1", "", 1, 4)
    assert 42 <= (consensus["label"] == "").sum() <= 58
    assert pl.read_csv("out/review.csv")["confidence"].is_sorted()
    agreement = json.loads(Path("out/summary.json").read_text())["agreement"]
    assert json.loads(run("agreement", TAGS, *KIND, "--none", "", "--json").stdout) == agreement
    assert list(agreement["per_class_alpha"]) == ["billing", "bug", "login", "refund", "ui"]
    run("predict", "out", "--labels", TAGS, "--out", "again.csv")
    assert pl.read_csv("again.csv")[2:].equals(consensus[2:])
    assert '--none ""' in run("convert", TAGS, *KIND).stderr


def test_evaluate(run):
    Path("said.csv").write_text("item,label,confidence\n1,a|b,1\n2,,1\n3,a,1\n4,,\n")
    expected = {"items": 3, "f1_micro": 2 / 3, "f1_macro": 5 / 9, "exact_match": 2 / 3}
    expected |= {f"f1_{mean}_{end}": None for mean in ("micro", "macro") for end in ("low", "high")}
    expected |= {"exact_match_low": 0.2076550, "exact_match_high": 0.9385097}  # Wilson's
    for none, options in (("none", ()), ("nil", ("--none", "nil")), ("", ()), ("[]", ())):
        Path("gold.csv").write_text(f"item,label\n1,b|a\n2,{none}\n3,c\n4,a\n")
        assert scores(run, "said.csv", "gold.csv", *options) == pytest.approx(expected)


@pytest.mark.parametrize("text", [False, True])
def test_train_and_predict(run, text):
    rng, names = np.random.default_rng(0), np.array(["<b>x", "bug", "ui"])
    truth = rng.random((260, 3)) < 0.35
    words = [
        " ".join([*np.array(["cost", "crash", "font"])[row], f"w{i % 9}"])
        for i, row in enumerate(truth)
    ]
    columns = (
        {"text": words}
        if text
        else dict(zip("abc", (truth + rng.normal(0, 0.2, truth.shape)).T, strict=True))
    )
    features = pl.DataFrame({"item": range(260)} | columns)
    features[:200].write_csv("old.csv")
    features[200:].write_csv("new.csv")
    gold = pl.DataFrame({"item": range(260), "label": ["|".join(names[row]) for row in truth]})
    gold[200:].write_csv("gold.csv")
    y = multi_label_annotators(truth, [0.8] * 3, 0.05, classes=names, random_state=0)
    y[:200].to_frame().write_csv("labels.csv")
    y[200:].to_frame().write_csv("later.csv")
    chosen = ("--text", "text") if text else ()
    done = run("train", "labels.csv", *KIND, "--features", "old.csv", *chosen, "--out", "out")
    assert "Features:   alone, they explain" in done.stdout
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page
    features, labels, found = ("--features", "new.csv"), ("--labels", "later.csv"), []
    for given in (labels, features, labels + features):
        run("predict", "out", *given, "--out", "said.csv")
        assert pl.read_csv("said.csv").columns == pl.read_csv("out/consensus.csv").columns
        found.append(scores(run, "said.csv", "gold.csv", "--none", "")["f1_micro"])
    assert 0.85 < found[0] < min(found[1:])


def test_compare_and_what_is_refused(run):
    labels = (TAGS, *KIND, "--none", "", "--out", "out")
    assert "cluster" in run("aggregate", *labels, "--scheduler", "local", status=2).stderr
    assert "auto, majority" in run("aggregate", *labels, "--method", "mace", status=2).stderr
    assert "--kind multi-label" in run("aggregate", TAGS, "--out", "out", status=2).stderr
    assert "label_f1" in run("compare", *labels, "--splits", 2).stdout


@pytest.mark.parametrize("rows", ["1,ana,a|b", "1,ana,a\n1,bo,a\n2,ana,NA", "1,ana,[]\n1,bo,a|b"])
@pytest.mark.parametrize("method", ["auto", "majority"])
def test_the_least_input(run, rows, method):
    Path("labels.csv").write_text(f"item,annotator,label\n{rows}\n")
    run("aggregate", "labels.csv", *KIND, "--missing", "NA", "--method", method, "--out", "out")
    consensus = pl.read_csv("out/consensus.csv")
    assert (consensus["confidence"].is_null() == (consensus["votes"] == 0)).all()
    assert "reliable" not in pl.read_csv("out/annotators.csv")["verdict"]
