"""``crowdfit convert``."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import note, printable
from crowdfit._core.files import staged_file


def convert(
    labels: options.Labels,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="A .csv or .parquet file. By default standard output."),
    ] = None,
    item: options.Item = None,
    annotator: options.Annotator = None,
    label: options.Label = None,
    classes: options.Classes = None,
    input_format: options.InputFormat = None,
    repeats: options.Repeats = None,
    missing: options.Missing = None,
    multi_label: options.MultiLabel = options.MultiLabelRule.error,
) -> None:
    """Write the votes that were read as item,annotator,label. Nothing is fitted."""
    from crowdfit._workflow.inputs import check_output, read_labels
    from crowdfit._workflow.write import csv_text, write_table

    if out is not None:
        check_output(out, labels, folder=False)
    reading = options.reading_options(
        item, annotator, label, classes, input_format, repeats, missing, multi_label
    )
    y = read_labels(labels, reading).annotations
    if out is not None:
        with staged_file(out) as scratch:
            write_table(y.to_frame(), scratch)
    elif sys.stdout.isatty():
        print(*map(printable, csv_text(y.to_frame()).split("\n")[:-1]), sep="\n")
    else:
        # A pipe or a file gets the exact ids, in UTF-8 whatever the locale.
        sys.stdout.buffer.write(csv_text(y.to_frame()).encode())
    note(
        f"Read {y.n_labels:,} labels on {len(y):,} items from {len(y.annotators):,} annotators, "
        f"in {len(y.classes):,} classes."
    )
