"""Reads what a command was given, and tells the user how it was understood."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl

from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.errors import (
    FeatureError,
    InputError,
    naming_file,
    option,
    require_extra,
    show_some,
)
from crowdfit._core.files import PathLike
from crowdfit._core.notices import note, warn
from crowdfit._core.progress import progress
from crowdfit._core.read_log import ReadLog, describe_columns
from crowdfit._features.image_files import IMAGE_COLUMN, image_table
from crowdfit._features.join import align_features, feature_rows, item_ids
from crowdfit._labels.annotations import Annotations, as_annotations, read_log, rebuild
from crowdfit._labels.base import AnyLabels, Labels
from crowdfit._labels.fitting import count_gold, has_evidence
from crowdfit._labels.from_files import LabelFiles, reader_of
from crowdfit._read.item_tables import read_features
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import find_name

if TYPE_CHECKING:
    from crowdfit._store.estimator import Estimator

Read = TypeVar("Read")
_MEANING = ("missing", "repeats", "multi_label", "none")


@dataclass(frozen=True)
class FeatureOptions:
    """Where the features come from, and which labels to keep with them."""

    path: Path | None = None
    text: str | None = None
    embed: str | None = None
    min_share: float | None = None
    drop_unmatched: bool = False
    images: Path | None = None

    @property
    def given(self) -> bool:
        return any(source is not None for source in (self.path, self.text, self.images))

    @property
    def image(self) -> str | None:
        """The column that holds the paths of the images."""
        return None if self.images is None else IMAGE_COLUMN

    def check_extras(self) -> None:
        """Refuse at once if the encoder's libraries are not installed."""
        if self.images is not None:
            require_extra("image", "--images")
        elif self.embed is not None:
            require_extra("text", "--embed")

    def fit(self, model: Any, table: pl.DataFrame | None, y: Labels, labels_path: str) -> Any:
        """Fit a learner, naming the features' file in any fault of theirs."""
        with naming_file(self.path or self.images or labels_path, fault=FeatureError):
            return model.fit(table, y, text=self.text, embed=self.embed, image=self.image)


def read_labels(paths: Sequence[str], reading: ReadOptions) -> LabelFiles:
    """Read crowd labels, and print the notes on them."""
    with progress("Reading labels"):
        files = reader_of(reading.kind).files(paths, reading)
    read_log(files.annotations).options = reading.chosen()
    note_log(read_log(files.annotations))
    return files


def model_path(path: Path) -> Path:
    """The model file that the user means: a folder of results stands for the one inside it."""
    return path / "model.crowdfit" if path.is_dir() else path


def read_as_fitted(
    model: "Estimator", reading: ReadOptions, read: Callable[[ReadOptions], Read]
) -> Read:
    """Read a new file with the options of the model's fit, except those given now.

    A file that is laid out another way is read with only the options on what labels mean.
    """
    # Estimators bring scikit-learn, which the commands that fit nothing do without.
    from crowdfit._store.estimator import fitted_grades, fitted_kind, fitted_reading

    kind = fitted_kind(model)
    given: dict[str, Any] = {"kind": kind} | reading.chosen()
    if given["kind"] != kind:
        raise InputError(
            f"The model was fitted to {kind} labels, and cannot take them as {reading.kind}. Leave "
            "out --kind, or fit a new model."
        )
    given["classes"] = fitted_grades(model) or reading.classes
    known = {field.name for field in fields(reading)} - given.keys()
    fitted = {name: value for name, value in fitted_reading(model).items() if name in known}
    meaning = {name: value for name, value in fitted.items() if name in _MEANING}
    if fitted != meaning:
        with suppress(InputError):
            return _read_with(fitted, replace(reading, **given), read)
    return _read_with(meaning, replace(reading, **given), read)


def _read_with(
    fitted: dict[str, Any], given: ReadOptions, read: Callable[[ReadOptions], Read]
) -> Read:
    result = read(replace(given, **fitted))
    if fitted:
        note(f"Read with the model's own {', '.join(map(option, fitted))}.")
    return result


def note_log(log: ReadLog) -> None:
    """Print how the input was understood, and what was dropped."""
    for message in dict.fromkeys([*log.notes, *map(describe_columns, log.columns)]):
        note(message)
    if log.dropped:
        reasons = ", ".join(f"{reason} ({rows:,})" for reason, rows in log.dropped.items())
        note(f"Rows dropped: {reasons}.")


