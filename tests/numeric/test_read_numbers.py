"""Numbers as labels, from every kind of file."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

from crowdfit import Annotations, CrowdfitWarning, InputError, read_annotations

RNG = np.random.default_rng(0)
SCORES = (RNG.uniform(20, 80, (30, 1)) + RNG.normal(0, 3, (30, 3))).round(2)


@pytest.fixture
def read(tmp_path):
    def read(text, name="labels.csv", **options):
        (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
        return read_annotations(tmp_path / name, kind="numeric", **options)

    return read


def values(y):
    return y.to_frame()["label"].to_list()


def long(*labels, separator=","):
    rows = [("item", "annotator", "label")]
    rows += [(f"i{row // 2}", f"w{row % 2}", label) for row, label in enumerate(labels)]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["1.5", "-2", "1e3", "0"], [1.5, -2, 1000, 0]),
        (["1,5", "1.234,5", " 7 ", "(2)"], [1.5, 1234.5, 7, -2]),
        (["$5", "$1,200.50"], [5, 1200.5]),
        (["45%", "5%"], [0.45, 0.05]),
        (["1", "NA", "", "n/a", "NaN", "2"], [1, 2]),
        (["1,5", "NA", "", "2"], [1.5, 2]),
        (["[4]", "[]", "5"], [4, 5]),
    ],
)
def test_spellings(read, labels, expected):
    assert values(read(long(*labels, separator=";"))) == pytest.approx(expected)


@pytest.mark.parametrize("word", ["high", "none", "5 kg", "inf", "1e200", "3-4"])
def test_a_word_among_numbers_names_its_row(read, word):
    with pytest.raises(InputError, match=r"row 4 \(item 'i1', annotator 'w1'\).*missing="):
        read(long("1", "", "2", word, "3"))


def test_declared_markers_are_no_vote(read):
    y = read(long("1", "skip", "-999.0", "2"), missing=["skip", -999])
    assert values(y) == [1, 2]
    assert values(read(long("1", "-999", "2"), missing=["-999"])) == [1, 2]


def test_a_code_far_from_the_other_numbers_is_warned_of(read):
    with pytest.warns(CrowdfitWarning, match="missing=-999"):
        read(long("1", "-999", "2", "5"))
    assert not read(long("-1", "0", "1", "2")).warnings
    assert not read(long("10", "99", "60", "70")).warnings


def test_numbers_have_no_classes(read):
    with pytest.raises(InputError, match="Leave out classes="):
        read(long("1", "2"), classes=[1, 2])


@pytest.mark.parametrize(
    "first",
    [
        {},
        {"item": range(30)},
        {"Nr": range(1, 31)},
        {"MRN": RNG.permutation(30) * 71 + 50_000},
        {"scan": [f"s{n}" for n in range(30)]},
    ],
)
def test_distinct_numbers_in_a_wide_sheet_are_labels(read, first):
    frame = pl.DataFrame(first | dict(zip(["Ana", "Ben", "Cy"], SCORES.T, strict=True)))
    for y in (read(frame.write_csv()), Annotations.from_wide(frame, kind="numeric")):
        assert y.annotators.tolist() == ["Ana", "Ben", "Cy"]
        assert sorted(values(y)) == sorted(SCORES.ravel())
        assert not y.warnings


def test_other_columns_of_a_wide_sheet_are_left_out(read):
    frame = pl.DataFrame(SCORES, ["a", "b", "c"]).with_row_index("item")
    with pytest.warns(CrowdfitWarning, match="'year'"):
        y = read(frame.with_columns(site=pl.lit("north"), year=pl.lit(2024)).write_csv())
    assert y.annotators.tolist() == ["a", "b", "c"]


def test_a_wide_sheet_is_read_under_one_decimal_mark(read):
    assert values(read("item;a;b\nx;1.200;1.100,5\ny;950;980,5\n")) == [1200, 1100.5, 950, 980.5]


def test_faults_of_a_wide_sheet(read):
    with pytest.raises(InputError, match="item 'y', annotator 'b': The label 'two'"):
        read("item,a,b\nx,1,1.5\ny,2,two\nz,3,3.5\n")
    with pytest.raises(InputError, match="first row holds labels"):
        read(pl.DataFrame(SCORES).write_csv(include_header=False))


def test_frames_and_arrays_agree():
    holed = np.where(RNG.random(SCORES.shape) < 0.2, np.nan, SCORES)
    y = Annotations.from_wide(holed, kind="numeric")
    assert values(y) == holed[~np.isnan(holed)].tolist()
    for other in (
        Annotations.from_wide(holed.tolist(), kind="numeric"),
        Annotations.from_wide(pd.DataFrame(holed), kind="numeric"),
        Annotations.from_frame(y.to_frame(), kind="numeric"),
        Annotations.from_frame(pd.DataFrame(y.to_frame().to_dict()), kind="numeric"),
    ):
        assert values(other) == values(y)


def test_several_files_and_gold(tmp_path):
    (tmp_path / "ana.csv").write_text("item,label\nx,1.5\ny,2\n")
    (tmp_path / "ben.csv").write_text("item,label\nx,2.5\ny,2\n")
    y = read_annotations(tmp_path, kind="numeric")
    assert values(y) == [1.5, 2.5, 2, 2]
    assert y.with_gold({"x": "1,5", "y": "NA"}).gold == {"x": 1.5}
    with pytest.raises(InputError, match="gold of item 'y': The label 'big'"):
        y.with_gold({"x": 1, "y": "big"})


@pytest.mark.parametrize("control", ["number", "rating"])
def test_label_studio(read, control):
    def work(person, score):
        results = [
            {"from_name": "topic", "value": {"choices": ["news"]}},
            {"from_name": "score", "value": {control: score}},
        ]
        return {"completed_by": person, "result": results}

    tasks = [{"id": n, "data": {}, "annotations": [work(1, n), work(2, n + 0.5)]} for n in range(9)]
    assert values(read(tasks, "export.json")) == [n / 2 for n in range(18)]
    rows = [
        {"id": n // 2, "annotator": n % 2, "annotation_id": n, "score": [{control: n}]}
        for n in range(6)
    ]
    assert values(read(rows, "min.json")) == list(range(6))


def test_argilla_ratings(read):
    record = {
        "id": "x",
        "quality.responses": [4, 0],
        "quality.responses.users": ["a", "b"],
        "quality.responses.status": ["submitted"] * 2,
        "topic.responses": ["news", "sport"],
        "topic.responses.users": ["a", "b"],
        "topic.responses.status": ["submitted"] * 2,
    }
    assert values(read([record], "argilla.json")) == [4, 0]


def test_mturk_sliders(read):
    rows = "".join(f"h{n // 2},w{n % 2},a{n},Approved,{n * 1.5},text {n}\n" for n in range(12))
    y = read("HITId,WorkerId,AssignmentId,AssignmentStatus,Answer.size,Answer.why\n" + rows)
    assert values(y) == [n * 1.5 for n in range(12)]
