"""Layouts that only the values can settle, in other words, orders and file types."""

import contextlib
import io
import json
import pickle
import struct
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from crowdfit import Annotations, InputError, read_annotations
from crowdfit._read.item_tables import read_features, read_gold
from crowdfit._read.options import SeveralQuestions

pytestmark = pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")

NAMES = ["Ana", "Bo", "Cy"]
WORDS = np.array(["", "chat", "chien", "oiseau", "lapin", "poule"])


def grades(n=40, raters=3, seed=0, classes=5, right=0.7):
    rng = np.random.default_rng(seed)
    truth, shape = rng.integers(1, classes + 1, (n, 1)), (n, raters)
    return np.where(rng.random(shape) < right, truth, rng.integers(1, classes + 1, shape))


def sheet(cells, names=NAMES, key="Bild"):
    ids = [f"b{n:02}" for n in range(len(cells))]
    return pd.DataFrame(cells, columns=names).assign(**{key: ids})[[key, *names]]


def votes_of(frame):
    long = frame.melt(frame.columns[0]).dropna()
    return sorted(tuple(map(str, row)) for row in long.to_numpy())


def as_text(y):
    return sorted(
        tuple(str(cell).removesuffix(".0") for cell in row) for row in y.to_frame().rows()
    )


def workbook(**sheets):
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        for name, frame in sheets.items():
            page = book.add_worksheet(name)
            cells = frame.astype(object).where(frame.notna(), None)
            for number, row in enumerate([list(frame.columns), *cells.to_numpy().tolist()]):
                page.write_row(number, 0, row)
    return packed.getvalue()


@pytest.fixture(params=["csv", "xlsx"])
def write(request, save):
    def write(frame):
        if request.param == "xlsx":
            return save(workbook(Blatt=frame), "labels.xlsx")
        return save(frame.to_csv(index=False))

    return write


X = grades()
CLEAN = sheet(X)
SURE = {
    "Summe": X.sum(axis=1),
    "moyenne": X.mean(axis=1).round(2),
    "écart": X.std(axis=1, ddof=1).round(1),
    "spread": np.ptp(X, axis=1),
    "einig": (np.ptp(X, axis=1) == 0).astype(int),
    "A=B": (X[:, 0] == X[:, 1]).astype(int),
    "delta": X[:, 0] - X[:, 1],
    "fives": (X == 5).sum(axis=1),
}


@pytest.mark.parametrize("position", [1, 4])
def test_computed_columns_are_left_out_and_named(position, write, read):
    for name, cells in SURE.items():
        frame = CLEAN.copy()
        frame.insert(position, name, cells)
        result = read(write(frame))
        assert as_text(result.y) == votes_of(CLEAN), name
        assert repr(name) in result.notes
    assert as_text(read(write(CLEAN.assign(**SURE))).y) == votes_of(CLEAN)


@pytest.mark.parametrize("function", [np.median, np.max, lambda x, axis: x.mean(axis).round()])
def test_a_computed_column_that_could_be_a_person_is_asked_about(function, write, read):
    path = write(CLEAN.assign(Ergebnis=function(X, axis=1).astype(int)))
    with pytest.raises(InputError, match=r"'Ergebnis' equals .*columns=.*exclude="):
        read(path)
    assert as_text(read(path, columns=NAMES).y) == votes_of(CLEAN)
    assert as_text(read(path, exclude="Ergebnis").y) == votes_of(CLEAN)
    assert len(read(path, columns="*").y.annotators) == 4


def test_an_annotator_who_matches_the_majority_on_a_small_sheet_is_kept_and_named(write, read):
    cells = np.array([[1, 1, 2], [2, 1, 2], [1, 2, 2], *[[1, 1, 1], [2, 2, 2]] * 4])
    result = read(write(sheet(WORDS[cells]).assign(Dee=WORDS[np.median(cells, 1).astype(int)])))
    assert "Dee" in result.y.annotators
    assert "'Dee' equals the majority" in result.warnings


