"""Numeric labels: a label is a number, and is its own value."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdfit._columns.cells import as_values, class_keys, unwrapped
from crowdfit._columns.ids import class_key, id_texts
from crowdfit._columns.measured import is_marker, label_numbers
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.scales.base import LabelError, Scale, declare_missing
from crowdfit._read.options import ReadOptions

# Differences and squares of numbers up to this size do not overflow.
LARGEST = 1e150
_CODES = (-9999, -999, -99, -9, -1, 99, 999, 9999, 99999, 999999, 999999999)


@dataclass(frozen=True)
class Numeric(Scale):
    kind = "numeric"
    blank = np.nan

    @classmethod
    def parse(
        cls, labels: Array, counts: Array, options: ReadOptions, log: ReadLog
    ) -> tuple[Self, Array]:
        if options.classes is not None:
            raise InputError(
                f"Numbers have no classes. Leave out {option('classes')} or, for grades in an "
                f"order, use {option('kind', 'ordinal')}."
            )
        markers, keys = object_array(as_values(options.missing)), class_keys(options.missing)
        if keys and labels.dtype.kind not in "biuf":
            # Markers are blanked first, so that they have no say in how numbers are spelled.
            labels = object_array(["" if class_key(own) in keys else own for own in labels])
        values, words = _numbers(labels)
        if len(words):
            raise LabelError(
                int(words[0]),
                f"{_fault(labels[words])} Correct it or, if it means no vote, declare it with "
                f"{option('missing')}.",
            )
        if len(markers):
            values = np.where(np.isin(values, label_numbers(markers)), np.nan, values)
        log.drop("missing-value marker", counts[np.isnan(values)].sum())
        if (
            labels.dtype == object
            and id_texts(labels[~np.isnan(values)][:1]).str.contains("%").any()
        ):
            log.note("Percentages were read as fractions, so 45% is 0.45.")
        _warn_of_codes(values)
        return cls(), values

    def parse_gold(self, labels: Array) -> tuple[Self, Array]:
        values, words = _numbers(labels)
        if len(words):
            raise LabelError(int(words[0]), f"{_fault(labels[words])} Correct it, or empty it.")
        if np.isnan(values).all():
            raise InputError("No gold label is a number. Give at least one item its true value.")
        return self, values

    def known(self, values: Array) -> Array:
        return ~np.isnan(values)

    def labels(self, values: Array) -> Array:
        return values

    def check_fittable(self) -> None:
        """Any numbers can be averaged."""

    def __str__(self) -> str:
        return "numbers"


def _numbers(labels: Array) -> tuple[Array, Array]:
    """Each label's value, NaN for a marker; and the positions of those that are neither."""
    if labels.dtype == object and id_texts(labels).str.starts_with("[").any():
        labels = object_array([unwrapped(label) for label in labels.tolist()])
    values = label_numbers(labels)
    faulty = np.abs(values) > LARGEST
    if labels.dtype.kind not in "biuf":
        unread = np.flatnonzero(np.isnan(values))
        faulty[unread] = ~is_marker(id_texts(labels[unread]))
    return values, np.flatnonzero(faulty)


def _fault(words: Array) -> str:
    if np.abs(label_numbers(words[:1]))[0] > LARGEST:
        return f"The label {show_some(words[:1])} is past the limit of {LARGEST:g}."
    others = f" Nor {'is' if len(words) == 2 else 'are'} {show_some(words[1:], 3)}."
    return f"The label {show_some(words[:1])} is not a number.{others if len(words) > 1 else ''}"


def _warn_of_codes(values: Array) -> None:
    """Warn of a number such as -999 that lies far beyond all the others."""
    for end in {np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)}:
        rest = values[np.abs(values - end) > 0] if end in _CODES else values[:0]
        if len(rest) < 2:
            continue
        low, high = rest.min(), rest.max()
        lone_negative = end < 0 <= low and high >= 4
        if lone_negative or (end != -1 and max(low - end, end - high) > 2 * (high - low) > 0):
            warn(
                f"{end:.0f} was read as a number, but the other labels run from {low:g} to "
                f"{high:g}. If it means no vote, {declare_missing(f'{end:.0f}')}."
            )
