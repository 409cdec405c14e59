"""Recovers the order of pandas' ordered categoricals from Parquet, which Polars does not keep."""

import io
from importlib import import_module
from pathlib import Path

import polars as pl


def ordered_categories(content: Path | bytes, schema: pl.Schema) -> list[pl.Expr]:
    """A cast to an Enum for each such column. Without pyarrow the order stays unknown."""
    if not (names := [name for name, dtype in schema.items() if dtype == pl.Categorical]):
        return []
    try:
        parquet = import_module("pyarrow.parquet")
    except ImportError:
        return []
    file = parquet.ParquetFile(content if isinstance(content, Path) else io.BytesIO(content))
    ordered = [name for name in names if getattr(file.schema_arrow.field(name).type, "ordered", 0)]
    table = file.read(ordered).unify_dictionaries()
    orders = {name: table[name].chunk(0).dictionary.to_pylist() for name in ordered if len(table)}
    return [pl.nth(schema.names().index(n)).cast(pl.Enum(order)) for n, order in orders.items()]
