"""Each kind of fault in an export, on the platforms where it can occur. All content is made up."""

import csv
import io
import json
import zipfile

import numpy as np
import pytest

from crowdfit import InputError
from crowdfit._core.read_log import ReadLog
from crowdfit._read.exports import PLATFORMS
from crowdfit._read.exports.work import Reading
from crowdfit._read.files.documents import parse_sources
from crowdfit._read.files.sources import load_sources
from crowdfit._read.options import ReadOptions, SeveralQuestions

pytestmark = pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows(
        {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
        for row in rows
    )
    return text.getvalue()


def prefix(start, cells):
    return {start + name: cell for name, cell in cells.items()}


def ls_value(answer):
    if isinstance(answer, dict):
        return answer
    return {"choices": answer if isinstance(answer, list) else [answer]}


# Each writer takes rows of an id, a person, the answers and the item's data.
def label_studio(rows, day=1):
    tasks = {}
    for number, (item, person, answers, data) in enumerate(rows):
        result = [{"from_name": k, "value": ls_value(v)} for k, v in answers.items() if v]
        task = tasks.setdefault(item, {"id": item, "data": data, "annotations": []})
        stamps = dict.fromkeys(("created_at", "updated_at"), f"2025-01-0{day}T10:00:00Z")
        task["annotations"].append(
            {"id": number, "completed_by": person, "result": result, **stamps}
        )
    return json.dumps(list(tasks.values()))


def label_studio_csv(rows, day=1):
    return as_csv(
        [
            {"annotation_id": n, "annotator": p, "created_at": day, "id": i, **answers, **data}
            for n, (i, p, answers, data) in enumerate(rows)
        ]
    )


def mturk(rows):
    return as_csv(
        [
            {"HITId": i, "WorkerId": p, **prefix("Input.", data), **prefix("Answer.", answers)}
            for i, p, answers, data in rows
        ]
    )


def toloka(rows):
    return as_csv(
        [
            prefix("INPUT:", data)
            | prefix("OUTPUT:", answers)
            | {"ASSIGNMENT:task_id": i, "ASSIGNMENT:worker_id": p}
            for i, p, answers, data in rows
        ]
    )


def appen(rows):
    return as_csv([{"_unit_id": i, "_worker_id": p, **a, **data} for i, p, a, data in rows])


def zooniverse(rows):
    def tasks(answers):
        return [
            {"task": f"T{n}", "task_label": name, "value": value}
            for n, (name, value) in enumerate(answers.items())
        ]

    return as_csv(
        [
            {"user_name": p, "annotations": tasks(a), "subject_data": {i: data}, "subject_ids": i}
            for i, p, a, data in rows
        ]
    )


def argilla(rows, day=1):
    records = {}
    for item, person, answers, data in rows:
        record = records.setdefault(item, {"id": item, "_server_id": f"{day}-{item}", **data})
        for name, value in answers.items():
            for part, cell in (("", value), (".users", person), (".status", "submitted")):
                record.setdefault(f"{name}.responses{part}", []).append(cell)
    return "\n".join(map(json.dumps, records.values()))


def sagemaker(rows):
    objects = {}
    for item, person, answers, data in rows:
        own = {"datasetObjectId": item, "dataObject": data, "annotations": []}
        answer = {"workerId": person, "annotationData": {"content": json.dumps(answers)}}
        objects.setdefault(item, own)["annotations"].append(answer)
    return json.dumps(list(objects.values()))


def prodigy(rows, day=1):
    return "\n".join(
        json.dumps(
            {"_input_hash": i, "_annotator_id": p, "_timestamp": day, "answer": "accept", **data}
            | {"accept": [answers["tone"]]}
        )
        for i, p, answers, data in rows
    )


FLAT = (label_studio_csv, appen)
UNTYPED = (*FLAT, mturk, toloka, zooniverse, argilla, sagemaker)
WRITERS = (label_studio, *UNTYPED)


def work(answers=lambda item, person: {}, items=range(1, 7), people=(1, 2, 3), shift=0):
    """Everybody gives every item a tone, and whatever else ``answers`` adds."""
    return [
        (i, p, {"tone": "abb"[(i + p + shift) % 3], **answers(i, p)}, {"text": f"review {i}"})
        for i in items
        for p in people
    ]


def votes(rows, question="tone"):
    return sorted((str(item), str(person), answers[question]) for item, person, answers, _ in rows)


def alone(rows, question):
    return [(i, p, {question: answers[question]}, data) for i, p, answers, data in rows]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("name", ["has_text", "Does it show a date?", "title", "reason", "time"])
def test_a_name_never_hides_a_question(write, name, save, read):
    rows = work(lambda i, p: {name: ["yes", "no"][(i + p) % 2]})
    path = save(write(rows))
    with pytest.raises(SeveralQuestions) as caught:
        read(path)
    found = [read(path, label=question).votes for question in caught.value.questions]
    assert found == [votes(rows), votes(rows, name)]


@pytest.mark.parametrize("write", UNTYPED)
@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("comment", lambda i, p: "hard" if p == 1 and i < 4 else ""),
        ("feedback", lambda i, p: ["ok", "thanks", "nice task"][p - 1]),
        ("q9", lambda i, p: f"I was not sure about {i} at {p} o'clock"),
        ("confidence", lambda i, p: str(1 + (i + p) % 3)),
        ("elapsed", lambda i, p: str(i + p / 7)),
        ("where", lambda i, p: [{"x": i, "y": p}]),
    ],
)
def test_what_goes_with_an_answer_is_passed_over_and_named(write, name, answer, save, read):
    rows = work(lambda i, p: {name: answer(i, p)})
    result = read(save(write(rows)))
    assert result.votes == votes(rows)
    assert "the items are" in result.notes
    assert name in result.notes


