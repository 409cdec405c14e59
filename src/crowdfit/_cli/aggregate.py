"""``crowdfit aggregate``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._catalogue import AGGREGATE_METHODS
from crowdfit._cli import options
from crowdfit._cli.terminal import say_questions, say_results
from crowdfit._core.errors import InputError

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
    from crowdfit._workflow import fit

    chosen = options.parse_settings(settings)
    reading = questions.reading() if questions.several else questions.only()
    job = fit.FitJob(labels, reading, out, method, chosen, gold, seed, output_format.value)
    if questions.several:
        from crowdfit._workflow.fit_questions import fit_questions

        if update is not None or scheduler is not None:
            raise InputError(
                f"{'--update' if update else '--scheduler'} takes one question at a time. Name it "
                "with one --label, and give it an --out folder of its own."
            )
        say_questions(fit_questions(job, questions, fit.aggregate))
    elif scheduler is None:
        say_results(fit.aggregate(job, update))
    elif update is None:
        from crowdfit._workflow.cluster import aggregate_with_dask

        say_results(aggregate_with_dask(job, scheduler))
    else:
        raise InputError("--update does not run on a cluster. Leave out --scheduler.")
