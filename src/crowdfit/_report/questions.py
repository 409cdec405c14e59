"""The page over several questions: a row for each, and each annotator across them."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl

from crowdfit._columns.wording import figure, percent
from crowdfit._report.page import write_page

# The columns of any kind's table of annotators that say how good they are, the plainest first.
FIGURES = ("accuracy", "bias", "noise", "recall", "precision", "reliability", "side_bias")
_SHARES = ("accuracy", "recall", "precision")
_NO_FAULT = ("reliable", "too-few-labels")
_MOST_CELLS = 5_000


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
    people = _most_telling(annotators, [question["name"] for question in fitted])
    write_page(
        "questions.html",
        path,
        summary=summary,
        warnings=warnings,
        without_folders=without_folders,
        questions=sorted(questions, key=lambda own: (not own["error"], not own.get("warnings"))),
        fitted=fitted,
        people=[
            row | {"cells": [_cell(row, question["name"]) for question in fitted]}
            for row in people.iter_rows(named=True)
        ],
    )


def _most_telling(annotators: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """As many as the page can hold: those with the most faults, and then the busiest."""
    faults = pl.sum_horizontal(~annotators[f"verdict_{name}"].is_in(_NO_FAULT) for name in names)
    ranked = annotators.with_columns(faults=faults).sort(
        "faults", "labels", descending=True, maintain_order=True
    )
    return ranked.head(max(20, min(500, _MOST_CELLS // len(names))))


def _cell(row: dict[str, Any], question: str) -> dict[str, Any] | None:
    if (verdict := row[f"verdict_{question}"]) is None:
        return None
    figures = [
        f"{name.replace('_', ' ')} {percent(value) if name in _SHARES else figure(value, 2)}"
        for name in FIGURES
        if (value := row.get(f"{name}_{question}")) is not None
    ]
    return {"verdict": verdict, "figures": figures}
