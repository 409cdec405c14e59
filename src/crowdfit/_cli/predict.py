"""``crowdfit predict``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from crowdfit._cli import options
from crowdfit._cli.terminal import say
from crowdfit._core.errors import InputError, naming_file
from crowdfit._core.files import staged_file

if TYPE_CHECKING:
    import polars as pl

    from crowdfit._labels.annotations import Annotations


def predict(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A model.crowdfit file.")],
    out: Annotated[Path, Option(metavar="FILE", help="The table to write: .csv or .parquet.")],
    features: Annotated[
        Path | None, Option(metavar="FILE", help="Features of new items, with an item column.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A new batch of labels, perhaps from new annotators."),
    ] = None,
    drop_unmatched: options.DropUnmatched = False,
    item: options.Item = None,
    annotator: options.Annotator = None,
    label: options.Label = None,
    classes: options.Classes = None,
    input_format: options.InputFormat = None,
    repeats: options.Repeats = None,
    missing: options.Missing = None,
    multi_label: options.MultiLabel = options.MultiLabelRule.error,
) -> None:
    """Apply a saved model to new items, to a new batch of labels, or to both."""
    import polars as pl

    from crowdfit._columns.ids import match_ids
    from crowdfit._learn.base import featurizer_of
    from crowdfit._read.item_tables import read_features
    from crowdfit._store.archive import load
    from crowdfit._workflow.inputs import check_output, join_features, read_labels
    from crowdfit._workflow.write import write_table

    if features is None and not labels:
        raise InputError("There is nothing to predict. Give --features, --labels or both.")
    check_output(out, [model_file, features, *(labels or [])], folder=False)
    model = load(model_file / "model.crowdfit" if model_file.is_dir() else model_file)
    if features is not None and not hasattr(model, "predict_consensus"):
        raise InputError(
            f"{model_file} was fitted on labels alone and cannot use --features. "
            "Give --labels, or make a classifier with crowdfit train."
        )
    reading = options.reading_options(
        item, annotator, label, classes, input_format, repeats, missing, multi_label
    )
    table, parts = None, []
    if features is not None:
        featurizer = featurizer_of(model)
        as_text = featurizer.text_columns if featurizer else ()
        table = read_features(features, item=item, keep_text=as_text)
    if labels:
        y, joined = read_labels(labels, reading).annotations, None
        if table is not None and features is not None:
            joined, y = join_features(table, features, y, drop_unmatched)
            table = table.filter(match_ids(table["item"].to_numpy(), y.items) < 0)
        with naming_file(*labels, *filter(None, [features])):
            parts.append(_from_labels(model, y, joined))
    if table is not None and (len(table) or not parts):
        with naming_file(features):
            parts.append(_from_features(model, table))
    result = pl.concat(parts, how="vertical_relaxed")
    with staged_file(out) as scratch:
        write_table(result, scratch)
    say(f"Wrote predictions for {len(result):,} items to {out}.")


def _from_labels(model: Any, y: "Annotations", features: "pl.DataFrame | None") -> "pl.DataFrame":
    from crowdfit._labels.consensus import consensus_table
    from crowdfit._labels.fitting import has_evidence

    is_classifier = hasattr(model, "predict_consensus")
    proba = model.predict_consensus(features, y) if is_classifier else model.predict_proba(y)
    labelled = has_evidence(y) if features is None else None
    return consensus_table(y.items, model.classes_, proba, y.labels_per_item(), labelled)


def _from_features(model: Any, features: "pl.DataFrame") -> "pl.DataFrame":
    import numpy as np

    from crowdfit._labels.consensus import consensus_table

    if features.is_empty():
        raise InputError("The table has no rows. Give one row of features for each item.")
    proba, votes = model.predict_proba(features), np.zeros(len(features), dtype=np.int64)
    return consensus_table(features["item"].to_numpy(), model.classes_, proba, votes)
