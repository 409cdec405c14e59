"""Cohen's kappa for pairs of annotators, each on the items that both labelled."""

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import busiest_annotators
from crowdfit._metrics.pairs import count_pairs

_MOST_LABELS = 2_000_000
_WHY_UNDEFINED = "both gave one and the same class throughout"


def pairwise_kappa(
    y: Annotations, max_annotators: int | None, min_items: int, rng: np.random.Generator
) -> pl.DataFrame:
    """One row for each pair among the busiest annotators, the highest kappa first."""
    if y.n_labels > _MOST_LABELS:
        y = y[np.flatnonzero(rng.random(len(y)) < _MOST_LABELS / y.n_labels)]
    n_annotators, n_classes = len(y.annotators), len(y.classes)
    items, annotators, labels = _last_votes_of_busiest(y, max_annotators)
    ones = np.ones(len(items))
    counts = count_pairs(items, annotators, labels, ones, (len(y), n_annotators, n_classes))
    # How often the row's annotator gave each label, on the items that the column's also labelled.
    places = (items, annotators * n_classes + labels)
    cells = sparse.csr_array((ones, places), (len(y), n_annotators * n_classes))
    usage = (cells.T @ counts.presence).tocoo()
    owner, label = np.divmod(usage.row.astype(np.int64), n_classes)
    mirrored = sparse.csr_array(
        (usage.data, (usage.col.astype(np.int64) * n_classes + label, owner)), usage.shape
    )
    products = mirrored.multiply(usage).tocoo()
    square = (n_annotators, n_annotators)
    by_chance = sparse.csr_array((products.data, (products.row // n_classes, products.col)), square)
    shared = counts.shared.tocoo()
    kept = (shared.row < shared.col) & (shared.data >= min_items)
    first, second, n_items = shared.row[kept], shared.col[kept], shared.data[kept]
    observed = _entries(counts.agreed, first, second) / n_items
    chance = _entries(by_chance, first, second) / n_items**2
    kappa = (observed - chance) / np.where(chance < 1, 1 - chance, np.nan)
    ids = id_series("annotator", y.annotators)
    pairs = pl.DataFrame(
        {
            "annotator": ids.gather(first),
            "other": ids.gather(second),
            "items": n_items.astype(np.int64),
            "agreement": observed,
            "kappa": pl.Series(kappa, nan_to_null=True),
        }
    ).with_columns(why=pl.when(pl.col("kappa").is_null()).then(pl.lit(_WHY_UNDEFINED)))
    return pairs.sort("kappa", "items", descending=True, nulls_last=True, maintain_order=True)


def _last_votes_of_busiest(y: Annotations, most: int | None) -> tuple[Array, Array, Array]:
    chosen = np.zeros(len(y.annotators), dtype=bool)
    chosen[busiest_annotators(y, most)] = True
    kept = chosen[y.annotator_codes]
    items, annotators = y.item_codes[kept], y.annotator_codes[kept].astype(np.int64)
    # An item's labels are sorted by annotator, so repeats are neighbours.
    last = np.diff(items * len(chosen) + annotators, append=-1) != 0
    return items[last], annotators[last], y.label_codes[kept][last]


def _entries(matrix: sparse.csr_array, rows: Array, columns: Array) -> Array:
    # SciPy answers an empty index with a sparse matrix.
    return matrix[rows, columns] if len(rows) else np.zeros(0)
