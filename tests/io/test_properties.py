"""Seeded properties: every dialect reads back the same, and no damage gives a traceback."""

import contextlib
import copy
import csv
import gzip
import io
import json
import random
import re
import statistics

import polars as pl
import pytest
import xlsxwriter

from crowdfit import InputError
from crowdfit._labels.from_files import read_label_files
from crowdfit._read.item_tables import read_features, read_gold, read_table
from crowdfit._read.options import ReadOptions
from crowdfit._workflow.write import csv_text

pytestmark = pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")

HEADERS = [
    ("item", "annotator", "label"),
    ("Task", "Worker", "Answer"),
    ("SUBJECT", "JUDGE", "RATING"),
]
AWKWARD = [
    "007",
    "7",
    "1e3",
    "NA",
    "None",
    "-1",
    "task",
    "=1+1",
    "é",
    "€",
    "a,b",
    "a;b",
    'say "hi"',
]
CLASSES = ["None", "NA", "task", "-1", "0.50", "café", 'it\'s "fine"', "x, then y"]


def random_votes(rng):
    ids = [*AWKWARD, "two\nlines", "a\tb", "a|b", *(f"id {n}" for n in range(5))]
    items, annotators = rng.sample(ids, rng.randint(1, 8)), rng.sample(ids[4:], rng.randint(1, 4))
    classes = rng.sample(CLASSES, rng.randint(1, 4))
    pairs = [(item, annotator) for item in items for annotator in annotators]
    return [(*pair, rng.choice(classes)) for pair in rng.sample(pairs, rng.randint(1, len(pairs)))]


def long_rows(votes, rng):
    order = rng.sample(range(3), 3)
    return [[row[position] for position in order] for row in [rng.choice(HEADERS), *votes]]


def wide_rows(votes):
    table = pl.DataFrame(votes, schema=["item", "annotator", "label"], orient="row")
    wide = table.pivot("annotator", index="item")
    return [wide.columns, *wide.rows()]


def as_delimited(rows, rng):
    rows = list(rows)
    for _ in range(rng.randint(0, 2)):
        rows.insert(rng.randint(1, len(rows)), rng.choice([[], [""] * len(rows[0])]))
    rows = rng.choice([[], [["Spring labels"], []]]) + rows
    text = io.StringIO()
    end = rng.choice(["\n", "\r\n", "\r"])
    # The csv module quotes a line break only if it is part of the line end.
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL if "\n" in end else csv.QUOTE_ALL])
    csv.writer(text, delimiter=rng.choice(",;\t|"), lineterminator=end, quoting=quoting).writerows(
        rows
    )
    return text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def as_typed_file(rows, rng):
    table = pl.DataFrame(rows[1:], schema=dict.fromkeys(rows[0], pl.String), orient="row")
    packed = io.BytesIO()
    rng.choice([table.write_parquet, table.write_ndjson, table.write_json])(packed)
    return packed.getvalue()


def as_workbook(rows, rng):

    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"strings_to_formulas": False, "in_memory": True}) as book:
        sheet, top, left = book.add_worksheet(), rng.randint(0, 3), rng.randint(0, 2)
        for number, row in enumerate(rows):
            sheet.write_row(top + number, left, row)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("write", "count"), [(as_delimited, 150), (as_typed_file, 40), (as_workbook, 20)]
)
def test_any_table_in_any_dialect_reads_back_the_same(write, count, save, read):
    for seed in range(count):
        rng = random.Random(seed)
        votes = random_votes(rng)
        wide = rng.random() < 0.3
        data = write(wide_rows(votes) if wide else long_rows(votes, rng), rng)
        path = save(gzip.compress(data) if rng.random() < 0.2 else data, "labels")
        result = read(path, input_format="wide" if wide else None)
        if re.search("guessed to be (?!cp1252)", result.notes):
            # One accent is too little for the detector, whose guess is shown and can be overruled.
            result = read(path, input_format="wide" if wide else None, encoding="cp1252")
        assert result.votes == sorted(votes), seed


def test_any_text_survives_crowdfits_own_csv(save):
    for seed in range(60):
        rng = random.Random(seed)
        cells = [
            "".join(rng.choices("'\"=+-@,;\t\r\n \\1a", k=rng.randint(1, 5))) for _ in range(8)
        ]
        table = pl.DataFrame({"item": cells, "label": cells[::-1], "votes": "1"})
        assert read_table(save(csv_text(table))).equals(table), seed


def damage_bytes(data, rng):
    start = rng.randrange(len(data))
    end = start + rng.choice([0, 1, 1, 20, len(data)])
    insert = rng.choice([b"", b"", b'"', b",", b"\n", b"\t", b"\0", b"{", b"]", rng.randbytes(3)])
    return data[:start] + insert + data[end:]


def damage_json(value, rng):
    """Replace or remove one value, anywhere in the tree."""
    value = node = copy.deepcopy(value)
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.8:
            node = node[key]
        elif rng.random() < 0.2:
            del node[key]
            return value
        else:
            node[key] = rng.choice(
                [None, "", "x", 0, 1.5, 10**30, True, [], {}, [[1]], [{}], {"a": [1]}, [None, "b"]]
            )
            return value


