"""The work behind ``demo``: scikit-learn's wine data, with simulated annotators."""

import filecmp
import os
from pathlib import Path

import polars as pl
from sklearn.datasets import load_wine

from crowdfit import simulate
from crowdfit._catalogue import AGGREGATE_METHODS, TRAIN_METHODS, make_estimator
from crowdfit._core.errors import InputError, has_extra
from crowdfit._core.files import files_in, move, scratch_folder
from crowdfit._core.notices import collecting_warnings, note
from crowdfit._labels.annotations import Annotations
from crowdfit._workflow.outputs import OutputFolder
from crowdfit._workflow.results import Results, result_names, write_results
from crowdfit._workflow.write import write_table

_SEED = 0


def run_demo(out: Path) -> tuple[dict[str, float], Results]:
    """Write the data and a learner's results, and return each method's accuracy too."""
    method, title = "rcdnn", "RCDNN"
    if not has_extra("torch"):
        method, title = "lkaar-lr", "LKAAR"
        note(
            "RCDNN was left out, as it needs torch; LKAAR, one of its baselines, stands in. "
            'For RCDNN, run this in a clone of crowdfit: pip install ".[torch]"'
        )
    folder = OutputFolder(out).check(result_names("csv"))
    y, features, gold = write_demo_data(out)
    vote = make_estimator(AGGREGATE_METHODS, "majority").fit(y)
    channel = make_estimator(AGGREGATE_METHODS, "dawid-skene", seed=_SEED).fit(y)
    with collecting_warnings() as warnings:
        learner = make_estimator(TRAIN_METHODS, method, seed=_SEED).fit(features, y)
        run = {"method": method, "seed": _SEED, "output_format": "csv", "simulated": True}
        results = write_results(folder, learner, y, features, run | {"warnings": warnings})
    models = {
        "Majority vote": vote,
        "Noisy-channel EM (labels alone)": channel,
        f"{title} (labels and features)": learner,
    }
    truth = gold["label"].to_numpy()
    return {name: (model.labels_ == truth).mean() for name, model in models.items()}, results


def write_demo_data(out: Path) -> tuple[Annotations, pl.DataFrame, pl.DataFrame]:
    """Write labels.csv, features.csv and gold.csv, and return the same three."""
    wine = load_wine()
    truth = wine.target_names[wine.target]
    regions = simulate.clusters(wine.data, random_state=_SEED)
    y = simulate.biased_coin(truth, regions, random_state=_SEED)
    features = pl.DataFrame(wine.data, schema=wine.feature_names).insert_column(
        0, pl.Series("item", y.items)
    )
    gold = pl.DataFrame({"item": y.items, "label": truth})
    with scratch_folder(out) as scratch:
        for name, table in (("labels", y.to_frame()), ("features", features), ("gold", gold)):
            new, old = scratch / f"{name}.csv", out / f"{name}.csv"
            write_table(table, new)
            # These are names that users give their own data.
            if os.path.lexists(old) and not (old.is_file() and filecmp.cmp(old, new, False)):
                raise InputError(f"The demo would overwrite {old}. Choose another --out folder.")
        for name in files_in(scratch):
            if not (out / name).exists():
                move(scratch / name, out / name)
    return y, features, gold