def test_values_outrank_a_header_word(write, read):
    frame = sheet(WORDS[X], ["Ana", "Bo", "few_shot_prompt"])
    assert as_text(read(write(frame)).y) == votes_of(frame)
    frame = CLEAN.assign(Bild=[*(f"w{'x' * n}" for n in range(39)), "Total"])
    assert as_text(read(write(frame)).y) == votes_of(frame)
    with pytest.raises(InputError, match="input_format='wide'"):
        read(write(sheet(WORDS[X[:, :2]], ["coder", "second"], "item")))
    long = CLEAN.melt("Bild", var_name="judge", value_name="score")
    long["response"] = "The model wrote this about " + long["Bild"]
    with pytest.raises(InputError, match=r"never differ in the column 'response'.*'score'.*label="):
        read(write(long.rename(columns={"Bild": "item"})))


FOOTERS = {
    "sum": [["Gesamt", *X.sum(axis=0)]],
    "no caption": [[None, *X.mean(axis=0).round(1)]],
    "several": [["Promedio", *X.mean(0).round(2)], ["DE", *X.std(0).round(2)], ["n", 40, 40, 40]],
    "median": [["médiane", *np.median(X, axis=0)]],
    "kappa and a remark": [["kappa", 0.61, 0.55, 0.7], ["Rated in May 2024", None, None, None]],
}


@pytest.mark.parametrize("name", FOOTERS)
def test_a_footer_is_no_item(name, write, read):
    footer = pd.DataFrame(FOOTERS[name], columns=CLEAN.columns, dtype=object)
    frame = pd.concat([CLEAN.astype(object), footer])
    for order in (frame.columns, frame.columns[::-1]):
        result = read(write(frame[order]))
        assert as_text(result.y) == votes_of(CLEAN)
        assert result.dropped == {"totals row": len(footer)}


def test_pandas_pivots(save, read):
    long = CLEAN.melt("Bild", var_name="who", value_name="grade").assign(seconds=7)
    margins = long.pivot_table("grade", "Bild", "who", margins=True)
    levels = long.pivot(index="Bild", columns="who", values=["grade"])
    both = long.pivot(index="Bild", columns="who")
    for frame, options in ((margins, {}), (levels, {}), (both, {"label": "grade"})):
        packed = io.BytesIO()
        frame.to_excel(packed, engine="xlsxwriter")
        assert as_text(Annotations.from_wide(frame, **options)) == votes_of(CLEAN)
        for content in (frame.to_csv(), packed.getvalue()):
            assert as_text(read(save(content), **options).y) == votes_of(CLEAN)
    packed = io.BytesIO()
    long.rename(columns={"Bild": "item", "who": "rater"}).sort_values("item").set_index(
        ["item", "rater"]
    ).to_excel(packed, engine="xlsxwriter")
    assert as_text(read(save(packed.getvalue())).y) == votes_of(CLEAN)


