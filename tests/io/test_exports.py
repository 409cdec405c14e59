import csv
import gzip
import io
import json
import shutil
import zipfile

import polars as pl
import pytest

from crowdfit import InputError
from crowdfit._labels.from_files import read_label_files
from crowdfit._read.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")

SAMPLES = {
    "labelstudio.json": "label-studio",
    "labelstudio_enterprise.json": "label-studio",
    "labelstudio_min.json": "label-studio",
    "labelstudio_csv.csv": "label-studio",
    "mturk.csv": "mturk",
    "mturk_taskanswers.csv": "mturk",
    "toloka.tsv": "toloka",
    "toloka_no_task_id.tsv": "toloka",
    "prodigy.jsonl": "prodigy",
    "prodigy_binary.jsonl": "prodigy",
    "argilla.json": "argilla",
    "argilla_flat.jsonl": "argilla",
    "doccano.zip": "doccano",
    "sagemaker": "sagemaker",
    "sagemaker_consolidation.json": "sagemaker",
    "zooniverse.csv": "zooniverse",
    "appen.csv": "appen",
}
FILES = [name for name in SAMPLES if "." in name]
TABLES = [name for name in SAMPLES if name.endswith((".csv", ".tsv"))]


def table(path):
    return pl.read_csv(path, separator="\t" if path.suffix == ".tsv" else ",", infer_schema=False)


def expected(exports, name):
    return sorted(table(exports / f"{name.split('.')[0]}.expected.csv").rows())


def records(path):
    text = path.read_text(encoding="utf-8")
    return json.loads(text) if path.suffix == ".json" else list(map(json.loads, text.splitlines()))


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(("name", "platform"), SAMPLES.items())
def test_each_sample_gives_its_votes_and_gold(name, platform, exports, read):
    gold = exports / f"{name.split('.')[0]}.gold.csv"
    for options in ({}, {"input_format": platform}):
        result = read(exports / name, **options)
        assert result.votes == expected(exports, name)
        assert result.y.gold == (dict(table(gold).rows()) if gold.exists() else {})
        assert result.y._log.sources == [{"file": str(exports / name), "format": platform}]


@pytest.mark.parametrize("name", FILES)
def test_the_content_shows_the_format(name, exports, save, read):
    packed = save(gzip.compress((exports / name).read_bytes()), "download")
    assert read(packed).votes == expected(exports, name)


@pytest.mark.parametrize("name", TABLES)
def test_an_export_survives_a_spreadsheet(name, exports, save, read, tmp_path):
    rows = table(exports / name).with_columns(pl.all().replace({"true": "TRUE", "false": "FALSE"}))
    resaved = save(rows.write_csv(separator=";", line_terminator="\r\n").encode("cp1252"))
    rows.write_excel(tmp_path / "export.xlsx")
    assert read(resaved).votes == read(tmp_path / "export.xlsx").votes == expected(exports, name)


@pytest.mark.parametrize("name", TABLES)
def test_every_row_of_an_export_is_accounted_for(name, exports, read):
    y = read(exports / name).y
    assert y._log.summary(y.n_labels)["rows_read"] == len(table(exports / name))


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("labelstudio.json", "topic"),
        ("labelstudio_csv.csv", "topic"),
        ("labelstudio_min.json", "Topic"),
        ("mturk.csv", "Answer.category.label"),
        ("mturk.csv", "category"),
        ("mturk_taskanswers.csv", "category"),
        ("toloka.tsv", "OUTPUT:result"),
        ("prodigy.jsonl", "accept"),
        ("prodigy_binary.jsonl", "URGENT"),
        ("prodigy_binary.jsonl", "answer"),
        ("argilla.json", "topic"),
        ("argilla_flat.jsonl", "topic.responses"),
        ("doccano.zip", "label"),
        ("sagemaker", "crowd-classifier.label"),
        ("zooniverse.csv", "T0"),
        ("zooniverse.csv", "Any birds, at all?"),
        ("appen.csv", "topic"),
    ],
)
def test_a_question_can_be_named_in_the_platforms_own_words(name, label, exports, read):
    assert read(exports / name, label=label).votes == expected(exports, name)


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("labelstudio.json", "ticket"),
        ("labelstudio_csv.csv", "ticket"),
        ("mturk.csv", "Input.ticket"),
        ("mturk.csv", "ticket"),
        ("appen.csv", "ticket"),
    ],
)
def test_the_item_can_be_one_of_the_users_fields(name, item, exports, read):
    assert read(exports / name, item=item).y.items[:3].tolist() == ["007", "008", "009"]


