"""The questions of each layout and export, and their folders' names."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import crowdfit
from crowdfit._workflow.question_folders import folder_names


def assert_as_alone(paths, expected, kinds=None, **options):
    read = crowdfit.read_questions(paths, kinds=kinds, **options)
    assert list(read) == expected
    for name, y in read.items():
        own = options | ({"kind": kinds[name]} if name in (kinds or {}) else {})
        assert y.to_frame().equals(crowdfit.read_annotations(paths, label=name, **own).to_frame())
    return read


def test_a_column_called_label_does_not_hide_the_others(study):
    study.rename({"tone": "label"}).with_columns(
        shop=pl.col("item").str.len_chars(),
        rater_age=pl.col("rater").str.len_chars(),
        confidence=pl.col("grade"),
        vote_id=pl.int_range(pl.len()),
    ).write_csv("more.csv")
    assert_as_alone("more.csv", ["label", "grade", "length"], {"length": "numeric"})


def test_a_column_without_disagreement_is_a_question_once_it_has_a_kind(study, run):
    study.drop("length").with_columns(size=pl.col("item").str.len_chars()).write_csv("more.csv")
    assert "Not taken for questions: 'size'" in run("convert", "more.csv", "--all-questions").stderr
    assert_as_alone("more.csv", ["tone", "grade", "size"], {"size": "ordinal"})


def test_a_sheet_of_scales_by_rater_with_measurements(study):
    study.pivot("rater", index="item", values=["tone", "grade", "length"]).write_csv("wide.csv")
    read = assert_as_alone("wide.csv", ["tone", "grade", "length"], {"length": "numeric"})
    assert read["length"].annotators.tolist() == ["ana", "bo", "cy", "dee"]


def test_a_file_for_each_annotator(study):
    Path("people").mkdir()
    for (name,), own in study.drop("length").group_by("rater"):
        own.drop("rater").write_csv(f"people/{name}.csv")
    assert_as_alone("people", ["tone", "grade"])


def test_a_question_that_only_a_later_file_asks_is_not_missed(study):
    study.drop("length").filter(pl.col("item") < "t3").write_csv("may.csv")
    study.filter(pl.col("item") >= "t3").write_csv("june.csv")
    with pytest.warns(crowdfit.CrowdfitWarning, match="'length' cannot be read. may.csv"):
        assert list(crowdfit.read_questions(["may.csv", "june.csv"])) == ["tone", "grade"]
    with pytest.raises(crowdfit.InputError, match="length"):
        crowdfit.read_questions(["may.csv", "june.csv"], ["tone", "length"])


def test_a_column_that_may_be_part_of_the_item_draws_a_warning(study):
    pl.concat(
        study.select("item", "rater", eye=pl.lit(eye), label="tone") for eye in ("od", "os")
    ).write_csv("eyes.csv")
    with pytest.warns(crowdfit.CrowdfitWarning, match="'eye' were taken for questions"):
        assert list(crowdfit.read_questions("eyes.csv")) == ["od", "os"]


def test_an_excluded_annotator_need_not_have_answered_every_question(study):
    long = study.unpivot(["tone", "grade"], index=["item", "rater"], variable_name="criterion")
    long.filter((pl.col("rater") != "dee") | (pl.col("criterion") == "tone")).write_csv("long.csv")
    read = crowdfit.read_questions("long.csv", exclude="dee")
    assert [y.annotators.tolist() for y in read.values()] == [["ana", "bo", "cy"]] * 2
    with pytest.raises(crowdfit.InputError, match="no annotator 'de'"):
        crowdfit.read_questions("long.csv", exclude="de")


def test_a_question_with_the_name_of_the_answers_column(study, run):
    long = study.rename({"tone": "label"}).drop("length")
    long = long.unpivot(index=["item", "rater"], variable_name="question", value_name="answer")
    long.rename({"answer": "label"}).write_csv("long.csv")
    read = crowdfit.read_questions("long.csv")
    assert read["label"].classes.tolist() == ["angry", "calm"]
    Path("own.csv").write_text("item,question,label\nt1,label,calm\nt2,grade,3\n")
    result = run("aggregate", "long.csv", "--label", "label", "--gold", "own.csv", "--out", "out")
    assert "1 of the 1 gold labels" in result.stderr


def test_rows_of_a_multi_label_answer_are_not_questions(study):
    tags = study.select("item", "rater", tag=pl.concat_list("tone", pl.format("g{}", "grade")))
    rows = [(*row[:2], tag) for row in tags.rows() for tag in row[2]]
    pl.DataFrame(rows, tags.columns, orient="row").write_csv("tags.csv")
    assert_as_alone("tags.csv", ["tag"], kind="multi-label")


def test_the_voice_study_sheet():
    sheet = Path(__file__).parents[1] / "io" / "tables" / "scales-by-rater.xlsx"
    read = crowdfit.read_questions(sheet, kind="ordinal", kinds={"severity": "numeric"})
    assert {name: y.n_labels for name, y in read.items()} == dict.fromkeys(
        [*"GRBAS", "severity"], 880
    )


def test_label_studio_choices_beside_a_rating_and_a_number(study):
    def result(row):
        values = {
            "tone": ("choices", [row["tone"]]),
            "grade": ("rating", row["grade"] + 1),
            "length": ("number", row["length"]),
        }
        return [
            {"from_name": name, "to_name": "text", "type": form, "value": {form: value}}
            for name, (form, value) in values.items()
        ]

    tasks = [
        {
            "id": number,
            "data": {"text": item},
            "annotations": [
                {"id": 9 * number + who, "completed_by": who, "result": result(row)}
                for who, row in enumerate(own.to_dicts(), 1)
            ],
        }
        for number, ((item,), own) in enumerate(study.group_by("item", maintain_order=True))
    ]
    Path("export.json").write_text(json.dumps(tasks))
    read = assert_as_alone("export.json", ["tone", "grade", "length"], {"length": "numeric"})
    assert [y.n_labels for y in read.values()] == [240] * 3


def test_mturk_numbered_answers_beside_one_on_the_whole_hit(study):
    study.select(
        HITId="item",
        WorkerId="rater",
        AssignmentId=pl.col("item") + pl.col("rater"),
        AssignmentStatus=pl.lit("Approved"),
        **{f"Input.url{n}": pl.col("item") + f"-{n}.jpg" for n in (1, 2)},
        **{f"Answer.pet{n}": "tone" for n in (1, 2)},
        **{"Answer.overall": "grade"},
    ).write_csv("batch.csv")
    with pytest.warns(crowdfit.CrowdfitWarning):
        read = assert_as_alone("batch.csv", ["pet", "overall"])
    assert [y.n_labels for y in read.values()] == [480, 240]


@pytest.mark.parametrize("stacked", [False, True])
def test_comparisons_on_several_criteria(tmp_path, stacked):
    rng = np.random.default_rng(0)
    sides = np.array([rng.permutation(list("abcd"))[:2] for _ in range(40)])
    table = pl.DataFrame({"judge": ["x", "y"] * 20, "model_a": sides[:, 0], "model_b": sides[:, 1]})
    table = table.with_columns(
        turn=pl.Series([1, 1, 2, 2] * 10),
        helpful=pl.min_horizontal("model_a", "model_b"),
        safe=pl.max_horizontal("model_a", "model_b"),
    )
    if stacked:
        table = table.unpivot(
            index=table.columns[:4], variable_name="criterion", value_name="winner"
        )
    table.write_csv(tmp_path / "arena.csv")
    read = assert_as_alone(tmp_path / "arena.csv", ["helpful", "safe"], kind="pairwise")
    assert [pairs.n_labels for pairs in read.values()] == [40, 40]
    for pairs, wins in zip(read.values(), (min, max), strict=True):
        for row in pairs.to_frame().to_dicts():
            assert row.get(row["label"], row["label"]) == wins(row["left"], row["right"])


def test_folders_are_safe_and_distinct_on_any_file_system():
    rng = np.random.default_rng(0)
    pieces = [*"./\\:aA -~\n\0é\u202eß", "e\u0301", "SS", "nul", ".json", "-2", "語" * 40]
    names = list({"".join(rng.choice(pieces, rng.integers(5))) for _ in range(2000)})
    folders = list(folder_names(names).values())
    assert len({unicodedata.normalize("NFD", f.casefold()) for f in folders}) == len(names)
    for folder in folders:
        assert folder.isprintable()
        assert 0 < len(folder.encode()) < 100
        assert folder == folder.strip(". ")
        assert not set(folder) & set("/\\:")
        assert folder.partition(".")[0].strip().lower() != "nul"
    assert folder_names(["Overall quality", "流暢さ"]) == {
        n: n for n in ("Overall quality", "流暢さ")
    }


@pytest.mark.parametrize("spelling", ["csv", "auto", "Long"])
def test_any_spelling_of_the_format_finds_the_same_questions(spelling, study):
    study.drop("length").write_csv("two.csv")
    read = crowdfit.read_questions("two.csv", input_format=spelling)
    assert list(read) == ["tone", "grade"]
