"""Keeps the text and other data that a table of labels gives for its items."""

import re

import polars as pl

from crowdfit._columns.cells import as_text, decoded_text
from crowdfit._columns.encode import Encoded
from crowdfit._read.tables.headers import is_reference, name_key
from crowdfit._read.tables.view import Table

_PERSONAL = re.compile(r"(user|client)?ip(address)?|e?mail(address)?|city|region|country")


def item_data(table: Table, item: Encoded, names: list[str]) -> pl.DataFrame:
    """The columns that have one value for each item, as text."""
    ids = decoded_text(item)
    columns = {"item": ids}
    for name in names:
        if name == "item" or _PERSONAL.fullmatch(name_key(name)) or is_reference(name):
            continue
        cells = as_text(table[name])
        pairs = pl.DataFrame(
            {"item": item.codes, "cell": cells.str.strip_chars().replace("", None)}
        )
        distinct = pairs.drop_nulls().unique()
        # A stray edit must not hide an item's text, but a column that varies is the vote's.
        if len(distinct) <= 1.02 * distinct["item"].n_unique():
            columns[name] = cells
    return pl.DataFrame(columns)
