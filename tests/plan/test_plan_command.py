"""``crowdfit plan``, on files."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import crowdfit
from crowdfit import simulate


@pytest.fixture
def folder(tmp_path, monkeypatch):
    accuracies = [0.9, 0.85, 0.8, 0.75, 0.7]
    y = simulate.confusion_annotators(
        np.arange(200) % 2, accuracies, labels_per_item=2, random_state=0
    )
    monkeypatch.chdir(tmp_path)
    y.to_frame().with_columns(annotator=pl.format("w{}", "annotator")).write_csv("labels.csv")
    return tmp_path


def planned(run, *flags, labels="labels.csv"):
    result = run("plan", labels, "--out", "out", *flags)
    summary = json.loads(Path("out/plan.json").read_text())
    return pl.read_csv("out/plan.csv", infer_schema=False), summary, result


def test_the_command_writes_the_plan_of_the_function_and_what_it_should_buy(run, folder):
    table, summary, result = planned(run, "--budget", 20)
    y = crowdfit.read_annotations("labels.csv")
    same = crowdfit.plan(crowdfit.AutoAggregator().fit(y), y, budget=20)
    assert table.drop("gain").equals(same.drop("gain"))
    assert summary["crowdfit_version"] == crowdfit.__version__
    assert 0.7 < summary["expected"]["before"] < summary["expected"]["after"] < 1
    assert summary["labels_that_pay"] > 20
    assert "they stop paying at about" in result.stdout


def test_too_large_a_budget_is_said_so_with_the_point_where_labels_stop_paying(run, folder):
    table, summary, result = planned(run, "--budget", 10**9)
    assert len(table) == 600
    assert "only 600 can be asked for" in summary["warnings"][0]
    paying = (table["gain"].cast(float) >= summary["least_gain"]).sum()
    assert f"stop paying after the first {paying} of" in result.stdout


def test_a_last_row_with_a_large_capacity_is_no_total(run, folder):
    rows = "".join(f"w{n},10\n" for n in range(5))
    Path("cap.csv").write_text(f"annotator,capacity\n{rows}expert,40\n")
    table, *_ = planned(run, "--budget", 1000, "--capacity", "cap.csv")
    assert dict(table["annotator"].value_counts().rows())["expert"] == 40


def test_capacities_items_and_gold_are_read_as_spreadsheets_save_them(run, folder):
    Path("cap.csv").write_text(
        "\ufeffWorker;Limit\r\nw0 ;3\r\nw1;\r\nnew;4\r\nw2;9\r\n;\r\n", "utf-8"
    )
    Path("items.csv").write_text("id,text\n007,a\n5,b\n")
    Path("gold.csv").write_text("item,label\n" + "".join(f"{n},{n % 2}\n" for n in range(100)))
    flags = ["--capacity", "cap.csv", "--items", "items.csv", "--gold", "gold.csv"]
    table, summary, _ = planned(run, "--budget", 1000, *flags, "--exclude", "w2")
    load = dict(table["annotator"].value_counts().rows())
    assert load.keys() == {"w0", "w1", "new"}
    assert (load["w0"], load["new"], summary["newcomers"]) == (3, 4, 1)
    assert "007" in table["item"]
    assert not set(table["item"]) & set(map(str, range(100)))


def test_an_exports_untouched_tasks_are_planned(run, folder):
    def task(number, people):
        result = [{"from_name": "q", "value": {"choices": ["ab"[number % 2]]}}]
        annotations = [{"completed_by": who, "result": result} for who in people]
        return {"id": number, "data": {"text": f"t{number}"}, "annotations": annotations}

    tasks = [task(number, [1, 2] if number < 20 else []) for number in range(23)]
    Path("export.json").write_text(json.dumps(tasks))
    table, *_ = planned(run, "--budget", 3, labels="export.json")
    assert sorted(table["item"]) == ["20", "21", "22"]


def test_rows_of_the_features_are_unlabelled_items(run, folder):
    x = np.arange(230) % 2 + np.random.default_rng(0).normal(0, 0.5, 230)
    pl.DataFrame({"item": np.arange(230), "x": x}).write_csv("features.csv")
    flags = ["--features", "features.csv", "--method", "ma-lfc"]
    table, summary, _ = planned(run, "--budget", 200, *flags)
    assert summary["unlabelled_items"] == 30
    unclear = {str(item) for item in range(200, 230) if abs(x[item] - 0.5) < 0.25}
    assert len(unclear) > 3
    assert unclear <= set(table["item"])


def test_anonymous_votes_need_named_annotators(run, folder):
    Path("counts.csv").write_text("item,cat,dog\na,3,0\nb,1,1\nc,0,4\nd,5,1\n")
    Path("cap.csv").write_text("annotator,capacity\nana,1\n")
    flags = ["--input-format", "counts", "--budget", 1]
    assert "anonymous" in run("plan", "counts.csv", "--out", "out", *flags, status=2).stderr
    table, *_ = planned(run, *flags, "--capacity", "cap.csv", labels="counts.csv")
    assert table.row(0)[:2] == ("b", "ana")


def test_ids_that_match_nothing_are_warned_of(run, folder):
    Path("pairs.csv").write_text("item,annotator\nimg1,w0\nimg1,W1\n")
    _, summary, _ = planned(run, "--budget", 1, "--candidates", "pairs.csv")
    assert "None of the items in the candidates" in summary["warnings"][0]
    assert "'W1' are spelled almost as in the labels" in summary["warnings"][1]


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        ("--capacity", "annotator,capacity\nw0,many\n", "The capacity of 'w0' is 'many'"),
        ("--capacity", "annotator,capacity\nw0,1.000\n", "plain digits"),
        ("--capacity", "annotator,capacity\nw0,1\nw0,2\n", "'w0' have several capacities"),
        ("--capacity", "annotator\nw0\n", "the columns 'annotator' and 'capacity'"),
        ("--capacity", None, "a whole number of labels, or a file"),
        ("--candidates", "1,w0\n2,w1\n", "the columns 'item' and 'annotator'"),
        ("--candidates", "item,annotator\n1,w0\n2,\n", "row 2 of the candidates has no"),
        ("--candidates", "item,annotator\n", "bad.csv"),
        ("--items", "a,b\n1,1\n1,1\n", "no 'item' column"),
    ],
)
def test_bad_files_are_named_and_nothing_is_written(run, folder, flag, content, message):
    if content is not None:
        Path("bad.csv").write_text(content)
    result = run("plan", "labels.csv", "--budget", 5, "--out", "out", flag, "bad.csv", status=2)
    assert message in result.stderr
    assert not Path("out").exists()


def test_an_earlier_plan_that_is_an_input_is_not_replaced(run, folder):
    planned(run, "--budget", 5)
    flags = ["--budget", 2, "--out", "out", "--candidates", "out/plan.csv"]
    assert "is also an input" in run("plan", "labels.csv", *flags, status=2).stderr
