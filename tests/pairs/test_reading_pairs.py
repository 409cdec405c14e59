import json

import pandas as pd
import polars as pl
import pytest

import crowdfit
from crowdfit import CrowdfitWarning, InputError, Preferences


@pytest.fixture
def read(tmp_path):
    def rows(content, **options):
        path = tmp_path / "labels.txt"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return crowdfit.read_annotations(path, kind="pairwise", **options)

    return rows


def labels(pairs):
    return pairs.to_frame()["label"].to_list()


def test_every_form_of_label(read):
    said = ["x", "y ", "left", "Right", "model_a", "Model B", "tie", "tie (bothbad)", "x"]
    pairs = read("judge,model_a,model_b,winner\n" + "".join(f"j,x,y,{each}\n" for each in said))
    assert labels(pairs) == ["x", "y", "x", "y", "x", "y", "tie", "tie", "x"]
    assert labels(Preferences.from_frame(pairs.to_frame())) == labels(pairs)


def test_crowd_kits_frame_keeps_its_types():
    frame = pd.DataFrame({"worker": [7, 7], "left": [1, 2], "right": [2, 10], "label": [2.0, 10.0]})
    pairs = Preferences.from_frame(frame)
    assert (pairs.items.tolist(), pairs.annotators.tolist()) == ([1, 2, 10], [7])
    assert labels(pairs) == ["2", "10"]


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("model_a,model_b,winner,response_a,response_b\nx,y,model_b,hi,ho", {}),
        ("model_a,model_b,winner_model_a,winner_model_b,winner_tie\nx,y,0,1,0", {}),
        ("left_image,right_image,choice\nx,y,right", {}),
        ("winner,loser\ny,x", {}),
        ("old,new,pick\nx,y,new", {"left": "old", "right": "new"}),
    ],
)
def test_layouts_without_an_annotator(read, table, options):
    pairs = read(table, **options)
    assert (labels(pairs), pairs.annotators.tolist()) == (["y"], ["anonymous"])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("left,right,label\nx,y,x\nx,z,y", {}, "'y' in data row 2, on 'x', 'z', names neither"),
        ("left,right,label\nx,y,x\nx,left,left", {}, "data row 2.*both an item's id and a word"),
        ("left,right,label\ntie,y,tie", {}, "both an item's id and a word"),
        ("p,q,label\nx,y,x", {}, "left= and right="),
        ("url1,url2,img_a,img_b,label\nx,y,x,y,x", {"left": "url1"}, "Give both"),
        ("doc1,doc2,img_a,img_b,label\nx,y,x,y,x", {}, "could be in"),
        ("left,right,p,q\nx,y,x,y", {}, "says who won"),
        ("left,right,label\nx,y,x", {"repeats": "last"}, "every one counts"),
        ("left,right,label\nx,x,x", {}, "item compared with itself"),
    ],
)
def test_refusals(read, table, options, message):
    with pytest.raises(InputError, match=message):
        read(table, **options)


def test_every_row_is_used_or_counted(read):
    table = (
        "annotator,left,right,label\nj,x,y,x\nj,x,y,\nj,x,y,NA\nj,x,,x\n,x,y,x\nj,z,z,z\nj,x,y,x"
    )
    with pytest.warns(CrowdfitWarning, match="were left out"):
        pairs = read(table, missing=["NA"])
    assert (pairs.n_labels, pairs.items.tolist()) == (2, ["x", "y"])
    assert sorted(pairs._log.dropped.values()) == [1] * 5


def test_a_file_for_each_annotator(tmp_path):
    for name in ("ana", "bo"):
        (tmp_path / f"{name}.csv").write_text("left,right,label\nx,y,x\n")
    assert crowdfit.read_annotations(tmp_path, kind="pairwise").annotators.tolist() == ["ana", "bo"]


def test_label_studio_with_its_ground_truth(read):
    def annotation(person, side, **more):
        result = [{"from_name": "best", "type": "pairwise", "value": {"selected": side}}]
        return {"completed_by": person, "result": result, **more}

    answers = [annotation(1, "right", ground_truth=True), annotation(2, "left")]
    skipped = annotation(3, "left", was_cancelled=True)
    pairs = read(
        [{"id": 1, "data": {"text1": "x", "text2": "y"}, "annotations": [*answers, skipped]}]
    )
    assert pairs.to_frame().rows() == [("1", "x", "y", "y"), ("2", "x", "y", "x")]
    assert (pairs._gold.winners.tolist(), pairs._gold.losers.tolist()) == ([1], [0])


def test_label_studio_csv(read):
    head = "annotation_id,annotator,id,lead_time,pick,model_a,model_b\n"
    rows = [
        f'{n},{n},1,2,"[{{""selected"":""{side}""}}]",x,y\n'
        for n, side in enumerate(["left", "right"])
    ]
    assert labels(read(head + "".join(rows))) == ["x", "y"]


@pytest.mark.parametrize("people", [1, 2])
def test_a_larger_flat_export_whose_answers_are_ids(read, people):
    head = "annotation_id,annotator,id,lead_time,pick,model_a,model_b\n"
    rows = [
        f"{n}{who},{who},{n},2,m{n + who},m{n},m{n + 1}\n"
        for n in range(40)
        for who in range(people)
    ]
    pairs = read(head + "".join(rows))
    assert sorted(labels(pairs)) == sorted(row.split(",")[4] for row in rows)
    assert (len(pairs), pairs.warnings) == (41, [])


def test_prodigy_choices_and_compare(read):
    task = {"_input_hash": 1, "_annotator_id": "ana", "answer": "accept"}
    options = [{"id": "new", "text": "hi"}, {"id": "old", "text": "ho"}]
    chosen = [task | {"options": options, "accept": picks} for picks in (["old"], ["old", "new"])]
    assert labels(read(chosen)) == ["old", "tie"]
    compared = task | {"accept": {"text": "hi"}, "mapping": {"A": "reject", "B": "accept"}}
    pairs = read([compared | {"answer": answer} for answer in ("accept", "reject", "ignore")])
    assert pairs.to_frame().rows() == [("ana", "B", "A", "B"), ("ana", "B", "A", "A")]


def test_argilla_rankings_of_two(read):
    record = {
        "id": "r1",
        "best.responses": [["a", "b"], ["b", "a"]],
        "best.responses.users": ["u1", "u2"],
        "best.responses.status": ["submitted"] * 2,
    }
    assert labels(read([record])) == ["a", "b"]
    assert labels(read([record | {"model_a": "x", "model_b": "y"}])) == ["x", "y"]


def test_toloka_and_mechanical_turk(read):
    toloka = "INPUT:left\tINPUT:right\tOUTPUT:result\tASSIGNMENT:worker_id\nx\ty\tRIGHT\tw\n"
    turk = "HITId,WorkerId,Input.image_a,Input.image_b,Answer.best\nh,w,x,y,B\n"
    assert labels(read(toloka)) == labels(read(turk)) == ["y"]
    with pytest.raises(InputError, match="'maybe' in the task 'h'"):
        read(turk.replace(",B\n", ",maybe\n"))


def test_two_raters_beside_their_consensus_are_not_taken_for_pairs():
    columns = {"item": [1, 2, 3], "annotator": "j", "pass1": list("xyx"), "pass2": list("xyy")}
    frame = pl.DataFrame(columns | {"label": list("xyx")})
    assert crowdfit.Annotations.from_frame(frame).warnings == []
