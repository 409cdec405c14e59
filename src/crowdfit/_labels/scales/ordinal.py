"""Ordinal labels: classes that are listed from the lowest grade to the highest."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdfit._columns.cells import class_keys
from crowdfit._columns.encode import encode
from crowdfit._columns.ids import class_key, id_text, match_classes
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.scales.base import Scale, declare_missing
from crowdfit._labels.scales.classes import clean_classes
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.scales.order import class_numbers
from crowdfit._read.options import ReadOptions

_STRAY_STEPS = 3.5


@dataclass(frozen=True)
class Ordinal(Nominal):
    kind = "ordinal"

    @classmethod
    def parse(
        cls, labels: Array, counts: Array, options: ReadOptions, log: ReadLog
    ) -> tuple[Self, Array]:
        if options.classes is None and options.column_order is not None:
            markers = class_keys(options.missing)
            grades = [grade for grade in options.column_order if class_key(grade) not in markers]
            options = replace(options, classes=grades)
        cleaned = clean_classes(labels, counts, options, log)
        if options.classes is None and len(cleaned.values) > 1:
            cleaned = cleaned.keep(_order_by_number(cleaned.values, log))
        return cls(cleaned.values), cleaned.codes

    def parse_gold(self, labels: Array) -> tuple[Self, Array]:
        positions = match_classes(labels, self.classes)
        if (positions >= 0).all():
            return self, positions.astype(np.int32)
        own, given = class_numbers(self.classes), _numbers_of(labels)
        if own is None or given is None or np.any(np.diff(own) < 0):
            raise InputError(
                f"The gold labels {show_some(labels[positions < 0])} have no place among the "
                f"grades {show_some(self.classes, 20)}. Spell them as the annotators did, or list "
                f"every grade in order with {option('classes')}."
            )
        if not np.isin(given, own).any():
            return super().parse_gold(labels)  # which refuses them
        numbers, firsts = np.unique(np.concatenate([own, given]), return_index=True)
        every = encode(object_array(self.classes.tolist() + labels.tolist())[firsts], sort=False)
        if (added := firsts >= len(own)).any():
            warn(
                f"Gold has grades that no annotator used: {show_some(every.values[added])}. They "
                "were added."
            )
        return replace(self, classes=every.values), np.searchsorted(numbers, given).astype(np.int32)

    def carry_over(self, values: Array, earlier: Scale) -> Array:
        if not isinstance(earlier, Nominal) or len(earlier.classes) == len(self.classes):
            return values
        return np.append(match_classes(earlier.classes, self.classes), -1).astype(np.int32)[values]

    def ranks(self) -> Array:
        return np.arange(len(self.classes))

    def __str__(self) -> str:
        return f"{len(self.classes):,} grades"


def grade_values(classes: Array) -> Array:
    """Each grade as a number: its own if those run one way, and otherwise its rank from 1."""
    numbers = class_numbers(classes)
    if numbers is not None and len(np.unique(np.sign(np.diff(numbers)))) <= 1:
        return numbers
    return np.arange(1.0, len(classes) + 1)


def _numbers_of(labels: Array) -> Array | None:
    """As ``class_numbers``, for labels among which one grade may be spelled in several ways."""
    keys = encode([class_key(label) for label in labels.tolist()])
    numbers = class_numbers(keys.values)
    return None if numbers is None else numbers[keys.codes]


def _warn_of_stray(grades: Array, numbers: Array) -> None:
    """Warn of a number far beyond a run of even steps, such as 9 for "don't know" after 1 to 5."""
    for end, rest in ((0, numbers[1:]), (-1, numbers[:-1])):
        steps, gap = np.diff(rest), np.abs(rest - numbers[end]).min()
        if len(steps) > 1 and np.allclose(steps, steps[0]) and gap > _STRAY_STEPS * steps[0]:
            stray = show_some(grades[[end]])
            warn(
                f"{stray} was read as a grade, but the others run from {rest[0]:g} to "
                f"{rest[-1]:g}. If it is a slip or means no vote, {declare_missing(stray)}; if "
                f"it is a grade, listing the grades with {option('classes')} ends this warning."
            )


def _order_by_number(classes: Array, log: ReadLog) -> Array:
    if (numbers := class_numbers(classes)) is None:
        words = [grade for grade in classes.tolist() if not any(map(str.isdigit, id_text(grade)))]
        stray = 0 < 2 * len(words) < len(classes)
        raise InputError(
            f"The order of the grades {show_some(classes, 12)} is not known, and the alphabet is "
            f"no guide. List them from the lowest to the highest with {option('classes')}."
            + f" If {show_some(words)} means no vote, declare it with {option('missing')}."
            * stray
        )
    order = np.argsort(numbers)
    _warn_of_stray(classes[order], numbers[order])
    if any(class_key(grade) != id_text(n) for grade, n in zip(classes, numbers, strict=True)):
        log.note(f"The grades were put in the order {show_some(classes[order], 12)}.")
    return order
