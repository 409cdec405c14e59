"""Feature and gold files, and crowdfit's own output."""

import csv
import io
import json

import polars as pl
import pytest
import xlsxwriter

from crowdfit import CrowdfitWarning, InputError
from crowdfit._features.featurizer import Featurizer
from crowdfit._read.item_tables import read_features, read_gold, read_table
from crowdfit._workflow.write import csv_text, write_table

pytestmark = pytest.mark.filterwarnings("error::crowdfit.CrowdfitWarning")


def column(save, cells, separator=";", **options):
    lines = [f"item{separator}x", *(f'{n}{separator}"{cell}"' for n, cell in enumerate(cells))]
    return read_features(save("\n".join(lines) + "\n", "features.csv"), **options)["x"].to_list()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "-0,25", "3", "1,2E-3"], [1.5, -0.25, 3, 0.0012]),
        (["1.234,5", "1 234,5"], [1234.5, 1234.5]),
        (["1,234.5", "1,234,567", "1'234.5"], [1234.5, 1234567, 1234.5]),
        (["1.5", "2,5"], [1.5, 2.5]),
        ([" 1.5 ", "\u22122", "\uff13", "+4"], [1.5, -2, 3, 4]),
        (["1", "NA", "n/a", "?", "#DIV/0!", "", "NaN", "-"], [1, *[None] * 7]),
        (["(3.5)", "2-", "$1,200.50", "-4 €"], [-3.5, -2, 1200.5, -4]),
        (["12,5 %", "50%", "n/a"], [0.125, 0.5, None]),
        (["$", "$$"], ["$", "$$"]),
        (["NA"], [None]),
        (["TRUE", "false", ""], [True, False, None]),
        (["red ", "None", ""], ["red", "None", None]),
        (["1.2.3", "4.5.6"], ["1.2.3", "4.5.6"]),
    ],
)
def test_feature_cells(cells, values, save):
    assert column(save, cells) == values


def test_an_unclear_separator_follows_the_file_and_is_reported(save):
    for separator, value in ((";", 1.234), (",", 1234)):
        with pytest.warns(CrowdfitWarning, match=f"'1,234' was read as {value}"):
            assert column(save, ["1,234", "12"], separator) == [value, 12]
    with pytest.warns(CrowdfitWarning, match="'1.250' was read as 1250"):
        table = read_features(save("item;price;weight;ratio\na;1.250;0,5;0.125\n"))
    assert table.row(0) == ("a", 1250, 0.5, 0.125)


def test_a_word_among_numbers(save):
    def fit(cells):
        return Featurizer.fit(pl.DataFrame({"x": column(save, cells)}), dense=True)

    with pytest.raises(InputError, match=r"'x' holds numbers, but has 'about 5' for row 12"):
        fit([*range(12), "about 5"])
    with pytest.warns(CrowdfitWarning, match="read as categories"):
        assert fit([0, 1, 2, "3+"]).table.columns[0].levels == ["0", "1", "2", "3+"]


def test_gold_in_another_encoding(save):
    path = save("item,label\n1,café\n".encode("cp1252"))
    with pytest.warns(CrowdfitWarning, match="guessed to be cp1252, which gives 'café'"):
        assert read_gold(path).rows() == [("1", "café")]
    assert read_gold(path, encoding="cp1251").rows() == [("1", "cafй")]


def test_ids_and_chosen_columns_stay_text(save):
    path = save(",Sample ID,Code,age\n0,007,01,3\n1,7,2,4\n")
    table = read_features(path, keep_text=("code",))
    assert table.to_dict(as_series=False) == {
        "item": ["007", "7"],
        "code": ["01", "2"],
        "age": [3, 4],
    }


@pytest.mark.parametrize(
    ("text", "options", "columns"),
    [
        ("id,subject\n1,Hello\n2,Bye\n", {}, ["item", "subject"]),
        ("id,task\n1,sort\n2,sort\n", {}, ["item", "task"]),
        ("unit,x\nkg,1\n", {"need_ids": False, "keep_text": ("unit",)}, ["unit", "x"]),
        ("photo,x\n1,2\n", {"item": "photo"}, ["item", "x"]),
        ("ticket,x\n1,2\n", {"item": "Input.ticket"}, ["item", "x"]),
        (",x\nr1,2\n", {}, ["item", "x"]),
        ("unit,x\nkg,1\nkg,2\n", {"need_ids": False}, ["unit", "x"]),
        ("text\nHello, you\nBye\n", {"need_ids": False}, ["text"]),
        ("text,x\nHello,1\n", {"keep_text": ("text",)}, ["item", "text", "x"]),
    ],
)
def test_the_id_column_of_features(text, options, columns, save):
    assert read_features(save(text), **options).columns == columns


