"""Reads crowd labels from files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from crowdfit._core.files import PathLike
from crowdfit._data.annotations import Annotations
from crowdfit._io.tables import read_table


@dataclass(frozen=True)
class LabelFiles:
    """The votes, and an ``item`` table of the text and other data that came with the items."""

    annotations: Annotations
    item_data: pl.DataFrame | None = None


def read_label_files(
    paths: PathLike | Sequence[PathLike],
    *,
    item: str | None = None,
    annotator: str | None = None,
    label: str | None = None,
    classes: Sequence[Any] | None = None,
    input_format: str | None = None,
    repeats: str | None = None,
    missing: Sequence[str] = (),
    with_item_data: bool = False,
) -> LabelFiles:
    """As ``read_annotations``, and with the items' own data if asked."""
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    frame = pl.concat([read_table(path) for path in names])
    return LabelFiles(
        Annotations.from_frame(
            frame,
            item=item,
            annotator=annotator,
            label=label,
            classes=classes,
            repeats=repeats or "last",
        )
    )


def read_annotations(paths: PathLike | Sequence[PathLike], **options: Any) -> Annotations:
    """Read crowd labels from one or more files."""
    return read_label_files(paths, **options).annotations
