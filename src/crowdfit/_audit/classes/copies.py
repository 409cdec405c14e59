"""Names near-copies in pairs, and gives each bloc of them about one vote."""

from typing import NamedTuple

import polars as pl

from crowdfit._columns.ids import id_series
from crowdfit._columns.wording import count, percent, quote
from crowdfit._copies.search import NearCopy, redundancy_of
from crowdfit._copies.weights import annotator_weights
from crowdfit._core.arrays import Array
from crowdfit._em.remote import AnyPlace

_SCHEMA = {
    "annotator": pl.Int64,
    "other": pl.Int64,
    "items": pl.Int64,
    "agreement": pl.Float64,
    "expected": pl.Float64,
}


class Copies(NamedTuple):
    pairs: pl.DataFrame
    weights: Array  # (annotator,) 1 for an independent annotator, 1/n in a bloc of n exact copies
    reasons: dict[int, str]  # by position in ``annotators``


def describe_copies(y: AnyPlace, found: list[NearCopy]) -> Copies:
    """Both annotators of a pair are marked, since labels cannot show who follows whom."""
    reasons: dict[int, str] = {}
    for first, second, shared, observed, expected in found:
        for one, other in ((first, second), (second, first)):
            if one not in reasons:
                reasons[one] = (
                    f"matches {quote(y.annotators[other])} on {percent(observed)} of "
                    f"{count(shared, 'item')}; their accuracy explains {percent(expected)}"
                )
    ids, pairs = id_series("annotator", y.annotators), pl.DataFrame(found, _SCHEMA, orient="row")
    pairs = pairs.with_columns(**{end: ids.gather(pairs[end]) for end in ("annotator", "other")})
    return Copies(pairs, annotator_weights(redundancy_of(found, len(ids))), reasons)