@pytest.mark.parametrize("write", UNTYPED)
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda i, p: [{"start": 0, "end": p, "label": "ORG"}], "spans, boxes"),
        (lambda i, p: [[0, p, "ORG"]], "spans, boxes"),
        (lambda i, p: f"a caption of picture {i} by {p}", "free text"),
        (lambda i, p: ["x", "y", "z"][:: 1 if p == 1 else -1], "rankings"),
    ],
)
def test_regions_text_and_rankings_are_never_classes(write, answer, cause, save, read):
    rows = alone(work(lambda i, p: {"work": answer(i, p)}), "work")
    path = save(write([(i, p, a, data | {"shop": "ns"[i % 2]}) for i, p, a, data in rows]))
    for label in (None, "work"):
        with pytest.raises(InputError, match=cause):
            read(path, label=label, multi_label="combine")


@pytest.mark.parametrize("write", UNTYPED)
def test_transcripts_are_free_text_though_people_agree(write, save, read):
    rows = work(lambda i, p: {"word": f"word{i}" + "s" * (p == i)}, items=range(1, 41))
    with pytest.raises(InputError, match=r"free text.*classes="):
        read(save(write(alone(rows, "word"))))


@pytest.mark.parametrize("write", UNTYPED)
def test_measurements_name_their_kind(write, save, read):
    path = save(write(alone(work(lambda i, p: {"size": i + p / 8}), "size")))
    with pytest.raises(InputError, match="kind='numeric'"):
        read(path)
    assert read(path, kind="numeric").y.n_labels == 18


def test_label_studio_text_boxes_are_classes_only_if_named_and_few(save, read):
    rows = work(lambda i, p: {"typed": {"text": ["cat" if i % 2 else "dog"]}})
    path = save(label_studio(alone(rows, "typed")))
    with pytest.raises(InputError, match="free text"):
        read(path)
    assert read(path, label="typed").y.classes.tolist() == ["cat", "dog"]


def test_label_studio_names_a_rating_beside_the_choices(save, read):
    rows = work(lambda i, p: {"stars": {"rating": p}})
    result = read(save(label_studio(rows)))
    assert result.votes == votes(rows)
    assert "also asks 'stars'" in result.warnings


