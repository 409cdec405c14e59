"""Pictures of annotators that need no classifier: confusion, accuracy and agreement."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from crowdfit._audit.classes.audit import ClassAudit
from crowdfit._audit.classes.tally import busiest_classes
from crowdfit._audit.result import Audit, Workings, workings_of
from crowdfit._columns.wording import count
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.figures import new_figure, plain, plain_names
from crowdfit._labels.annotations import Annotations
from crowdfit._metrics.agreement_result import Agreement
from crowdfit._metrics.kappa_grid import kappa_grid
from crowdfit.plots._annotators import annotator_positions
from crowdfit.plots._grid import draw_grid, room_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_CLASSES = 30
_MAX_ROWS = 40
_MAX_COMPARED = 30
_COLOURS = {
    "reliable": "tab:green",
    "weak": "goldenrod",
    "harsh": "tab:cyan",
    "lenient": "tab:orange",
    "random": "tab:red",
    "one-class": "tab:pink",
    "swaps-classes": "tab:purple",
    "near-copy": "tab:blue",
}


def plot_confusion(
    audit: Audit[Workings[Annotations]], annotator: Hashable | None = None
) -> "Figure":
    """Show which labels are given to each estimated true class.

    Parameters
    ----------
    audit : Audit
        From :func:`crowdfit.audit`, of classes or grades. Of many classes, the 30 commonest are
        drawn.
    annotator : hashable, optional
        The id of one annotator. By default all are pooled.

    Returns
    -------
    matplotlib.figure.Figure
        Each row holds shares of the labels on one class, and is grey if there were none.
    """
    audit = _of_classes(audit, "plot_confusion")
    workings = workings_of(audit)
    counts, who = workings.tally.crowd, "All annotators"
    if annotator is not None:
        counts = workings.tally.matrix(workings.ranking[_rows_of(audit, [annotator])[0]])
        who = f"Annotator {plain(annotator)}"
    shown, totals = busiest_classes(counts, _MAX_CLASSES), counts.sum(axis=1, keepdims=True)
    shares = counts[np.ix_(shown, shown)] / np.where(totals >= 0.5, totals, np.nan)[shown]
    side = 3.7 + 0.15 * len(shown) + room_for(workings.y.classes[shown])
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    image = draw_grid(axes, shares, workings.y.classes[shown])
    title = f"{who}, {count(round(totals.sum()), 'label')}"
    if len(shown) < len(counts):
        title += f"\nThe {len(shown)} commonest of {len(counts):,} classes"
    axes.set(title=title, xlabel="label given", ylabel="estimated true class")
    figure.colorbar(image, ax=axes, label="share of the labels on the class", shrink=0.85)
    return figure


def plot_accuracy(
    audit: Audit[Workings[Annotations]], *, annotators: Sequence[object] | None = None
) -> "Figure":
    """Show each annotator's estimated accuracy with its 95% interval, coloured by verdict.

    Parameters
    ----------
    audit : Audit
        From :func:`crowdfit.audit`, of classes or grades.
    annotators : sequence, optional
        The ids to draw. By default, the 40 with the most labels.

    Returns
    -------
    matplotlib.figure.Figure
        The annotators are in the audit's order, the best at the top.
    """
    audit = _of_classes(audit, "plot_accuracy")
    people = audit.annotators.with_row_index()
    if annotators is not None:
        shown = people[np.unique(_rows_of(audit, annotators))]
    elif people.is_empty():
        raise InputError("These votes are anonymous, so no annotator has an accuracy to draw.")
    else:
        shown = people.sort("labels", descending=True, maintain_order=True).head(_MAX_ROWS)
    shown = shown.sort("index").with_columns(place=pl.int_range(pl.len()))
    figure = new_figure(7.5, 1.6 + 0.24 * len(shown))
    axes = figure.subplots()
    for (verdict,), rows in shown.group_by("verdict", maintain_order=True):
        colour = _COLOURS.get(str(verdict), "tab:gray")
        axes.hlines(rows["place"], rows["accuracy_low"], rows["accuracy_high"], colour)
        axes.plot(rows["accuracy"], rows["place"], "o", color=colour, label=verdict, clip_on=False)
    counted = zip(plain_names(shown["annotator"]), shown["labels"], strict=True)
    names = [f"{name} ({n:,})" for name, n in counted]
    axes.set_yticks(range(len(shown)), names)
    busiest = annotators is None and len(shown) < len(people)
    axes.set(
        title=f"The {len(shown)} busiest of {len(people):,} annotators"
        if busiest
        else "Annotators",
        xlabel="estimated accuracy, with its 95% interval",
        ylabel="annotator (labels)",
        xlim=(0, 1),
        ylim=(len(shown) - 0.5, -0.5),
    )
    axes.grid(axis="x", alpha=0.3)
    figure.legend(title="verdict", loc="outside right upper", frameon=False)
    return figure


def plot_agreement(agreement: Agreement) -> "Figure":
    """Show the figures of agreement with their intervals, above Cohen's kappa of each pair.

    Parameters
    ----------
    agreement : Agreement
        From :func:`crowdfit.agreement`, or an audit's ``agreement``.

    Returns
    -------
    matplotlib.figure.Figure
        The pairs are among the 30 annotators who share the most items, with like ones side by
        side. They are left out if no pair has a kappa.
    """
    if not isinstance(agreement, Agreement):
        raise InputError(
            "plot_agreement needs the result of crowdfit.agreement(y), or an audit's .agreement, "
            f"and got {type(agreement).__name__}."
        )
    figures, weighted = agreement.figures(), agreement.level != "nominal"
    column = "kappa_quadratic" if weighted else "kappa"
    ids, kappa = kappa_grid(agreement.pairs, _MAX_COMPARED, column)
    heights = [1.2 + 0.3 * len(figures)] + ([3.5 + 0.12 * len(ids) + room_for(ids)] if ids else [])
    figure = new_figure(7.5, sum(heights))
    panels = figure.subfigures(len(heights), 1, squeeze=False, height_ratios=heights)[:, 0]
    axes = panels[0].subplots()
    for place, statistic in enumerate(figures.values()):
        if statistic.value is None:
            axes.text(0.02, place, "undefined", va="center", color="tab:gray")
        else:
            axes.plot(statistic.value, place, "o", color="tab:blue")
        if statistic.low is not None:
            axes.hlines(place, statistic.low, statistic.high, "tab:blue")
    axes.axvline(0, color="tab:gray", linewidth=0.8)
    axes.set_yticks(range(len(figures)), list(figures))
    axes.set(
        title=f"Agreement on {count(agreement.items, 'item')}",
        xlabel="value, with its 95% interval (1 is perfect)",
        xlim=(min(axes.get_xlim()[0], -0.03), 1.03),
        ylim=(len(figures) - 0.5, -0.5),
    )
    if ids:
        axes = panels[1].subplots()
        image = draw_grid(axes, kappa, ids, signed=True)
        axes.set(title="Pairs (grey: not measured)", xlabel="annotator", ylabel="annotator")
        label = f"Cohen's kappa{', quadratic weights' * weighted}"
        panels[1].colorbar(image, ax=axes, label=label, shrink=0.85)
    return figure


def _of_classes(audit: object, function: str) -> ClassAudit:
    if isinstance(audit, ClassAudit):
        return audit
    got = type(audit).__name__
    if isinstance(audit, Audit):
        got = f"an audit of {workings_of(audit).y.kind} labels"
    raise InputError(
        f"{function} needs the result of crowdfit.audit(model, y) for classes or grades, and got "
        f"{got}."
    )


def _rows_of(audit: ClassAudit, wanted: Sequence[object]) -> Array:
    """The rows of the annotator table that these ids name."""
    return annotator_positions(wanted, audit.annotators["annotator"].to_numpy())