def test_metadata_among_the_annotators(write, read):
    assert as_text(read(write(CLEAN.assign(Projekt="Pilot"))).y) == votes_of(CLEAN)
    for extra in ({"v": 1}, {"lot": np.arange(40) // 14 + 1}, {"a": ["y", "n"] * 20, "b": "y"}):
        with pytest.raises(InputError, match="columns="):
            read(write(CLEAN.assign(**extra)))
    numbered = sheet(X, ["r1", "r2", "r3"], "record_id")
    assert as_text(read(write(numbered.assign(form_complete=2))).y) == votes_of(numbered)


ANSWERS = grades(12, 9, classes=3, right=0.8)
QUESTIONS = [f"f{n}" for n in range(12)]
MOMENTS = [f"03.03.2025 10:{n:02}:00" for n in range(9)]
FORM = pd.DataFrame(ANSWERS.T, columns=QUESTIONS).assign(f11=2)
FORMS = {
    "Google": ({"Zeitstempel": MOMENTS, "E-Mail": [f"p{n}@example.org" for n in range(9)]}, {}),
    "anonymous": ({"Horodateur": MOMENTS}, {}),
    "REDCap": ({"record_id": range(1, 10), "f_timestamp": MOMENTS}, {"f_complete": 2}),
    "raters": ({"rater": list("abcdefghi")}, {"score": FORM.sum(axis=1)}),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_has_a_row_per_annotator(name, write, read):
    before, after = FORMS[name]
    y = read(write(pd.concat([pd.DataFrame(before), FORM], axis=1).assign(**after))).y
    assert (y.items.tolist(), len(y.annotators), y.n_labels) == (QUESTIONS, 9, 108)


def test_an_unmarked_sheet_with_a_row_per_annotator_is_asked_about(write, read):
    path = write(FORM.assign(Wer=list("abcdefghi"))[["Wer", *QUESTIONS]])
    with pytest.raises(InputError, match=r"annotator=.*input_format='wide'"):
        read(path)
    assert read(path, annotator="Wer").y.items.tolist() == QUESTIONS
    assert read(path, input_format="wide").y.annotators.tolist() == QUESTIONS


def test_a_row_of_wordings_under_a_surveys_header(write, read):
    frame = FORM.assign(Finished=1, Who=[f"R_{n}x" for n in range(9)])
    wordings = pd.DataFrame([[f"About {name}?" for name in frame]], columns=frame.columns)
    y = read(write(pd.concat([wordings, frame]).assign(notes=None)), annotator="Who").y
    assert (y.items.tolist(), y.n_labels) == (QUESTIONS, 108)


@pytest.mark.parametrize("pattern", ["{q}_{r}", "{r} - {q}", "{q}.{r}", "{r} ({q})", "{r}{q}"])
def test_columns_that_cross_annotators_with_questions(pattern, write, read):
    asked = {"Stil": CLEAN, "Inhalt": sheet(grades(seed=1))}
    cells = {pattern.format(q=q, r=r): asked[q][r] for r in NAMES for q in asked}
    path = write(CLEAN[["Bild"]].assign(**cells, Alter=np.arange(40) + 30))
    with pytest.raises(SeveralQuestions, match=r"labels\..*label=.*all_questions") as caught:
        read(path)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.questions, str(copy)) == (list(asked), str(caught.value))
    for question, frame in asked.items():
        assert as_text(read(path, label=question).y) == votes_of(frame)
    with pytest.raises(InputError, match="'Stiel'"):
        read(path, label="Stiel")


def test_crossed_names_that_answer_one_question_are_annotators(write, read):
    frame = sheet(grades(200, 4), ["big_zero", "big_few", "small_zero", "small_few"])
    assert as_text(read(write(frame)).y) == votes_of(frame)


def test_a_long_tables_questions(write, read):
    asked = {"Stil": CLEAN, "Inhalt": sheet(grades(seed=1))}
    parts = {q: f.melt("Bild", var_name="rater", value_name=q) for q, f in asked.items()}
    beside = parts["Stil"].merge(parts["Inhalt"])
    below = beside.melt(["Bild", "rater"], var_name="Frage", value_name="Wert")
    for frame in (beside, below):
        frame = frame.rename(columns={"Bild": "item"})
        with pytest.raises(SeveralQuestions) as caught:
            read(write(frame))
        assert caught.value.questions == list(asked)
        for question, own in asked.items():
            assert as_text(read(write(frame), label=question).y) == votes_of(own)
            assert as_text(Annotations.from_frame(frame, label=question)) == votes_of(own)


EYES = CLEAN.assign(Bild=np.repeat([f"p{n}" for n in range(20)], 2), Auge=["l", "r"] * 20)
JOINED = votes_of(CLEAN.assign(Bild=EYES["Bild"] + " | " + EYES["Auge"]))


def test_an_item_of_two_columns(write, read):
    long = EYES.melt(["Bild", "Auge"], var_name="rater", value_name="label")
    merged = EYES.assign(Bild=EYES["Bild"].mask(EYES["Bild"].duplicated()))
    for frame in (EYES, merged, long.rename(columns={"Bild": "case"})):
        parts = [frame.columns[0], "Auge"]
        with pytest.raises(InputError, match=rf"item=\['{parts[0]}', 'Auge'\]"):
            read(write(frame))
        assert as_text(read(write(frame), item=parts).y) == JOINED
    assert as_text(Annotations.from_frame(long, item=["Bild", "Auge"])) == JOINED
    assert as_text(Annotations.from_wide(EYES, item=["Bild", "Auge"])) == JOINED
    assert read(write(long.rename(columns={"Bild": "item"})), repeats="last").y.n_labels == 60


def test_gold_and_features_join_an_item_of_two_columns(write):
    path, ids = write(EYES[["Auge", "Bild", "Ana"]]), sorted({vote[0] for vote in JOINED})
    assert sorted(read_gold(path, item=("Bild", "Auge"))["item"]) == ids
    features = read_features(path, item=("Bild", "Auge"))
    assert (sorted(features["item"]), features.columns) == (ids, ["item", "Ana"])


def test_corrections_with_a_time_or_a_batch_are_repeats(write, read):
    long = CLEAN.melt("Bild", var_name="rater", value_name="label").assign(batch=1)
    again = long.iloc[[0, 45, 90, 7, 52]].assign(batch=2)
    frame = pd.concat([long, again]).assign(at=range(125)).rename(columns={"Bild": "item"})
    assert read(write(frame)).dropped == {"exact repeat": 5}


COUNTS = np.stack([(grades(40, 7, classes=3) == n).sum(axis=1) for n in (1, 2, 3)], axis=1)


def test_counts_of_votes(write, read):
    uneven = COUNTS + (COUNTS > 3) * (np.arange(40)[:, None] % 4)
    for counts in (COUNTS, uneven):
        frame = sheet(counts, ["gut", "mittel", "schlecht"])
        for table in (frame, frame.assign(n=counts.sum(axis=1)), frame.replace(0, None)):
            if counts is COUNTS or table.notna().all(axis=None):
                with pytest.raises(InputError, match="input_format='counts'"):
                    read(write(table))
            y = read(write(table), input_format="counts").y
            assert np.array_equal(y.vote_counts(), counts)
    assert np.array_equal(
        Annotations.from_wide(COUNTS, input_format="counts").vote_counts(), COUNTS
    )
    frame = sheet(COUNTS, ["image", "link", "text"], "item").assign(words=np.arange(40) % 7)
    assert (
        read(
            write(frame.drop(columns="words").rename(columns={"link": "map"})),
            input_format="counts",
        ).y.n_labels
        == 280
    )
    assert (
        read(
            write(frame.rename(columns={"link": "map", "text": "plot"})), input_format="counts"
        ).y.n_labels
        == 280
    )
    with pytest.raises(InputError, match="'rater' names annotators"):
        read(write(sheet(COUNTS, ["rater", "label", "ms"])), input_format="counts")
    for cell, cause in ((-1, "whole numbers"), (10**9, "limit")):
        with pytest.raises(InputError, match=cause):
            read(write(sheet(np.where(COUNTS == 7, cell, COUNTS))), input_format="counts")


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "numeric"])
def test_no_anonymous_annotator_is_judged(kind, save, run, tmp_path):
    path, out = save(sheet(COUNTS, ["1", "2", "3"]).to_csv(index=False)), tmp_path / "out"
    result = run("aggregate", path, "--input-format", "counts", "--kind", kind, "--out", out)
    summary = json.loads((out / "summary.json").read_text())
    assert pl.read_csv(out / "annotators.csv").is_empty()
    assert not any(summary["verdicts"].values())
    assert summary["input"]["columns"] == [
        {"item": ["Bild"], "count": ["1", "2", "3"], "left_out": []}
    ]
    for text in (
        result.output,
        (out / "report.html").read_text(),
        (out / "review.csv").read_text(),
    ):
        assert "anonymous 1" not in text
        assert "rated reliable" not in text
    if kind == "nominal":
        assert np.allclose(pl.read_csv(out / "consensus.csv")["p_1"], COUNTS[:, 0] / 7, atol=1e-4)