def test_features_without_ids_or_rows(save):
    with pytest.raises(InputError, match=r"labels\.csv: There is no 'item' column among 'a', 'b'"):
        read_features(save("a,b\n1,2\n"))
    with pytest.raises(InputError, match="no rows"):
        read_features(save("item,b\n"))
    with pytest.warns(CrowdfitWarning, match="no item id"):
        assert read_features(save("item,mass\n,kg\na,2\n")).rows() == [("a", 2)]


def test_a_workbook_keeps_every_digit_and_has_a_sheet_for_each_purpose(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "study.xlsx") as book:
        book.add_worksheet("Truth").write_row(0, 0, ["item", "label"])
        book.get_worksheet_by_name("Truth").write_row(1, 0, [1, "cat"])
        sheet = book.add_worksheet("Features")
        for number, row in enumerate([["id", "x", "y"], [1, 1.25e-12, 1.25e-12], [2, 3, "NA"]]):
            sheet.write_row(number, 0, row)
    assert read_features(tmp_path / "study.xlsx").rows() == [
        ("1", 1.25e-12, 1.25e-12),
        ("2", 3, None),
    ]
    assert read_gold(tmp_path / "study.xlsx").rows() == [(1, "cat")]


def test_parquet_codes_stay_text_and_json_vectors_stay_numbers(tmp_path, save):
    table = pl.DataFrame({"item": [1], "zip": ["02134"], "vector": [[0.5, 1.0]]})
    table.write_parquet(tmp_path / "features.parquet")
    assert read_features(tmp_path / "features.parquet").equals(table)
    assert read_features(save(table.drop("zip").write_ndjson())).equals(table.drop("zip"))


@pytest.mark.parametrize(
    "text",
    [
        "item,label\n007,cat\n8,\n",
        "Gold\n\nTask;Truth\n007;cat \n",
        "Exported,today\nitem,label\n007,cat\n",
        "photo,label\n007,cat\n",
        "id,text,pet\n007,Hello,cat\n",
        "item,label,confidence,votes,p_cat\n007,cat,1,2,1\n8,,0.5,0,0.5\n",
        "item,annotator,label,gold\n007,ana,dog,cat\n",
        "item,label\n007,cat\n8,n/a\n",
        json.dumps({"007": "cat"}),
        json.dumps([{"id": "007", "label": ["cat"]}, {"id": "8", "label": []}]),
    ],
)
def test_gold_files(text, save):
    assert read_gold(save(text), missing=["N/A"]).rows() == [("007", "cat")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("007,cat\n008,dog\n", "header row"),
        ("item,a,b\n1,x,y\n", "'label'"),
        ("item,label\n1,\n", "No row"),
    ],
)
def test_bad_gold_files(text, cause, save):
    with pytest.raises(InputError, match=rf"gold\.csv: .*{cause}"):
        read_gold(save(text, "gold.csv"))


FORMULAS = [
    "=1+1",
    "+A1",
    "-2+3",
    "@SUM(A1)",
    "\t=1",
    "\r=1",
    " =1",
    "'=1",
    "''@x",
    "'-1",
    "\uff1d1",
    "-",
]
HARMLESS = ["-1", "+1.5", "-1e-3", "'quoted", "a=b", "007", "two\nlines", 'a "b", c', "NA"]


def test_formulas_are_neutralised_and_other_cells_left_alone():
    table = pl.DataFrame({"=name": FORMULAS + HARMLESS, "x": -0.5})
    rows = list(csv.reader(io.StringIO(csv_text(table), newline="")))
    assert [row[0] for row in rows] == [f"'{cell}" for cell in ["=name", *FORMULAS]] + HARMLESS
    assert {row[1] for row in rows[1:]} == {"-0.5"}


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.parquet"])
def test_own_output_reads_back_exactly(name, tmp_path):
    cells = FORMULAS + HARMLESS
    table = pl.DataFrame({"item": cells, "label": cells[::-1], "@x": "1"})
    write_table(table.with_columns(pl.col("label").cast(pl.Categorical)), tmp_path / name)
    assert read_table(tmp_path / name).cast(pl.String).equals(table)


def test_apostrophes_in_other_peoples_files_are_kept(save):
    assert read_table(save("item,x\n=a,1\n'=a,2\n"))["item"].to_list() == ["=a", "'=a"]
