"""The saved models that every later release must open. Run this file to add missing ones."""

from pathlib import Path

import numpy as np
import polars as pl

import crowdfit
from crowdfit._catalogue import AGGREGATE_METHODS, TRAIN_METHODS, make_estimator
from crowdfit._learn.tuning import Tuning
from crowdfit._store.archive import FORMAT_VERSION

FOLDER = Path(__file__).parents[1] / "fixtures" / "models"
METHODS = {
    **{f"aggregate-{name}": (AGGREGATE_METHODS, name) for name in AGGREGATE_METHODS},
    **{f"train-{name}": (TRAIN_METHODS, name) for name in TRAIN_METHODS},
}
NAMES = [*METHODS, "em-classifier", "text-dense", "text-sparse", "auto-network", "auto-linear"]
NAMES += ["auto-ordinal"]
# Narrow networks keep the files small.
SETTINGS = {"train-annot-mix": {"width": 8, "n_init": 1}, "train-crowd-layer": {"width": 8}}


def inputs():
    """Simulated labels and made-up features, kept as files so that no generator can change them."""
    return crowdfit.read_annotations(FOLDER / "labels.csv"), pl.read_csv(FOLDER / "features.csv")


def predictions(model):
    """Everything that a model says of its own items, and of a batch with a new annotator."""
    y, features = inputs()
    batch = y[:6].to_frame().with_columns(pl.col("annotator").replace("ann-0", "newcomer"))
    batch = crowdfit.Annotations.from_frame(batch)
    said = {"consensus": model.proba_, "confusion": model.confusion_}
    if not hasattr(model, "predict_reliability"):
        return said | {"batch": model.predict_proba(batch)}
    return said | {
        "batch": model.predict_consensus(features, batch),
        "proba": model.predict_proba(features),
        "reliability": model.predict_reliability(features),
    }


def fit(name):
    y, features = inputs()
    if name == "auto-ordinal":
        grades = crowdfit.Annotations.from_frame(y.to_frame(), kind="ordinal", classes=y.classes)
        return crowdfit.AutoAggregator().fit(grades)
    if name.startswith("text"):
        model = crowdfit.MALFC() if name == "text-dense" else crowdfit.EMClassifier(random_state=0)
        return model.fit(features, y, text="words")
    # These parts of the default classifier would otherwise need far more items.
    if name == "auto-network":
        model = crowdfit.AutoClassifier(random_state=0)
        model._tuning = Tuning(min_network_items=0, min_mapped_labels=10)
        return model.fit(features.drop("words"), y)
    if name == "auto-linear":
        model = crowdfit.AutoClassifier(random_state=0)
        model._tuning = Tuning(max_dense_columns=0)
        return model.fit(features, y, text="words")
    if name == "em-classifier":
        return crowdfit.EMClassifier(random_state=0).fit(features.drop("words"), y)
    model = make_estimator(*METHODS[name], SETTINGS.get(name), seed=0)
    return model.fit(y) if name.startswith("aggregate") else model.fit(features.drop("words"), y)


if __name__ == "__main__":
    from model_cases import write_missing

    for name in NAMES:
        path = FOLDER / f"v{FORMAT_VERSION}" / f"{name}.crowdfit"
        if not path.exists():
            model = fit(name)
            model.save(path)
            np.savez_compressed(path.with_suffix(".npz"), **predictions(model))
    write_missing(FOLDER / f"v{FORMAT_VERSION}")