def test_label_studio_flat_choices_for_each_region_are_not_the_tasks(save, read):
    span = {"start": 0, "end": 4, "labels": ["Thing"]}
    rows = work(lambda i, p: {"entity": [span] * p} | ({"tone": ["a"] * p} if p > 1 else {}))
    with pytest.raises(InputError, match="'tone' are spans"):
        read(save(label_studio_csv(rows)))


def test_json_min_lists_data_before_the_id(save, read):
    rows = [
        {"shop": "ns"[i % 2], "id": i, "tone": "ab"[i // 2], "annotator": 1, "annotation_id": i}
        for i in range(4)
    ]
    assert read(save(rows)).y.classes.tolist() == ["a", "b"]


def test_the_size_of_an_image_beside_its_boxes_is_no_class(save, read):
    def drawn(i, p):
        return {"boundingBoxes": [{"left": p}] * (p - 1), "inputImageProperties": {"height": i % 2}}

    columns = work(lambda i, p: {"r.boundingBoxes": [], "r.inputImageProperties.height": i % 2})
    columns = [(i, p, {k: v for k, v in a.items() if k != "tone"}, d) for i, p, a, d in columns]
    for text in (sagemaker(alone(work(lambda i, p: {"r": drawn(i, p)}), "r")), mturk(columns)):
        with pytest.raises(InputError, match="spans, boxes"):
            read(save(text))


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"_view_id": "image_manual", "spans": [{"points": [[1, 2]], "label": "A"}]}, "spans"),
        ({"_view_id": "spans_manual"}, "spans"),
        ({"_view_id": "audio_manual", "audio_spans": [{"start": 0.5, "end": 1}]}, "spans"),
        ({"_view_id": "blocks", "tokens": [], "spans": [{"start": 0, "end": 1}]}, "spans"),
        ({"_view_id": "text_input", "user_input": "typed"}, "free text"),
    ],
)
def test_prodigy_accepts_that_only_submit_work_are_no_votes(extra, cause, save, read):
    lines = [{"_input_hash": 1, "_annotator_id": p, "answer": "accept", **extra} for p in "ab"]
    with pytest.raises(InputError, match=cause):
        read(save(lines))


def test_prodigy_binary_mentions_are_items_across_files(save, read):
    def line(start, label, answer):
        spans = [{"start": start, "end": start + 3, "label": label}]
        return {"_input_hash": 5, "_view_id": "ner", "spans": spans, "answer": answer}

    ana = save([line(0, "ORG", "accept"), line(0, "GPE", "reject")], "ana.jsonl")
    bo = save([line(0, "GPE", "accept")], "bo.jsonl")
    assert read([ana, bo]).votes == [
        ("5 | GPE", "ana", "reject"),
        ("5 | GPE", "bo", "accept"),
        ("5 | ORG", "ana", "accept"),
    ]


@pytest.mark.parametrize("write", [label_studio, label_studio_csv, argilla, prodigy])
def test_one_installation_each_gives_one_annotator_each(write, save, read):
    files = [
        save(write(work(people=[1], shift=day), day), f"{name}/export.json")
        for day, name in enumerate(("ana", "bo", "cy"), 1)
    ]
    result = read(files)
    assert (result.y.annotators.tolist(), result.y.n_labels) == (["ana", "bo", "cy"], 18)
    assert "installation of their own" in result.warnings
    assert read(files, repeats="last").y.annotators.tolist() == ["1"]


@pytest.mark.parametrize("write", [*WRITERS, prodigy])
@pytest.mark.parametrize("people", [[1], [1, 2, 3]])
def test_parts_and_copies_of_one_export_are_the_same_people(write, people, save, read):
    rows = work(people=people)
    half = len(rows) // 2
    first, rest, whole = (
        save(write(own), f"part{n}.txt") for n, own in enumerate((rows[:half], rows[half:], rows))
    )
    assert read([first, rest]).votes == read([first, whole]).votes == votes(rows)


