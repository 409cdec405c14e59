"""The review queue of multi-label answers: the items whose set of classes is least sure."""

import numpy as np
import polars as pl

from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.consensus import set_table
from crowdfit._labels.fitting import has_gold

REASONS = ("no labels", "one label", "overrules the vote", "annotators differ", "all agree")


def review_queue(y: Annotations, proba: Array, votes: Array, sizes: Array) -> pl.DataFrame:
    """Every item without gold, with its most doubtful class and how many annotators named that."""
    doubtful = np.abs(np.nan_to_num(proba) - 0.5).argmin(axis=1)
    at, most = (np.arange(len(y)), doubtful), sizes[:, None]
    overruled = np.where(proba > 0.5, 2 * votes < most, 2 * votes > most).any(axis=1)
    differ = ((votes > 0) & (votes < most)).any(axis=1)
    reasons = np.select([sizes == 0, sizes == 1, overruled, differ], range(4), 4)
    table = set_table(y.items, y.classes, proba, y.labels_per_item())[:, :4]
    known = pl.col("confidence").is_not_null()
    table = table.with_columns(
        reason=pl.Series(REASONS).gather(reasons),
        doubtful_class=pl.when(known).then(id_series("class", y.classes).gather(doubtful)),
        probability=pl.Series(proba[at], nan_to_null=True),
        named_by=pl.Series(np.ceil(votes[at]).astype(np.int64)),
    )
    return table.filter(~has_gold(y)).sort("confidence", nulls_last=False, maintain_order=True)