def test_sheets(save, read):
    tally = pd.DataFrame({"Klasse": WORDS[1:], **{n: np.bincount(X[:, 0])[1:] for n in NAMES}})
    words = sheet(WORDS[X])
    path = save(workbook(Noten=words, Übersicht=tally), "labels.xlsx")
    with pytest.raises(InputError, match=r"'Noten' and 'Übersicht'.*sheet="):
        read(path)
    assert as_text(read(path, sheet="noten").y) == votes_of(words)
    with pytest.raises(InputError, match=r"no sheet 'x'.*'Noten'"):
        read(path, sheet="x")
    with pytest.raises(InputError, match="no workbook"):
        read(save(words.to_csv()), sheet="x")


def test_files_without_a_header(save, read):
    long = CLEAN.melt("Bild")
    for text in (
        long.to_csv(header=False, index=False),
        long.to_csv(header=False, index=False, sep="\t"),
    ):
        with pytest.raises(InputError, match="no_header"):
            read(save(text))
        assert as_text(read(save(text), no_header=True).y) == votes_of(CLEAN)
    swapped = save(long.iloc[:, [1, 0, 2]].to_csv(header=False, index=False))
    with pytest.raises(InputError, match="in that order"):
        read(swapped, no_header=True)
    y = read(swapped, no_header=True, item="2", annotator="1", label="3").y
    assert as_text(y) == votes_of(CLEAN)
    y = read(save("Spring labels\n\na,b,a\n,,\nb,b,\n"), no_header=True, input_format="wide").y
    assert y.labels_per_item().tolist() == [3, 0, 2]
    first = pd.DataFrame(X[1:], columns=X[0])
    y = read(save(workbook(A=first), "labels.xlsx"), no_header=True).y
    assert np.array_equal(y.classes[y.label_codes], X.ravel())


