"""Finds the annotators that a plot was asked for."""

from collections.abc import Sequence

from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, show_some


def annotator_positions(wanted: Sequence[object], ids: Array) -> Array:
    """Where each of the ``wanted`` ids, or a lone one, lies in ``ids``."""
    names = object_array([wanted] if isinstance(wanted, str | int) else list(wanted))
    chosen = match_ids(names, ids)
    if not len(chosen) or (chosen < 0).any():
        raise InputError(
            f"annotators must name some of the model's annotators ({show_some(ids)}); "
            f"got {show_some(names[chosen < 0]) or 'none'}."
        )
    return chosen
