"""The page's content on annotators: the table, the crowd's confusions and who is like whom."""

from typing import Any

import numpy as np

from crowdfit._audit.classes.audit import ClassAudit
from crowdfit._audit.classes.verdicts import VERDICTS
from crowdfit._audit.ordinal import GRADE_VERDICTS
from crowdfit._audit.result import workings_of
from crowdfit._em.threads import slices
from crowdfit._metrics.kappa_grid import kappa_grid
from crowdfit._report.annotator_table import ACCURACY, ON_GOLD, Column, annotator_table
from crowdfit._report.classes.grids import MOST_CLASSES, class_grids
from crowdfit._report.text import axis_names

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
    busiest = busiest[: min(_MOST_GRIDS, _MOST_GRID_CELLS // size**2)]
    for part in slices(len(busiest), len(workings.y.classes) ** 2):
        counts = np.stack([workings.tally.matrix(code) for code in workings.ranking[busiest[part]]])
        for at, grid in zip(
            busiest[part].tolist(), class_grids(counts, workings.y.classes), strict=True
        ):
            names = [classes.setdefault(name, len(classes)) for name in grid["classes"]]
            grids[at + 1] = [names, grid["rows"], grid["totals"]]
    by_rank = {"classes": list(classes), "n_classes": len(workings.y.classes), "by_rank": grids}
    return drawn | {"grids": by_rank}


def crowd_confusion(audit: ClassAudit) -> dict[str, Any]:
    """The confusion grid of all annotators together."""
    return class_grids(workings_of(audit).tally.crowd[None], workings_of(audit).y.classes)[0]


def similarity(audit: ClassAudit) -> dict[str, Any] | None:
    """Cohen's kappa among those who share the most items, with like annotators side by side."""
    ids, kappa = kappa_grid(audit.agreement.pairs, _MOST_COMPARED)
    rows = [[None if np.isnan(value) else value for value in row] for row in kappa.tolist()]
    return {"ids": axis_names(ids), "rows": rows} if ids else None