def test_excluded_annotators(save, read):
    frame = CLEAN.assign(Cy=9)
    result = read(save(frame.to_csv(index=False)), exclude=["Cy"])
    assert as_text(result.y) == votes_of(CLEAN.drop(columns="Cy"))
    assert (result.dropped, len(result.y.classes)) == ({"excluded annotator 'Cy'": 40}, 5)
    long = frame.melt("Bild", var_name="rater", value_name="label")
    assert Annotations.from_frame(long, exclude="Cy").annotators.tolist() == ["Ana", "Bo"]
    with pytest.raises(InputError, match=r"no annotator 'Di' \(exclude=\).*'Ana'"):
        Annotations.from_frame(long, exclude=["Cy", "Di"])
    pairs = save("left,right,judge,winner\na,b,x,a\na,b,y,b\n")
    assert read(pairs, kind="pairwise", exclude="y").y.n_labels == 1


def test_one_class_in_two_encodings(save, read):
    head, rows = b"item,annotator,label\n", "".join(f"{n},ana,négatif\n" for n in range(9))
    for parts in (("utf-8", "cp1252"), ("cp1252", "utf-8")):
        with pytest.raises(InputError, match="encoding"):
            read(save(head + b"".join(map(rows.encode, parts))))
    saved_again = rows + rows.replace("ana", "bo").encode().decode("cp1252")
    assert "one in two encodings" in read(save(head + saved_again.encode())).warnings


def test_the_encoding_reaches_gold_and_evaluate(save, run, tmp_path):
    rows = [f"{n},{name},{'猫犬'[n % 2]}\n" for n in range(6) for name in NAMES]
    labels = save("".join(["item,annotator,label\n", *rows]).encode("shift_jis"))
    gold = save("item,label\n0,猫\n1,犬\n".encode("shift_jis"), "gold.csv")
    named, out = ("--gold", gold, "--encoding", "shift_jis"), tmp_path / "out"
    run("aggregate", labels, "--method", "majority", "--out", out, *named)
    scores = run("evaluate", out / "consensus.csv", "--json", *named)
    assert json.loads(scores.stdout)["accuracy"] == 1


def ods(rows):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("content.xml", f"<table:table>{rows}</table:table>")
    return packed.getvalue()


def test_a_far_cell_is_refused_before_the_sheet_is_parsed(save, read):
    cell = '<table:table-cell office:value-type="string"/>'
    gap = '<table:table-row table:number-rows-repeated="90000"/><table:table-row>'
    far = f'{gap}<table:table-cell table:number-columns-repeated="1023"/>{cell}</table:table-row>'
    with pytest.raises(InputError, match="row 90,001 and column 1,024"):
        read(save(ods(far), "far.ods"))


def test_old_workbooks_are_read_unless_they_have_a_far_cell(exports, save, read):
    data = (exports.parent / "tables" / "labels.xls").read_bytes()
    assert read(save(data, "near.xls")).y.n_labels == 4
    last = struct.pack("<4H", 0x00FD, 10, 2, 2)
    far = data.replace(last, struct.pack("<4H", 0x00FD, 10, 65_535, 255))
    with pytest.raises(InputError, match="row 65,536 and column 256"):
        read(save(far, "far.xls"))


