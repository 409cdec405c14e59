import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdfit
from crowdfit import Annotations, CrowdfitWarning, InputError

pytestmark = pytest.mark.filterwarnings("error::crowdfit.CrowdfitWarning")
KIND = {"kind": "multi-label"}
SETS = [["bug", "ui"], ["bug"], [], ["ui"], ["bug", "ui"], []]
EXPECTED = ["bug|ui", "bug", "[]", "ui", "bug|ui", "[]"]
IDS = {"item": [1, 1, 2, 2, 3, 3], "annotator": ["ana", "bo"] * 3}


def read(labels, **options):
    return Annotations.from_frame(pd.DataFrame(IDS | {"label": labels}), **KIND, **options)


def answers(y):
    return y.to_frame()["label"].to_list()


@pytest.mark.parametrize(
    "write",
    [
        *(list, tuple, set, frozenset, np.array, json.dumps, str),
        lambda own: str(np.array(own)),
        lambda own: str(set(own)),
        lambda own: f"[{', '.join(own)}]",
        lambda own: f"{{{','.join(own)}}}",
    ],
)
def test_lists_however_they_are_written(write):
    assert answers(read([write(own) for own in SETS])) == EXPECTED


@pytest.mark.parametrize("separator", ["|", " | ", ";", ", ", "\n"])
@pytest.mark.parametrize("none", ["", "nil"])
def test_joined_classes(separator, none):
    assert answers(read([separator.join(own[::-1]) or none for own in SETS], none=none)) == EXPECTED


def test_a_member_that_is_empty_is_no_class():
    assert answers(read([own or ["[]"] for own in SETS])) == EXPECTED


def test_one_annotator_uses_another_separator():
    assert answers(read(["bug|ui", "bug", "[]", "ui", "ui; bug", "[]"])) == EXPECTED


def test_spellings_merge_and_a_comma_may_be_part_of_a_class():
    y = read(["Bug|ui", "bug|bug", "bug ", "yes, clearly", "ui|bug", "ui"])
    assert y.classes.tolist() == ["bug", "ui", "yes, clearly"]
    assert read(["yes, clearly", "no"] * 3).classes.tolist() == ["no", "yes, clearly"]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "csv"])
def test_files_and_the_converted_table(tmp_path, suffix):
    frame, path = pl.DataFrame(IDS | {"label": SETS}), tmp_path / f"labels.{suffix}"
    if suffix == "csv":
        read(SETS).to_frame().write_csv(path)
    else:
        (frame.write_parquet if suffix == "parquet" else frame.write_ndjson)(path)
    assert answers(crowdfit.read_annotations(path, **KIND)) == EXPECTED


def test_rows_of_one_class_each_are_one_answer():
    frame = pl.DataFrame(IDS | {"label": [own or [None] for own in SETS]}).explode("label")
    y = Annotations.from_frame(frame.reverse(), none="", **KIND)
    assert answers(y) == EXPECTED
    assert any("one answer" in note for note in y.notes)
    last = Annotations.from_frame(frame, none="", repeats="last", **KIND)
    assert answers(last)[0] == "ui"


@pytest.mark.parametrize("labels", [["a|b", "c"], [["a"], ["c"]]])
def test_whole_answers_that_repeat_are_not_joined(labels):
    frame = pl.DataFrame({"item": [1, 1], "annotator": ["ana"] * 2, "label": labels})
    assert answers(Annotations.from_frame(frame, **KIND)) == ["c"]


def test_a_wide_table_whose_cells_seldom_repeat(tmp_path):
    rng, names = np.random.default_rng(0), np.array([f"tag{n}" for n in range(30)])
    truth = rng.random((40, 30)) < 0.25
    y = crowdfit.simulate.multi_label_annotators(truth, [0.7] * 3, classes=names, random_state=0)
    y.to_frame().with_columns(annotator=pl.format("coder{}", "annotator")).pivot(
        "annotator", index="item"
    ).write_csv(path := tmp_path / "wide.csv")
    assert answers(crowdfit.read_annotations(path, **KIND)) == answers(y)


def test_none_and_blanks_do_not_pass_silently():
    with pytest.warns(CrowdfitWarning, match="none='none'"):
        assert answers(read(["|".join(own) or "none" for own in SETS])) == EXPECTED
    with pytest.warns(CrowdfitWarning, match='2 blank labels.*none=""'):
        assert read(["|".join(own) for own in SETS]).n_labels == 4
    with pytest.warns(CrowdfitWarning, match="beside a class"):
        assert answers(read(["a|nil", "nil"] * 3, none="nil"))[:2] == ["a", "[]"]
    assert "none" in read(["a|b", "none"] * 3, classes=["a", "b", "none"]).classes


