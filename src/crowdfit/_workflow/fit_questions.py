"""``aggregate`` and ``train`` for several questions: a folder for each, and a report over all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from crowdfit._columns.ids import id_texts
from crowdfit._core.notices import collecting_warnings
from crowdfit._core.version import VERSION
from crowdfit._read.questions import Questions
from crowdfit._report.questions import FIGURES, write_questions_report
from crowdfit._workflow.fit import FitJob
from crowdfit._workflow.question_folders import folder_names
from crowdfit._workflow.questions import (
    each_question,
    for_question,
    questions_with_gold,
    reading_questions,
)
from crowdfit._workflow.results import Results
from crowdfit._workflow.write import write_json, write_table


def fit_questions(
    job: FitJob,
    asked: Questions,
    fit: Callable[[FitJob], Results],
    inputs: Sequence[Path | None] = (),
) -> Results:
    """Run ``fit`` once for each question, and move all the results into place together."""
    table = f"annotators.{job.output_format}"
    out = job.folder(*inputs).check([table, "report.html"])
    with collecting_warnings() as warnings, reading_questions(job.labels, asked) as found:
        readings, folders = found.readings, folder_names(list(found.readings))
        with_gold = [] if job.gold is None else questions_with_gold(job.gold, readings)
        jobs = {
            name: replace(job, reading=reading, gold=job.gold if name in with_gold else None)
            for name, reading in readings.items()
        }
        out.check(
            f"{folders[name]}/{file}"
            for name, own in jobs.items()
            for file in (*own.result_names(), out.record)
        )
        of_run = list(warnings)
        with out.staged() as scratch:
            outcomes = each_question(
                list(jobs), lambda name: fit(replace(jobs[name], out=scratch / folders[name]))
            )
            entries = {
                name: {"folder": folders[name], "label": reading.label}
                | _entry(name, outcomes.done[name])
                if name in outcomes.done
                else {"folder": None, "kind": reading.kind, "error": outcomes.failed[name]}
                for name, reading in readings.items()
            }
            people = annotators_across({n: own.annotators for n, own in outcomes.done.items()})
            summary = {
                "crowdfit_version": VERSION,
                "seed": job.seed,
                "output_format": job.output_format,
                "annotators": len(people),
                "labels": sum(own.summary["labels"] for own in outcomes.done.values()),
                "questions": entries,
                "failed": list(outcomes.failed),
                "passed_over": found.passed_over,
                "warnings": warnings,
            }
            write_table(people, scratch / table)
            write_json(summary, scratch / out.record)
            given = [str(path) for path in out.inputs if path]
            write_questions_report(summary, people, of_run, given, scratch / "report.html")
    return Results(summary, {}, out.path / "report.html", people)


def _entry(name: str, results: Results) -> dict[str, Any]:
    """A question's part of the summary. Its own summary has the rest."""
    own = results.summary
    agreement = own.get("agreement") or {}
    return {
        **{key: own[key] for key in ("kind", "method", "items", "annotators", "labels")},
        "gold_matched": own["gold_matched"],
        "krippendorff_alpha": own.get("krippendorff_alpha"),
        "alpha_level": agreement.get("level"),
        "overview": results.overview,
        "warnings": [for_question(name, warning) for warning in own["warnings"]],
        "error": None,
    }


def annotators_across(tables: dict[str, pl.DataFrame | None]) -> pl.DataFrame:
    """A row for each annotator: their totals, and then their figures on each question."""
    across = pl.DataFrame(schema={"annotator": pl.String})
    judged = {name: table for name, table in tables.items() if table is not None}
    for name, table in judged.items():
        shown = [column for column in ("labels", *FIGURES, "verdict") if column in table]
        own = table.select(
            id_texts(table["annotator"].to_numpy()).alias("annotator"),
            *(table[column].alias(f"{column}_{name}") for column in shown),
        )
        across = across.join(own, on="annotator", how="full", coalesce=True)
    verdicts = [across[f"verdict_{name}"] for name in judged]
    totals = across.select(
        "annotator",
        labels=pl.sum_horizontal(across[f"labels_{name}"] for name in judged),
        questions=pl.sum_horizontal(verdict.is_not_null() for verdict in verdicts),
        reliable=pl.sum_horizontal(verdict == "reliable" for verdict in verdicts),
    )
    return totals.hstack(across.drop("annotator")).sort(
        "reliable", "labels", "annotator", descending=[True, True, False]
    )