@pytest.mark.parametrize("seed", range(5))
def test_rough_grades_show_a_row_per_rater_whatever_the_header(seed, save):
    rng = np.random.default_rng(seed)
    grades = np.clip(rng.integers(1, 6, 40) + rng.integers(-1, 2, (3, 40)), 1, 5)
    rows = [["Bewerter", *(f"F{item:03}" for item in range(40))]]
    rows += [[name, *own] for name, own in zip(["ana", "bo", "cy"], grades, strict=True)]
    path = save("".join(",".join(map(str, row)) + "\n" for row in rows))
    with pytest.raises(InputError, match="Each row may be an annotator's"):
        read_annotations(path)
    assert len(read_annotations(path, annotator="Bewerter")) == 40


def long_of(frame):
    return frame.melt("Bild", var_name="rater", value_name="grade").rename(columns={"Bild": "item"})


@pytest.mark.parametrize(
    "cells",
    [(X.mean(axis=1) >= 3).astype(int), [len(set(row)) for row in X]],
    ids=["pass mark", "different labels"],
)
def test_a_function_of_the_grades_never_votes(cells, save, read):
    path = save(CLEAN.assign(Wert=cells).to_csv(index=False))
    with contextlib.suppress(InputError):
        assert as_text(read(path).y) == votes_of(CLEAN)
    assert as_text(read(path, exclude="Wert", columns="*").y) == votes_of(CLEAN)


def test_the_adjudication_of_two_annotators_is_asked_about(save, read):
    two = grades(100, 2)
    frame = sheet(WORDS[two], NAMES[:2]).assign(Ende=WORDS[two[range(100), [0, 1] * 50]])
    with pytest.raises(InputError, match="'Ende' equals the majority"):
        read(save(frame.to_csv(index=False)))


@pytest.mark.parametrize(("name", "function"), [("Md", np.median), ("Summe", np.sum)])
def test_a_computed_annotator_among_rows_or_sheets_is_asked_about(name, function, save, read):
    cells = grades(60, right=0.5)
    frame = sheet(cells).assign(**{name: function(cells, axis=1).astype(int)})
    long = long_of(frame)
    sheets = {who: rows.drop(columns="rater") for who, rows in long.groupby("rater")}
    for path, shape in (
        (save(long.to_csv(index=False)), "long"),
        (save(workbook(**sheets), "labels.xlsx"), "per-annotator"),
    ):
        with pytest.raises(InputError, match=f"'{name}' gives the .*exclude=.*'{shape}'"):
            read(path)
        assert as_text(read(path, exclude=name).y) == votes_of(sheet(cells))
        assert f"'{name}' gives the" in read(path, input_format=shape).warnings


@pytest.mark.parametrize("seed", range(8))
def test_a_survey_of_three_people(seed, save, read):
    answers = pd.DataFrame(grades(12, seed=seed, right=0.85).T, columns=QUESTIONS)
    own = {"StartDate": MOMENTS[:3], "Progress": 100, "Finished": 1, "Who": ["R_a", "R_b", "R_c"]}
    frame = pd.concat([pd.DataFrame(own).assign(Language="EN"), answers], axis=1)
    path = save(frame.assign(form_complete=[2, 2, 1]).to_csv(index=False))
    for options in ({}, {"annotator": "Who"}):
        y = read(path, **options).y
        assert (y.items.tolist(), y.n_labels) == (QUESTIONS, 36)


def test_an_optional_comment_does_not_name_a_forms_respondents(save, read):
    remarks = [None, *(f"remark {letter}" for letter in "abcdefgh")]
    frame = FORM.assign(Wann=MOMENTS, Bemerkung=remarks)
    assert read(save(frame.to_csv(index=False))).y.n_labels == 108


def test_counts_of_each_grade_are_a_footer(save, read):
    cells = grades(60, classes=3)
    footer = "".join(f"n({k}),{','.join(map(str, (cells == k).sum(axis=0)))}\n" for k in (1, 2, 3))
    assert as_text(read(save(sheet(cells).to_csv(index=False) + footer)).y) == votes_of(
        sheet(cells)
    )


def test_an_odd_last_item_of_a_long_table_is_no_footer(save, read):
    long = long_of(CLEAN)
    text = long.to_csv(index=False) + f"extra,Ana,{long['grade'].mode()[0]}\n"
    assert read(save(text)).y.n_labels == 121


