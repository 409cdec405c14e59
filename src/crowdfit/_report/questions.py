"""The page over several questions: a row for each, and each annotator across them."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from crowdfit._columns.wording import figure, percent, shorten
from crowdfit._report.annotator_table import Column, Row, annotator_table
from crowdfit._report.page import write_page

# The columns of any kind's table of annotators that say how good they are, the plainest first.
FIGURES = ("accuracy", "bias", "noise", "recall", "precision", "reliability", "side_bias")
_SHARES = ("accuracy", "recall", "precision")
_NO_FAULT = ("reliable", "too-few-labels")
_MOST_CELLS = 200_000


def write_questions_report(
    summary: dict[str, Any],
    annotators: pl.DataFrame,
    warnings: list[str],
    inputs: list[str],
    path: Path,
) -> None:
    """Write the page. ``warnings`` are those of the run, and of no one question."""

    def without_folders(message: str) -> str:
        """The page is passed around, and the folder of an input may name a person."""
        for given in sorted(inputs, key=len, reverse=True):
            message = message.replace(given, Path(given).name or given)
        return message

    questions = [
        entry | {"name": name, "link": entry["folder"] and f"{quote(entry['folder'])}/report.html"}
        for name, entry in summary["questions"].items()
    ]
    fitted = [question for question in questions if question["folder"]]
    write_page(
        "questions.html",
        path,
        summary=summary,
        warnings=warnings,
        without_folders=without_folders,
        questions=sorted(questions, key=lambda own: (not own["error"], not own.get("warnings"))),
        fitted=fitted,
        people=_people(annotators, [question["name"] for question in fitted]),
        run={
            "n_labels": summary["labels"],
            "n_annotators": summary["annotators"],
            "tables": summary["output_format"],
        },
    )


def _people(annotators: pl.DataFrame, names: list[str]) -> dict[str, Any] | None:
    """The annotator table, with a column for each question. A row's verdict is its first fault."""
    if annotators.is_empty():
        return None
    verdicts = [annotators[f"verdict_{name}"] for name in names]
    faults = [pl.when(~verdict.is_in(_NO_FAULT)).then(verdict) for verdict in verdicts]
    faultless = pl.when(pl.col("reliable") > 0).then(pl.lit(_NO_FAULT[0]))
    faulty = pl.sum_horizontal(fault.is_not_null() for fault in faults)
    table = annotators.with_columns(
        verdict=pl.coalesce(*faults, faultless, pl.lit(_NO_FAULT[1])),
        reason=pl.when(faulty > 1).then(pl.format("a fault on {} questions", faulty)).fill_null(""),
    ).sort(faulty, "labels", descending=True, maintain_order=True)
    columns = [Column("Reliable on", "reliable", str, lambda row: f"of {row['questions']}")]
    columns += [
        Column(shorten(name, 40), f"verdict_{name}", str, partial(_figures, name), verdicts=True)
        for name in names
    ]
    return annotator_table(table, columns, _NO_FAULT[:1], _MOST_CELLS // len(names))


def _figures(question: str, row: Row) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {percent(value) if name in _SHARES else figure(value, 2)}"
        for name in FIGURES
        if (value := row.get(f"{name}_{question}")) is not None
    )
