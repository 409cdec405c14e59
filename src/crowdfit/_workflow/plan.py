"""The work behind ``plan``: read, fit, spend the budget and write."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crowdfit._columns.ids import match_ids
from crowdfit._columns.wording import count, percent, quote
from crowdfit._core.arrays import object_array
from crowdfit._core.errors import InputError, naming_file
from crowdfit._core.notices import collecting_warnings, warnings_before_notes
from crowdfit._core.progress import progress
from crowdfit._core.version import VERSION
from crowdfit._labels.annotations import read_log
from crowdfit._labels.base import Labels
from crowdfit._labels.fitting import check_fittable
from crowdfit._plan.outlook import outlook_of
from crowdfit._plan.plan import Plan, make_plan
from crowdfit._plan.pool import make_pool
from crowdfit._read.item_tables import read_item_ids, read_table
from crowdfit._read.options import ReadOptions
from crowdfit._read.plan_tables import candidate_columns, capacity_columns
from crowdfit._workflow.fit import FitJob
from crowdfit._workflow.inputs import (
    FeatureOptions,
    add_gold,
    join_features,
    read_labels,
    read_unjoined,
)
from crowdfit._workflow.write import write_json, write_table


@dataclass(frozen=True)
class Request:
    """The budget, and the flags that say what it may be spent on."""

    budget: int
    candidates: Path | None
    capacity: int | Path | None
    items: Path | None

    @property
    def files(self) -> list[Path]:
        given = (self.candidates, self.capacity, self.items)
        return [path for path in given if isinstance(path, Path)]


class Planned(NamedTuple):
    """What the command has to say of the plan that it wrote."""

    summary: dict[str, Any]
    overview: dict[str, str]


@warnings_before_notes()
def plan_files(job: FitJob, features: FeatureOptions, request: Request) -> Planned:
    """Fit as ``aggregate`` does, or with features as ``train`` does, and write the plan."""
    method, rng = job.method or "auto", np.random.default_rng(job.seed)
    model = job.make(method, uses_features=features.given)
    features.check_extras()
    out = job.folder(features.path, *request.files, record="plan.json").check(["plan.csv"])
    with collecting_warnings() as warnings:
        candidates, capacity, items = _read_request(request, job.reading)
        y, table, joined = _read_labels(job, features)
        # Before the fit, which may take long.
        pool = make_pool(y, table, candidates, capacity, items)
        with naming_file(*job.labels):
            check_fittable(y)
        if joined is None:
            model.fit(y)
        else:
            features.fit(model, joined, y, job.labels[0])
        with progress("Planning"):
            plan = make_plan(model, y, pool, request.budget, rng)
            outlook = outlook_of(plan, rng)
    load = np.bincount(plan.chosen.annotators, minlength=len(pool.annotators))
    unlabelled = len(pool.items) - int(np.count_nonzero(y.labels_per_item()))
    summary = {
        "crowdfit_version": VERSION,
        "method": method,
        "seed": job.seed,
        "kind": y.kind,
        "budget": request.budget,
        "planned": len(plan.chosen.tasks),
        "items": len(np.unique(plan.chosen.tasks)),
        "annotators": int(np.count_nonzero(load)),
        "newcomers": int(np.count_nonzero(load * pool.newcomers)),
        "unlabelled_items": unlabelled,
        **outlook.summary(),
        "input": read_log(y).summary(y.n_labels),
        "warnings": warnings,
    }
    with out.staged() as scratch:
        write_table(plan.table(), scratch / "plan.csv")
        write_json(summary, scratch / "plan.json")
    return Planned(summary, outlook.lines() | _work_lines(plan, summary))


def _read_labels(
    job: FitJob, features: FeatureOptions
) -> tuple[Labels, pl.DataFrame | None, pl.DataFrame | None]:
    """The labels, all rows of the features, and those rows that follow the labels' items."""
    if not features.given and features.min_share is None:
        y = read_labels(job.labels, job.reading).annotations
        return add_gold(y, job.gold, job.reading), None, None
    table, labelled = read_unjoined(job.labels, job.reading, features, other_images=True)
    joined, source = None, features.images or features.path or job.labels[0]
    if table is not None:
        joined, labelled = join_features(table, source, labelled, features.drop_unmatched)
    return add_gold(labelled, job.gold, job.reading), table, joined


def _read_request(
    request: Request, reading: ReadOptions
) -> tuple[pl.DataFrame | None, pl.DataFrame | int | None, pl.Series | None]:
    def read(path: Path, columns: Callable[..., pl.DataFrame]) -> pl.DataFrame:
        table = read_table(path, encoding=reading.encoding)
        with naming_file(path):
            table = columns(table, reading)
            # Having no labels, they would be tried as newcomers.
            excluded = object_array(list(reading.exclude))
            if len(excluded):
                table = table.filter(match_ids(table["annotator"].to_numpy(), excluded) < 0)
            if table.is_empty():
                raise InputError("It names only annotators whom --exclude leaves out.")
        return table

    capacity = request.capacity
    return (
        None if request.candidates is None else read(request.candidates, candidate_columns),
        read(capacity, capacity_columns) if isinstance(capacity, Path) else capacity,
        None if request.items is None else read_item_ids(request.items, reading),
    )


def _work_lines(plan: Plan, summary: dict[str, Any]) -> dict[str, str]:
    if not summary["planned"]:
        return {}
    load = np.bincount(plan.chosen.annotators)
    line = f"the busiest is {quote(plan.pool.annotators[load.argmax()])}, "
    line += f"with {percent(load.max() / load.sum())} of the labels"
    if summary["newcomers"]:
        line += f"; {count(summary['newcomers'], 'newcomer')} tried"
    return {"Work": line}
