"""The arguments and options that several commands share, and how their text is parsed."""

import ast
import csv
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crowdfit._catalogue import KINDS
from crowdfit._core.errors import InputError

ENCODING_HELP = "The encoding of text files, such as cp1250 or shift_jis. Detected by default."
KIND_HELP = f"What the labels mean: {', '.join(KINDS)}."
NONE_HELP = 'With multi-label: the answer that means no class applies; "" for a blank.'
_WORDS = {"none": None, "null": None, "true": True, "false": False}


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
Images = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="An image for each item, whose id is its name, stem or path."),
]
DropUnmatched = Annotated[
    bool, Option("--drop-unmatched", help="Leave out labelled items that have no features.")
]


def parse_classes(text: str | None) -> list[str] | None:
    """Read ``--classes`` as a CSV row, so that a class with a comma in it can be quoted."""
    rows = csv.reader((text or "").splitlines(), skipinitialspace=True)
    return [name.strip() for row in rows for name in row] or None


def parse_kinds(flags: list[str] | None) -> tuple[str, dict[str, str]]:
    """Read ``--kind KIND`` and ``--kind Q=KIND``. A question's name may itself hold a "="."""
    parts = [flag.rpartition("=") for flag in flags or []]
    plain = [kind for _, equals, kind in parts if not equals]
    return (plain or ["nominal"])[-1], {q: kind.strip() for q, equals, kind in parts if equals}


def parse_class_lists(
    flags: list[str] | None, labels: list[str], *, every: bool
) -> tuple[list[str] | None, dict[str, list[str] | None]]:
    """Read ``--classes A,B,C`` and ``--classes Q=A,B,C``.

    A class may be "1=poor", so with one question only its own name counts as Q. With several, a
    list whose first class holds a "=" begins with a quote.
    """
    plain, own = None, {}
    for flag in flags or []:
        named = [label for label in labels if flag.startswith(f"{label}=")]
        first, equals, _ = flag.partition("=")
        if (every or len(labels) > 1) and equals and not first.startswith('"'):
            named.append(first)
        if named:
            own[named[0]] = parse_classes(flag[len(named[0]) + 1 :])
        else:
            plain = parse_classes(flag)
    return plain, own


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
