"""``crowdfit aggregate``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._catalogue import AGGREGATE_METHODS
from crowdfit._cli import options
from crowdfit._cli.terminal import say_results

if TYPE_CHECKING:
    from crowdfit._read.questions import Questions


def aggregate(
    labels: options.Labels,
    out: options.OutFolder,
    questions: "Questions",
    method: Annotated[
        str | None,
        Option(metavar="NAME", help=f"One of {', '.join(AGGREGATE_METHODS)}. By default auto."),
    ] = None,
    settings: options.Settings = None,
    gold: options.Gold = None,
    seed: options.Seed = 0,
    update: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Carry on from a saved model, its history acting as a prior."),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Fit on this Dask cluster; local starts one."),
    ] = None,
    output_format: options.OutputFormat = options.TableFormat.csv,
) -> None:
    """Infer the true labels, whom to trust and what to relabel, from the labels alone."""
    from crowdfit._workflow.dispatch import aggregate_files
    from crowdfit._workflow.fit import FitJob

    chosen = options.parse_settings(settings)
    reading = questions.reading() if questions.several else questions.only()
    job = FitJob(labels, reading, out, method, chosen, gold, seed, output_format.value)
    say_results(aggregate_files(job, questions, update, scheduler))
