"""Multi-label answers as arrays, and in the classes of a fitted model."""

from dataclasses import replace

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._labels.annotations import Annotations, rebuild, votes_of
from crowdfit._labels.fitting import class_positions
from crowdfit._labels.scales.sets import ClassSets


def set_scale(y: Annotations) -> ClassSets:
    """The table of the sets of classes that the values of ``y`` stand for."""
    if not isinstance(scale := votes_of(y).scale, ClassSets):
        raise InputError(f"This needs multi-label answers, and these are {y.kind}.")
    return scale


def in_set_classes(y: Annotations, classes: Array) -> Annotations:
    """Express ``y`` in a fitted model's classes."""
    scale, votes = set_scale(y), votes_of(y)
    if scale.classes.tolist() == classes.tolist():
        return y
    gold = np.zeros(0, int) if votes.gold_values is None else votes.gold_values
    used = scale.members[np.union1d(votes.values, gold[gold >= 0])].any(axis=0)
    positions = class_positions(scale.classes, used, classes)
    members = np.zeros((len(scale.members), len(classes)), dtype=bool)
    for old in np.flatnonzero(used):
        members[:, positions[old]] |= scale.members[:, old]
    moved, codes = ClassSets.of(classes, members)
    return rebuild(
        y,
        scale=replace(moved, none=scale.none),
        values=codes[votes.values],
        gold_values=None if votes.gold_values is None else np.append(codes, -1)[gold],
    )
