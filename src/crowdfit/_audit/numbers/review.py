"""The review queue of numbers: each item's labels in brief, and whom to ask for another."""

import numpy as np
import polars as pl

from crowdfit._annotators.gaussian import Crowd, weigh
from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array
from crowdfit._em.number_blocks import LocalNumberBlocks
from crowdfit._labels.annotations import Annotations
from crowdfit._plan.allocate import whom_to_ask
from crowdfit._plan.gains import who_labelled
from crowdfit._plan.numbers import NumberGains, interval_variances, label_precision


def review_queue(
    head: pl.DataFrame, queued: Annotations, crowd: Crowd, trusted: Array
) -> pl.DataFrame:
    """The ``review`` of ``Findings``, whose items are ``queued``, with what their labels show.

    That is the least and the greatest, the worst outlier, and whom of the ``trusted`` to ask next.
    """
    (block,) = LocalNumberBlocks(queued, block_labels=queued.n_labels + 1).blocks
    weighed, (lowest, highest) = weigh(crowd, block), block.extremes(block.values)
    lost = np.flatnonzero(weighed.trust < 0.5)
    lost = lost[np.argsort(np.abs(weighed.residuals[lost]))]
    worst = np.full(block.n_items, -1)
    worst[block.items[lost]] = lost
    outliers, ids = pl.Series(worst).replace(-1, None), id_series("", queued.annotators)

    doubt = interval_variances(head.select("low", "high").to_numpy())
    doubt[np.isnan(doubt)] = crowd.total_variance * crowd.unit**2
    gains = NumberGains(doubt, label_precision(crowd), who_labelled(queued), doubt == 0)
    return head.drop("rank", "doubt", "row").with_columns(
        lowest=pl.Series(lowest, nan_to_null=True),
        highest=pl.Series(highest, nan_to_null=True),
        outlier=pl.Series(block.values).gather(outliers),
        outlier_by=ids.gather(block.annotators).gather(outliers),
        ask_next=ids.gather(whom_to_ask(gains, np.isin(np.arange(len(ids)), trusted))),
    )
