"""``crowdfit evaluate``."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crowdfit._cli.terminal import say, say_table
from crowdfit._core.errors import naming_file

_TITLES = {
    "accuracy": "Accuracy",
    "auc": "AUC",
    "f1_weighted": "F1, weighted",
    "f1_macro": "F1, macro",
    "brier": "Brier score",
    "ece": "Calibration error",
}


def evaluate(
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="A consensus, or what predict wrote.")
    ],
    gold: Annotated[Path, Option(metavar="FILE", help="True labels: a table of item and label.")],
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score predictions or a consensus against true labels."""
    from crowdfit._metrics.predictions import score_table
    from crowdfit._read.item_tables import read_gold, read_table

    table, truth = read_table(predictions), read_gold(gold)
    with naming_file(predictions, gold):
        scores = score_table(table, truth)
    if as_json:
        say(json.dumps(scores))
        return
    rows = [
        (title, "undefined" if scores[key] is None else f"{scores[key]:.4f}")
        for key, title in _TITLES.items()
    ]
    say_table(["Items scored", f"{scores['items']:,}"], rows)
