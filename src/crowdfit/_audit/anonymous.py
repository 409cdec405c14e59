"""Takes out of an audit all that it says of annotators, where those are made up."""

from dataclasses import fields, replace
from typing import Any

import polars as pl

from crowdfit._audit.result import Audit


def without_annotators(audit: Audit[Any]) -> Audit[Any]:
    """The audit with no row in any table of annotators, and nobody to ask next."""
    tables = {field.name: getattr(audit, field.name) for field in fields(audit)}
    emptied: dict[str, Any] = {
        name: table.clear()
        for name, table in tables.items()
        if isinstance(table, pl.DataFrame) and "annotator" in table.columns
    }
    review = audit.review.with_columns(pl.when(False).then(pl.col("^ask_next$")))
    overview = audit.overview | {"Annotators": "anonymous, so none is judged"}
    return replace(audit, **emptied, review=review, overview=overview)
