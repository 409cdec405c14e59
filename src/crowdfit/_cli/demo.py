"""``crowdfit demo``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crowdfit._cli.terminal import say, say_results, say_table


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the data and results.")] = Path(
        "crowdfit-demo"
    ),
) -> None:
    """Try crowdfit offline, on scikit-learn's wine data with simulated annotators."""
    from crowdfit._workflow.demo import run_demo

    accuracies, results = run_demo(out)
    n_items, n_annotators = results.summary["items"], results.summary["annotators"]
    say(f"{n_items} wines from scikit-learn, labelled by {n_annotators} simulated annotators.")
    say("Each is reliable on some kinds of wine and not on others. No method sees a true label.")
    say()
    say_table(["Consensus by", "Accuracy"], [(k, f"{v:.1%}") for k, v in accuracies.items()])
    say()
    say_results(results)
    say(f"To try a command yourself: crowdfit aggregate {out / 'labels.csv'} --out results")
