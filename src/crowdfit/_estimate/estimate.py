"""``estimate``: figures with intervals that rest on the gold, not on the model."""

from typing import Any

import polars as pl

from crowdfit._audit.audit import audit
from crowdfit._audit.result import Audit, workings_of
from crowdfit._catalogue import KINDS, kind_part
from crowdfit._checks.gold_sample import FEWEST_GOLD, gold_sample
from crowdfit._core.errors import InputError
from crowdfit._core.forks import check_not_forked
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._em.remote import AnyPlace, RemoteLabels
from crowdfit._estimate.cross_fit import Refit, fit_default
from crowdfit._estimate.panel import panel_applies
from crowdfit._estimate.result import Estimates
from crowdfit._labels.annotations import GoldLike, LabelsLike, as_annotations
from crowdfit._labels.base import Labels
from crowdfit._labels.fitting import count_gold


def estimate(y: LabelsLike, gold: GoldLike = None) -> pl.DataFrame:
    """Estimate class shares and accuracies, with 95% intervals, from a random sample of gold.

    The default aggregator is fitted, and its predictions narrow the intervals that the gold alone
    would give. The gold corrects them, so a wrong model costs width and not coverage.

    Parameters
    ----------
    y : Annotations, DataFrame or array-like of shape (n_items, n_annotators)
        Labels of any kind but comparisons. A frame or an array is read as nominal.
    gold : dict, Series or DataFrame, optional
        True labels, as for ``Annotations.with_gold``, beside any that ``y`` carries. A frame's
        ``probability`` column gives each item's chance of having been drawn. Without one, all
        items are taken to have had the same chance.

    Returns
    -------
    polars.DataFrame
        What ``crowdfit aggregate`` writes to ``estimates.csv``: the columns ``quantity``, ``of``,
        ``estimate``, ``low`` and ``high``. The quantities are ``share``, ``consensus_accuracy``
        and ``annotator_accuracy``, or for numbers ``mean``. Multi-label answers have the first two.

    Raises
    ------
    InputError
        If there is no gold, or the labels are comparisons.

    Warns
    -----
    CrowdfitWarning
        If the gold looks hand-picked. ``low`` and ``high`` are then null, and ``estimate`` is the
        model's own.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> truth = [0, 0, 1] * 300
    >>> y = simulate.confusion_annotators(truth, [0.8, 0.8, 0.7], random_state=0)
    >>> table = estimate(y, {item: truth[item] for item in range(0, 900, 7)})
    >>> share = table.filter(quantity="share", of="1").row(0, named=True)
    >>> share["low"] < 1 / 3 < share["high"]
    True
    """
    check_not_forked()
    labels = as_annotations(y, gold)
    check_estimable(labels.kind)
    if not count_gold(labels):
        raise InputError(
            "Estimates need gold: true labels for some items drawn at random. crowdfit sample "
            "draws them."
        )
    with collecting_warnings(quietly=True) as warnings:
        model = fit_default(labels)
        estimates = estimates_of(model, labels, audit(model, labels), fit_default)
        assert estimates is not None
        if estimates.sample.fault:
            warn(estimates.sample.warning)
    for message in warnings:
        warn(message)
    return estimates.table


def check_estimable(kind: str) -> None:
    """Refuse a kind of label that has no estimates."""
    if KINDS[kind].estimate is None:
        kinds = ", ".join(name for name, known in KINDS.items() if known.estimate)
        raise InputError(f"There are no estimates for {kind} labels, only for these: {kinds}.")


def estimates_of(
    model: Any, y: Labels | RemoteLabels, findings: Audit[Any], refit: Refit
) -> Estimates | None:
    """What the gold of ``y`` shows of a model that was fitted to it. None without any."""
    workings = workings_of(findings)
    if KINDS[y.kind].estimate is None or not (count_gold(y) if isinstance(y, Labels) else y.n_gold):
        return None
    # The audit's labels are in the model's classes, which an update may extend.
    labels: AnyPlace = y if isinstance(y, RemoteLabels) else workings.y
    sample = gold_sample(labels)
    table = kind_part(y.kind, "estimate")(model, labels, sample, findings, refit)
    if sample.fault:
        # A few settled items put no result in doubt.
        if len(sample.known) >= FEWEST_GOLD:
            warn(sample.warning)
        table = table.with_columns(low=pl.lit(None, pl.Float64), high=pl.lit(None, pl.Float64))
    can_choose = not (sample.fault or workings.log.anonymous) and panel_applies(labels, sample)
    return Estimates(table, sample, can_choose)
