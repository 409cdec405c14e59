"""The work behind ``evaluate``."""

import json
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from crowdfit._catalogue import kind_part
from crowdfit._checks.scored_gold import (
    warn_of_picked_gold,
    warn_of_seen_gold,
    warn_of_unequal_chances,
)
from crowdfit._core.errors import InputError, naming_file
from crowdfit._core.notices import note, warn
from crowdfit._core.own_files import own_files
from crowdfit._labels.from_files import reader_of
from crowdfit._metrics.predictions import written_kind
from crowdfit._read.item_tables import read_table
from crowdfit._read.options import ReadOptions


class Scoring(NamedTuple):
    """The gold, and the flags that say how to read it. None stands for one that was not given."""

    gold: Path
    kind: str | None
    classes: list[str] | None
    item: list[str] | None
    encoding: str | None
    none: str | None


def evaluate(predictions: Path, scoring: Scoring, label: str | None) -> dict[str, Any]:
    """Score a table against the gold file, which may hold the gold of the question ``label``."""
    gold, kind, classes, item, encoding, none = scoring
    # A cluster writes a folder of parts.
    for name in ("consensus.csv", "consensus.parquet", "consensus"):
        if (predictions / name).exists():
            predictions /= name
            break
    table = read_table(predictions, encoding=encoding)
    if table.columns[:2] == ["question", "item"]:
        if table["question"].n_unique() > 1:
            raise InputError(
                f"{predictions} holds several questions. Run predict with one --label, and score "
                "that table with the same --label."
            )
        table = table.drop("question")
    if kind is None:
        kind = written_kind(table)
        if kind != "nominal":
            note(f"{predictions} has the columns of {kind} results, and is scored so.")
    score = kind_part(kind, "score")
    if classes is not None:
        if kind != "ordinal":
            raise InputError("--classes gives the order of grades here. Add --kind ordinal.")
        score = partial(score, classes=classes)
    reading = ReadOptions(item, label=label, kind=kind, encoding=encoding, none=none)
    if none is not None:
        score = partial(score, none=none)
    truth = reader_of(kind).gold(gold, reading)
    with naming_file(predictions, gold):
        scores = score(table, truth)
    fitted = _gold_of_fit(predictions)
    if kind == "pairwise" and fitted:
        # Gold leaves no mark on the rows of a ranking.
        warn("The fit was given gold. If this is the same gold, tau flatters the ranking.")
    else:
        warn_of_seen_gold(table, truth, fitted)
    warn_of_picked_gold(table, truth)
    warn_of_unequal_chances(truth)
    return scores


def _gold_of_fit(predictions: Path) -> int | None:
    """How many gold items made this consensus, if the summary beside it says."""
    if own_files(predictions.parent, "summary.json").get(predictions.name):
        matched = json.loads((predictions.parent / "summary.json").read_bytes()).get("gold_matched")
        return matched if isinstance(matched, int) else None
    return None
