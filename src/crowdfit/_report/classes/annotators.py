"""The page's content on annotators: the table, the crowd's confusions and who is like whom."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._audit.classes.audit import ClassAudit
from crowdfit._audit.classes.verdicts import VERDICTS
from crowdfit._audit.ordinal import GRADE_VERDICTS
from crowdfit._audit.result import workings_of
from crowdfit._core.arrays import Array
from crowdfit._report.annotator_table import ACCURACY, ON_GOLD, Column, annotator_table
from crowdfit._report.classes.grids import MOST_CLASSES, class_grid

_ORDER = (VERDICTS[0], *GRADE_VERDICTS, *VERDICTS[1:])
_COLUMNS = (
    ACCURACY,
    ON_GOLD,
    Column("Bias", "bias"),
    Column("Noise", "noise"),
    Column("Spammer score (high is good)", "spammer_score"),
)
_MOST_GRIDS, _MOST_GRID_CELLS = 1_000, 40_000
_MOST_COMPARED = 36


def table(audit: ClassAudit) -> dict[str, Any]:
    """Every annotator, with confusion grids for as many of the busiest as keep the page small."""
    workings, people = workings_of(audit), audit.annotators
    drawn = annotator_table(people, _COLUMNS, _ORDER)
    size = min(len(workings.y.classes), MOST_CLASSES)
    busiest = np.argsort(-people["labels"].to_numpy().astype(np.int64), kind="stable")
    classes: dict[str, int] = {}
    grids = {}
    for at in busiest[: min(_MOST_GRIDS, _MOST_GRID_CELLS // size**2)].tolist():
        grid = class_grid(workings.tally.matrix(workings.ranking[at]), workings.y.classes)
        names = [classes.setdefault(name, len(classes)) for name in grid["classes"]]
        grids[at + 1] = [names, grid["rows"], grid["totals"]]
    by_rank = {"classes": list(classes), "n_classes": len(workings.y.classes), "by_rank": grids}
    return drawn | {"grids": by_rank}


def crowd_confusion(audit: ClassAudit) -> dict[str, Any]:
    """The confusion grid of all annotators together."""
    return class_grid(workings_of(audit).tally.crowd, workings_of(audit).y.classes)


def similarity(audit: ClassAudit) -> dict[str, Any] | None:
    """Cohen's kappa among those who share the most items, with like annotators side by side."""
    pairs = audit.agreement.pairs.drop_nulls("kappa")
    if pairs.is_empty():
        return None
    ends = pl.concat([pairs.select("items", id=end) for end in ("annotator", "other")])
    overlap = ends.group_by("id", maintain_order=True).sum()
    ids = overlap.sort("items", descending=True, maintain_order=True)["id"][:_MOST_COMPARED]
    place = {annotator: at for at, annotator in enumerate(ids)}
    among = pairs.filter(pl.col("annotator", "other").is_in(ids.implode()).pipe(pl.all_horizontal))
    kappa = np.full((len(ids), len(ids)), np.nan)
    for first, second, value in among.select("annotator", "other", "kappa").rows():
        kappa[place[first], place[second]] = kappa[place[second], place[first]] = value
    order = _chain(np.nan_to_num(kappa))
    rows = kappa[np.ix_(order, order)].tolist()
    return {
        "ids": ids.gather(order).to_list(),
        "rows": [[None if np.isnan(value) else value for value in row] for row in rows],
    }


def _chain(likeness: Array) -> list[int]:
    """Start from the likest pair, and keep adding whoever is most like the last few."""
    order = [int(likeness.max(axis=1).argmax())]
    while len(order) < len(likeness):
        pull = likeness[order[-3:]].sum(axis=0) + likeness[order[-1]]
        pull[order] = -np.inf
        order.append(int(pull.argmax()))
    return order
