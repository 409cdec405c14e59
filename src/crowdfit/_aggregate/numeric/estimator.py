"""``NumericAggregator``: the consensus of ratings and measurements."""

from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import polars as pl

from crowdfit._aggregate.numeric.fitted import FittedNumbers
from crowdfit._aggregate.numeric.rule import METHODS, Rule, fit_rule
from crowdfit._catalogue import check_kind
from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn
from crowdfit._core.settings import check_choice
from crowdfit._em.number_blocks import LocalNumberBlocks, NumberBlocks
from crowdfit._labels.annotations import Annotations, GoldLike, LabelsLike, as_annotations
from crowdfit._labels.consensus import numeric_table
from crowdfit._labels.fitting import check_fittable, count_gold, recode_annotators
from crowdfit._store.consistency import SHARED_AXES
from crowdfit._store.estimator import Estimator, Tags, check_fitted


class NumericAggregator(FittedNumbers, Estimator):
    """Infers each item's value, with a 95% interval, from labels that are numbers.

    A label is the item's value, plus the annotator's bias, plus noise of the annotator's own size.
    Biases and noises are shrunk towards the crowd's. Without gold, values and intervals are on the
    scale of the crowd's average annotator; gold corrects a bias or a scale that all share.

    Parameters
    ----------
    method : {"auto", "mean", "median", "gaussian"}, default="auto"
        "gaussian" weights each label by its annotator's precision. "auto" also sets aside
        outliers and annotators who always give one number, and uses the weights only as far as
        held-out labels bear them out. "mean" and "median" learn nothing of single annotators,
        and gold changes only its own items.
    max_iter : int, default=200
        The most rounds of EM.
    tol : float, default=1e-5
        The fit stops once a round changes the log-likelihood by less than this for each label.

    Attributes
    ----------
    items_, annotators_ : ndarray
        The ids that the axes below follow.
    labels_ : ndarray of shape (n_items,)
        The consensus; NaN for an item with neither a label nor gold.
    intervals_ : ndarray of shape (n_items, 2)
        The ends of each 95% interval.
    bias_, noise_ : ndarray of shape (n_annotators,)
        How far each annotator's labels lie above the crowd's, and their standard deviation about
        that, in the labels' unit.
    consensus_ : polars.DataFrame
        The columns ``item``, ``label``, ``low``, ``high`` and ``votes``.
    n_gold_ : int
        How many gold labels matched an item.
    n_iter_ : int
        The rounds that were run.
    converged_ : bool
        Whether the fit stopped by ``tol``.
    warnings_ : list of str
        What the fit warned of.

    References
    ----------
    Raykar et al., "Learning from crowds", JMLR 11, 2010.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> y = simulate.numeric_annotators(range(200), [1, 1, 2, 6], [-2, 0, 0, 2], random_state=0)
    >>> model = NumericAggregator().fit(y)
    >>> model.noise_.round().tolist()
    [1.0, 1.0, 2.0, 6.0]
    """

    _state_fields = ("items_", "annotators_", "_values", "_why", "n_gold_", "n_iter_", "converged_")
    _state_axes = {**SHARED_AXES, "_values": ("item", "figure")}  # noqa: RUF012
    _tags = Tags(kinds=("numeric",))

    def __init__(self, method: str = "auto", *, max_iter: int = 200, tol: float = 1e-5) -> None:
        self.method = method
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, y: LabelsLike, gold: GoldLike = None) -> Self:
        """Learn the annotators, and each item's value.

        Parameters
        ----------
        y : Annotations, frame or array
            Labels read with ``kind="numeric"``, a frame with a row for each label, or an
            (item, annotator) array with NaN for no label.
        gold : dict, series or frame, optional
            True values, as for ``Annotations.with_gold``.

        Returns
        -------
        self
            The fitted model.
        """
        labels = as_annotations(y, gold, "numeric")
        with self._fitting(labels):
            check_fittable(labels)
            blocks = LocalNumberBlocks(labels)
            self._fit_blocks(labels, blocks, count_gold(labels))
            self._values = blocks.rows(self._rule.consensus)
        return self

    def fit_predict(self, y: LabelsLike, gold: GoldLike = None) -> Array:
        """Fit, and return the consensus.

        Parameters
        ----------
        y, gold
            As for ``fit``.

        Returns
        -------
        ndarray of shape (n_items,)
            Each item's value; NaN for one with neither a label nor gold.
        """
        return self.fit(y, gold).labels_

    def predict(self, y: LabelsLike) -> Array:
        """The consensus of a new batch, from what the fit learned of the annotators.

        Parameters
        ----------
        y : Annotations, frame or array
            As for ``fit``. A new annotator is taken to be typical of the crowd.

        Returns
        -------
        ndarray of shape (n_items,)
            Each item's value; NaN for one with neither a label nor gold.
        """
        return self._batch_values(as_annotations(y, kind="numeric"))[:, 0]

    def predict_interval(self, y: LabelsLike) -> Array:
        """The 95% intervals that go with ``predict``.

        Parameters
        ----------
        y : Annotations, frame or array
            As for ``predict``.

        Returns
        -------
        ndarray of shape (n_items, 2)
            The low and the high end for each item.
        """
        return self._batch_values(as_annotations(y, kind="numeric"))[:, 1:]

    def _fit_blocks(self, y: Annotations, blocks: NumberBlocks, n_gold: int) -> None:
        check_choice("method", self.method, METHODS)
        self._rule, run, self._why = fit_rule(self.method, blocks, n_gold, self.max_iter, self.tol)
        self.items_, self.annotators_, self.n_gold_ = y.items, y.annotators, n_gold
        self.n_iter_, self.converged_ = len(run.objectives), run.converged

    def _batch_values(self, y: Annotations) -> Array:
        check_fitted(self)
        check_kind(type(self).__name__, self._tags.kinds, y.kind)
        return batch_values(self._rule, self.annotators_, y)

    def _consensus_table(self) -> pl.DataFrame:
        return numeric_table(self.items_, self._values, self._n_votes)

    def _prediction_table(self, X: pl.DataFrame | None, y: Annotations | None) -> pl.DataFrame:
        batch = as_annotations(y, kind="numeric")
        return numeric_table(batch.items, self._batch_values(batch), batch.labels_per_item())

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | {"rule": asdict(self._rule)}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        self._rule = Rule.from_state(state["rule"], self.annotators_)

    def _summary(self) -> dict[str, Any]:
        convergence = {"converged": self.converged_, "iterations": self.n_iter_}
        chosen = {"weighting": self._rule.weighting, "why": self._why}
        return {"convergence": convergence, "auto": chosen}


def batch_values(rule: Rule, annotators: Array, y: Annotations) -> Array:
    """As ``Rule.consensus``, for labels that may be from others than the rule's ``annotators``."""
    rule = replace(rule, crowd=rule.crowd.with_newcomer())
    if rule.crowd.bias_spread and (match_ids(y.annotators, annotators) < 0).all():
        warn(
            "The model knows none of these annotators, and takes each to be typical of its "
            "crowd. To learn their bias and noise, fit to these labels."
        )
    return LocalNumberBlocks(recode_annotators(y, annotators)).rows(rule.consensus)


def rule_of(model: NumericAggregator) -> Rule:
    """What a fitted model's predictions depend on."""
    return model._rule


def fit_number_blocks(
    model: NumericAggregator, header: Annotations, blocks: NumberBlocks, n_gold: int
) -> None:
    """Fit to labels that are held elsewhere. ``header`` has their annotators, and no item."""
    with model._fitting(header):
        model._fit_blocks(header, blocks, n_gold)
    model._values = np.empty((0, 3))
