"""``crowdfit demo``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._catalogue import AGGREGATE_METHODS, TRAIN_METHODS, make_estimator
from crowdfit._cli.terminal import say, say_table
from crowdfit._core.errors import InputError, require_extra
from crowdfit._core.files import staged_folder

if TYPE_CHECKING:
    import polars as pl

    from crowdfit._labels.annotations import Annotations

_SEED = 0


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the data and results.")] = Path(
        "crowdfit-demo"
    ),
) -> None:
    """Try crowdfit offline, on scikit-learn's wine data with simulated annotators."""
    require_extra("torch", "crowdfit demo")
    from crowdfit._workflow.inputs import check_output
    from crowdfit._workflow.results import write_results

    check_output(out, folder=True)
    y, features, gold = write_demo_data(out)
    say(f"{len(y)} wines from scikit-learn, labelled by {len(y.annotators)} simulated annotators.")
    say("Each is reliable on some kinds of wine and not on others. No method sees a true label.")
    say()
    vote = make_estimator(AGGREGATE_METHODS, "majority").fit(y)
    channel = make_estimator(AGGREGATE_METHODS, "dawid-skene", seed=_SEED).fit(y)
    network = make_estimator(TRAIN_METHODS, "rcdnn", seed=_SEED).fit(features, y)
    models = {
        "Majority vote": vote,
        "Noisy-channel EM (labels alone)": channel,
        "RCDNN (labels and features)": network,
    }
    truth = gold["label"].to_numpy()
    rows = [(name, f"{(model.labels_ == truth).mean():.1%}") for name, model in models.items()]
    say_table(["Consensus by", "Accuracy"], rows)
    say()
    run = {"method": "rcdnn", "seed": _SEED, "output_format": "csv", "simulated": True}
    write_results(out, network, y, features, run)
    say(f"To try a command yourself: crowdfit aggregate {out / 'labels.csv'} --out results")


def write_demo_data(out: Path) -> tuple["Annotations", "pl.DataFrame", "pl.DataFrame"]:
    """Write labels.csv, features.csv and gold.csv, and return the same three."""
    import polars as pl
    from sklearn.datasets import load_wine

    from crowdfit import simulate
    from crowdfit._workflow.write import write_table

    wine = load_wine()
    truth = wine.target_names[wine.target]
    regions = simulate.clusters(wine.data, random_state=_SEED)
    y = simulate.biased_coin(truth, regions, random_state=_SEED)
    features = pl.DataFrame(wine.data, schema=wine.feature_names).insert_column(
        0, pl.Series("item", y.items)
    )
    gold = pl.DataFrame({"item": y.items, "label": truth})
    with staged_folder(out) as scratch:
        for name, table in (("labels", y.to_frame()), ("features", features), ("gold", gold)):
            new, old = scratch / f"{name}.csv", out / f"{name}.csv"
            write_table(table, new)
            # These are names that users give their own data.
            if old.is_file() and old.read_bytes() != new.read_bytes():
                raise InputError(f"The demo would overwrite {old}. Choose another --out folder.")
    return y, features, gold
