"""The work behind ``predict``."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import polars as pl

from crowdfit._columns.ids import match_ids
from crowdfit._core.errors import InputError, naming_file
from crowdfit._core.files import staged_file
from crowdfit._features.image_files import IMAGE_COLUMN
from crowdfit._features.join import item_ids
from crowdfit._labels.annotations import as_annotations
from crowdfit._learn.learner import featurizer_of
from crowdfit._read.item_tables import read_features
from crowdfit._read.options import ReadOptions
from crowdfit._store.archive import load
from crowdfit._store.estimator import Tags, prediction_table, tags_of
from crowdfit._workflow.inputs import join_features, read_as_fitted, read_labels, with_images
from crowdfit._workflow.outputs import check_output_file
from crowdfit._workflow.write import write_table


def predict(
    model_file: Path,
    out: Path,
    labels: Sequence[str],
    reading: ReadOptions,
    features: Path | None,
    drop_unmatched: bool,
    images: Path | None = None,
) -> int:
    """Write a saved model's predictions, and return how many there are."""
    source = features or images
    if source is None and not labels:
        raise InputError("There is nothing to predict. Give --features, --images or --labels.")
    model_file = model_file / "model.crowdfit" if model_file.is_dir() else model_file
    check_output_file(out, [model_file, features, *labels])
    model = load(model_file)
    table, parts = None, []
    featurizer = featurizer_of(model)
    if source is not None and not (tags_of(model) or Tags()).uses_features:
        raise InputError(
            f"{model_file} was fitted on labels alone and cannot use --features or --images. "
            "Give --labels, or make a classifier with crowdfit train."
        )
    if images is not None and not (featurizer and featurizer.image_column):
        raise InputError(f"{model_file} was not trained on images. Give --features.")
    if features is not None:
        as_text = featurizer.text_columns if featurizer else ()
        table = read_as_fitted(
            model,
            reading,
            lambda how: read_features(
                features, item=how.item, keep_text=as_text, encoding=how.encoding
            ),
        )
    y = read_as_fitted(model, reading, partial(read_labels, labels)).annotations if labels else None
    if images is not None and featurizer is not None:
        table = with_images(table, images, None if y is None else y.items, others=True)
        table = table.rename({IMAGE_COLUMN: str(featurizer.image_column)})
    if y is not None:
        joined = None
        if table is not None and source is not None:
            joined, y = join_features(table, source, as_annotations(y), drop_unmatched)
            table = table.filter(match_ids(item_ids(table), y.items) < 0)
        with naming_file(*labels, *filter(None, [source])):
            parts.append(prediction_table(model, joined, y))
    if table is not None and (len(table) or not parts):
        with naming_file(source):
            if table.is_empty():
                raise InputError("The table has no rows. Give one row of features for each item.")
            parts.append(prediction_table(model, table, None))
    result = pl.concat(parts, how="vertical_relaxed")
    with staged_file(out) as scratch:
        write_table(result, scratch)
    return len(result)