def test_a_pivot_of_counts_with_blanks_is_asked_about(save, read):
    rng = np.random.default_rng(0)
    counts = [rng.multinomial(rng.integers(3, 9), np.roll([0.8, 0.1, 0.1], n)) for n in range(30)]
    path = save(sheet(counts, ["x", "y", "z"]).replace(0, None).to_csv(index=False))
    with pytest.raises(InputError, match="input_format='counts'"):
        read(path)
    assert read(path, input_format="counts").y.n_labels == np.sum(counts)


def test_the_first_items_own_data_is_no_row_of_wordings(save, read):
    long = long_of(CLEAN[["Bild", "Ana", "Bo"]]).sort_values("item")
    data = {f"text {n}": f"{n} of " + long["item"] for n in range(12)}
    assert read(save(long.assign(**data).to_csv(index=False)), label="grade").y.n_labels == 80


def test_merged_labels_count_in_every_cell(save, read):
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        page = book.add_worksheet()
        page.merge_range("B2:E2", "Grades of May")
        rows = [["item", *NAMES], ["a", 1, None, None], ["b", 2, 1, 2], ["c", None, 2, "?"]]
        for number, row in enumerate(rows, 2):
            page.write_row(number, 1, row)
        page.merge_range("C4:E4", 1)
        page.merge_range("C5:C6", 2)
    expected = sheet([[1, 1, 1], [2, 1, 2], [2, 2, "?"]]).assign(Bild=list("abc"))
    assert as_text(read(save(packed.getvalue(), "labels.xlsx")).y) == votes_of(expected)


def test_a_guessed_encoding_merges_no_classes(save, read):
    def labels(classes, encoding):
        rows = "".join(f"t{n},{who},{classes[n % 2]}\n" for n in range(8) for who in "xy")
        return save(f"item,annotator,label\n{rows}".encode(encoding))

    # In cp1252 these two differ only in the case of their second byte.
    path = labels([bytes([0xBC, last]).decode("gbk") for last in b"Pp"], "gbk")
    with pytest.raises(InputError, match=r"only a guess.*encoding="):
        read(path)
    assert len(read(path, encoding="gbk").y.classes) == 2
    assert len(read(labels(["Négatif", "négatif"], "cp1252")).y.classes) == 1


@pytest.mark.parametrize(
    ("row", "cells"), [(0, X.sum(0)), (0, X.mean(0).round(2)), (15, X[:15].sum(0))]
)
def test_a_subtotal_among_the_items_is_refused(row, cells, save, read):
    lines = CLEAN.to_csv(index=False).splitlines(keepends=True)
    lines.insert(row + 1, f"Teil A,{','.join(map(str, cells))}\n")
    with pytest.raises(InputError, match=f"Data row {row + 1} holds the sums or means"):
        read(save("".join(lines)))


def test_a_forms_row_of_majorities_is_asked_about(save, read):
    rows = FORM.assign(rater=list("abcdefghi"))
    path = save(pd.concat([rows, FORM.mode()[:1].assign(rater="Majority")]).to_csv(index=False))
    with pytest.raises(InputError, match=r"'Majority' gives the .*exclude="):
        read(path)
    assert read(path, exclude="Majority").y.n_labels == 108


def test_what_goes_with_each_annotators_label_never_votes(save, read):
    remarks = CLEAN.assign(Bemerkung=["the scan is far too dark", *[None] * 39])
    assert as_text(read(save(remarks.to_csv(index=False))).y) == votes_of(CLEAN)
    sure = np.random.default_rng(1).integers(1, 4, 40)
    with pytest.raises(InputError, match="'Ana_sicher' is named after another column"):
        read(save(CLEAN.assign(Ana_sicher=sure).to_csv(index=False)))


def test_a_header_alone_is_said_to_have_no_rows(save, read):
    with pytest.raises(InputError, match="has no rows"):
        read(save("item,ana,bo\n"))


def test_a_far_cell_in_a_binary_workbook_is_refused(save, read):
    def cell(row, column):
        return struct.pack("<BBI21xBBI4xd", 0, 25, row, 5, 16, column, 1.0)

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as book:
        book.writestr("xl/workbook.bin", b"")
        book.writestr("xl/worksheets/sheet1.bin", b"\x91\x01\x00" + cell(0, 0) + cell(999_999, 999))
    with pytest.raises(InputError, match="row 1,000,000 and column 1,000"):
        read(save(packed.getvalue(), "labels.xlsb"))