def test_no_answer_differs_from_none():
    y = read(["a|b", "NA", "none", None, "a", "b"], none="none", missing="NA")
    assert answers(y) == ["a|b", "[]", "a", "b"]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([{"start": 1}] * 6, {}, "records"),
        (SETS, {"classes": ["bug"]}, "not among the classes"),
        (SETS, {"none": "NA", "missing": "NA"}, "one option"),
        (SETS, {"multi_label": "combine"}, "one of the two"),
    ],
)
def test_refusals(labels, options, message):
    with pytest.raises(InputError, match=message):
        read(labels, **options)


def test_other_kinds_name_this_one():
    frame = pl.DataFrame(IDS | {"label": SETS})
    with pytest.raises(InputError, match="kind='multi-label'"):
        Annotations.from_frame(frame)
    with pytest.raises(InputError, match="needs kind='multi-label'"):
        Annotations.from_frame(frame, none="")


def test_gold():
    y = read(SETS)
    assert y.with_gold({1: ["ui", "BUG"], 2: []}).gold == {1: "bug|ui", 2: "[]"}
    rows = pl.DataFrame({"item": [1, 1, 3], "label": ["bug", "ui", "ui"]})
    assert y.with_gold(rows).gold == {1: "bug|ui", 3: "ui"}
    assert read(SETS, none="").with_gold({1: "", 2: "ui"}).gold == {1: "[]", 2: "ui"}
    with pytest.warns(CrowdfitWarning, match="blank gold"):
        assert y.with_gold({1: "", 2: "ui"}).gold == {2: "ui"}
    with pytest.warns(CrowdfitWarning, match="added"):
        more = y.with_gold({2: []}).with_gold({1: "new|ui"})
    assert (answers(more), more.gold) == (EXPECTED, {1: "ui|new", 2: "[]"})


def test_an_exports_empty_choice_is_an_answer_and_its_repeats_stay_apart(tmp_path):
    def task(number, *given):
        def result(own):
            choice = {"from_name": "tags", "to_name": "text", "type": "choices"}
            return [choice | {"value": {"choices": own}}] if own else []

        done = [{"completed_by": who, "result": result(own)} for who, own in given]
        return {"id": number, "data": {"text": f"text {number}"}, "annotations": done}

    tasks = [task(1, (1, ["a", "b"]), (2, [])), task(2, (1, ["a"]), (1, ["b"]), (2, ["b"]))]
    (path := tmp_path / "export.json").write_text(json.dumps(tasks))
    assert answers(crowdfit.read_annotations(path, **KIND)) == ["a|b", "[]", "b", "b"]


@pytest.mark.parametrize("platform", ["mturk", "toloka", "appen", "label-studio", "prodigy"])
def test_exports_whose_answers_seldom_repeat(tmp_path, platform):
    names = np.array([f"tag {letter}" for letter in "abcdefghijklmnopqrst"])
    truth = np.random.default_rng(1).random((30, 20)) < 0.3
    y = crowdfit.simulate.multi_label_annotators(truth, [0.8] * 3, classes=names, random_state=0)
    rows = [
        {
            "mturk": {"HITId": item, "AssignmentId": n, "WorkerId": who}
            | {"AssignmentStatus": "Approved", "Input.text": f"t{item}", "Answer.tags": label},
            "toloka": {"INPUT:text": item, "OUTPUT:tags": json.dumps(label.split("|"))}
            | {"ASSIGNMENT:worker_id": who},
            "appen": {"_unit_id": item, "_id": n, "_worker_id": who, "_trust": 1}
            | {"tags": label.replace("|", "\n")},
            "label-studio": {"annotation_id": n, "annotator": who, "created_at": "2025-01-01"}
            | {"id": item, "lead_time": 1, "tags": json.dumps({"choices": label.split("|")})},
            "prodigy": {"text": f"t{item}", "_input_hash": item, "_task_hash": item}
            | {"_annotator_id": f"w{who}", "accept": label.split("|"), "answer": "accept"},
        }[platform]
        for n, (item, who, label) in enumerate(y.to_frame().rows())
    ]
    path = tmp_path / ("export.jsonl" if platform == "prodigy" else "export.csv")
    getattr(pl.DataFrame(rows), "write_ndjson" if platform == "prodigy" else "write_csv")(path)
    found = crowdfit.read_annotations(path, input_format=platform, **KIND)
    assert answers(found) == answers(y)