def test_a_named_person_in_two_exports_must_be_settled(save, read):
    files = [
        save(prodigy([(i, "ana", a, d) for i, _, a, d in work(people=[1])], day), f"r{day}.jsonl")
        for day in (1, 2)
    ]
    with pytest.raises(InputError, match=r"annotator='file'.*annotator='_annotator_id'"):
        read(files)
    assert read(files, annotator="file").y.annotators.tolist() == ["r1", "r2"]
    assert read(files, annotator="_annotator_id").y.annotators.tolist() == ["ana"]


def test_doccano_archives_that_each_hold_admin(tmp_path, read):
    for name, label in (("ana", "a"), ("bo", "b")):
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            example = {"id": 1, "text": "note", "label": [label], "Comments": []}
            archive.writestr("admin.jsonl", json.dumps(example))
    assert read(tmp_path).votes == [("1", "ana", "a"), ("1", "bo", "b")]


def test_crowd_batches_without_workers_are_not_people(save, read):
    batches = [[(i, "", a, d) for i, _, a, d in work(items=own)] for own in ([1, 2], [3, 4])]
    with pytest.raises(InputError, match="who gave each answer"):
        read([save(toloka(rows), f"batch{n}.csv") for n, rows in enumerate(batches)])


@pytest.mark.parametrize("write", [label_studio, label_studio_csv, argilla, sagemaker])
def test_ids_that_restart_are_kept_apart(write, save, read):
    other = [(i, p, a, {"text": f"letter {i}"}) for i, p, a, _ in work()]
    files = [save(write(work()), "may.txt"), save(write(other), "june.txt")]
    result = read(files)
    assert (result.y.n_labels, len(result.y.items), len(result.y.annotators)) == (36, 12, 3)
    assert "kept apart" in result.warnings


@pytest.mark.parametrize("write", [label_studio, label_studio_csv, argilla])
def test_items_imported_in_another_order_are_matched_by_content(write, save, read):
    ana, bo = work(people=[1]), [(7 - i, 1, a, d) for i, _, a, d in work(people=[1])]
    y = read([save(write(ana, 1), "ana.txt"), save(write(bo, 2), "bo.txt")]).y
    table = y.to_frame()
    assert len(y.annotators) == 2
    assert table.group_by("item").len()["len"].to_list() == [2] * 6
    assert table.select("item", "label").n_unique() == 6


def test_an_uploads_prefix_does_not_make_another_item(save, read):
    files = []
    for day, code in ((1, "0a1b2c3d"), (2, "99ffee00")):
        rows = [
            (i, 1, a, {"image": f"/data/upload/1/{code}-{i}.jpg"}) for i, _, a, _ in work()[::3]
        ]
        files.append(save(label_studio(rows, day), f"person{day}.json"))
    assert read(files).y.items.tolist() == list("123456")


def test_two_sagemaker_jobs_number_their_own_objects(tmp_path, save, read):
    for job in ("first", "second"):
        answers = [{"workerId": p, "answerContent": {"q": {"label": p}}} for p in "ab"]
        save({"answers": answers}, f"{job}/annotations/worker-response/iteration-1/0/a.json")
    assert read(tmp_path).y.items.tolist() == ["first | 0", "second | 0"]
    assert read(tmp_path, item="datasetObjectId").y.items.tolist() == ["0"]


@pytest.mark.parametrize("write", WRITERS)
def test_an_id_for_each_vote_gives_way_to_the_content(write, save, read):
    rows = [(10 * i + p, p, a, d) for i, p, a, d in work()]
    result = read(save(write(rows)), label="tone")
    assert result.votes == sorted((d["text"], str(p), a["tone"]) for _, p, a, d in rows)
    assert "item=" in result.warnings


