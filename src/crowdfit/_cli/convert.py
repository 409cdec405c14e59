"""``crowdfit convert``."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import printable
from crowdfit._core.files import staged_file
from crowdfit._core.notices import note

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
    from crowdfit._labels.base import scale_text
    from crowdfit._workflow.inputs import read_labels
    from crowdfit._workflow.outputs import check_output_file
    from crowdfit._workflow.questions import each_reading, stacked
    from crowdfit._workflow.write import csv_text, write_table

    if out is not None:
        check_output_file(out, labels)
    if questions.several:
        read = each_reading(labels, questions, lambda how: read_labels(labels, how).annotations)
        table = stacked({name: y.to_frame() for name, y in read.done.items()})
        account = f"Read {len(table):,} labels for {len(read.done):,} of the questions."
    else:
        y = read_labels(labels, questions.only()).annotations
        table = y.to_frame()
        account = (
            f"Read {y.n_labels:,} labels on {len(y):,} items from {len(y.annotators):,} "
            f"annotators, in {scale_text(y)}."
        )
    if out is not None:
        with staged_file(out) as scratch:
            write_table(table, scratch)
    elif sys.stdout.isatty():
        print(*map(printable, csv_text(table).split("\n")[:-1]), sep="\n")
    else:
        # A pipe or a file gets the exact ids, in UTF-8 whatever the locale.
        sys.stdout.buffer.write(csv_text(table).encode())
    note(account)
