"""``crowdfit plan``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import say, say_overview
from crowdfit._core.errors import InputError

if TYPE_CHECKING:
    from crowdfit._read.options import ReadOptions
    from crowdfit._workflow.inputs import FeatureOptions


def plan(
    labels: options.Labels,
    budget: Annotated[int, Option(min=1, metavar="N", help="The most labels to ask for.")],
    out: options.OutFolder,
    reading: "ReadOptions",
    features: "FeatureOptions",
    candidates: Annotated[
        Path | None,
        Option(metavar="FILE", help="The only pairs to ask for: a table of item and annotator."),
    ] = None,
    capacity: Annotated[
        str | None,
        Option(
            metavar="N|FILE",
            help="The most labels for one annotator, or a table of annotator and capacity that "
            "lists everyone who may be asked.",
        ),
    ] = None,
    items: Annotated[
        Path | None,
        Option(metavar="FILE", help="Further items, with no label yet: a table with their ids."),
    ] = None,
    gold: options.Gold = None,
    method: Annotated[
        str, Option(metavar="NAME", help="A method of aggregate, or with features one of train.")
    ] = "auto",
    settings: options.Settings = None,
    seed: options.Seed = 0,
) -> None:
    """Choose the next labels to buy: which item to send to whom, and what they should bring."""
    from crowdfit._columns.wording import count
    from crowdfit._workflow.fit import FitJob
    from crowdfit._workflow.plan import Request, plan_files

    job = FitJob(labels, reading, out, method, options.parse_settings(settings), gold, seed, "csv")
    request = Request(budget, candidates, _parse_capacity(capacity), items)
    summary, overview = plan_files(job, features, request)
    on = count(summary["items"], "pair" if reading.kind == "pairwise" else "item")
    by = count(summary["annotators"], "annotator")
    say(f"Planned {count(summary['planned'], 'label')} on {on} for {by}.")
    say_overview(overview)
    say(f"The plan is in {out / 'plan.csv'}, the best first.")


def _parse_capacity(text: str | None) -> int | Path | None:
    if text is None:
        return None
    if text.strip().isdecimal():
        return int(text)
    if text == "-" or (text and Path(text).expanduser().exists()):
        return Path(text)
    raise InputError(
        "--capacity takes a whole number of labels, or a file of annotator and capacity. There is "
        f"no file at {text!r}."
    )
