"""The page's content on items: confidence, classes, what the model changed and the queue."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._audit.classes.audit import ClassAudit
from crowdfit._audit.classes.review import REASONS, SURE
from crowdfit._audit.result import workings_of
from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array, normalize
from crowdfit._report.queue import MOST_QUEUED, item_details
from crowdfit._report.run import true_shares
from crowdfit._report.text import axis_names

_MOST_CLASSES = 20
_MOST_CHANGED = 6
_MOST_MOVES = 6
_MOST_VOTES_SHOWN = 3


def consensus(audit: ClassAudit) -> dict[str, Any]:
    """How confident the consensus is, and how many labels stand behind it."""
    counts = workings_of(audit).counts
    return {
        "mean": counts.mean_confidence,
        "doubtful": counts.below(SURE),
        "sure": SURE,
        "histogram": counts.tenths.tolist(),
        "single": counts.sizes[1],
        "ties": counts.ties,
        "changed": counts.moves.total(),
    }


def class_balance(audit: ClassAudit, estimates: dict[str, Any] | None) -> list[dict[str, Any]]:
    """The commonest classes' shares of the items and of the labels, and their agreement.

    Items are counted by their consensus, unless gold has given ``estimates`` of the true shares.
    """
    workings, y = workings_of(audit), workings_of(audit).y
    items = workings.counts.classes
    item_shares, label_shares = normalize(items), normalize(workings.tally.crowd.sum(axis=0))
    if estimates and (shares := true_shares(estimates)):
        item_shares, items = np.array(shares), np.round(np.array(shares) * estimates["items"])
    agreement = dict(
        audit.agreement.per_class.select(pl.col("class").cast(str), "agreement").rows()
    )
    names = id_series("class", y.classes).cast(str)
    return [
        {
            "name": y.classes[at],
            "n_items": int(items[at]),
            "item_share": item_shares[at],
            "label_share": label_shares[at],
            "agreement": agreement.get(names[at]),
        }
        for at in np.sort(np.argsort(-items, kind="stable")[:_MOST_CLASSES]).tolist()
    ]


def changes(audit: ClassAudit) -> dict[str, Any]:
    """The commonest moves from the vote's class to the consensus, and the surest single ones."""
    workings = workings_of(audit)
    classes = id_series("label", workings.y.classes)
    moves = sorted(workings.counts.moves.items(), key=lambda move: (-move[1], move[0]))
    return {
        "moves": [
            {"vote": classes[vote], "label": classes[label], "n_items": n_items}
            for (vote, label), n_items in moves[:_MOST_MOVES]
        ],
        "rows": _with_votes(audit, audit.changed.head(_MOST_CHANGED), workings.changed_rows),
    }


def queue(audit: ClassAudit) -> dict[str, Any]:
    """The head of the review queue, and the reasons behind the doubtful items."""
    doubtful = audit.review.filter(pl.col("confidence").fill_null(0).round(6) < SURE)
    reasons = dict(doubtful["reason"].value_counts().rows())
    workings = workings_of(audit)
    rows = _with_votes(audit, audit.review.head(MOST_QUEUED), workings.review_rows)
    details = item_details(audit, workings.review_rows[: len(rows)])
    return {
        "rows": [row | detail for row, detail in zip(rows, details, strict=True)],
        "reasons": [(reason, reasons[reason]) for reason in REASONS if reason in reasons],
    }


def _with_votes(audit: ClassAudit, head: pl.DataFrame, rows: Array) -> list[dict[str, Any]]:
    """Add the leading votes to the head of a table whose items are at ``rows`` of the labels.

    The consensus is always among them, even with no vote at all.
    """
    y, labels = workings_of(audit).y, workings_of(audit).assessed["label"]
    described, names = head.to_dicts(), axis_names(y.classes)
    for entry, row in zip(described, rows[: len(head)], strict=True):
        votes = np.bincount(y.label_codes[y.indptr[row] : y.indptr[row + 1]], None, len(y.classes))
        leading = np.argsort(-votes, kind="stable")[: np.count_nonzero(votes)]
        # Folding one class would save no room.
        shown = leading[: _MOST_VOTES_SHOWN + (len(leading) == _MOST_VOTES_SHOWN + 1)].tolist()
        if entry["label"] is not None and labels[row] not in shown:
            shown.append(labels[row])
        entry["tally"] = [(names[at], votes[at], at == labels[row]) for at in shown]
        entry["other_votes"] = int(votes.sum() - votes[shown].sum())
    return described
