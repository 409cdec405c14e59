"""The work behind ``convert``."""

from collections.abc import Callable, Sequence
from pathlib import Path

from crowdfit._core.files import staged_file
from crowdfit._core.notices import note
from crowdfit._labels.base import scale_text
from crowdfit._read.questions import Questions
from crowdfit._workflow.inputs import read_labels
from crowdfit._workflow.outputs import check_output_file
from crowdfit._workflow.questions import each_reading, stacked
from crowdfit._workflow.write import csv_text, write_table


def convert_files(
    labels: Sequence[str], asked: Questions, out: Path | None, show: Callable[[str], None]
) -> None:
    """Write the votes that were read to ``out``, or without one ``show`` them as CSV."""
    if out is not None:
        check_output_file(out, labels)
    if asked.several:
        read = each_reading(labels, asked, lambda how: read_labels(labels, how).annotations)
        table = stacked({name: y.to_frame() for name, y in read.done.items()})
        account = f"Read {len(table):,} labels for {len(read.done):,} of the questions."
    else:
        y = read_labels(labels, asked.only()).annotations
        table = y.to_frame()
        account = (
            f"Read {y.n_labels:,} labels on {len(y):,} items from {len(y.annotators):,} "
            f"annotators, in {scale_text(y)}."
        )
    if out is None:
        show(csv_text(table))
    else:
        with staged_file(out) as scratch:
            write_table(table, scratch)
    note(account)
