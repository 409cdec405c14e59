"""What each label reader hands back."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from crowdfit._columns.encode import Encoded

if TYPE_CHECKING:
    from crowdfit._read.exports.work import Work


@dataclass(frozen=True)
class Batch:
    """The rows of one table, or of one platform's files, before they are cleaned."""

    # The paths given by the user from which the rows came.
    origins: list[str]
    format: str
    item: Encoded
    annotator: Encoded
    label: Encoded
    # Pairs of an item and a label that the export marks as true.
    gold: list[tuple[str, str]] = field(default_factory=list)
    # Text columns, led by ``item``. An item may have several rows.
    item_data: pl.DataFrame | None = None
    # In an export, the work that each row came from.
    works: list["Work"] = field(default_factory=list, kw_only=True)
    # Whether the rows are one table's, all of them and in order.
    numbered: bool = False
    # Whether each annotator had a column.
    in_columns: bool = False