@pytest.mark.parametrize("name", [n for n in SAMPLES if not n.startswith(("toloka", "zoo"))])
def test_item_text_is_picked_up_without_personal_or_per_vote_fields(name, exports):
    files = read_label_files(exports / name, ReadOptions(with_item_data=True))
    data = files.item_data
    assert set(data.columns) <= {"item", "text", "ticket", "source", "content"}
    assert data["item"].is_unique().all()
    assert set(files.annotations.items) <= set(data["item"])
    assert "I was charged twice, please refund" in data["text"]


@pytest.mark.parametrize(
    ("name", "optional"),
    [
        ("appen.csv", ["_golden", "_missed", "topic_gold", "_ip", "_city", "_trust"]),
        ("mturk.csv", ["Approve", "Reject", "Title", "Input.ticket", "Input.text"]),
        ("toloka.tsv", ["GOLDEN:result", "HINT:text", "INPUT:image", "ASSIGNMENT:link"]),
        ("zooniverse.csv", ["gold_standard", "metadata", "subject_data", "created_at", "user_id"]),
        ("labelstudio_csv.csv", ["lead_time", "created_at", "updated_at", "note"]),
    ],
)
def test_optional_columns_may_be_absent(name, optional, exports, save, read):
    for absent in [*([column] for column in optional), optional]:
        assert read(save(table(exports / name).drop(absent).write_csv())).votes == expected(
            exports, name
        )


def test_label_studio_counts_what_is_not_a_vote(exports, read):
    result = read(exports / "labelstudio.json")
    assert result.dropped == {
        "skipped": 2,
        "draft": 1,
        "model prediction": 1,
        "blank label": 1,
        "item that nobody answered": 1,
    }
    assert result.y.items.tolist() == ["101", "102", "103", "104"]


def task(*annotations):
    return {"id": 1, "data": {"text": "t"}, "annotations": list(annotations)}


def annotation(person, *, extra=None, **answers):
    result = [{"from_name": name, "value": value} for name, value in answers.items()]
    return {"completed_by": person, "result": result, **(extra or {})}


def test_label_studio_with_two_questions_asks_which(save, read):
    answers = {"topic": {"choices": ["bug"]}, "urgent": {"choices": ["no"]}, "stars": {"rating": 4}}
    path = save([task(annotation(1, **answers))])
    with pytest.raises(InputError, match=r"several questions: 'topic', 'urgent'\..*label="):
        read(path)
    assert read(path, label="urgent").votes == [("1", "1", "no")]
    assert read(path, label="stars").votes == [("1", "1", "4")]
    with pytest.raises(InputError, match=r"'topics'.*The questions are 'topic'"):
        read(path, label="topics")


def test_label_studio_several_choices_are_never_cut_to_the_first(exports, save, read):
    full = [
        task(annotation(1, topic={"choices": ["b", "a"]}), annotation(2, topic={"choices": ["c"]}))
    ]
    flat = as_csv(
        ["id", "annotator", "annotation_id", "topic"],
        [1, 1, 5, '{"choices": ["b", "a"]}'],
        [1, 2, 6, "c"],
    )
    for path in (save(full), save(flat)):
        with pytest.raises(InputError, match=r"several labels.*multi_label="):
            read(path)
        assert read(path, multi_label="drop").votes == [("1", "2", "c")]
        assert read(path, multi_label="combine").votes == [("1", "1", "a|b"), ("1", "2", "c")]


def test_label_studio_old_exports_taxonomies_and_storage_files(save, read):
    yes = {"choices": ["yes"]}
    old = {
        "id": 1,
        "data": {},
        "completions": [annotation(1, q=yes), annotation(2, q=yes, extra={"skipped": True})],
    }
    assert read(save([old])).votes == [("1", "1", "yes")]
    tree = [task(annotation(1, kind={"taxonomy": [["animal", "cat"]]}))]
    assert read(save(tree)).votes == [("1", "1", "animal > cat")]
    stored = annotation({"id": 3}, q=yes, extra={"task": {"id": 9, "data": {}}})
    assert read(save(stored)).votes == [("9", "3", "yes")]


@pytest.mark.parametrize(
    ("extra", "counted"),
    [
        ({"reviews": [{"accepted": False}]}, False),
        ({"last_action": "rejected"}, False),
        ({"reviews": [{"accepted": False}, {"accepted": True}]}, True),
        ({"reviews": [{"accepted": False}], "last_action": "updated"}, True),
    ],
)
def test_label_studio_follows_the_last_review(extra, counted, save, read):
    yes = {"choices": ["yes"]}
    y = read(save([task(annotation(1, q=yes), annotation(2, q=yes, extra=extra))])).y
    assert ("2" in y.annotators) == counted


def test_label_studio_flat_lists_the_newest_first(save, read):
    path = save("id,annotator,annotation_id,topic\n1,7,10,new\n1,7,9,old\n")
    assert read(path).votes == [("1", "7", "new")]


