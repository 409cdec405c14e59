"""Long, wide and per-annotator tables, in files and in memory."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from crowdfit import Annotations, CrowdfitWarning, InputError
from crowdfit._labels.from_files import read_label_files
from crowdfit._read.options import ReadOptions

ITEMS = [f"t{number}" for number in range(12)]
WIDE = pl.DataFrame(
    {
        "item": ITEMS,
        "ana": ["cat", "dog", "cat"] * 4,
        "bo": ["cat", None, "dog", "dog"] * 3,
        "cy": ["dog", "cat"] * 6,
    }
)
LONG = WIDE.unpivot(index="item", variable_name="annotator", value_name="label").drop_nulls()
VOTES = sorted(LONG.rows())
TEXT = ("About " + pl.col("item")).alias("text")


def renamed(header):
    return LONG.rename(dict(zip(LONG.columns, header.split(","), strict=True)))


LONG_TABLES = {
    **{
        header: renamed(header)
        for header in (
            "task,worker,answer",
            "SUBJECT,Rater,Rating",
            "question,judge,verdict",
            "tweet_id,coder,sentiment",
            "imageId,user_id,class",
            "photo,annotator,label",
            "text,Labelled by,label",
        )
    },
    "row ids": renamed("image,worker,label").with_row_index("id"),
    "ids and names": renamed("task_id,worker_id,label").with_columns(task=1, worker=2),
    "asides": renamed("item,annotator,pet").with_columns(TEXT, created_at=1, comment=pl.lit("hm")),
    "gold beside": LONG.with_columns(gold=pl.lit("cat")),
}


@pytest.mark.parametrize("name", LONG_TABLES)
def test_long_columns_are_found_in_files_and_frames(name, save, read):
    table = LONG_TABLES[name]
    result = read(save(table.write_csv()))
    assert (result.votes, result.warnings, result.y.gold) == (VOTES, "", {})
    for frame in (table, table.to_pandas()):
        assert sorted(Annotations.from_frame(frame).to_frame().rows()) == VOTES


AMBIGUOUS = {
    "two questions": (renamed("item,annotator,pet").with_columns(size=1), "'pet', 'size'.*label="),
    "two label names": (renamed("item,annotator,answer").with_columns(rating=1), "label="),
    "two people": (renamed("item,worker,label").with_columns(rater=1), "annotator="),
    "no annotator": (LONG.drop("annotator"), "no annotator column.*annotator="),
    "unknown annotator": (renamed("item,who,label"), "no annotator column.*annotator="),
    "no label": (LONG.drop("label"), "no label column.*label="),
    "no item": (LONG.drop("item"), "no item column.*item="),
    "unknown names": (renamed("item,who,what"), "annotator="),
    "integer codes": (renamed("q,w,a").select(pl.all().rank("dense")), "annotator="),
    "features": (
        pl.DataFrame({"item": ITEMS, "a": np.arange(12) / 7, "b": np.arange(12) / 9 + 5}),
        "annotator=",
    ),
}


@pytest.mark.parametrize("name", AMBIGUOUS)
def test_an_unclear_table_names_the_option_that_settles_it(name, save, read):
    table, message = AMBIGUOUS[name]
    with pytest.raises(InputError, match=rf"labels\.csv: .*{message}"):
        read(save(table.write_csv()))
    with pytest.raises(InputError, match=message):
        Annotations.from_frame(table)


def test_options_settle_a_table(save, read):
    path = save(renamed("q,w,a").with_columns(label=1).write_csv())
    assert read(path, item="Q", annotator="w", label="a").votes == VOTES
    with pytest.raises(InputError, match=r"no column 'b' \(label=\).*'q', 'w', 'a'"):
        read(path, item="q", annotator="w", label="b")
    with pytest.raises(InputError, match="different columns"):
        read(path, item="q", annotator="q")


def test_rival_and_repeated_headers(save, read):
    assert "'answer'" in read(save(LONG.with_columns(answer=1).write_csv())).warnings
    with pytest.raises(InputError, match="could each be the label"):
        read(save("item,annotator,label,label\n1,a,x,y\n"))


def test_rows_that_answer_several_questions(save, read):
    asked = [
        LONG.with_columns(question=pl.lit("pet")),
        LONG.with_columns(label=pl.lit("big"), question=pl.lit("size")),
    ]
    path = save(pl.concat(asked).write_csv())
    with pytest.raises(InputError, match=r"several questions.*'pet', 'size'.*label="):
        read(path)
    result = read(path, label="pet")
    assert (result.votes, result.dropped) == (VOTES, {"answer to another question": len(LONG)})
    unmarked = read(save(pl.concat(asked).drop("question").write_csv()))
    assert "gave the same item another label" in unmarked.warnings


def test_a_status_column_is_not_passed_over_in_silence(save, read):
    result = read(save("item,annotator,label,status\n1,a,x,done\n1,b,y,Rejected\n"))
    assert "'Rejected' were counted" in result.warnings


WIDE_TABLES = {
    "plain": WIDE,
    "first column is the id": WIDE.rename({"item": "photo"}),
    "id last": WIDE.select(reversed(WIDE.columns)),
    "pandas index": WIDE.rename({"item": "photo"}).with_row_index("Unnamed: 0"),
    "text, notes and gold": WIDE.with_columns(TEXT, bo_comment=pl.lit("cat"), truth=pl.col("cy")),
    "free text by another name": WIDE.with_columns(TEXT.alias("tweet")),
}


@pytest.mark.parametrize("name", WIDE_TABLES)
def test_wide_tables_in_files_and_frames(name, save, read):
    table = WIDE_TABLES[name]
    result = read(save(table.write_csv()))
    assert (result.votes, result.dropped) == (VOTES, {"blank label": 3})
    for frame in (table, table.to_pandas()):
        assert sorted(Annotations.from_wide(frame).to_frame().rows()) == VOTES


def test_wide_without_ids_or_with_ids_that_look_like_labels(save, read):
    assert read(save(WIDE.drop("item").write_csv())).y.items.tolist() == list(range(12))
    y = read(save("n,a,b\n1,1,2\n2,2,2\n3,3,1\n4,1,3\n5,2,2\n")).y
    assert (len(y), y.annotators.tolist()) == (5, ["a", "b"])
    y = Annotations.from_wide(pd.DataFrame({"a": ["x", "y"], "b": ["x", "x"]}, index=["q", "p"]))
    assert (y.items.tolist(), y.annotators.tolist()) == (["q", "p"], ["a", "b"])


def test_small_tables_are_not_guessed_at_in_silence(save, read):
    assert read(save("item,user,pet\n1,ana,cat\n")).votes == [("1", "ana", "cat")]
    assert Annotations.from_wide(pd.DataFrame([[0, 1], [1, 1], [2, 2], [3, 0]])).n_labels == 8
    with pytest.warns(CrowdfitWarning, match="'a', was taken for item ids"):
        Annotations.from_wide(pl.DataFrame({"a": ["x", "y"], "b": "z", "c": "z"}))


def test_a_pandas_index_can_hold_the_ids():
    frame = LONG.to_pandas().set_index(["item", "annotator"])
    assert sorted(Annotations.from_frame(frame).to_frame().rows()) == VOTES


def test_wide_annotators_may_have_short_or_odd_names(save, read):
    y = read(save("item,AT,text-davinci-003,expert,€,rated_at\n1,x,x,y,y,noon\n")).y
    assert set(y.annotators) == {"AT", "text-davinci-003", "expert", "€"}


def test_wide_classes_may_be_called_like_headers(save, read):
    y = read(save("turn,ana,bo\nu1,question,answer\nu2,task,task\nu3,answer,question\n")).y
    assert (y.n_labels, y.classes.tolist()) == (6, ["answer", "question", "task"])


def test_a_wide_column_of_something_else_is_never_silently_an_annotator(save, read):
    path = save(WIDE.with_columns(batch=pl.lit("march")).write_csv())
    result = read(path)
    assert result.votes == VOTES
    assert "'batch'" in result.warnings
    forced = read(path, input_format="wide")
    assert "batch" in forced.y.annotators
    assert "'batch'" in forced.warnings


def test_a_row_of_votes_is_not_taken_for_a_header(save, read):
    with pytest.raises(InputError, match="first row holds labels"):
        read(save(WIDE.write_csv(include_header=False)))


def test_input_format_settles_the_shape(save, read):
    path = save(WIDE.rename({"ana": "judge"}).write_csv())
    with pytest.raises(InputError, match="input_format='wide'"):
        read(path)
    assert read(path, input_format="wide").y.annotators.tolist() == ["bo", "cy", "judge"]
    with pytest.raises(InputError, match="no annotator column"):
        read(save(WIDE.write_csv()), input_format="long")


def test_a_row_per_annotator(save, read):
    form = WIDE.drop("item").transpose(include_header=True, header_name="name", column_names=ITEMS)
    path = save(form.with_columns(Timestamp=1).write_csv())
    assert read(path, input_format="wide", annotator="name").votes == VOTES


def test_numbered_pairs_of_annotator_and_label(save, read):
    path = save("id,rater1,label1,rater2,label2\n1,ana,x,bo,y\n2,bo,x,ana,x\n")
    assert read(path).votes == [
        ("1", "ana", "x"),
        ("1", "bo", "y"),
        ("2", "ana", "x"),
        ("2", "bo", "x"),
    ]


def own_table(annotator):
    return WIDE.select("item", TEXT, pet=annotator)


@pytest.mark.parametrize("pattern", ["team/{}.csv", "team/{}/labels.csv"])
def test_one_file_per_annotator(pattern, save, read, tmp_path):
    files = [
        save(own_table(name).write_csv(), pattern.format(name)) for name in ("ana", "bo", "cy")
    ]
    assert read(files).votes == read(tmp_path / "team").votes == VOTES
    with pytest.raises(InputError, match="no annotator column"):
        read(files[0])


def test_one_sheet_per_annotator_and_a_gold_sheet(tmp_path, read):
    with xlsxwriter.Workbook(tmp_path / "team.xlsx") as book:
        for name in ("ana", "bo", "cy"):
            own_table(name).write_excel(book, name)
        own_table("ana").write_excel(book, "gold")
    result = read(tmp_path / "team.xlsx")
    assert result.votes == VOTES
    assert "sheet 'gold'" in result.warnings


def test_questions_in_each_annotators_file_are_not_taken_for_annotators(save, read):
    tables = {name: WIDE.select("item", pet=name, favourite="cy") for name in ("ana", "bo", "cy")}
    files = [save(table.write_csv(), f"{name}.csv") for name, table in tables.items()]
    with pytest.raises(InputError, match=r"'pet', 'favourite'.*label="):
        read(files)
    assert read(files, label="pet").votes == VOTES
    halves = [save(half.write_csv(), f"{n}.csv") for n, half in enumerate(WIDE.iter_slices(6))]
    assert read(halves).votes == VOTES


def test_one_annotators_file_alone(save, read):
    path = save(own_table("ana").write_csv(), "bo.k.csv")
    assert read(path, input_format="per-annotator").y.annotators.tolist() == ["bo.k"]


def test_batches_are_not_taken_for_annotators(save, read):
    batches = [save(renamed("item,who,label").write_csv(), name) for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match=r"a\.csv: .*annotator="):
        read(batches)
    with pytest.raises(InputError, match=r"ana\.csv: It has no annotator column"):
        read([save(LONG.write_csv()), save(own_table("ana").write_csv(), "ana.csv")])


def test_files_of_different_layouts_add_up(save, read):
    long = save(renamed("task,worker,answer").filter(worker="cy").write_ndjson(), "cy.jsonl")
    assert read([save(WIDE.drop("cy").write_csv()), long]).votes == VOTES


def test_an_item_with_only_blanks_stays(save, read):
    for text in ("item,annotator,label\n1,a,x\n1,b,y\n2,a,\n", "item,a,b\n1,x,y\n2,,\n"):
        assert read(save(text)).y.labels_per_item().tolist() == [2, 0]


@pytest.mark.parametrize("table", [LONG.with_row_index("seconds").with_columns(ip=1), WIDE])
def test_a_plain_table_gives_its_items_text(table, save):
    path = save(table.with_columns(TEXT).write_csv())
    with warnings.catch_warnings(action="error", category=CrowdfitWarning):
        data = read_label_files(path, ReadOptions(with_item_data=True)).item_data
    assert data.equals(WIDE.select("item", TEXT))
