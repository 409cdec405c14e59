"""Several questions in one run of a command."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pytest

from crowdfit._features.featurizer import Featurizer
from crowdfit._read.files import documents

KINDS = {"tone": "nominal", "grade": "ordinal", "length": "numeric"}
ALL = ["--all-questions", "--kind", "grade=ordinal", "--kind", "length=numeric"]
TWO = ["--label", "tone", "--label", "grade", "--method", "majority"]


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text("utf-8"))


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or original(*a, **k))
    return calls


def test_each_question_gets_the_files_of_a_run_of_its_own(run, study):
    run("aggregate", "labels.csv", *ALL, "--out", "all")
    for name, kind in KINDS.items():
        run("aggregate", "labels.csv", "--label", name, "--kind", kind, "--out", name)
        for file in Path(name).iterdir():
            if file.suffix != ".crowdfit":
                assert Path("all", name, file.name).read_bytes() == file.read_bytes(), file
    assert {name: own["kind"] for name, own in summary("all")["questions"].items()} == KINDS

    across = pl.read_csv("all/annotators.csv")
    dee = across.row(by_predicate=pl.col("annotator") == "dee", named=True)
    assert (dee["labels"], dee["questions"], dee["verdict_grade"]) == (180, 3, "reliable")
    assert dee["verdict_tone"] != "reliable"
    own = pl.read_csv("length/annotators.csv").filter(annotator="dee")
    assert dee["noise_length"] == own["noise"][0]
    page = Path("all/report.html").read_text("utf-8")
    assert page.index('id="questions"') < page.index('id="annotators"')
    assert f"{summary('grade')['krippendorff_alpha']:.2f}" in page
    people = json.loads(re.search('id="annotator-data">(.*?)</script>', page)[1])
    assert [column["title"] for column in people["columns"]] == ["Reliable on", *KINDS]
    first_verdict = people["verdict"]["texts"][people["verdict"]["codes"][0]]
    assert (people["ids"][0], first_verdict) == ("dee", dee["verdict_tone"])


def test_standard_input_and_gold_are_parsed_once(run, study, monkeypatch):
    parsed = counting(monkeypatch, documents, "_parse")
    run("aggregate", "-", *TWO, "--gold", "gold.csv", "--out", "out", stdin=study.write_csv())
    assert [source.name for source, *_ in parsed] == ["standard input", "gold.csv"]


def test_features_are_read_and_featurised_once(run, study, monkeypatch):
    learn = ["labels.csv", "--features", "features.csv", "--method", "ma-lfc"]
    run("train", *learn, "--label", "grade", "--out", "alone")
    parsed, fitted = (
        counting(monkeypatch, documents, "_parse"),
        counting(monkeypatch, Featurizer, "fit"),
    )
    transformed = counting(monkeypatch, Featurizer, "transform")
    run("train", *learn, "--label", "tone", "--label", "grade", "--out", "both")
    assert (len(parsed), len(fitted), len(transformed)) == (2, 1, 1)
    assert Path("both/grade/consensus.csv").read_text() == Path("alone/consensus.csv").read_text()

    run("predict", "both", "--features", "features.csv", "--out", "new.csv")
    run("predict", "alone", "--features", "features.csv", "--out", "own.csv")
    new, own = (pl.read_csv(name, infer_schema=False) for name in ("new.csv", "own.csv"))
    assert new.filter(question="grade").select(own.columns).equals(own)


def test_questions_about_other_items_get_their_own_features(run, study):
    long = study.unpivot(["tone", "grade"], index=["item", "rater"], variable_name="criterion")
    long.filter((pl.col("criterion") == "tone") | (pl.col("item") > "t2")).write_csv("long.csv")
    learn = ["long.csv", "--features", "features.csv", "--method", "ma-lfc"]
    run("train", *learn, "--all-questions", "--out", "both")
    run("train", *learn, "--label", "grade", "--out", "alone")
    assert Path("both/grade/consensus.csv").read_text() == Path("alone/consensus.csv").read_text()


def test_a_question_that_fails_is_named_and_loses_its_old_results(run, study):
    run("aggregate", "labels.csv", *TWO, "--out", "out")
    Path("out/notes.txt").write_text("mine")
    labels = Path("labels.csv").absolute()
    result = run("aggregate", labels, *TWO[:4], "--kind", "numeric", "--out", "out")
    assert "The question 'tone' has no results" in result.stderr
    assert "tone: not fitted" in result.stdout
    assert summary("out")["failed"] == ["tone"]
    page = Path("out/report.html").read_text("utf-8")
    assert "Not fitted: <bdi>tone" in page
    assert str(labels.parent) not in page
    assert summary("out/grade")["kind"] == "numeric"
    assert not Path("out/tone").exists()
    assert Path("out/notes.txt").read_text() == "mine"


def test_if_no_question_can_be_fitted_nothing_changes(run, study):
    run("aggregate", "labels.csv", *TWO, "--out", "out")
    before = summary("out")
    result = run(
        "aggregate", "labels.csv", "--label", "a", "--label", "b", "--out", "out", status=2
    )
    assert "[a]" in result.stderr
    assert "[b]" in result.stderr
    assert summary("out") == before


def test_an_edited_result_of_a_question_is_kept(run, study):
    run("aggregate", "labels.csv", *TWO, "--out", "out")
    Path("out/tone/review.csv").write_text("my work")
    assert "changed" in run("aggregate", "labels.csv", *TWO, "--out", "out", status=2).stderr
    assert Path("out/tone/review.csv").read_text() == "my work"


def test_names_of_questions_stay_text_and_inside_the_folder(run, study):
    names = ["../up", "<script>#?", "summary.json", "é" * 200]
    pl.concat(
        study.select("item", "rater", question=pl.lit(name), label="tone") for name in names
    ).write_csv("odd.csv")
    run("aggregate", "odd.csv", "--all-questions", "--method", "majority", "--out", "a/out")
    assert [path.name for path in Path("a").iterdir()] == ["out"]
    assert list(summary("a/out")["questions"]) == names
    page = Path("a/out/report.html").read_text("utf-8")
    assert "<script>#" not in page
    links = set(re.findall(r'href="([^"#]+/report\.html)"', page))
    assert [Path("a/out", unquote(link)).is_file() for link in links] == [True] * 4


@pytest.mark.parametrize("columns", [("item", "rater", "tone"), ("item", "ana", "bo", "cy")])
def test_all_questions_of_a_file_with_one(run, study, columns):
    wide = study.pivot("rater", index="item", values="tone")
    (study if "tone" in columns else wide).select(columns).write_csv("one.csv")
    run("aggregate", "one.csv", "--all-questions", "--method", "majority", "--out", "out")
    name = "tone" if "tone" in columns else "label"
    assert list(summary("out")["questions"]) == [name]
    run("predict", "out", "--labels", "one.csv", "--label", name, "--out", "new.csv")
    assert Path("new.csv").read_text() == Path("out", name, "consensus.csv").read_text()


@pytest.mark.parametrize("layout", ["columns", "suffixed", "rows"])
def test_each_question_takes_its_own_gold(run, study, layout):
    gold = pl.read_csv("gold.csv", infer_schema=False).head(9).drop("length")
    gold = gold.with_columns(grade=pl.when(pl.col("item") < "t4").then("grade"))
    {
        "columns": gold,
        "suffixed": gold.rename({"tone": "tone_gold", "grade": "gold_grade"}),
        "rows": gold.unpivot(index="item", variable_name="question", value_name="label"),
    }[layout].write_csv("some.csv")
    result = run("aggregate", "labels.csv", *ALL, "--gold", "some.csv", "--out", "out")
    matched = {name: own["gold_matched"] for name, own in summary("out")["questions"].items()}
    assert matched == {"tone": 9, "grade": 4, "length": 0}
    assert "has no gold for 'length'" in result.stderr
    result = run("evaluate", "out/length/consensus.csv", "--gold", "some.csv", status=2)
    assert "none for 'length'" in result.stderr


def test_evaluate_and_predict_on_the_folder(run, study):
    run("aggregate", "labels.csv", *ALL, "--out", "out")
    scores = json.loads(run("evaluate", "out", "--gold", "gold.csv", "--json").stdout)
    truth, found = pl.read_csv("gold.csv"), pl.read_csv("out/length/consensus.csv")
    errors = truth.join(found, on="item").select(pl.col("label") - pl.col("length")).to_series()
    assert scores["length"]["mae"] == pytest.approx(errors.abs().mean())
    assert "kappa_quadratic" in scores["grade"]
    for where in (["out/grade/consensus.csv"], ["out/grade"], ["out", "--label", "grade"]):
        own = run("evaluate", *where, "--gold", "gold.csv", "--json").stdout
        assert json.loads(own) == scores["grade"]

    run("predict", "out/grade", "--labels", "labels.csv", "--out", "grade.csv")
    assert pl.read_csv("grade.csv")["label"].equals(pl.read_csv("out/grade/consensus.csv")["label"])
    run("evaluate", "grade.csv", "--gold", "gold.csv", "--label", "grade")
    run("predict", "out", "--labels", "labels.csv", "--out", "new.csv")
    assert "one --label" in run("evaluate", "new.csv", "--gold", "gold.csv", status=2).stderr
    # Grades would also read as lengths.
    study.drop("tone", "length").write_csv("batch.csv")
    result = run("predict", "out", "--labels", "batch.csv", "--out", "new.csv")
    assert pl.read_csv("new.csv")["question"].unique().to_list() == ["grade"]
    assert "'length' has no results" in result.stderr


def test_convert_writes_a_table_that_reads_back(run, study):
    run("convert", "labels.csv", *ALL, "--out", "long.csv")
    long = pl.read_csv("long.csv", infer_schema=False)
    assert (long.columns, len(long)) == (["question", "item", "annotator", "label"], 720)
    measured = [
        json.loads(run("agreement", file, *ALL, "--json").stdout)
        for file in ("labels.csv", "long.csv")
    ]
    alone = run("agreement", "labels.csv", "--label", "grade", "--kind", "ordinal", "--json")
    assert measured[0] == measured[1]
    assert measured[0]["grade"] == json.loads(alone.stdout)
    assert "Question: length" in run("agreement", "labels.csv", *ALL).stdout


def test_options_go_to_the_questions_that_take_them(run, study):
    study.with_columns(
        level=pl.col("grade").replace_strict({0: "none", 1: "some", 2: "much", 3: "all"}),
        tags=pl.col("grade").replace_strict({0: "-", 1: "a", 2: "a|b", 3: "b"}),
    ).write_csv("more.csv")
    kinds = ["--kind", "level=ordinal", "--kind", "tags=multi-label", "--none", "-"]
    asked = ["--label", "tone", "--label", "level", "--label", "tags", *kinds]
    run("aggregate", "more.csv", *asked, "--classes", "level=none,some,much,all", "--out", "out")
    assert summary("out/level")["classes"] == ["none", "some", "much", "all"]
    assert summary("out/tags")["classes"] == ["a", "b"]
    assert summary("out")["failed"] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("aggregate --all-questions --kind size=numeric", "are 'tone', 'grade', 'length'"),
        ("aggregate --label tone --label grade --kind size=numeric", "are 'tone', 'grade'"),
        ("aggregate --label tone --kind grade=ordinal", "no question 'grade'"),
        ("aggregate --all-questions --kind grade=graded", "nominal"),
        ("aggregate --kind grade=ordinal", "no question is chosen"),
        ("aggregate --all-questions --label tone", "one of the two"),
        ("aggregate --all-questions --scheduler local", "one question at a time"),
        ("aggregate --all-questions --update m.crowdfit", "one question at a time"),
        ("aggregate --all-questions --gold features.csv", "which question its gold is for"),
        ("aggregate --all-questions --none x", "needs --kind multi-label"),
        ("compare --all-questions --features features.csv", "one question at a time"),
    ],
)
def test_bad_requests(run, study, arguments, message):
    result = run(*arguments.split(), "labels.csv", "--out", "out", status=2)
    assert message in result.stderr
    assert not Path("out").exists()


def test_evaluate_takes_the_order_of_a_question_that_was_fitted_as_classes(run, study):
    run("aggregate", "labels.csv", "--label", "tone", "--label", "grade", "--out", "out")
    flags = ("--gold", "gold.csv", "--kind", "ordinal", "--classes", "0,2,1,3", "--json")
    by_name = run("evaluate", "out", "--label", "grade", *flags).stdout
    assert by_name == run("evaluate", "out/grade", *flags).stdout
