"""``crowdfit train``."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._catalogue import KINDS, TRAIN_METHODS
from crowdfit._cli import options
from crowdfit._cli.terminal import say_results

if TYPE_CHECKING:
    from crowdfit._read.questions import Questions
    from crowdfit._workflow.inputs import FeatureOptions


def train(
    labels: options.Labels,
    out: options.OutFolder,
    questions: "Questions",
    features: "FeatureOptions",
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help=f"One of {', '.join(TRAIN_METHODS)}. "
            f"For numbers: {', '.join(KINDS['numeric'].train_methods)}.",
        ),
    ] = "auto",
    settings: options.Settings = None,
    gold: options.Gold = None,
    seed: options.Seed = 0,
    output_format: options.OutputFormat = options.TableFormat.csv,
) -> None:
    """Train a classifier or regressor straight from crowd labels, and learn whom to trust."""
    from crowdfit._workflow.dispatch import train_files
    from crowdfit._workflow.fit import FitJob

    chosen = options.parse_settings(settings)
    reading = questions.reading() if questions.several else questions.only()
    job = FitJob(labels, reading, out, method, chosen, gold, seed, output_format.value)
    say_results(train_files(job, questions, features))
