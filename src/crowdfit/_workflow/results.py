"""Writes the result folder of ``aggregate`` and ``train``, and prints its short summary."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdfit._audit.audit import audit
from crowdfit._audit.review import SURE
from crowdfit._cli.terminal import say, warnings_so_far
from crowdfit._core.errors import show_some
from crowdfit._core.files import staged_folder
from crowdfit._core.progress import progress
from crowdfit._core.read_log import ReadLog
from crowdfit._core.version import VERSION
from crowdfit._labels.annotations import Annotations, read_log
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import has_evidence
from crowdfit._report.page import write_report
from crowdfit._workflow.write import write_json, write_table


def write_results(
    out: Path, model: Any, y: Annotations, features: pl.DataFrame | None, run: dict[str, Any]
) -> None:
    """Write every output of a fit, or none. ``run`` holds the method, seed and output format."""
    # A classifier can name an item that has no votes; an aggregator cannot.
    labelled = has_evidence(y) if features is None else None
    consensus = consensus_table(
        y.items, model.classes_, model.proba_, y.labels_per_item(), labelled
    )
    with progress("Assessing annotators and items"):
        findings = audit(model, y, features)
    sizes = {"items": len(y), "annotators": len(y.annotators), "labels": y.n_labels}
    summary = summarize(model, run | sizes, read_log(y), findings.summary())
    tables = {"consensus": consensus, "annotators": findings.annotators, "review": findings.review}
    with progress("Writing results"), staged_folder(out) as scratch:
        write_files(scratch, model, summary, tables)
        write_report(findings, scratch / "report.html", summary=summary)
    say_summary(summary, findings.annotators, consensus["confidence"])
    say(f"Results are in {out}. Start with {out / 'report.html'}.")


def summarize(
    model: Any, run: dict[str, Any], log: ReadLog, findings: dict[str, Any]
) -> dict[str, Any]:
    """The content of ``summary.json``."""
    summary = {
        "crowdfit_version": VERSION,
        **run,
        "settings": model.get_params(deep=False),
        "input": log.summary(run["labels"]),
        "classes": model.classes_,
        "class_prior": model.class_prior_,
        "gold_matched": model.n_gold_,
        "convergence": None,
        **findings,
        **model._summary(),
        "warnings": warnings_so_far(),
    }
    return _plain(summary)


def write_files(
    folder: Path, model: Any, summary: dict[str, Any], tables: dict[str, pl.DataFrame]
) -> None:
    """Write the tables, the summary and the model file."""
    for name, table in tables.items():
        write_table(table, folder / f"{name}.{summary['output_format']}")
    write_json(summary, folder / "summary.json")
    model.save(folder / "model.crowdfit")


def say_summary(
    summary: dict[str, Any], annotators: pl.DataFrame, confidence: pl.Series | None = None
) -> None:
    """Print the few lines that say how the fit went."""
    say(
        f"Fitted {summary['method']} to {summary['labels']:,} labels on {summary['items']:,} "
        f"items from {summary['annotators']:,} annotators."
    )
    say(f"  Classes:    {show_some(summary['classes'], 10)}")
    if summary["krippendorff_alpha"] is not None:
        say(f"  Agreement:  Krippendorff's alpha {summary['krippendorff_alpha']:.2f}")
    if confidence is not None:
        known = confidence.drop_nulls().to_numpy()
        say(
            f"  Consensus:  mean confidence {known.mean():.0%}; "
            f"{np.sum(known < SURE):,} of the items are below {SURE:.0%}"
        )
    verdicts = annotators["verdict"].value_counts().sort("count", "verdict", descending=True)
    say("  Annotators: " + ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.rows()))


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