def test_label_studio_flat_does_not_take_a_data_field_for_the_answer(save, read):
    path = save("id,annotator,annotation_id,label,topic\n1,7,1,x,a\n1,8,2,x,b\n2,7,3,y,a\n")
    assert read(path).y.classes.tolist() == ["a", "b"]
    unanimous = save("id,annotator,annotation_id,source,topic\n1,7,1,x,a\n2,7,3,y,b\n")
    with pytest.raises(InputError, match="label="):
        read(unanimous)


def test_mturk_hits_with_several_items(save, read):
    inputs = ["Input.url1", "Input.url2", "Input.url10"]
    header = ["HITId", "WorkerId", *inputs, "Answer.pet1", "Answer.pet10", "Answer.pet2"]
    result = read(
        save(
            as_csv(
                header,
                ["H", "W", "u1", "u2", "u10", "a", "j", "b"],
                ["G", "W", "u3", "", "", "c", "", ""],
            )
        )
    )
    assert result.votes == [("u1", "W", "a"), ("u10", "W", "j"), ("u2", "W", "b"), ("u3", "W", "c")]
    assert result.dropped == {"unused place in a HIT": 2}
    pair = save("HITId,WorkerId,Input.text1,Input.text2,Answer.q1,Answer.q2\nH,W,s,t,a,b\n")
    assert "read as 2 items" in read(pair).warnings
    assert read(pair, label="q2").votes == [("H", "W", "b")]


@pytest.mark.parametrize(
    "columns", ["Answer.pet.cat,Answer.pet.dog", "Answer.cat.on,Answer.dog.on"]
)
def test_mturk_radio_buttons_in_columns(columns, save, read):
    path = save(f"HITId,WorkerId,{columns},Answer.comment\nH,A,true,false,hi\nH,B,false,true,\n")
    assert read(path).votes == [("H", "A", "cat"), ("H", "B", "dog")]


def test_mturk_none_is_a_class_until_declared_missing(exports, read):
    assert "'None' was read as a class" in read(exports / "mturk.csv").warnings
    assert read(exports / "mturk.csv", missing=["None"]).dropped["missing-value marker"] == 1


def test_toloka_without_workers_is_refused(exports, save, read):
    path = save(table(exports / "toloka.tsv").drop("ASSIGNMENT:worker_id").write_csv())
    with pytest.raises(InputError, match=r"labels\.csv.*who gave each answer.*annotator="):
        read(path)
    assert len(read(path, annotator="ASSIGNMENT:assignment_id").y.annotators) == 2


def test_toloka_items_are_all_inputs_together(save, read):
    path = save("INPUT:q,INPUT:doc,OUTPUT:fit,ASSIGNMENT:worker_id\nq1,d1,yes,w\nq1,d2,no,w\n")
    assert read(path).votes == [("q1 | d1", "w", "yes"), ("q1 | d2", "w", "no")]


def test_prodigy_labels_are_separate_questions(exports, save, read):
    lines = records(exports / "prodigy_binary.jsonl")
    path = save([*lines, {**lines[0], "label": "SPAM", "answer": "reject"}])
    with pytest.raises(InputError, match="'URGENT', 'SPAM'"):
        read(path)
    result = read(path, label="URGENT")
    assert result.votes == expected(exports, "prodigy_binary")
    assert result.dropped["answer to another question"] == 1


def test_prodigy_annotators_come_from_sessions_or_files(exports, save, read):
    line = records(exports / "prodigy.jsonl")[0] | {"_annotator_id": None}
    assert read(save([line])).y.annotators.tolist() == ["tickets-ana"]
    assert "start time" in read(save([line | {"_session_id": "2025-03-04_10-00-00"}])).warnings
    files = [save([line | {"_session_id": None}], f"{name}.jsonl") for name in ("ana", "bo")]
    assert read(files).y.annotators.tolist() == ["ana", "bo"]
    assert read(files[0]).y.annotators.tolist() == ["ana"]
    with pytest.raises(InputError, match="who gave each answer"):
        read(save([line | {"_session_id": None}] * 3))


def test_argilla_warns_only_where_the_status_is_lost(exports, read):
    assert "drafts" in read(exports / "argilla.json").warnings
    assert read(exports / "argilla_flat.jsonl").warnings == ""


def test_argilla_flat_as_parquet(exports, tmp_path, read):
    pl.read_ndjson(exports / "argilla_flat.jsonl").write_parquet(tmp_path / "train.parquet")
    assert read(tmp_path / "train.parquet").votes == expected(exports, "argilla_flat")


