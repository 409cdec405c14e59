"""The work behind ``predict``."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from crowdfit._columns.ids import match_ids
from crowdfit._columns.wording import count
from crowdfit._core.errors import InputError, naming_file, show_some
from crowdfit._core.files import staged_file
from crowdfit._core.notices import note
from crowdfit._features.image_files import IMAGE_COLUMN
from crowdfit._features.join import item_ids
from crowdfit._labels.annotations import as_annotations, read_log
from crowdfit._labels.base import Labels
from crowdfit._learn.learner import featurizer_of
from crowdfit._read.item_tables import read_features
from crowdfit._read.options import ReadOptions
from crowdfit._read.questions import Questions
from crowdfit._store.archive import load
from crowdfit._store.estimator import Tags, prediction_table, tags_of
from crowdfit._workflow.inputs import (
    join_features,
    model_path,
    read_as_fitted,
    read_labels,
    with_images,
)
from crowdfit._workflow.outputs import check_output_file
from crowdfit._workflow.question_folders import chosen_questions
from crowdfit._workflow.questions import each_question, stacked
from crowdfit._workflow.write import write_table


def predict(
    model_file: Path,
    out: Path,
    labels: Sequence[str],
    asked: Questions,
    features: Path | None,
    drop_unmatched: bool,
    images: Path | None = None,
) -> int:
    """Write the predictions of a model, or of a folder of several, and count their items."""
    if features is None and images is None and not labels:
        raise InputError("There is nothing to predict. Give --features, --images or --labels.")

    def predict_with(path: Path, reading: ReadOptions) -> pl.DataFrame:
        return _predictions(path, labels, reading, features, drop_unmatched, images)

    if fitted := chosen_questions(model_file, asked.names):
        files = {name: model_path(own.folder) for name, own in fitted.items()}
        check_output_file(out, [*files.values(), features, *labels])
        # A batch must name each question, or the labels of one would serve them all.
        every = replace(asked, names=(), every=True, kinds={n: o.kind for n, o in fitted.items()})
        readings = {name: every.reading(own.label, own.kind) for name, own in fitted.items()}
        done = each_question(
            list(files), lambda name: predict_with(files[name], readings[name])
        ).done
        result = next(iter(done.values())) if len(asked.names) == 1 else stacked(done)
    else:
        if asked.several:
            raise InputError(
                f"{model_file} holds the model of one question. For several, give the folder of a "
                "run with several questions."
            )
        model_file = model_path(model_file)
        check_output_file(out, [model_file, features, *labels])
        result = predict_with(model_file, asked.only())
    with staged_file(out) as scratch:
        write_table(result, scratch)
    return result["item"].n_unique() if "question" in result else len(result)


def _predictions(
    model_file: Path,
    labels: Sequence[str],
    reading: ReadOptions,
    features: Path | None,
    drop_unmatched: bool,
    images: Path | None,
) -> pl.DataFrame:
    model, source = load(model_file), features or images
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
        _note_newcomers(y, model)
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
    return pl.concat(parts, how="vertical_relaxed")


def _note_newcomers(y: Labels, model: Any) -> None:
    """Ids that are spelled another way would otherwise lose what was learned, without a sign."""
    new = y.annotators[match_ids(y.annotators, model.annotators_) < 0]
    if len(new) and not read_log(y).anonymous:
        note(
            f"The model does not know {len(new):,} of the batch's "
            f"{count(len(y.annotators), 'annotator')} ({show_some(new)}), and takes each to be "
            "typical of its crowd."
        )
