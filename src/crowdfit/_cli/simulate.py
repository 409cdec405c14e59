"""``crowdfit simulate``."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crowdfit._cli import options
from crowdfit._cli.terminal import say
from crowdfit._core.errors import InputError

_SCHEME = "The scheme"
_ANY_SCHEME = "With any scheme"


class Scheme(StrEnum):
    confusion = "confusion"
    non_homogeneous = "non-homogeneous"
    biased_coin = "biased-coin"


# The flags that each scheme takes. The first scheme that takes all those given is the default.
_FLAGS = {
    Scheme.confusion: {"annotators", "accuracy", "confusion"},
    Scheme.biased_coin: {"errors", "unscaled"},
    Scheme.non_homogeneous: {"annotators", "error", "unscaled"},
}


def simulate(
    table: Annotated[
        Path, Argument(help="A row for each item: its true label, and any features and ids.")
    ],
    out: Annotated[
        Path,
        Option(metavar="DIR", help="The folder to write; or a .csv or .parquet for labels alone."),
    ],
    scheme: Annotated[
        Scheme | None,
        Option(
            help="By default confusion, or the one that the flags imply.", rich_help_panel=_SCHEME
        ),
    ] = None,
    annotators: Annotated[
        int | None,
        Option(min=1, metavar="N", help="How many; 5 by default.", rich_help_panel=_SCHEME),
    ] = None,
    accuracy: Annotated[
        str | None,
        Option(
            metavar="A,B,...",
            help="confusion: each annotator's accuracy or, with --annotators, the range to spread "
            "them over. By default 0.6 to 0.9.",
            rich_help_panel=_SCHEME,
        ),
    ] = None,
    confusion: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="confusion: each annotator's (true class, given label) matrix, one under another.",
            rich_help_panel=_SCHEME,
        ),
    ] = None,
    error: Annotated[
        float | None,
        Option(
            metavar="CHANCE",
            help="non-homogeneous: the error outside an annotator's own cluster; 0.35 by default.",
            rich_help_panel=_SCHEME,
        ),
    ] = None,
    errors: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="biased-coin: a (cluster, annotator) matrix of errors; the paper's by default.",
            rich_help_panel=_SCHEME,
        ),
    ] = None,
    unscaled: Annotated[
        bool,
        Option("--unscaled", help="Cluster the features as they are.", rich_help_panel=_SCHEME),
    ] = False,
    labels_per_item: Annotated[
        int | None,
        Option(min=1, metavar="N", help="By default, everyone.", rich_help_panel=_ANY_SCHEME),
    ] = None,
    tail: Annotated[
        float,
        Option(
            metavar="POWER",
            help="With --labels-per-item: 0 shares the work evenly, and 1 gives a long tail.",
            rich_help_panel=_ANY_SCHEME,
        ),
    ] = 0.0,
    spammers: Annotated[
        int,
        Option(min=0, metavar="N", help="Add some who guess.", rich_help_panel=_ANY_SCHEME),
    ] = 0,
    malicious: Annotated[
        int,
        Option(min=0, metavar="N", help="Add some who mislead.", rich_help_panel=_ANY_SCHEME),
    ] = 0,
    malicious_error: Annotated[
        float,
        Option(min=0, max=1, metavar="CHANCE", help="Their error.", rich_help_panel=_ANY_SCHEME),
    ] = 0.6,
    item: Annotated[
        str | None, Option(metavar="COLUMN", help="The ids. Without any, rows count from 0.")
    ] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The true labels.")] = None,
    seed: options.Seed = 0,
) -> None:
    """Make simulated crowd labels from a table of true labels."""
    flags = {
        "annotators": annotators,
        "accuracy": accuracy,
        "confusion": confusion,
        "error": error,
        "errors": errors,
        "unscaled": unscaled or None,
    }
    given = {name for name, value in flags.items() if value is not None}
    scheme = scheme or max(_FLAGS, key=lambda candidate: len(given & _FLAGS[candidate]))
    if stray := sorted(given - _FLAGS[scheme]):
        raise InputError(
            f"--{stray[0]} does not apply to the {scheme} scheme, which takes "
            f"--{', --'.join(sorted(_FLAGS[scheme]))}."
        )
    if confusion is not None and len(given) > 1:
        raise InputError("--confusion describes every annotator. Drop --annotators and --accuracy.")

    from crowdfit._workflow.simulation import Simulation, run_simulation

    simulation = Simulation(
        scheme=scheme.value,
        annotators=annotators,
        accuracy=accuracy,
        confusion=confusion,
        error=error,
        errors=errors,
        unscaled=unscaled,
        labels_per_item=labels_per_item,
        tail=tail,
        spammers=spammers,
        malicious=malicious,
        malicious_error=malicious_error,
        seed=seed,
    )
    y, right, written = run_simulation(simulation, table, out, item, label)
    say(
        f"Simulated {y.n_labels:,} labels on {len(y):,} items from {len(y.annotators):,} "
        f"annotators ({scheme}); {right:.0%} of them are right."
    )
    say(f"Wrote {written}.")
