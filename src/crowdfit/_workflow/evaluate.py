"""The work behind ``evaluate``."""

from pathlib import Path
from typing import Any

from crowdfit._catalogue import kind_part
from crowdfit._core.errors import naming_file
from crowdfit._read.item_tables import read_gold, read_table


def evaluate(predictions: Path, gold: Path, kind: str = "nominal") -> dict[str, Any]:
    """Score one file against the other."""
    score = kind_part(kind, "score")
    table, truth = read_table(predictions), read_gold(gold)
    with naming_file(predictions, gold):
        return score(table, truth)
