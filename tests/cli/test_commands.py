import json
from pathlib import Path

import polars as pl
import pytest

import crowdfit
from crowdfit._cli.options import parse_settings

pytestmark = pytest.mark.usefixtures("demo_folder")

OUTPUTS = {
    "consensus.csv",
    "annotators.csv",
    "review.csv",
    "summary.json",
    "report.html",
    "model.crowdfit",
}
CONSENSUS_COLUMNS = ["item", "label", "confidence", "votes", "p_class_0", "p_class_1", "p_class_2"]
TRAIN = ("train", "labels.csv", "--features", "features.csv", "--method", "ma-lfc", "--out", "out")


def summary(folder="out"):
    return json.loads(Path(folder, "summary.json").read_text())


def scores(run, predictions):
    return json.loads(run("evaluate", predictions, "--gold", "gold.csv", "--json").stdout)


@pytest.mark.parametrize(("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_a_consensus_that_is_written_in_parts_is_whole(suffix, read, run, monkeypatch):
    monkeypatch.setattr("crowdfit._aggregate.base._PART_CELLS", 150)
    run("aggregate", "labels.csv", "--out", "out", "--output-format", suffix)
    written, whole = read(f"out/consensus.{suffix}"), crowdfit.load("out/model.crowdfit").consensus_
    assert len(whole) == 178
    assert written.equals(whole.cast(written.schema))


def test_aggregate_writes_the_documented_files(run):
    run("aggregate", "labels.csv", "--out", "out")
    assert {path.name for path in Path("out").iterdir()} == OUTPUTS
    assert pl.read_csv("out/consensus.csv").columns == CONSENSUS_COLUMNS
    assert pl.read_csv("out/review.csv").columns[:4] == ["item", "label", "confidence", "reason"]
    first = ["annotator", "labels", "accuracy", "accuracy_low", "accuracy_high", "verdict"]
    assert pl.read_csv("out/annotators.csv").columns[:6] == first
    written = summary()
    assert (written["method"], written["seed"], written["input"]["rows_read"]) == ("auto", 0, 890)
    assert written["classes"] == ["class_0", "class_1", "class_2"]
    assert sum(written["class_prior"]) == pytest.approx(1)
    assert -1 < written["krippendorff_alpha"] < 1
    assert {"settings", "agreement", "convergence", "warnings"} <= set(written)


def test_the_command_gives_the_librarys_result(run):
    run(
        "aggregate",
        "labels.csv",
        "--out",
        "out",
        "--method",
        "dawid-skene",
        "--set",
        "max_annotators=3",
    )
    model = crowdfit.DawidSkene(max_annotators=3).fit(crowdfit.read_annotations("labels.csv"))
    assert pl.read_csv("out/consensus.csv")[:, 4:].to_numpy() == pytest.approx(model.proba_)
    assert summary()["settings"]["max_annotators"] == 3


def test_gold_is_clamped_and_counted(run):
    Path("some.csv").write_text("item,label\n0,class_2\n1,class_2\n999,class_1\n")
    result = run("aggregate", "labels.csv", "--out", "out", "--gold", "some.csv")
    assert "2 of the 3 gold labels" in result.stderr
    assert summary()["gold_matched"] == 2
    assert pl.read_csv("out/consensus.csv").row(0)[:3] == (0, "class_2", 1.0)


def test_an_item_with_only_blank_labels_stays_without_a_label(run):
    with open("labels.csv", "a") as file:
        file.write("500,0,\n")
    run("aggregate", "labels.csv", "--out", "out")
    assert pl.read_csv("out/consensus.csv").row(-1)[:4] == (500, None, None, 0)
    assert summary()["input"]["rows_dropped"] == {"blank label": 1}


def test_parquet_output_scores_as_csv_does(run):
    for kind in ("csv", "parquet"):
        run("aggregate", "labels.csv", "--out", kind, "--method", "ibcc", "--output-format", kind)
    assert scores(run, "parquet/consensus.parquet") == pytest.approx(
        scores(run, "csv/consensus.csv")
    )


def test_a_saved_aggregator_scores_and_learns_from_new_annotators(run):
    run("aggregate", "labels.csv", "--out", "out")
    Path("new.csv").write_text(
        "item,annotator,label\nx,0,class_1\nx,new,class_1\ny,new,class_2\ny,2,class_2\n"
    )
    run("predict", "out/model.crowdfit", "--labels", "new.csv", "--out", "scored.csv")
    run("aggregate", "new.csv", "--update", "out/model.crowdfit", "--out", "next")
    for path in ("scored.csv", "next/consensus.csv"):
        table = pl.read_csv(path)
        assert table.columns == CONSENSUS_COLUMNS
        assert table.select("item", "label", "votes").rows() == [
            ("x", "class_1", 2),
            ("y", "class_2", 2),
        ]
    assert len(crowdfit.load("next/model.crowdfit").annotators_) == 6


def test_train_then_predict_joins_by_id_and_by_column_name(run):
    features = pl.read_csv("features.csv")
    features.reverse().write_csv("features.csv")
    run(*TRAIN)
    assert {path.name for path in Path("out").iterdir()} == OUTPUTS
    features.select(features.columns[::-1]).with_columns(extra=1).write_parquet("other.parquet")
    for name in ("features.csv", "other.parquet"):
        run("predict", "out/model.crowdfit", "--features", name, "--out", f"from-{name}")
    assert pl.read_csv("from-features.csv").columns == CONSENSUS_COLUMNS
    assert scores(run, "from-features.csv")["accuracy"] > 0.8
    assert scores(run, "from-other.parquet") == pytest.approx(scores(run, "from-features.csv"))


def test_predict_combines_features_with_votes_and_keeps_unlabelled_items(run):
    run(*TRAIN)
    pl.read_csv("labels.csv").filter(pl.col("item") < 10).write_csv("new.csv")
    run("predict", "out", "--features", "features.csv", "--out", "alone.csv")
    run("predict", "out", "--features", "features.csv", "--labels", "new.csv", "--out", "both.csv")
    alone, both = pl.read_csv("alone.csv"), pl.read_csv("both.csv")
    assert both["votes"].to_list() == [5] * 10 + [0] * 168
    assert both[10:, 4:].to_numpy() == pytest.approx(alone[10:, 4:].to_numpy())
    model, batch = crowdfit.load("out/model.crowdfit"), crowdfit.read_annotations("new.csv")
    combined = model.predict_consensus(pl.read_csv("features.csv"), batch)
    assert both[:10, 4:].to_numpy() == pytest.approx(combined)
    assert both[:10, 4:].to_numpy() != pytest.approx(alone[:10, 4:].to_numpy(), abs=0.001)
    # The training consensus holds each item out of its own fit, so only its classes must agree.
    assert both["label"][:10].equals(pl.read_csv("out/consensus.csv")["label"][:10])


def test_items_without_features_are_refused_unless_dropped_on_purpose(run):
    pl.read_csv("features.csv")[2:].write_csv("features.csv")
    assert "--drop-unmatched" in run(*TRAIN, status=2).stderr
    run(*TRAIN, "--drop-unmatched")
    assert summary()["input"]["rows_dropped"] == {"item has no features": 10}
    assert "no features" in summary()["warnings"][0]


def test_convert_round_trips_through_standard_input(run):
    text = Path("labels.csv").read_text()
    assert run("convert", "-", stdin=text).stdout == text


def test_the_demo_shows_the_network_beating_the_vote(run):
    lines = run("demo", "--out", "demo").stdout.splitlines()
    assert "simulated" in lines[0]
    accuracy = {line.split()[0]: float(line.split()[-1][:-1]) for line in lines[4:7]}
    assert accuracy["RCDNN"] > accuracy["Majority"] + 5
    assert scores(run, "demo/consensus.csv")["accuracy"] == pytest.approx(
        accuracy["RCDNN"] / 100, abs=1e-3
    )


def test_settings_are_literals_where_they_can_be():
    pairs = ["a=8", "b=1e-3", "c=auto", "d=None", "e=false", "max-iter=64,32", "f=cuda:0"]
    assert parse_settings(pairs) == {
        "a": 8,
        "b": 1e-3,
        "c": "auto",
        "d": None,
        "e": False,
        "max_iter": (64, 32),
        "f": "cuda:0",
    }


@pytest.mark.parametrize("table_format", ["csv", "parquet"])
def test_a_folder_of_results_stands_for_its_consensus_and_its_model(run, table_format):
    run("aggregate", "labels.csv", "--output-format", table_format, "--out", "out")
    by_file = run("evaluate", f"out/consensus.{table_format}", "--gold", "gold.csv").stdout
    assert run("evaluate", "out", "--gold", "gold.csv").stdout == by_file
    assert "Fitted auto" in run("aggregate", "labels.csv", "--update", "out", "--out", "new").stdout


@pytest.mark.parametrize(
    ("kind", "answers", "figure"),
    [
        ("ordinal", ["1", "2", "3"], "mae"),
        ("numeric", ["1", "2", "3"], "rmse"),
        ("multi-label", ["a|b", "b", "[]"], "exact_match"),
    ],
)
def test_evaluate_knows_the_kind_of_its_own_tables(kind, answers, figure, run, tmp_path):
    labels, gold, out = (tmp_path / name for name in ("labels.csv", "gold.csv", "out"))
    truth = pl.DataFrame({"item": range(30), "label": answers * 10})
    truth.join(pl.DataFrame({"annotator": [*"xyz"]}), how="cross").write_csv(labels)
    truth.write_csv(gold)
    run("aggregate", labels, "--kind", kind, "--out", out)
    told = run("evaluate", out, "--gold", gold, "--json", "--kind", kind).stdout
    assert figure in told
    assert run("evaluate", out, "--gold", gold, "--json").stdout == told
