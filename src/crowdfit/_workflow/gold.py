"""The work behind ``sample`` and ``panel``."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from crowdfit._core.errors import InputError
from crowdfit._core.files import is_stream, staged_file
from crowdfit._core.notices import collecting_warnings, warnings_before_notes
from crowdfit._core.progress import progress
from crowdfit._estimate.estimate import check_estimable
from crowdfit._estimate.panel import panel
from crowdfit._estimate.panel_result import Panel
from crowdfit._estimate.sample import Sample, draw_sample
from crowdfit._labels.annotations import as_annotations
from crowdfit._read.item_tables import read_table
from crowdfit._read.options import ReadOptions
from crowdfit._workflow.inputs import add_gold, read_labels
from crowdfit._workflow.outputs import check_output_file
from crowdfit._workflow.write import write_table


def sample_files(
    labels: Sequence[str], reading: ReadOptions, size: int, out: Path, seed: int
) -> Sample:
    """Draw the items, and write the sheet for the expert."""
    check_estimable(reading.kind)
    check_output_file(out, labels)
    if os.path.lexists(out) and not is_stream(out) and not _is_blank_sheet(out):
        raise InputError(
            f"{out} exists and is not a blank sample, so it may hold an expert's work. Choose "
            "another --out, or move it. Nothing was changed."
        )
    y = as_annotations(read_labels(labels, reading).annotations)
    with progress("Drawing the sample"):
        sample = draw_sample(y, size, seed)
    with staged_file(out) as scratch:
        write_table(sample.table, scratch)
    return sample


def _is_blank_sheet(path: Path) -> bool:
    with suppress(InputError), collecting_warnings(quietly=True):
        table = read_table(path)
        if table.columns == ["item", "probability", "label"]:
            return not any(table["label"].cast(str))
    return path.is_file() and not path.stat().st_size


@warnings_before_notes()
def panel_files(
    labels: Sequence[str], reading: ReadOptions, gold: Path | None, costs: Path | None
) -> Panel:
    """Choose among the annotators of these files."""
    prices = None if costs is None else read_table(costs, encoding=reading.encoding)
    y = as_annotations(add_gold(read_labels(labels, reading).annotations, gold, reading))
    with progress("Trying panels"):
        return panel(y, costs=prices)
