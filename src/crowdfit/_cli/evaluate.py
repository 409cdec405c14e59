"""``crowdfit evaluate``."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crowdfit._cli.options import ENCODING_HELP, KIND_HELP, NONE_HELP, parse_classes
from crowdfit._cli.terminal import say, say_each, say_table

_TITLES = {
    "accuracy": "Accuracy",
    "mae": "Mean absolute error",
    "kappa_quadratic": "Kappa, quadratic weights",
    "auc": "AUC",
    "f1_weighted": "F1, weighted",
    "f1_micro": "F1, micro",
    "f1_macro": "F1, macro",
    "exact_match": "Whole set right",
    "brier": "Brier score",
    "ece": "Calibration error",
    "rmse": "Root mean square error",
    "r": "Correlation",
    "r2": "R squared",
    "coverage": "Inside the interval",
    "kendall_tau": "Kendall's tau",
}


def evaluate(
    predictions: Annotated[
        Path,
        Argument(
            metavar="PREDICTIONS",
            help="A consensus, what predict wrote, or a folder of several questions.",
        ),
    ],
    gold: Annotated[Path, Option(metavar="FILE", help="True labels: a table of item and label.")],
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    kind: Annotated[
        str | None, Option(metavar="KIND", help=f"{KIND_HELP} By default, as its columns show.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(metavar="QUESTION", help="The question to score, of several.")
    ] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B,C", help="With --kind ordinal: every grade, in order.")
    ] = None,
    item: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="The gold's column or columns of item ids.")
    ] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help=ENCODING_HELP)] = None,
    none: Annotated[str | None, Option(metavar="VALUE", help=NONE_HELP)] = None,
) -> None:
    """Score predictions or a consensus against true labels."""
    from crowdfit._workflow.evaluate import Scoring
    from crowdfit._workflow.evaluate_questions import evaluate_questions

    scoring = Scoring(gold, kind, parse_classes(classes), item, encoding, none)
    scores = evaluate_questions(predictions, scoring, label or [])
    if not isinstance(scores, dict):
        say_each(scores, _say_scores, dict if as_json else None)
    elif as_json:
        say(json.dumps(scores))
    else:
        _say_scores(scores)


def _say_scores(scores: dict[str, Any]) -> None:
    rows = [
        (title, "undefined" if scores[key] is None else f"{scores[key]:.4f}", _ends(scores, key))
        for key, title in _TITLES.items()
        if key in scores
    ]
    heading = "95% interval" if any(ends for *_, ends in rows) else ""
    say_table(["Items scored", f"{scores['items']:,}", heading], rows)


def _ends(scores: dict[str, float | None], key: str) -> str:
    low, high = scores.get(f"{key}_low"), scores.get(f"{key}_high")
    return "" if low is None or high is None else f"{low:.4f} to {high:.4f}"
