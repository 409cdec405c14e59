"""The arguments and options that several commands share, and how their text is parsed."""

import ast
import csv
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crowdfit._core.errors import InputError

_READING = "Reading labels"
_WORDS = {"none": None, "null": None, "true": True, "false": False}


class RepeatRule(StrEnum):
    last = "last"
    first = "first"
    all = "all"


class MultiLabelRule(StrEnum):
    error = "error"
    drop = "drop"
    combine = "combine"


class TableFormat(StrEnum):
    csv = "csv"
    parquet = "parquet"


Labels = Annotated[
    list[str],
    Argument(
        metavar="LABELS...",
        help="Tables, platform exports or folders of crowd labels; - is standard input.",
        show_default=False,
    ),
]
Item = Annotated[
    str | None, Option(metavar="COLUMN", help="The column of item ids.", rich_help_panel=_READING)
]
Annotator = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column of annotator ids.", rich_help_panel=_READING),
]
Label = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column or question to read.", rich_help_panel=_READING),
]
Classes = Annotated[
    str | None, Option(metavar="A,B,C", help="Every class, in order.", rich_help_panel=_READING)
]
InputFormat = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Detected by default. One of long, wide, per-annotator, label-studio, mturk, "
        "toloka, prodigy, argilla, doccano, sagemaker, zooniverse, appen.",
        rich_help_panel=_READING,
    ),
]
Repeats = Annotated[
    RepeatRule | None,
    Option(
        help="Which of an annotator's votes on one item count. By default the last, but the "
        "first in Zooniverse exports.",
        rich_help_panel=_READING,
    ),
]
Missing = Annotated[
    list[str] | None,
    Option(
        metavar="VALUE", help="A label that means no vote, such as NA.", rich_help_panel=_READING
    ),
]
MultiLabel = Annotated[
    MultiLabelRule,
    Option(help="What to do with an answer that has several labels.", rich_help_panel=_READING),
]
OutFolder = Annotated[Path, Option(metavar="DIR", help="The folder for the results.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of the method. May be repeated."),
]
Gold = Annotated[
    Path | None, Option(metavar="FILE", help="Known true labels: a table of item and label.")
]
Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The random seed.")]
OutputFormat = Annotated[TableFormat, Option(help="The format of the result tables.")]
Text = Annotated[str | None, Option(metavar="COLUMN", help="A column of text to learn from.")]
Embed = Annotated[
    str | None,
    Option(metavar="MODEL", help="A sentence-transformers model, by name or folder, for --text."),
]
MinShare = Annotated[
    float | None,
    Option(metavar="FRACTION", help="Keep annotators who labelled at least this share of items."),
]
DropUnmatched = Annotated[
    bool, Option("--drop-unmatched", help="Leave out labelled items that have no features.")
]


def reading_options(
    item: str | None,
    annotator: str | None,
    label: str | None,
    classes: str | None,
    input_format: str | None,
    repeats: RepeatRule | None,
    missing: list[str] | None,
    multi_label: MultiLabelRule = MultiLabelRule.error,
) -> dict[str, Any]:
    """The reading flags as keyword arguments of ``read_label_files``."""
    # Parsed as a CSV row, so that a class with a comma in it can be quoted.
    rows = csv.reader((classes or "").splitlines(), skipinitialspace=True)
    listed = [name.strip() for row in rows for name in row]
    return {
        "item": item,
        "annotator": annotator,
        "label": label,
        "classes": listed or None,
        "input_format": input_format,
        "repeats": repeats and repeats.value,
        "missing": missing or (),
        "multi_label": multi_label.value,
    }


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    """Read ``--set KEY=VALUE`` flags. A value is a Python literal where it can be, else text."""
    settings = {}
    for pair in pairs or []:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, as in --set max_iter=50; got {pair!r}.")
        try:
            value = ast.literal_eval(text)
        except (ValueError, SyntaxError, TypeError):
            value = _WORDS.get(text.lower(), text)
        settings[key.replace("-", "_")] = value
    return settings