def read_gold_file(path: Path, reading: ReadOptions) -> pl.DataFrame:
    """Read gold under the reading flags that bear on it."""
    return reader_of(reading.kind).gold(path, reading)


def add_gold(y: AnyLabels, path: Path | None, reading: ReadOptions) -> AnyLabels:
    """Attach the gold file, if there is one, and say how much of it matched."""
    if path is None:
        if count_gold(y):
            note(f"The labels carry gold for {count_gold(y):,} of their items.")
        return y
    gold = read_gold_file(path, reading)
    with naming_file(path):
        matched = y.with_gold(None).with_gold(gold)
    note(f"{count_gold(matched):,} of the {len(gold):,} gold labels in {path} matched an item.")
    return y.with_gold(gold) if count_gold(y) else matched


def read_training_data(
    labels: Sequence[str], reading: ReadOptions, features: FeatureOptions
) -> tuple[pl.DataFrame | None, Annotations]:
    """Labels, and features that follow their items: from a file, or the labels' own ``text``."""
    table, y = read_unjoined(labels, reading, features)
    if table is None:
        return None, y
    source = features.images or features.path or labels[0]
    return join_features(table, source, y, features.drop_unmatched)


def read_unjoined(
    labels: Sequence[str],
    reading: ReadOptions,
    features: FeatureOptions,
    *,
    other_images: bool = False,
) -> tuple[pl.DataFrame | None, Annotations]:
    """As ``read_training_data``, but with every row of the features, in their own order."""
    path, text = features.path, features.text
    files = read_labels(labels, replace(reading, with_item_data=path is None and text is not None))
    y = as_annotations(files.annotations)
    if features.min_share is not None:
        y = y.with_min_share(features.min_share)
    if path is not None:
        table = read_features(
            path, item=reading.item, keep_text=(text,) if text else (), encoding=reading.encoding
        )
    elif text is not None:
        table = _item_text(files.item_data, text, labels[0])
    else:
        table = None
    if features.images is not None:
        table = with_images(table, features.images, y.items, others=other_images)
    return table, y


def with_images(
    table: pl.DataFrame | None, folder: Path, items: Array | None, *, others: bool
) -> pl.DataFrame:
    """The paths of the images, beside the rows of a table of features if there is one."""
    if table is None:
        images = image_table(folder, items, others=others)
    else:
        found = image_table(folder, item_ids(table), others=False)
        rows = table[match_ids(item_ids(found), item_ids(table))]
        images = rows.with_columns(found[IMAGE_COLUMN])
        if others and len(images) < len(table):
            warn(f"{len(table) - len(images):,} rows of the features have no image in {folder}.")
    if images.is_empty():
        raise InputError(
            f"{folder} has no image for any item. An item's id must be a file's name, its stem or "
            "its path in the folder."
        )
    return images


def _item_text(item_data: pl.DataFrame | None, text: str, path: str) -> pl.DataFrame:
    fields = [] if item_data is None else item_data.columns[1:]
    if item_data is None or (name := find_name(fields, text)) is None:
        raise InputError(
            f"{path} has no item field {text!r} (it has {show_some(fields, 20) or 'none'}). "
            "Correct --text, or give the text in a table with --features."
        )
    return item_data.select("item", item_data[name].alias(text))


def join_features(
    features: pl.DataFrame, path: PathLike, y: Annotations, drop_unmatched: bool
) -> tuple[pl.DataFrame, Annotations]:
    """The rows of ``features`` for the items of ``y``, and ``y`` less any items left out."""
    with naming_file(path):
        unmatched = feature_rows(features, y.items) < 0
        # An item with neither votes nor features has nothing to lose.
        left_out = unmatched if drop_unmatched else unmatched & ~has_evidence(y)
        if left_out.any() and not left_out.all():
            warn(
                f"{left_out.sum():,} of the items have no features and were left out: "
                f"{show_some(y.items[left_out])}."
            )
            log = deepcopy(read_log(y))
            log.drop("item has no features", y.labels_per_item()[left_out].sum())
            y = rebuild(y[~left_out], log)
        return align_features(features, y), y
