"""``crowdfit sample``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import say, say_table

if TYPE_CHECKING:
    from crowdfit._read.options import ReadOptions


def sample(
    labels: options.Labels,
    reading: "ReadOptions",
    size: Annotated[int, Option(min=1, metavar="N", help="How many items to draw.")],
    out: Annotated[Path, Option(metavar="FILE", help="The sheet for the expert to fill in.")],
    seed: options.Seed = 0,
) -> None:
    """Draw items for an expert to label, so that their gold gives valid intervals."""
    from crowdfit._workflow.gold import sample_files

    drawn = sample_files(labels, reading, size, out, seed)
    say(f"Drew {len(drawn.table):,} of {drawn.n_items:,} items at random into {out}.")
    if drawn.precision:
        say("Expect 95% intervals of about this precision:")
        say_table(["", "If the model is right", "If it is no help"], drawn.precision)
        say("Four times as many items would halve the intervals, or better.")
    else:
        say("With gold for every item, the estimates will be exact.")
    say("Have the label column filled in from the top, and give the file to aggregate as --gold.")
    if reading.kind == "multi-label":
        say("Join classes with |, write [] where none applies, and delete rows that stay blank.")
