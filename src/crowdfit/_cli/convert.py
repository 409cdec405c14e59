"""``crowdfit convert``."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import printable

if TYPE_CHECKING:
    from crowdfit._read.questions import Questions


def convert(
    labels: options.Labels,
    questions: "Questions",
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .csv or .parquet file. By default standard output."),
    ] = None,
) -> None:
    """Write the votes that were read as item,annotator,label. Nothing is fitted.

    Comparisons are written as annotator,left,right,label. Several questions add a first column,
    question.
    """
    from crowdfit._workflow.convert import convert_files

    convert_files(labels, questions, out, _say_csv)


def _say_csv(text: str) -> None:
    if sys.stdout.isatty():
        print(*map(printable, text.split("\n")[:-1]), sep="\n")
    else:
        # A pipe or a file gets the exact ids, in UTF-8 whatever the locale.
        sys.stdout.buffer.write(text.encode())
