"""Writes the result folder of ``aggregate`` and ``train``."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crowdfit._audit.audit import audit
from crowdfit._core.progress import progress
from crowdfit._core.read_log import ReadLog
from crowdfit._core.version import VERSION
from crowdfit._estimate.cross_fit import Refit
from crowdfit._estimate.estimate import estimates_of
from crowdfit._labels.annotations import read_log
from crowdfit._labels.base import Labels
from crowdfit._report.page import write_report
from crowdfit._store.estimator import Estimator, consensus_parts, fit_summary
from crowdfit._workflow.outputs import OutputFolder
from crowdfit._workflow.write import write_json, write_table

Tables = dict[str, pl.DataFrame | Iterator[pl.DataFrame]]


class Results(NamedTuple):
    """What a command has to say of the folder that it wrote."""

    summary: dict[str, Any]
    overview: dict[str, str]
    start: Path  # where to look first
    annotators: pl.DataFrame | None = None


def result_names(output_format: str, *, with_gold: bool = False) -> list[str]:
    """The files that a fit writes beside its summary."""
    names = ["consensus", "annotators", "review", *["estimates"] * with_gold]
    return [*(f"{name}.{output_format}" for name in names), "model.crowdfit", "report.html"]


def write_results(
    out: OutputFolder,
    model: Estimator,
    y: Labels,
    features: pl.DataFrame | None,
    run: dict[str, Any],
    refit: Refit | None = None,
) -> Results:
    """Write every output of a fit, or none.

    ``run`` holds the method, seed and output format, and the list that is collecting warnings.
    ``refit`` fits the same method with other gold, which the estimates need.
    """
    with progress("Assessing annotators and items"):
        findings = audit(model, y, features)
    with progress("Checking against the gold"):
        estimates = refit and estimates_of(model, y, findings, refit)
    sizes = {"items": len(y), "annotators": len(y.annotators), "labels": y.n_labels}
    summary = summarize(model, run | {"kind": y.kind} | sizes, read_log(y), findings.summary())
    tables: Tables = {
        "consensus": consensus_parts(model),
        "annotators": findings.annotators,
        "review": findings.review,
    }
    overview = findings.overview
    if estimates:
        tables["estimates"], summary["estimates"] = estimates.table, _plain(estimates.summary())
        overview = estimates.overview() | overview | estimates.advice()
    with progress("Writing results"), out.staged() as scratch:
        write_files(scratch, model, summary, tables)
        write_report(findings, scratch / "report.html", summary=summary)
    return Results(summary, overview, out.path / "report.html", findings.annotators)


def summarize(
    model: Estimator, run: dict[str, Any], log: ReadLog, findings: dict[str, Any]
) -> dict[str, Any]:
    """The content of ``summary.json``."""
    summary = {
        "crowdfit_version": VERSION,
        **run,
        "settings": model.get_params(deep=False),
        "input": log.summary(run["labels"]),
        **fit_summary(model),
        **findings,
    }
    return _plain(summary)


def write_files(folder: Path, model: Estimator, summary: dict[str, Any], tables: Tables) -> None:
    """Write the tables, the summary and the model file."""
    paths = [folder / f"{name}.{summary['output_format']}" for name in tables]
    # Polars writes without the interpreter, which can meanwhile encode the model.
    with ThreadPoolExecutor(1) as pool:
        written = pool.map(write_table, tables.values(), paths)
        try:
            write_json(summary, folder / "summary.json")
            model.save(folder / "model.crowdfit")
        finally:
            list(written)


def _plain(value: Any) -> Any:
    """The value in strict JSON's types."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
