"""Finds the columns of the tables that limit a plan: candidates, capacities and further items."""

import polars as pl

from crowdfit._columns.cells import as_text, blank_cells
from crowdfit._core.errors import InputError, show_some
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import find_name, is_index, name_key, ranked_names
from crowdfit._read.tables.view import with_joined_item

# Stands for a capacity that was left blank. Sums of it do not overflow.
NO_LIMIT = 2**31
_CAPACITY_NAMES = ("capacity", "limit", "max", "maximum", "quota")


def candidate_columns(table: pl.DataFrame, reading: ReadOptions | None = None) -> pl.DataFrame:
    """The columns ``item`` and ``annotator``."""
    needs = "The candidates need a header row with the columns 'item' and 'annotator'"
    table, reading = _filled(table, "candidates"), reading or ReadOptions()
    table, item = with_joined_item(table, reading.item)
    given = {"item": item, "annotator": reading.annotator}
    names = {role: _find(table, role, needs, name) for role, name in given.items()}
    return pl.DataFrame({role: _ids(table[name], "candidates") for role, name in names.items()})


def capacity_columns(table: pl.DataFrame, reading: ReadOptions | None = None) -> pl.DataFrame:
    """The columns ``annotator`` and ``capacity``, which has whole numbers."""
    needs = "The capacities need a header row with the columns 'annotator' and 'capacity'"
    table = _filled(table, "capacities")
    ids = _ids(table[_find(table, "annotator", needs, reading and reading.annotator)], "capacities")
    others = [name for name in table.columns if name != ids.name and not is_index(name)]
    named = [name for name in others if name_key(name) in _CAPACITY_NAMES] or others
    if len(named) != 1:
        raise InputError(f"{needs}; there are {show_some(table.columns, 20)}.")
    cells = table[named[0]]
    numbers = as_text(cells).str.strip_chars().cast(pl.Float64, strict=False)
    whole = (numbers.is_finite() & (numbers >= 0) & (numbers == numbers.floor())).fill_null(False)
    # 1.000 is one in some countries and a thousand in others.
    whole &= ~as_text(cells).str.contains(r"\.\d{3}\s*$").fill_null(False)
    if (bad := ~whole & ~blank_cells(cells)).any():
        raise InputError(
            f"The capacity of {show_some(ids.filter(bad)[:1])} is "
            f"{show_some(cells.filter(bad)[:1])}. Give a whole number of labels in plain digits, 0 "
            "for none, or a blank for no limit."
        )
    limits = numbers.fill_nan(None).fill_null(NO_LIMIT).clip(0, NO_LIMIT).cast(pl.Int64)
    return pl.DataFrame({"annotator": ids, "capacity": limits})


def item_column(table: pl.DataFrame) -> pl.Series:
    """The ids in a table of items."""
    needs = "The items need a header row with the column 'item'"
    ids = table[_find(table, "item", needs)]
    return ids.filter(~blank_cells(ids)).alias("item")


def _find(table: pl.DataFrame, role: str, needs: str, given: object = None) -> str:
    """The column that the labels' own option names, or else one with a usual name."""
    if isinstance(given, str) and (name := find_name(table.columns, given)) is not None:
        return str(name)
    ranked = ranked_names(table.columns, role)
    if not ranked or len(ranked[0]) > 1:
        raise InputError(f"{needs}; there are {show_some(table.columns, 20)}.")
    return str(ranked[0][0])


def _filled(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """The rows that are not wholly blank."""
    if table.width:
        table = table.filter(~pl.all_horizontal(map(blank_cells, table)))
    if table.is_empty():
        raise InputError(f"The {name} have no rows. Give a header row, and at least one below it.")
    return table


def _ids(column: pl.Series, name: str) -> pl.Series:
    if (blank := blank_cells(column)).any():
        raise InputError(
            f"Data row {blank.arg_true()[0] + 1} of the {name} has no {column.name!r}. Fill it in, "
            "or remove the row."
        )
    return column