def samples(exports):
    rng = random.Random(0)
    votes = random_votes(rng)
    rows = long_rows(votes, rng)
    files = [
        path for path in sorted(exports.glob("*.*")) if path.name.count(".") == 1 and path.suffix
    ]
    own = [as_workbook(rows, rng), as_delimited(rows, rng), as_delimited(wide_rows(votes), rng)]
    packed = io.BytesIO()
    pl.DataFrame(rows[1:], schema=rows[0], orient="row").write_parquet(packed)
    return [path.read_bytes() for path in files] + own + [packed.getvalue()]


def mutations(data, rng, count):
    tree = None
    if data.startswith((b"[", b"{")):
        tree = json.loads(data) if data[:1] == b"[" else list(map(json.loads, data.splitlines()))
    for _ in range(count):
        if tree is not None and rng.random() < 0.8:
            yield json.dumps(damage_json(tree, rng)).encode()
        else:
            yield damage_bytes(data, rng)


def test_no_mutation_of_a_sample_gives_a_traceback(exports, save):
    rng = random.Random(0)
    outcomes = set()
    for data in samples(exports):
        for number, mutated in enumerate(mutations(data, rng, 20)):
            path = save(mutated, "sample")
            try:
                outcomes.add(
                    read_label_files(path, ReadOptions(with_item_data=True)).annotations.n_labels
                    > 0
                )
            except InputError as error:
                outcomes.add("named" if "sample" in str(error) else str(error))
            if number % 5 == 0:
                for reader in (read_gold, read_features):
                    with contextlib.suppress(InputError):
                        reader(path)
    assert outcomes == {True, "named"}


def random_sheet(rng):
    """Grades from a few annotators of similar skill, with ids and names of several styles."""
    top, names = (
        rng.choice([2, 3, 5]),
        rng.sample(["ana", "Bö", "c.y", "Dee", "李"], rng.randint(3, 5)),
    )
    pattern = rng.choice(["{}", "t{}", "scan {}.png"])
    rows = [[rng.choice(["item", "Bild", "id"]), *names]]
    for number in range(1, rng.choice([80, 200])):
        truth = rng.randint(1, top)
        grades = [truth if rng.random() < 0.65 else rng.randint(1, top) for _ in names]
        rows.append([pattern.format(number), *grades])
    return rows


def sheet_votes(rows):
    names = rows[0][1:]
    return sorted(
        (row[0], name, str(cell))
        for row in rows[1:]
        for name, cell in zip(names, row[1:], strict=True)
    )


SUMMARIES = [
    sum,
    max,
    len,
    statistics.median,
    statistics.mode,
    lambda cells: round(statistics.mean(cells), 2),
    lambda cells: round(statistics.stdev(cells), 3),
]
OF_A_ROW = [
    *SUMMARIES,
    lambda cells: cells.count(1),
    lambda cells: cells[0] - cells[1],
    lambda cells: int(cells[0] == cells[-1]),
    lambda cells: len(set(cells)) == 1,
    lambda cells: 1,
    lambda cells: "pilot",
]


def with_column(rows, rng):
    function, place = rng.choice(OF_A_ROW), rng.choice([1, 2, len(rows[0]), len(rows[0])])
    cells = [rng.choice(["Wert", "結果", "x"]), *(function(row[1:]) for row in rows[1:])]
    return [[*row[:place], cell, *row[place:]] for row, cell in zip(rows, cells, strict=True)]


def with_footer(rows, rng):
    columns = list(zip(*rows[1:], strict=True))[1:]
    captions = rng.sample(["Summe", "合計", "all", "Ø"], rng.randint(1, 3))
    return rows + [[caption, *map(rng.choice(SUMMARIES), columns)] for caption in captions]


@pytest.mark.parametrize("change", [with_column, with_footer])
def test_no_derived_column_footer_or_metadata_changes_the_votes_unrefused(change, save, read):
    outcomes = []
    for seed in range(60):
        rng = random.Random(seed)
        rows = random_sheet(rng)
        text = "".join(",".join(map(str, row)) + "\n" for row in change(rows, rng))
        try:
            assert read(save(text)).votes == sheet_votes(rows), seed
            outcomes.append("read")
        except InputError as error:
            advice = "columns=" if change is with_column else "is named unlike the others"
            outcomes.append("asked" if advice in str(error) else str(error))
    assert set(outcomes) == {"read", "asked"}


def test_an_ordinary_sheet_is_read_unasked(save, read):
    for seed in range(40):
        rng = random.Random(seed)
        rows = random_sheet(rng)[: rng.choice([7, 13, 30, 200])]
        text = "".join(",".join(map(str, row)) + "\n" for row in rows)
        assert read(save(text)).votes == sheet_votes(rows), seed


def test_metadata_never_changes_a_long_tables_votes(save, read):
    for seed in range(15):
        rng = random.Random(seed)
        votes = sheet_votes(random_sheet(rng)[:30])
        extras = {
            "v": 1,
            "Projekt": "pilot",
            "ms": pl.int_range(pl.len()),
            "by": pl.col("annotator"),
        }
        chosen = {
            name: pl.lit(x) if isinstance(x, str) else x
            for name, x in rng.sample(list(extras.items()), 2)
        }
        table = pl.DataFrame(votes, HEADERS[0], orient="row").with_columns(**chosen)
        result = read(save(table.select(rng.sample(table.columns, 5)).write_csv()))
        assert result.votes == votes, seed
        assert all(repr(name) in result.notes for name in chosen)
