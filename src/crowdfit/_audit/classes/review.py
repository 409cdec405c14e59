"""The review queue: items by how likely their consensus is wrong, with reasons and whom to ask."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdfit._annotators.confusion import crowd_confusion, shrunk_confusion
from crowdfit._audit.classes.answer_key import AnswerKey
from crowdfit._columns.ids import id_series
from crowdfit._copies.search import NearCopy
from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block
from crowdfit._em.counts import count_votes, top_classes
from crowdfit._labels.annotations import Annotations, rebuild
from crowdfit._plan.allocate import whom_to_ask
from crowdfit._plan.class_beliefs import copy_matrix
from crowdfit._plan.classes import ClassGains
from crowdfit._plan.gains import who_labelled

# In order of precedence: an item gets the first that holds.
REASONS = (
    "no votes",
    "gold disagrees",
    "unanimous vote overturned",
    "tie",
    "the classifier disagrees",
    "single vote",
    "majority overturned",
    "trusted annotators disagree",
    "no trusted annotator",
    "annotators disagree",
    "few or weak votes",
    "annotators agree",
)
# A consensus below this confidence is in doubt.
SURE = 0.9
LONGEST_QUEUE = 1_000_000
ASK_FROM_RISK = 0.05
# The fewest and the most annotators to choose among, as the cells of their matrices allow.
_CANDIDATES, _CONFUSION_CELLS = (5, 100), 2**22

_ASSESSMENT = np.dtype(
    [("label", "i2"), ("runner_up", "i2"), ("leader", "i2"), ("reason", "i1"), ("risk", "f8")]
)


@dataclass(frozen=True)
class Opinions:
    """What is known of the items, besides their labels."""

    proba: Array  # (item, class) the model's consensus
    key: AnswerKey
    trusted: Array  # (annotator,)
    predicted: Array | None  # (item,) the class that a classifier names from features alone
    from_features: bool  # whether ``proba`` says something of items without votes
    calibrated: bool
    copies: list[NearCopy]


def assess_items(opinions: Opinions) -> Array:
    """A record for each item. ``leader`` is the plain vote's class, or -1 for a tie or no vote."""
    return opinions.key.blocks.rows(lambda block: _assess(opinions, block))


def queue_order(y: Annotations, assessed: Array) -> Array:
    """Positions of the most doubtful items first. Those that gold has settled are left out."""
    risk = assessed["risk"]
    open_items = np.ones(len(y), dtype=bool)
    if y.gold_codes is not None:
        open_items = y.gold_codes != assessed["label"]
    if np.count_nonzero(open_items) > LONGEST_QUEUE:
        (risks := risk[open_items]).partition(-LONGEST_QUEUE)
        open_items &= risk >= risks[-LONGEST_QUEUE]
    rows = np.flatnonzero(open_items)
    return rows[_largest_first(risk[rows])[:LONGEST_QUEUE]]


def review_queue(
    y: Annotations, rows: Array, opinions: Opinions, assessed: Array, ranking: Array
) -> pl.DataFrame:
    """The queue of the items at ``rows``. ``ranking`` lists the annotators, the best first."""
    queue, classes = assessed.take(rows), id_series("label", y.classes)
    votes = y.indptr[rows + 1] - y.indptr[rows]
    table = pl.DataFrame(
        {
            "item": id_series("item", y.items).gather(rows),
            "label": classes.gather(queue["label"].astype(np.int64)),
            "confidence": opinions.proba[rows, queue["label"]],
            "reason": pl.Series(REASONS).gather(queue["reason"].astype(np.int64)),
            "risk": queue["risk"].copy(),
            "votes": votes,
            "runner_up": classes.gather(queue["runner_up"].astype(np.int64)),
            "ask_next": _whom_to_ask(y, rows, queue, opinions, ranking),
        }
    )
    if opinions.from_features:
        return table
    # Without votes or features there is no consensus to show.
    return table.with_columns(
        pl.when(pl.col("votes") > 0).then(pl.col("label", "confidence", "runner_up"))
    )


def changed_order(y: Annotations, proba: Array, assessed: Array) -> Array:
    """Positions of the items on which the model, not gold, overturns the vote; surest first."""
    rows = np.flatnonzero((assessed["leader"] >= 0) & (assessed["leader"] != assessed["label"]))
    if y.gold_codes is not None:
        rows = rows[y.gold_codes[rows] < 0]
    return rows[_largest_first(proba[rows, assessed["label"][rows]])]


def changed_items(y: Annotations, rows: Array, proba: Array, assessed: Array) -> pl.DataFrame:
    """The consensus beside the plain vote, for the items at ``rows``."""
    changed, classes = assessed[rows], id_series("label", y.classes)
    return pl.DataFrame(
        {
            "item": id_series("item", y.items[rows]),
            "label": classes.gather(changed["label"].astype(np.int64)),
            "confidence": proba[rows, changed["label"]],
            "vote": classes.gather(changed["leader"].astype(np.int64)),
            "votes": y.indptr[rows + 1] - y.indptr[rows],
        }
    )


