"""How far annotators agree, from the labels alone. A missing vote is never a category."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdfit._catalogue import kind_part
from crowdfit._columns.ids import id_series, id_text
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import option, show_some
from crowdfit._core.forks import check_not_forked
from crowdfit._core.notices import warn
from crowdfit._core.settings import Seed, check_choice, check_number, make_rng
from crowdfit._core.sharing import shared
from crowdfit._em.remote import AnyPlace, sample
from crowdfit._labels.annotations import Annotations, LabelsLike, as_annotations, votes_of
from crowdfit._labels.base import Labels
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.scales.order import looks_like_grades
from crowdfit._metrics.agreement_result import Agreement
from crowdfit._metrics.coefficients import Coefficients
from crowdfit._metrics.coincidences import (
    LEVELS,
    class_places,
    class_scale,
    sum_by_position,
    sum_coincidences,
)
from crowdfit._metrics.cross_table import compare_pair
from crowdfit._metrics.icc import intraclass_correlations
from crowdfit._metrics.kappa import last_votes, pairwise_kappa
from crowdfit._metrics.statistic import Statistic

# Cohen's kappas and the ICCs are not sums over items, so they take a sample beyond this.
MOST_PAIRED_LABELS = 2_000_000
_NEEDS_CLASSES = Statistic(None, why="the labels are numbers, and this figure needs classes")


def krippendorff_alpha(y: LabelsLike, level: str = "nominal") -> float | None:
    """Krippendorff's alpha.

    Parameters
    ----------
    y : Annotations, frame or array
    level : {"nominal", "ordinal", "interval"}, default="nominal"
        "ordinal" takes the order of the classes, and warns if that is not known. "interval" takes
        the numbers that the classes carry, or else equal steps. Numeric labels need "interval".

    Returns
    -------
    float or None
        None where alpha is undefined; :func:`agreement` then says why.

    Examples
    --------
    >>> round(krippendorff_alpha([["a", "a", None], ["b", "b", "b"], ["a", "b", "b"]]), 3)
    0.533
    """
    annotations = as_annotations(y)
    scale = class_scale(annotations)
    check_choice("level", level, LEVELS if scale else ["interval"])
    if scale and level != "nominal" and _is_guessed(scale):
        warn(guessed_order(scale.classes))
    return Coefficients(sum_by_position(annotations, 0)).alpha(level).value


def agreement(
    y: LabelsLike,
    *,
    max_annotators: int | None = 200,
    min_items: int = 5,
    random_state: Seed = 0,
    pair: Sequence[Hashable] | None = None,
) -> Agreement:
    """Measure agreement in the ways that suit the kind of label, each with a 95% interval.

    Parameters
    ----------
    y : Annotations, frame or array
        A frame or an array holds nominal labels. For another kind, build ``Annotations``.
    max_annotators : int or None, default=200
        Cohen's kappa is given for pairs among this many of the busiest annotators; None for all.
    min_items : int, default=5
        A pair must share this many items. Beyond two million labels, the pairs and the ICCs are
        from a sample of the items.
    random_state : int, Generator or None, default=0
        Seeds that sample, and the bootstrap over items.
    pair : two annotator ids, optional
        The pair to compare in full, with a cross-table. Two annotators alone are always compared.

    Returns
    -------
    Agreement

    Examples
    --------
    >>> from crowdfit import Annotations
    >>> rows = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    >>> round(agreement(Annotations.from_wide(rows, kind="ordinal")).icc["2,1"].value, 2)
    0.29
    """
    check_not_forked()
    check_number("max_annotators", max_annotators, 2, integer=True, also=[None])
    check_number("min_items", min_items, 1, integer=True)
    annotations = y if isinstance(y, Labels) else as_annotations(y)
    measure = kind_part(annotations.kind, "agreement")
    return measure(annotations, max_annotators, min_items, make_rng(random_state), pair)


def shared_agreement(y: Labels) -> Agreement:
    """``agreement`` with its defaults, which a command may have measured ahead of the audit."""
    return shared("agreement", partial(agreement, y), y)


def measure_agreement(
    labels: AnyPlace,
    max_annotators: int | None = 200,
    min_items: int = 5,
    rng: Seed = 0,
    pair: Sequence[Any] | None = None,
) -> Agreement:
    """The agreement of labels that are classes, grades or numbers, wherever they are."""
    rng, large = make_rng(rng), labels.n_labels > MOST_PAIRED_LABELS
    seed = int(rng.integers(2**32)) if large else 0
    some = sample(labels, MOST_PAIRED_LABELS, seed)
    sums = sum_by_position(labels, seed) if large else sum_coincidences(some, rng)
    figures, y = Coefficients(sums, rng), labels if isinstance(labels, Annotations) else some
    scale = class_scale(y)
    if pair is None and len(y.annotators) == 2 and sums.n_items:
        pair = y.annotators.tolist()
    classes, per_class = scale.classes if scale else object_array([]), figures.per_class()
    measured = Agreement(
        items=sums.n_items,
        alpha={
            level: figures.alpha(level) if level in sums.disagreement else _NEEDS_CLASSES
            for level in LEVELS
        },
        fleiss_kappa=figures.fleiss_kappa() if scale else _NEEDS_CLASSES,
        raw=figures.raw() if scale else _NEEDS_CLASSES,
        per_class=_class_table(classes, sums.labels.sum(axis=0), per_class),
        pairs=pairwise_kappa(some, max_annotators, min_items),
        gwet_ac1=figures.gwet_ac1() if scale else _NEEDS_CLASSES,
        per_class_intervals=dict(zip(map(id_text, classes.tolist()), per_class, strict=True)),
        pair=None if pair is None else compare_pair(y, pair),
    )
    if scale and scale.kind == "nominal":
        measured = replace(measured, gwet=measured.gwet_ac1)
        return _on_guessed_order(measured, classes) if _is_guessed(scale) else measured
    items, annotators, values = last_votes(some, np.arange(len(y.annotators)))
    if scale is None:
        ends = _ends(y) if isinstance(labels, Annotations) else np.concatenate(labels.gather(_ends))
        level, gwet = "interval", figures.gwet_ac2_of_numbers(ends)
    else:
        places = class_places(scale)
        level, gwet, values = "ordinal", figures.gwet_ac2(places), places[values]
    icc = intraclass_correlations(items, annotators, values)
    return replace(measured, level=level, gwet=gwet, icc=icc)


def _ends(y: Annotations) -> Array:
    values = votes_of(y).values
    return np.array([values.min(), values.max()]) if len(values) else values


def guessed_order(classes: Array) -> str:
    """The warning that goes with a figure for which the classes were taken as they are listed."""
    return (
        f"The order of the classes is a guess from the alphabet ({show_some(classes, 7)}), so the "
        "ordinal and interval alphas may be wrong. If the classes are grades, list them from the "
        f"lowest to the highest with {option('classes')}, and use {option('kind', 'ordinal')}."
    )


class _GuessedAlphas(dict[str, Statistic]):
    """Alpha by level. Looking up one that needs an order gives a warning."""

    warning = ""

    def __getitem__(self, level: str) -> Statistic:
        if level != "nominal":
            warn(self.warning)
        return super().__getitem__(level)


def _is_guessed(scale: Nominal) -> bool:
    """Two classes give the same figures in either order."""
    return len(scale.classes) > 2 and scale.ranks() is None


def _on_guessed_order(measured: Agreement, classes: Array) -> Agreement:
    alphas = _GuessedAlphas(measured.alpha)
    alphas.warning = guessed_order(classes)
    for level, alpha in measured.alpha.items():
        if level != "nominal" and alpha.value is not None:
            alphas[level] = replace(alpha, why="the order of the classes is a guess")
    if looks_like_grades(classes):
        warn(alphas.warning)
    return replace(measured, alpha=alphas, order_known=False)


def _class_table(classes: Array, labels: Array, agreements: list[Statistic]) -> pl.DataFrame:
    return pl.DataFrame(
        [
            id_series("class", classes),
            pl.Series("labels", labels.round().astype(np.int64)),
            pl.Series("agreement", [figure.value for figure in agreements], pl.Float64),
        ]
    )
