"""File types, dialects, damage and limits."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter

from crowdfit import InputError
from crowdfit._read import limits

CLEAN = "item,annotator,label\n007,ana,café\n7,ana,bug\n1e3,bo,bug\n"
VOTES = [("007", "ana", "café"), ("1e3", "bo", "bug"), ("7", "ana", "bug")]


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(**sheets):
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return packed.getvalue()


def parquet(table):
    packed = io.BytesIO()
    table.write_parquet(packed)
    return packed.getvalue()


ROWS = [line.split(",") for line in CLEAN.splitlines()]
SPELLINGS = {
    "title": "Tickets, March\n\n" + CLEAN,
    "padded title": "Tickets,,\n,,\n" + CLEAN,
    "title as wide as the table": "Exported,2024-01-23,v2\n" + CLEAN,
    "title nearly as wide": "Tickets,March,v2,\n" + CLEAN.replace("\n", ",note\n"),
    "comments": "# Exported: today\n# by hand\n" + CLEAN,
    "separator line": "sep=;\r\n" + CLEAN.replace(",", ";"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("café", '"café"'),
    "aligned": CLEAN.replace(",", "  ,  "),
    "spaces as separators": CLEAN.replace(",", "  "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": CLEAN.replace("bug\n", "bug,\n"),
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("\n", "\r\n", 1),
    "no last line end": CLEAN.rstrip(),
    "joined files": CLEAN.replace("1e3", "\ufeffitem,annotator,label\n1e3"),
    "totals": CLEAN + "Total,,3\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown": "".join(f"| {' | '.join(row)} |\n" for row in [ROWS[0], ["---"] * 3, *ROWS[1:]]),
    "pandas index": "".join(f"{n or ''},{','.join(row)}\n" for n, row in enumerate(ROWS)),
    "R row names": "".join(
        "\t".join([str(n)] * bool(n) + row) + "\n" for n, row in enumerate(ROWS)
    ),
    "synonyms": CLEAN.replace("item,annotator,label", "Task ID, WORKER ,Answer"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(**{"a/labels.csv": CLEAN, "__MACOSX/a/._labels.csv": "\0", "README.txt": "Hi"}),
    "workbook": workbook(Labels=[["Tickets"], [], *([None, *row] for row in ROWS)]),
    "workbook with notes": workbook(About=[["Read me"], ["Hello"]], Labels=ROWS, Empty=[]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_an_ordinary_file_gives_the_clean_result(name, save, read):
    assert read(save(SPELLINGS[name])).votes == VOTES


def test_layout_rows_are_accounted_for(save, read):
    text = "Tickets\n" + CLEAN + ",,\n" + CLEAN + "8,bo,\n8,,bug\nTotal,,3\n"
    result = read(save(text))
    assert result.dropped == {
        "title row": 1,
        "empty row": 1,
        "repeated header": 1,
        "totals row": 1,
        "blank label": 1,
        "no annotator": 1,
        "exact repeat": 3,
    }
    assert "no annotator" in result.warnings


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ('item,annotator,label\n1,a,5" disk\n2,a,5" disk\n', '5" disk'),
        ('item\tannotator\tlabel\n1\ta\t"so" good\n2\ta\t"so" good\n', '"so" good'),
        ('item,annotator,label\n1,a,"a \\"b\\" c"\n2,a,"a \\"b\\" c"\n', 'a "b" c'),
    ],
)
def test_other_ways_to_write_quotes(text, label, save, read):
    assert read(save(text)).votes == [("1", "a", label), ("2", "a", label)]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["café", "“€”"]),
        ("cp1252", ["négatif", "größer"]),
        ("cp1251", ["положительный отзыв", "отрицательный отзыв", "нейтральное сообщение"]),
    ],
)
def test_a_guessed_encoding_is_named_with_a_sample(encoding, labels, save, read):
    rows = "".join(f"{i};ana;{labels[i % len(labels)]}\n" for i in range(30))
    result = read(save(f"item;annotator;label\n{rows}".encode(encoding)))
    assert set(result.y.classes) == set(labels)
    assert f"guessed to be {encoding}, which gives '{labels[0].split()[0]}'" in result.notes
    assert "two alphabets" not in result.warnings


@pytest.mark.parametrize("word", ["café", "grün", "sì", "très bien", "déjà vu", "naïve", "niño"])
def test_western_accents_are_read_or_draw_a_warning_that_names_the_mend(word, save, read):
    rows = "".join(f"{i},ana,{['no', word][i % 2]}\r\n" for i in range(30))
    path = save(f"item,annotator,label\r\n{rows}".encode("cp1252"))
    result = read(path)
    assert (word in result.y.classes) != ("encoding='cp1252'" in result.warnings)
    assert word in read(path, encoding="cp1252").y.classes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_one_accent_far_down_a_file(encoding, save, read):
    rows = "".join(f"{i},ana,bug\n" for i in range(30_000))
    result = read(save(f"item,annotator,label\n{rows}x,bo,café\n".encode(encoding)))
    assert result.y.classes.tolist() == ["bug", "café"]
    assert ("guessed" in result.notes) == (encoding == "cp1252")


def test_a_doubtful_guess_is_shown_keeps_the_classes_apart_and_can_be_overruled(save, read):
    # The detector takes these few French words for Cyrillic.
    labels = ["très bien", "à revoir", "José"]
    rows = "".join(f"{i};ana;{labels[i % 3]}\n" for i in range(30))
    path = save(f"item;annotator;label\n{rows}".encode("cp1252"))
    guessed = read(path)
    assert len(guessed.y.classes) == 3
    assert all(any(word in guessed.notes for word in name.split()) for name in guessed.y.classes)
    assert set(read(path, encoding="cp1252").y.classes) == set(labels)


def test_a_named_encoding_overrules_the_guess(save, read):
    text = "item,annotator,label\n1,ana,猫\n2,ana,犬\n3,ana,鳥\n"
    path = save(text.encode("shift_jis"))
    result = read(path, encoding="Shift_JIS")
    assert set(result.y.classes) == set("猫犬鳥")
    assert "guessed" not in result.notes
    assert len(read(path).y.classes) == 3
    for encoding in ("utf-8", "klingon", "base64"):
        with pytest.raises(InputError, match=r"labels\.csv: .*encoding="):
            read(path, encoding=encoding)


@pytest.mark.parametrize("name", ["BMI", "MZ", "ID3"])
def test_a_header_that_starts_as_a_binary_format_does(name, save, read):
    assert read(save(CLEAN.replace("item", name)), item=name).votes == VOTES


def test_column_names_are_not_patterns(save, read):
    wide = pl.DataFrame({"item": ["i", "j"], "^a.*$": ["x", "y"], "*": ["y", "x"]})
    expected = [("i", "*", "y"), ("i", "^a.*$", "x"), ("j", "*", "x"), ("j", "^a.*$", "y")]
    for content in (wide.write_csv(), parquet(wide), workbook(A=[wide.columns, *wide.rows()])):
        assert read(save(content)).votes == expected
    long = save(CLEAN.replace("annotator,label", "^who$,^what$"))
    assert read(long, annotator="^who$", label="^what$").votes == VOTES


def test_json_is_read_or_refused_at_every_depth(save, read):
    for depth in range(sys.getrecursionlimit() - 120, sys.getrecursionlimit() + 10, 2):
        nested = '{"a":' * depth + "1" + "}" * depth
        path = save(f'[{{"item": "i", "annotator": "a", "label": "x", "meta": {nested}}}]')
        try:
            outcome = read(path).votes
        except InputError as error:
            outcome = "too deep" in str(error)
        assert outcome in ([("i", "a", "x")], True)


def test_a_file_cut_inside_its_last_label(save, read):
    assert "may be truncated" in read(save(CLEAN[:-2])).warnings
    assert read(save(CLEAN[:-1])).warnings == ""


def test_standard_input(monkeypatch, read):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert read("-").votes == VOTES


def test_typed_files_keep_their_types_and_join_text(save, read):
    table = pl.DataFrame({"item": [7, 8], "annotator": [1, 1], "label": [0, 1]})
    typed = [
        save(parquet(table), "a[1].parquet"),
        save(table.write_ndjson(), "a.jsonl"),
        save(workbook(Sheet=[table.columns, *table.rows()]), "a.xlsx"),
    ]
    text = save("item,annotator,label\n7,2,1.0\n007,2,0\n")
    for path in typed:
        assert read(path).votes == [(7, 1, 0), (8, 1, 1)]
        assert read([path, text]).votes == [
            ("007", "2", "0"),
            ("7", "1", "0"),
            ("7", "2", "1"),
            ("8", "1", "1"),
        ]


def test_a_workbook_keeps_na_among_numbers(save, read):
    rows = [ROWS[0], [1, "a", 1], [2, "a", "NA"], [3, "a", "None"]]
    assert set(read(save(workbook(Sheet=rows))).y.classes) == {"1", "NA", "None"}


def test_folders_are_read_in_natural_order_with_their_partitions(save, read, tmp_path):
    for part, label in ((10, "late"), (2, "early")):
        table = pl.DataFrame({"item": [1], "label": [label]})
        save(parquet(table), f"data/annotator=ana%20k/part-{part}.parquet")
    save("", "data/_SUCCESS")
    assert read(tmp_path / "data").votes == [(1, "ana k", "late")]


@pytest.mark.parametrize(
    "content",
    [
        [
            {"item": "a", "annotator": "ana", "label": ["x"]},
            {"item": "a", "annotator": "bo", "label": ["y"]},
        ],
        {
            "data": [
                {"item": "a", "rater": "ana", "label": "x"},
                {"item": "a", "rater": "bo", "label": "y"},
            ]
        },
        {"item": ["a", "a"], "annotator": ["ana", "bo"], "label": ["x", "y"]},
        {
            "item": {"0": "a", "1": "a"},
            "annotator": {"0": "ana", "1": "bo"},
            "label": {"0": "x", "1": "y"},
        },
        [
            {
                "id": "a",
                "votes": [
                    {"id": 1, "worker": "ana", "label": "x"},
                    {"id": 2, "worker": "bo", "label": "y"},
                ],
            }
        ],
        {"a": {"ana": "x", "bo": "y"}},
    ],
)
def test_json_layouts(content, save, read):
    assert read(save(content)).votes == [("a", "ana", "x"), ("a", "bo", "y")]


def test_json_with_half_an_emoji_and_huge_ids(save, read):
    text = '{"item": 18446744073709551617, "annotator": "a\\ud83d", "label": "\\ud83d\\ude00"}'
    assert read(save(text)).votes == [("18446744073709551617", "a\ufffd", "😀")]


TABLE = pl.DataFrame(ROWS[1:], schema=ROWS[0], orient="row")
BROKEN = {
    "empty": (b"", "empty"),
    "spaces": (b"\xef\xbb\xbf \r\n", "empty"),
    "separators": (b",,,\r\n,,,\r\n", "empty"),
    "sign-in page": (b"<!DOCTYPE html><p>Sign in</p>", "web page"),
    "empty list": (b"[]", "empty"),
    "header only": (b"item,annotator,label\n", "no votes"),
    "image": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "binary"),
    "zeros": (bytes(1000), "binary"),
    "cut in a row": (CLEAN[:-6].encode(), "truncated.*line 4"),
    "cut in a quote": (CLEAN.encode() + b'8,bo,"bu', "line 5.*truncated"),
    "cut in a character": ((CLEAN + "8,bo,café").encode()[:-1], "truncated"),
    "cut utf-16": (CLEAN.encode("utf-16")[:-1], "truncated"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], "truncated"),
    "cut zip": (zipped(**{"a.csv": CLEAN})[:-30], "truncated"),
    "cut workbook": (workbook(Sheet=ROWS)[:2000], "truncated"),
    "cut parquet": (parquet(TABLE)[:-20], "truncated"),
    "cut json": (TABLE.write_ndjson()[:-9].encode(), "truncated.*line 3"),
    "old excel": (b"\xd0\xcf\x11\xe0" + bytes(600), "workbook"),
    "unquoted comma": (CLEAN.encode() + b"8,bo,bug,crash\n", "Line 5 has 4 cells"),
    "no header": (CLEAN.encode().partition(b"\n")[2], "header"),
    "deep json": (b"[" * 100_000, "too deep"),
    "json of numbers": (b"[[1, 2]]", "not an object"),
    "zip in a zip": (zipped(**{"a.zip": zipped(**{"a.csv": CLEAN})}), "inside another"),
    "zip of pictures": (zipped(**{"a.png": "x"}), "no file that crowdfit reads"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_is_named_with_the_cause(name, save, read):
    content, cause = BROKEN[name]
    with pytest.raises(InputError, match=rf"broken\.dat.*: .*{cause}"):
        read(save(content, "broken.dat"))


def test_missing_paths_and_things_that_are_not_paths(tmp_path, read):
    with pytest.raises(InputError, match=r"no\\x1bsuch\.csv: There is no file"):
        read(tmp_path / "no\x1bsuch.csv")
    with pytest.raises(InputError, match="holds no file"):
        read(tmp_path)
    for paths in ([], TABLE):
        with pytest.raises(InputError, match="from_frame"):
            read(paths)


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped(**{"a.csv": data})])
def test_expansion_is_limited(pack, save, read, monkeypatch):
    path = save(pack(CLEAN.encode() + b"\n" * 3_000_000))
    assert read(path).votes == VOTES
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 200 times"):
        read(path)


def test_small_files_cannot_ask_for_vast_tables(save, read):
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "item")
        sheet.write("XFD1048576", "far")
    ragged = ",".join(f"c{i}" for i in range(20_000)) + "\n1" * 20_000 + "\n"
    sparse = [{f"key{i}": 1} for i in range(15_000)]
    for content in (packed.getvalue(), ragged, sparse):
        with pytest.raises(InputError, match="the limit is"):
            read(save(content))


def test_brackets_in_text_do_not_count_as_nesting(save, read):
    record = {"item": '\\"' + "[" * 200, "annotator": "a\\", "label": "{" * 200}
    assert read(save([record, record])).votes == [tuple(record.values())]