@pytest.mark.parametrize("write", WRITERS)
def test_an_item_of_several_fields(write, save, read):
    rows = [(i, p, a, {"patient": f"p{(i - 1) // 2}", "eye": "LR"[i % 2]}) for i, p, a, _ in work()]
    path = save(write(rows))
    with pytest.raises(InputError, match=r"another 'eye'.*item="):
        read(path, item="patient")
    y = read(path, item=["patient", "eye"]).y
    assert (y.n_labels, len(y.items)) == (18, 6)


@pytest.mark.parametrize("write", WRITERS)
def test_a_pattern_keeps_every_answer_on_a_page(write, save, read):
    rows = work(lambda i, p: {f"clear_{n}": "xy"[(i + p + n) % 2] for n in (1, 2, 10)})
    path = save(write(rows))
    assert read(path, label="*clear_*").y.n_labels == 54
    assert read(path, label="*clear_1*").votes == votes(rows, "clear_1")


@pytest.mark.parametrize("name", ["{}_q", "q{}_fit", "item_{}_q", "q2_{}"])
def test_mturk_places_are_numbered_anywhere_in_a_name(name, save, read):
    answers = {name.format(n): "ab"[n % 2] for n in range(3)} | {"age": "30-39"}
    rows = [("H", p, answers, {f"{n}_url": f"u{n}" for n in range(3)}) for p in "VW"]
    path = save(mturk(rows))
    result = read(path)
    assert result.votes == [(f"u{n}", p, "ab"[n % 2]) for n in range(3) for p in "VW"]
    assert "'age'" in result.notes
    assert read(path, label="age").y.items.tolist() == ["H"]


@pytest.mark.parametrize("blank", ["NA", "nan", "NULL"])
def test_empty_cells_that_r_or_pandas_filled_stay_empty(blank, save, read):
    tables = [
        f"HITId,WorkerId,Answer.q,Answer.other,Reject\n1,1,a,{blank},{blank}\n",
        f"INPUT:x,OUTPUT:q,GOLDEN:q,ASSIGNMENT:worker_id,ASSIGNMENT:status\n1,a,{blank},1,{blank}\n",
        f"_unit_id,_worker_id,_tainted,q,q_gold\n1,1,{blank},a,{blank}\n",
    ]
    for text in tables:
        result = read(save(text))
        assert (result.votes, result.y.gold, result.warnings) == ([("1", "1", "a")], {}, "")


def test_a_toloka_verdict_rejects_the_whole_page(save, read):
    header = "INPUT:x,OUTPUT:q,ASSIGNMENT:assignment_id,ASSIGNMENT:worker_id,ACCEPT:verdict\n"
    result = read(save(header + "1,a,p,v,-\n2,a,p,v,\n1,b,q,w,\n"))
    assert (result.votes, result.dropped) == ([("1", "w", "b")], {"rejected": 2})


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (np.array(["it's", 'a "b"'], dtype=object), ["it's", 'a "b"']),
        (np.array([4, 10]), ["4", "10"]),
        (np.array([4.0, 2.0]), ["4", "2"]),
        (np.array([np.array(["a", "b"], dtype=object), ["c"]], dtype=object), ["a|b", "c"]),
    ],
)
def test_argilla_lists_as_numpy_prints_them(values, labels, save, read):
    users = np.array(["u" * 50, "v" * 50], dtype=object)
    row = {"id": 1, "q.responses": str(values), "q.responses.users": str(users)}
    result = read(save(as_csv([row])), multi_label="combine")
    assert [label for _, _, label in result.votes] == labels


def test_zooniverse_dropdowns_wordings_and_lost_answers(save, read):
    def row(person, *tasks):
        return {"user_name": person, "annotations": list(tasks), "subject_ids": 1}

    selects = [{"select_label": name, "value": "c0de", "label": name[0]} for name in ("Sex", "Age")]
    path = save(as_csv([row("ana", {"task": "T0", "value": selects})]))
    with pytest.raises(SeveralQuestions, match="'T0: Sex', 'T0: Age'"):
        read(path)
    assert read(path, label="Age").votes == [("1", "ana", "A")]
    answers = {"Any **birds**?": "Yes", "any birds": "No", "Any birds?": ["unknown answer label"]}
    rows = [row(k, {"task": "T0", "task_label": k, "value": v}) for k, v in answers.items()]
    result = read(save(as_csv(rows)))
    assert (result.y.n_labels, result.dropped) == (2, {"unknown answer label": 1})


