"""Writes the result folder of ``aggregate`` and ``train``."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crowdfit._audit.audit import audit
from crowdfit._audit.result import Audit
from crowdfit._core.own_files import digest_of
from crowdfit._core.progress import progress
from crowdfit._core.version import VERSION
from crowdfit._em.remote import RemoteLabels
from crowdfit._em.threads import in_background
from crowdfit._estimate.cross_fit import Refit
from crowdfit._estimate.estimate import estimates_of
from crowdfit._estimate.result import Estimates
from crowdfit._labels.annotations import read_log
from crowdfit._labels.base import Labels
from crowdfit._report.page import write_report
from crowdfit._store.estimator import Estimator, consensus_parts, fit_summary
from crowdfit._workflow.outputs import OutputFolder
from crowdfit._workflow.write import write_json, write_table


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
    with writing_results(out, run, y.n_labels) as folder:
        # These need no audit, and take about as long.
        folder.add_table("consensus", consensus_parts(model))
        folder.add_model(model)
        with progress("Assessing annotators and items"):
            findings = audit(model, y, features)
        with progress("Checking against the gold"):
            estimates = refit and estimates_of(model, y, findings, refit)
        return folder.add_findings(model, y, findings, estimates)


@dataclass(frozen=True)
class ResultFolder:
    """The results of one fit, in a scratch folder until all are written."""

    out: OutputFolder
    scratch: Path
    run: dict[str, Any]
    meanwhile: Callable[..., object]
    digested: dict[Path, str]

    def add_table(self, name: str, table: pl.DataFrame | Iterator[pl.DataFrame]) -> None:
        def write(path: Path) -> None:
            write_table(table, path)
            self.digested[path] = digest_of(path)

        self.meanwhile(write, self.scratch / f"{name}.{self.run['output_format']}")

    def add_model(self, model: Estimator) -> None:
        self.meanwhile(model.save, self.scratch / "model.crowdfit")

    def add_findings(
        self,
        model: Estimator,
        y: Labels | RemoteLabels,
        findings: Audit[Any],
        estimates: Estimates | None,
        **figures: Any,
    ) -> Results:
        """Write the audit's tables, any estimates, the summary and the report."""
        self.add_table("annotators", findings.annotators)
        self.add_table("review", findings.review)
        figures, overview = findings.summary() | figures, findings.overview
        if estimates:
            self.add_table("estimates", estimates.table)
            figures["estimates"] = estimates.summary()
            overview = estimates.overview() | overview | estimates.advice()
        header = y if isinstance(y, Labels) else y.header
        summary = _plain(
            {
                "crowdfit_version": VERSION,
                **self.run,
                "kind": header.kind,
                "items": len(y),
                "annotators": len(y.annotators),
                "labels": y.n_labels,
                "settings": model.get_params(deep=False),
                "input": read_log(header).summary(y.n_labels),
                **fit_summary(model),
                **figures,
            }
        )
        with progress("Writing results"):
            write_json(summary, self.scratch / "summary.json")
            write_report(findings, self.scratch / "report.html", summary=summary)
        return Results(summary, overview, self.out.path / "report.html", findings.annotators)


@contextmanager
def writing_results(
    out: OutputFolder, run: dict[str, Any], n_labels: int = 0
) -> Iterator[ResultFolder]:
    """Yield a folder that writes a large fit's files while the work goes on."""
    digested: dict[Path, str] = {}
    with out.staged(digested) as scratch, in_background(n_labels) as meanwhile:
        yield ResultFolder(out, scratch, run, meanwhile, digested)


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