def reason_codes(
    block: Block, proba: Array, trusted: Array, predicted: Array | None = None
) -> tuple[Array, Array]:
    """Each item's place in ``REASONS``, and the plain vote's class or -1 for a tie."""
    rows, sizes, votes = np.arange(block.n_items), np.diff(block.indptr), count_votes(block)
    (label, confidence), (leader, lead) = top_classes(block, proba), top_classes(block, votes)
    votes[rows, leader] = -1
    tied = top_classes(block, votes)[1] == lead
    by_trusted = count_votes(block, trusted.astype(float).take(block.annotator_codes))
    n_trusted = np.einsum("ik->i", by_trusted)
    gold = np.full(block.n_items, -1) if block.gold_codes is None else block.gold_codes
    holds = [
        (sizes == 0) & (gold < 0),
        (gold >= 0) & (gold != label),
        (sizes > 1) & (lead == sizes) & (leader != label),
        tied,
        np.zeros_like(tied) if predicted is None else (predicted != label) | (predicted != leader),
        sizes == 1,
        leader != label,
        by_trusted[rows, label] < n_trusted,
        (n_trusted == 0) & trusted.any(),
        lead < sizes,
        confidence < SURE,
    ]
    return np.select(holds, range(len(holds)), len(holds)), np.where(tied, -1, leader)


def _largest_first(values: Array) -> Array:
    """The stable order. Two of NumPy's unstable sorts take a third of the time of a stable one."""
    order = np.argsort(-values)
    ranks = np.cumsum(np.diff(values[order], prepend=np.inf) != 0)
    return np.sort(ranks << 32 | order) & (2**32 - 1)


def _assess(opinions: Opinions, block: Block) -> Array:
    proba = block.rows_of(opinions.proba)
    rows, label = np.arange(block.n_items), top_classes(block, proba)[0]
    predicted = None if opinions.predicted is None else block.rows_of(opinions.predicted)
    reason, leader = reason_codes(block, proba, opinions.trusted, predicted)
    # The key's second opinion helps to rank the errors of every model but a calibrated one.
    belief = proba.copy() if opinions.calibrated else (proba + opinions.key.proba(block)) / 2
    assessed = np.empty(block.n_items, _ASSESSMENT)
    assessed["label"], assessed["leader"], assessed["reason"] = label, leader, reason
    certain = (reason == 1) | ((reason == 0) & (not opinions.from_features))
    assessed["risk"] = np.where(certain, 1, 1 - belief[rows, label])
    belief[rows, label] = -1
    assessed["runner_up"] = top_classes(block, belief)[0]
    return assessed


def _whom_to_ask(
    y: Annotations, rows: Array, queue: Array, opinions: Opinions, ranking: Array
) -> pl.Series:
    """The planner's choice among the trusted annotators, for each doubtful item."""
    ids, tally = id_series("ask_next", y.annotators), opinions.key.tally
    most = np.clip(_CONFUSION_CELLS // tally.n_classes**2, *_CANDIDATES)
    candidates = ranking[opinions.trusted[ranking]][:most]
    # In the items' order, since that of the queue can turn on a rounding error.
    asked = rows[queue["risk"] >= ASK_FROM_RISK]
    marked = np.zeros(len(y), dtype=bool)
    marked[asked] = True
    doubtful, places = np.flatnonzero(marked), np.cumsum(marked, dtype=np.int32)[asked] - 1
    if not (len(candidates) and len(doubtful)):
        return ids.clear(len(rows))
    heard = who_labelled(rebuild(y, items=np.broadcast_to(0, len(y)))[doubtful])  # needs no ids
    if (copies := copy_matrix(opinions.copies, np.arange(len(ids)), len(ids))) is not None:
        heard = heard + heard @ copies
    counts = np.stack([tally.matrix(annotator) for annotator in candidates])
    confusion = shrunk_confusion(counts, crowd_confusion(tally.crowd[None]))
    # A model may be certain of an item that the key doubts.
    belief = opinions.proba.take(doubtful, axis=0)
    proba = (1 - ASK_FROM_RISK) * belief + ASK_FROM_RISK / tally.n_classes
    everyone, settled = np.arange(len(candidates)), np.zeros(len(doubtful), dtype=bool)
    gains = ClassGains(proba, confusion, everyone, heard[:, candidates], settled)
    chosen = whom_to_ask(gains, everyone >= 0).gather(places)
    return ids.gather(candidates).gather(chosen.extend_constant(None, len(rows) - len(doubtful)))
