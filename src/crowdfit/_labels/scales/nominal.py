"""Nominal labels: a label is one of the classes, and its value is that class's position."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdfit._columns.encode import encode
from crowdfit._columns.ids import match_classes
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.scales.base import Scale
from crowdfit._labels.scales.classes import added_by_gold, clean_classes
from crowdfit._labels.scales.order import are_serial_names, class_numbers
from crowdfit._read.options import ReadOptions


@dataclass(frozen=True)
class Nominal(Scale):
    classes: Array
    # The order that the user or the column's type gave, if either did.
    stated_order: Array | None = None
    kind = "nominal"
    blank = -1

    def __post_init__(self) -> None:
        self.classes.flags.writeable = False

    @classmethod
    def parse(
        cls, labels: Array, counts: Array, options: ReadOptions, log: ReadLog
    ) -> tuple[Self, Array]:
        cleaned = clean_classes(labels, counts, options, log)
        stated = options.column_order if options.classes is None else cleaned.values
        return cls(cleaned.values, stated), cleaned.codes

    def parse_gold(self, labels: Array) -> tuple[Self, Array]:
        classes = self.classes
        if added := added_by_gold(labels, classes):
            classes = encode(object_array(classes.tolist() + added), sort=False).values
        return replace(self, classes=classes), match_classes(labels, classes).astype(np.int32)

    def ranks(self) -> Array | None:
        """Each class's rank from 0, if an order was stated or the classes carry numbers."""
        places = None if are_serial_names(self.classes) else class_numbers(self.classes)
        if self.stated_order is not None:
            stated = match_classes(self.classes, self.stated_order)
            places = stated if (stated >= 0).all() else places
        return None if places is None else np.argsort(np.argsort(places))

    def known(self, values: Array) -> Array:
        return values >= 0

    def labels(self, values: Array) -> Array:
        return self.classes[values]

    def check_fittable(self) -> None:
        if len(self.classes) < 2:
            raise InputError(
                f"Every label is {show_some(self.classes)}, and a fit needs at least two classes. "
                f"Check the label column ({option('label')}), or list the other classes with "
                f"{option('classes')}."
            )

    def __str__(self) -> str:
        return f"{len(self.classes):,} classes"
