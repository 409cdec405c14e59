"""Names near-copies in pairs, and gives each bloc of them one voice."""

from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array
from crowdfit._data.annotations import Annotations


class Copies(NamedTuple):
    pairs: pl.DataFrame
    voice: Array
    reasons: dict[int, str]


def find_copies(y: Annotations, proba: Array) -> Copies:
    return Copies(pl.DataFrame(), np.ones(len(y.annotators)), {})
