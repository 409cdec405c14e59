"""A table as the readers rearrange it. The frame or document underneath is never changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.cells import decoded_text
from crowdfit._columns.encode import Encoded, encode, is_pandas
from crowdfit._columns.ids import BETWEEN_PARTS, id_keys
from crowdfit._columns.measured import plain_series
from crowdfit._core.arrays import Array
from crowdfit._core.errors import show_some
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.footer import MOST_COLUMNS, count_footer
from crowdfit._read.tables.headers import LEVELS, find_name, require_name

# Longer tables are written by programs, which neither merge cells nor add totals.
HANDMADE_ROWS = 100_000


@dataclass(frozen=True)
class Table:
    """Some rows of a ``frame``: anything with ``columns``, a length, and columns taken by name."""

    frame: Any
    columns: list[Any]
    rows: Array | None = None
    # Columns that were worked out, which have only the chosen rows.
    made: dict[Any, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: Any) -> "Table":
        """All of a frame. The levels of pandas' column names are joined."""
        if is_pandas(frame) and frame.columns.nlevels > 1:
            varied = [len(set(level)) > 1 for level in zip(*frame.columns, strict=True)]
            names = [
                [part for part, kept in zip(name, varied, strict=True) if kept and part != ""]
                or [name[-1]]
                for name in frame.columns
            ]
            joined = [own[0] if len(own) == 1 else LEVELS.join(map(str, own)) for own in names]
            frame = frame.set_axis(joined, axis=1)
        return cls(frame, list(frame.columns))

    def __len__(self) -> int:
        return len(self.frame if self.rows is None else self.rows)

    def __getitem__(self, name: Any) -> Any:
        return self.made[name] if name in self.made else _take(self.frame[name], self.rows)

    @property
    def index(self) -> Any | None:
        """A pandas index that is more than the numbers of the rows."""
        index = self.frame.index if is_pandas(self.frame) else None
        if index is None or (index.name is None and index.dtype.kind == "i"):
            return None
        return _take(index, self.rows)

    def row_ids(self) -> Encoded:
        """The ids of a table that has no column of them."""
        ids = self.frame.index if is_pandas(self.frame) else np.arange(len(self.frame))
        return encode(_take(ids, self.rows), sort=False)

    def take(self, rows: Array) -> "Table":
        """The rows at these positions."""
        made = {name: _take(column, rows) for name, column in self.made.items()}
        return replace(self, rows=rows if self.rows is None else self.rows[rows], made=made)


def _take(column: Any, rows: Array | None) -> Any:
    if rows is None:
        return column
    return column.take(rows) if is_pandas(column) else column[rows]


def with_one_item(table: Table, item: Any, log: ReadLog) -> tuple[Table, Any | None]:
    """The table and its item column, which is made here if ``item`` names several."""
    if not isinstance(item, tuple):
        return table, None if item is None else require_name(table.columns, item, "item")
    parts = list(dict.fromkeys(require_name(table.columns, name, "item") for name in item))
    table = unmerge(table, parts, log)
    name = " + ".join(map(str, parts))
    ids = _join_ids([decoded_text(encode(table[part], sort=False)) for part in parts])
    columns = [name, *(other for other in table.columns if other not in parts)]
    return replace(table, columns=columns, made=table.made | {name: ids.alias(name)}), name


def with_joined_item(table: pl.DataFrame, item: Any) -> tuple[pl.DataFrame, Any | None]:
    """The same for gold, features and the like. A table without the parts has the joined ids."""
    if not isinstance(item, list | tuple):
        return table, item
    if any(find_name(table.columns, part) is None for part in item):
        return table, None
    view, name = with_one_item(Table.of(table), tuple(item), ReadLog())
    return pl.DataFrame({column: view[column] for column in view.columns}), name


def _join_ids(parts: Sequence[pl.Series]) -> pl.Series:
    """Ids such as "p1 | left" from columns of text. It is null where every part is."""
    cells = pl.DataFrame({str(n): id_keys(part) for n, part in enumerate(parts)})
    joined = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(
        pl.concat_str(pl.all().fill_null(""), separator=BETWEEN_PARTS)
    )
    return cells.select(joined).to_series()


def unmerge(table: Table, keys: Sequence[Any], log: ReadLog, others: Sequence[Any] = ()) -> Table:
    """Fill in ids that stand only on the first of their rows, as merged cells leave them.

    One of ``keys`` must show this by naming each id once. The rest may be merged within it.
    """
    if len(table) > HANDMADE_ROWS:
        return table

    def merged(names: Sequence[Any]) -> dict[Any, Array]:
        columns = {name: encode(table[name], sort=False).codes for name in names}
        return {name: codes for name, codes in columns.items() if _has_runs(codes)}

    found = merged(keys)
    outer = [codes >= 0 for codes in found.values() if codes.max() + 1 == np.sum(codes >= 0)]
    if not outer:
        return table
    made = {
        name: _take(table[name], np.flatnonzero(codes >= 0)[np.cumsum(codes >= 0) - 1])
        for name, codes in (found | merged(others)).items()
        if (codes[min(outer, key=np.sum)] >= 0).all()
    }
    log.note(f"Blanks in {show_some(made)} were read as merged with the cell above.")
    return replace(table, made=table.made | made)


def _has_runs(codes: Array) -> bool:
    """Whether many cells are blank, and no value is written twice in succession."""
    written = codes[codes >= 0]
    if len(written) < 2 or codes[0] < 0 or len(written) > 0.75 * len(codes):
        return False
    return bool((written[1:] != written[:-1]).all())


def without_footer(table: Table, log: ReadLog) -> Table:
    """A typed table less its totals, such as the margins of a pivot."""
    count = count_footer(footer_columns(table), log)
    return table.take(np.arange(len(table) - count)) if count else table


def footer_columns(table: Table) -> list[pl.Series]:
    """The columns in which to look for a footer, led by any index."""
    if len(table) > HANDMADE_ROWS or len(set(table.columns)) < len(table.columns):
        return []
    columns = [] if table.index is None else [table.index]
    columns += [table[name] for name in table.columns[:MOST_COLUMNS]]
    plain = [plain_series(own) for own in columns]
    return [
        decoded_text(encode(own, sort=False)) if series is None else series
        for own, series in zip(columns, plain, strict=True)
    ]