def test_doccano_unpacked_as_csv_and_shared(exports, tmp_path, save, read):
    with zipfile.ZipFile(exports / "doccano.zip") as archive:
        archive.extractall(tmp_path / "members")
    save(b"", "members/idle.jsonl")
    assert read(tmp_path / "members").votes == expected(exports, "doccano")
    member = save("id,text,label,Comments\n1,t,C#,\n2,u,Go#Rust,\n", "ana.csv")
    assert read(member, multi_label="drop").votes == [("1", "ana", "C#")]
    with pytest.raises(InputError, match="shares annotations"):
        read(save((tmp_path / "members" / "ana.jsonl").read_bytes(), "all.jsonl"))


def test_a_plain_table_with_doccanos_columns_keeps_its_annotators(save, read):
    path = save("id,text,user,label,Comments\n1,t,ana,a,\n1,t,bo,b,\n")
    assert read(path).votes == [("1", "ana", "a"), ("1", "bo", "b")]


def test_sagemaker_job_folders_hold_each_answer_twice(exports, tmp_path, read):
    job = shutil.copytree(exports / "sagemaker", tmp_path / "job")
    requests = job / "annotations" / "consolidated-annotation" / "consolidation-request"
    requests.mkdir(parents=True)
    shutil.copy(exports / "sagemaker_consolidation.json", requests)
    for path in (
        job,
        job / "annotations" / "worker-response",
        shutil.make_archive(job, "zip", job),
    ):
        assert read(path, repeats="all").votes == expected(exports, "sagemaker")


def test_sagemaker_answers_in_s3_are_reported(exports, save, read):
    request = records(exports / "sagemaker_consolidation.json")
    request[0]["annotations"][0]["annotationData"] = {"s3Uri": "s3://bucket/key"}
    result = read(save(request))
    assert result.dropped == {"answer stored in S3": 1}
    assert "s3Uri" in result.warnings


def test_merged_labels_are_refused(exports, save, read):
    with pytest.raises(InputError, match="merged labels"):
        read(exports / "sagemaker" / "manifests" / "output" / "output.manifest")
    with pytest.raises(InputError, match="aggregated report"):
        read(save("_unit_id,_unit_state,_trusted_judgments,topic\n1,finalized,3,bug\n"))


def test_zooniverse_keeps_the_earliest_vote_whatever_the_order(exports, save, read):
    path = save(table(exports / "zooniverse.csv").reverse().write_csv())
    assert read(path).votes == expected(exports, "zooniverse")
    assert ("9001", "ana", "No") in read(path, repeats="last").votes


def zooniverse(*rows):
    cells = [(user, json.dumps(tasks), 1, gold) for user, tasks, gold in rows]
    return as_csv(["user_name", "annotations", "subject_ids", "gold_standard"], *cells)


def test_zooniverse_one_key_can_be_two_questions(save, read):
    birds, cats = (
        {"task": "T0", "task_label": text, "value": "Yes"} for text in ("Birds?", "Cats?")
    )
    path = save(zooniverse(("ana", [birds], ""), ("bo", [cats], "")))
    for label in (None, "T0"):
        with pytest.raises(InputError, match=r"'T0: Birds\?', 'T0: Cats\?'"):
            read(path, label=label)
    assert read(path, label="Cats?").votes == [("1", "bo", "Yes")]
    assert read(path, label="T0*").y.n_labels == 2


def test_zooniverse_surveys_drawings_and_experts_who_disagree(save, read):
    drawing = {"task": "T1", "value": [{"x": 1, "y": 2}]}
    rows = [
        (user, [drawing, {"task": "T0", "value": [{"choice": choice, "answers": {}}]}], "true")
        for user, choice in (("ana", "ZEBRA"), ("bo", "LION"))
    ]
    result = read(save(zooniverse(*rows)))
    assert result.votes == [("1", "ana", "ZEBRA"), ("1", "bo", "LION")]
    assert result.y.gold == {}
    assert "several gold labels" in result.warnings


def test_appen_checkboxes_and_several_acceptable_answers(save, read):
    header = ["_unit_id", "_worker_id", "pet", "pet_gold"]
    path = save(
        as_csv(header, [1, 5, "cat\ndog", ""], [2, 5, "cat", "cat\ndog"], [3, 5, "dog", "dog"])
    )
    result = read(path, multi_label="drop")
    assert result.dropped == {"several labels": 1}
    assert result.y.gold == {"3": "dog"}


def test_a_forced_format_that_does_not_fit_is_refused(save, read):
    path = save("item,annotator,label\n1,ana,bug\n")
    for platform in set(SAMPLES.values()) - {"doccano"}:
        with pytest.raises(InputError, match=r"labels\.csv"):
            read(path, input_format=platform)
    with pytest.raises(InputError, match="input_format must be one of"):
        read(path, input_format="labelbox")
