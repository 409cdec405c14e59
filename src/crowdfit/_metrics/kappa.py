"""Cohen's kappa for pairs of annotators, each on the items that both labelled."""

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations, votes_of
from crowdfit._labels.fitting import busiest_annotators
from crowdfit._metrics.coincidences import class_places, class_scale
from crowdfit._metrics.pairs import pair_tables

WHY_NO_KAPPA = "both gave one and the same class throughout"
_ROUNDING = 1e-12


def pairwise_kappa(y: Annotations, max_annotators: int | None, min_items: int) -> pl.DataFrame:
    """One row for each pair among the busiest annotators, the highest kappa first."""
    items, annotators, labels = last_votes(y, busiest_annotators(y, max_annotators))
    scale, shape = class_scale(y), (len(y), len(y.annotators))
    n_classes, ones = len(scale.classes) if scale else 1, np.ones(len(items))
    codes = labels if scale else np.zeros_like(items)
    voted, choices = pair_tables(items, annotators, codes, ones, (*shape, n_classes))
    shared = (voted.T @ voted).tocsr().sorted_indices().tocoo()
    kept = (shared.row < shared.col) & (shared.data >= min_items)
    first, second, n_items = shared.row[kept], shared.col[kept], shared.data[kept]

    def mean(sums: sparse.csr_array) -> Array:
        # SciPy answers an empty index with a sparse matrix.
        return sums.tocsr()[first, second] / n_items if len(first) else np.zeros(0)

    figures = {}
    if scale is not None:
        slots = (items, annotators * n_classes + labels)
        cells = sparse.csr_array((ones, slots), (len(y), shape[1] * n_classes))
        observed = mean(choices.T @ choices)
        chance = mean(_by_chance(cells, voted, n_classes)) / n_items
        kappa = (observed - chance) / np.where(chance < 1, 1 - chance, np.nan)
        figures = {"agreement": observed, "kappa": kappa}
    if y.kind != "nominal":
        places = labels if scale is None else class_places(scale)[labels]
        given = sparse.csr_array((places - places[:1], (items, annotators)), shape)
        totals, squares = given.T @ voted, given.power(2).T @ voted
        both = mean(squares + squares.T)
        expected = both - 2 * mean(totals) * mean(totals.T)
        expected[expected <= _ROUNDING * both] = np.nan
        figures["kappa_quadratic"] = 1 - (both - 2 * mean(given.T @ given)) / expected
    ids, main = id_series("annotator", y.annotators), list(figures)[-1]
    pairs = pl.DataFrame(
        {"annotator": ids.gather(first), "other": ids.gather(second), "items": n_items.astype(int)}
        | figures,
        nan_to_null=True,
    ).with_columns(why=pl.when(pl.col(main).is_null()).then(pl.lit(WHY_NO_KAPPA)))
    return pairs.sort(main, "items", descending=True, nulls_last=True, maintain_order=True)


def last_votes(y: Annotations, annotator_codes: Array) -> tuple[Array, Array, Array]:
    """The item, annotator and value of some annotators' labels, with the last of any repeats."""
    chosen = np.zeros(len(y.annotators), dtype=bool)
    chosen[annotator_codes] = True
    kept = chosen[y.annotator_codes]
    items, annotators = y.item_codes[kept], y.annotator_codes[kept].astype(np.int64)
    # An item's labels are sorted by annotator, so repeats are neighbours.
    last = np.diff(items * len(chosen) + annotators, append=-1) != 0
    return items[last], annotators[last], votes_of(y).values[kept][last]


def _by_chance(
    cells: sparse.csr_array, voted: sparse.csr_array, n_classes: int
) -> sparse.csr_array:
    """For each pair, the products of how often each gave a class, summed over the classes."""
    # How often the row's annotator gave each label, on the items that the column's also labelled.
    usage = (cells.T @ voted).tocoo()
    owner, label = np.divmod(usage.row.astype(np.int64), n_classes)
    mirrored = sparse.csr_array(
        (usage.data, (usage.col.astype(np.int64) * n_classes + label, owner)), usage.shape
    )
    products = mirrored.multiply(usage).tocoo()
    square = (voted.shape[1], voted.shape[1])
    return sparse.csr_array((products.data, (products.row // n_classes, products.col)), square)
