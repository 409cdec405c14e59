"""Stacks numbered pairs of an annotator and a label into a long table."""

import re

import polars as pl

from crowdfit._columns.cells import as_text
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.documents import Document
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import ranked_names


def stack_pairs(document: Document, options: ReadOptions, log: ReadLog) -> Document:
    """Make a long table of one with the columns annotator_1, label_1, annotator_2, label_2."""
    if options.annotator or options.label:
        return document
    slots: dict[str, dict[str, str]] = {}
    for name in document.columns:
        stem, number = re.sub(r"\d", "", name), re.sub(r"\D", "", name)
        for role in ("annotator", "label"):
            if number and ranked_names([stem], role, sure=True):
                slots.setdefault(number, {})[role] = name
    pairs = [slot for slot in slots.values() if len(slot) == 2]
    if len(pairs) < 2:
        return document
    paired = {name for pair in pairs for name in pair.values()}
    shared = {name: document[name] for name in document.columns if name not in paired}
    parts = [
        pl.DataFrame(shared | {role: as_text(document[name]) for role, name in pair.items()})
        for pair in pairs
    ]
    log.note(f"Each row was read as {len(pairs)} pairs of an annotator and a label.")
    return Document(document.source, pl.concat(parts, how="diagonal"), sheet=document.sheet)
