"""``MultiLabelAggregator``: the consensus of answers that name any number of classes."""

from typing import Any, Self

import numpy as np
import polars as pl

from crowdfit._aggregate.sets.constant import constant_warnings
from crowdfit._aggregate.sets.rule import Rule, fit_rule
from crowdfit._annotators.detection import Detection, vote_shares
from crowdfit._checks.sets import accord_warnings, classes_at_chance, measure_accord
from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn, warn_first
from crowdfit._core.settings import check_choice
from crowdfit._em.set_blocks import SetBlock, SetBlocks
from crowdfit._labels.annotations import Annotations, GoldLike, LabelsLike, as_annotations
from crowdfit._labels.consensus import set_labels, set_table
from crowdfit._labels.fitting import check_fittable, count_gold, has_gold
from crowdfit._labels.sets import in_set_classes
from crowdfit._store.estimator import Estimator, Tags, check_fitted

_KIND = "multi-label"


class MultiLabelAggregator(Estimator):
    """Infers the probability that each class applies to each item.

    Each annotator misses some classes that apply, and names some that do not. Both rates are
    learned for every annotator and class, and drawn towards that annotator's skill on the other
    classes, so that rare classes borrow from common ones. Gold also corrects what all share, such
    as missing the same faint cases.

    Parameters
    ----------
    method : {"auto", "majority"}, default="auto"
        "majority" gives each class the share of the annotators who named it. It learns nothing,
        and gold changes only its own items.
    max_iter : int, default=500
        The most rounds of EM.
    tol : float, default=1e-6
        The fit stops once a round changes the log-likelihood by less than this for each answer.

    Attributes
    ----------
    items_, annotators_, classes_ : ndarray
        The ids and classes that the axes below follow.
    proba_ : ndarray of shape (n_items, n_classes)
        The chance that each class applies; NaN for an item with neither an answer nor gold.
    labels_ : ndarray of shape (n_items,)
        The classes whose chance is above one half, joined by "|". It is "" if there are none,
        and None where ``proba_`` is NaN.
    consensus_ : polars.DataFrame
        The columns ``item``, ``label``, ``confidence``, ``votes`` and ``p_<class>``.
    n_gold_ : int
        How many gold labels matched an item.
    n_iter_ : int
        The rounds that were run.
    converged_ : bool
        Whether the fit stopped by ``tol``.
    warnings_ : list of str
        What the fit warned of.

    See Also
    --------
    crowdfit.audit : Gives each annotator's recall and precision.

    References
    ----------
    Raykar et al., "Learning from crowds", JMLR 11, 2010.

    Examples
    --------
    >>> answers = [["a|b", "a|b", "a|b"], ["b", "b", "b"], ["[]", "[]", "[]"]]
    >>> MultiLabelAggregator().fit(answers).labels_.tolist()
    ['a|b', 'b', '']
    """

    _state_fields = (
        *("items_", "annotators_", "classes_", "proba_"),
        *("n_gold_", "n_iter_", "converged_"),
    )
    _summary_fields = ("classes_",)
    _tags = Tags(kinds=(_KIND,))

    def __init__(self, method: str = "auto", *, max_iter: int = 500, tol: float = 1e-6) -> None:
        self.method = method
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, y: LabelsLike, gold: GoldLike = None) -> Self:
        """Learn the annotators, and each item's classes.

        Parameters
        ----------
        y : Annotations, frame or array
            Labels read with ``kind="multi-label"``, a frame with a row for each answer, or an
            (item, annotator) array. An answer is a list, or classes joined by "|".
        gold : dict, series or frame, optional
            The true classes of some items, written as answers are.

        Returns
        -------
        self
            The fitted model.
        """
        check_choice("method", self.method, ("auto", "majority"))
        labels = as_annotations(y, gold, _KIND)
        with self._fitting(labels):
            check_fittable(labels)
            blocks = SetBlocks(labels)
            self._rule: Rule | None = None
            if self.method == "auto":
                fit = fit_rule(labels, max_iter=self.max_iter, tol=self.tol)
                self._rule, doubts = fit.rule, fit.warnings
                self.n_iter_, self.converged_ = len(fit.run.objectives), fit.run.converged
            else:
                accord = measure_accord(blocks)
                at_chance = classes_at_chance(blocks, accord)
                doubts = constant_warnings(labels) or accord_warnings(labels, accord, at_chance)
                self.n_iter_, self.converged_ = 0, True
            warn_first(doubts)
            self.items_, self.annotators_ = labels.items, labels.annotators
            self.classes_, self.n_gold_ = labels.classes, count_gold(labels)
            self.proba_ = blocks.rows(_majority if self._rule is None else self._rule.proba)
            self._gold_rows = np.flatnonzero(has_gold(labels))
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
            As ``labels_``.
        """
        return self.fit(y, gold).labels_

    def predict_proba(self, y: LabelsLike) -> Array:
        """The probabilities of a new batch, from what the fit learned of the annotators.

        Parameters
        ----------
        y : Annotations, frame or array
            As for ``fit``. A new annotator is taken to be typical of the crowd.

        Returns
        -------
        ndarray of shape (n_items, n_classes)
            Columns follow ``classes_``.
        """
        check_fitted(self)
        batch = in_set_classes(as_annotations(y, kind=_KIND), self.classes_)
        if self._rule is None:
            return SetBlocks(batch).rows(_majority)
        if (match_ids(batch.annotators, self.annotators_) < 0).all():
            warn(
                "The model knows none of these annotators, and takes each to be typical of its "
                "crowd. To learn their misses and false alarms, fit to these labels."
            )
        return SetBlocks(batch).rows(self._rule.for_batch(batch.annotators, self.annotators_).proba)

    def predict(self, y: LabelsLike) -> Array:
        """The consensus of a new batch.

        Parameters
        ----------
        y : Annotations, frame or array
            As for ``predict_proba``.

        Returns
        -------
        ndarray of shape (n_items,)
            As ``labels_``.
        """
        proba = self.predict_proba(y)
        return set_labels(self.classes_, proba)

    @property
    def labels_(self) -> Array:
        """The consensus of the fitted items."""
        return set_labels(self.classes_, self.proba_)

    def _consensus_table(self) -> pl.DataFrame:
        return set_table(self.items_, self.classes_, self.proba_, self._n_votes)

    def _prediction_table(self, X: pl.DataFrame | None, y: Annotations | None) -> pl.DataFrame:
        assert y is not None
        return set_table(y.items, self.classes_, self.predict_proba(y), y.labels_per_item())

    def _get_state(self) -> dict[str, Any]:
        return super()._get_state() | {"rule": self._rule and self._rule.to_state()}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        saved = state["rule"]
        self._rule = saved and Rule.from_state(saved, self.annotators_, self.classes_)

    def _summary(self) -> dict[str, Any]:
        convergence = {"converged": self.converged_, "iterations": self.n_iter_}
        return {} if self._rule is None else {"convergence": convergence}


def _majority(block: SetBlock) -> Array:
    return block.with_gold(np.where(block.sizes[:, None] > 0, vote_shares(block), np.nan))


def rates_of(model: object) -> Detection | None:
    """The annotators' rates, if this is an aggregator that learned them."""
    rule = model._rule if isinstance(model, MultiLabelAggregator) else None
    return None if rule is None else rule.rates