@pytest.mark.parametrize(
    ("platform", "text"),
    [
        ("label-studio", label_studio([(1, 1, {"q": ["a", "b"]}, {}), (1, 2, {"q": []}, {})])),
        ("zooniverse", zooniverse([(1, 1, {"q": ["a", "b"]}, {}), (1, 2, {"q": []}, {})])),
        ("argilla", argilla([(1, 1, {"q": ["a", "b"]}, {}), (1, 2, {"q": []}, {})])),
        ("mturk", mturk([(1, p, {"q.a": p == 1, "q.b": p == 1}, {}) for p in (1, 2)])),
        ("toloka", toloka([(1, p, {"q": dict.fromkeys("ab", p == 1)}, {}) for p in (1, 2)])),
    ],
    ids=lambda value: value[:12],
)
def test_a_submitted_empty_choice_is_kept_until_it_becomes_a_label(platform, text, save, read):
    path, log = save(text), ReadLog()
    [document] = parse_sources(load_sources(path, log), log)
    works = PLATFORMS[platform].read(document, Reading(ReadOptions(), log, False))
    assert [list(each.answers.values()) for each in works] == [[["a", "b"]], [[]]]
    assert read(path, multi_label="combine").dropped == {"blank label": 1}


def test_a_class_for_each_item_is_read_where_the_form_shows_a_choice(save, read):
    rows = alone(work(lambda i, p: {"bird.label": f"bird{i}"}, range(40)), "bird.label")
    assert len(read(save(mturk(rows))).y.classes) == 40


def test_two_teams_with_the_same_ids_can_be_kept_apart(save, read):
    files = [save(label_studio(work(people=[1, 2]), day), f"site{day}.json") for day in (1, 2)]
    assert "annotator='file'" in read(files).warnings
    assert len(read(files, annotator="file").y.annotators) == 4


@pytest.mark.parametrize("write", WRITERS)
def test_single_votes_keep_their_ids_beside_a_category(write, save, read):
    rows = [
        (i, i % 3, {"tone": "ab"[i % 2]}, {"no": 100 + i, "shop": "nse"[i // 4]}) for i in range(12)
    ]
    result = read(save(write(rows)), label="tone")
    assert (result.votes, result.warnings) == (votes(rows), "")


def test_comparisons_name_their_kind(save, read):
    sides = work(lambda i, p: {"pick": {"selected": ["left", "right"][p % 2]}})
    assert "kind='pairwise'" in read(save(label_studio(alone(sides, "pick")))).warnings
    orders = work(lambda i, p: {"pick": {"ranker": {"rank": ["x", "y"][:: 1 if p > 1 else -1]}}})
    path = save(label_studio(alone(orders, "pick")))
    with pytest.raises(InputError, match=r"rankings.*kind='pairwise'"):
        read(path)
    assert read(path, kind="pairwise").y.items.tolist() == ["x", "y"]


def test_a_toloka_status_that_is_not_known_draws_a_warning(save, read):
    header = "INPUT:x,OUTPUT:q,ASSIGNMENT:worker_id,ASSIGNMENT:status\n"
    assert "none of Toloka's" in read(save(header + "1,a,v,OK\n1,a,w,APPROVED\n")).warnings


def test_a_text_box_in_prodigys_blocks_is_no_vote_for_accept(save, read):
    lines = [
        {"_task_hash": n, "_input_hash": n, "_annotator_id": who, "_view_id": "blocks"}
        | {"answer": "accept", "transcript": f"what {who} heard in clip {n}"}
        for n in range(4)
        for who in ("ana", "bo")
    ]
    with pytest.raises(InputError, match="'transcript' are free text"):
        read(save("\n".join(map(json.dumps, lines)), "work.jsonl"))
