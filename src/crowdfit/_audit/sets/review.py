"""The review queue of multi-label answers: the items whose set of classes is least sure."""

import numpy as np
import polars as pl

from crowdfit._annotators.detection import DetectionSteps, Strengths, Tally
from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.consensus import set_table
from crowdfit._labels.fitting import has_gold
from crowdfit._plan.allocate import whom_to_ask
from crowdfit._plan.gains import who_labelled
from crowdfit._plan.sets import SetGains

REASONS = ("no labels", "one label", "overrules the vote", "annotators differ", "all agree")
_ASK_BELOW, _MOST_ASKED = 0.95, 10_000
# The fewest and the most annotators to choose among, as the (item, class, annotator) cells allow.
_CANDIDATES, _CELLS = (5, 100), 2**23


def review_queue(y: Annotations, proba: Array, votes: Array, sizes: Array) -> pl.DataFrame:
    """Every item without gold: its ``row``, its most doubtful class and how many named that."""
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
    table = table.with_row_index("row").filter(~has_gold(y))
    return table.sort("confidence", nulls_last=False, maintain_order=True)


def with_ask_next(
    queue: pl.DataFrame, y: Annotations, proba: Array, checked: Tally, trusted: Array
) -> pl.DataFrame:
    """The queue with the planner's choice among the ``trusted``, who are listed the best first."""
    rows = queue.head(_MOST_ASKED).filter(pl.col("confidence").fill_null(0) < _ASK_BELOW)["row"]
    ids, chosen = id_series("ask_next", y.annotators), pl.Series(dtype=pl.Int64)
    if len(rows) and len(trusted):
        trusted = trusted[: np.clip(_CELLS // (len(rows) * len(y.classes)), *_CANDIDATES)]
        rates, at = DetectionSteps(Strengths()).m_step(checked), rows.to_numpy()
        belief, asked = np.where(np.isnan(proba[at]), rates.share, proba[at]), who_labelled(y[at])
        gains = SetGains(belief, rates, trusted, asked[:, trusted], np.zeros(len(at), dtype=bool))
        chosen = pl.Series(trusted).gather(whom_to_ask(gains, trusted >= 0))
    asks = ids.gather(chosen).extend_constant(None, len(queue) - len(chosen))
    return queue.drop("row").with_columns(asks)
