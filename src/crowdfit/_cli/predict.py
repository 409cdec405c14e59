"""``crowdfit predict``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crowdfit._cli import options
from crowdfit._cli.terminal import say

if TYPE_CHECKING:
    from crowdfit._read.questions import Questions


def predict(
    model_file: Annotated[
        Path, Argument(metavar="MODEL", help="A model.crowdfit file, or a folder of results.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The table to write: .csv or .parquet.")],
    questions: "Questions",
    features: Annotated[
        Path | None, Option(metavar="FILE", help="Features of new items, with an item column.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A new batch of labels, perhaps from new annotators."),
    ] = None,
    drop_unmatched: options.DropUnmatched = False,
    images: options.Images = None,
) -> None:
    """Apply a saved model to new items, to a new batch of labels, or to both."""
    from crowdfit._columns.wording import count
    from crowdfit._workflow.predict import predict

    n_items = predict(model_file, out, labels or [], questions, features, drop_unmatched, images)
    say(f"Wrote predictions for {count(n_items, 'item')} to {out}.")
