"""What every aggregator shares: checking, fitted attributes, new batches and scoring."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, ClassVar, Self

import polars as pl

from crowdfit._aggregate.collapse import anchored_if_collapsed, warn_if_one_sided
from crowdfit._aggregate.corrections import without_corrections
from crowdfit._annotators.confusion import crowd_confusion, shrunk_confusion
from crowdfit._annotators.overlap import (
    ASSUMED_COMPETENCE,
    is_identifiable,
    unchecked_block,
    unchecked_votes,
    warn_if_unidentifiable,
)
from crowdfit._checks.check import check_blocks, check_fit
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._em.blocks import Block, Blocks, LocalBlocks, Statistics
from crowdfit._em.counts import Channel, Counts, class_posterior
from crowdfit._em.driver import Parameters, Steps, run_em
from crowdfit._em.remote import RemoteLabels
from crowdfit._em.scoring import confusion_channel, mean_log_likelihood
from crowdfit._labels.annotations import Annotations, GoldLike, LabelsLike, as_annotations
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import (
    check_fittable,
    clamp_gold,
    count_gold,
    has_evidence,
    has_gold,
    recode_batch,
    top_labels,
)
from crowdfit._store.estimator import Estimator, check_fitted

_PART_CELLS = 2**20


class Aggregator(Estimator):
    """Infers each item's class from crowd labels alone.

    A subclass writes ``_fit`` and ``_posterior``. Its docstring takes in the attributes below.

    Attributes
    ----------
    labels_ : ndarray of shape (n_items,)
        The consensus; None for an item with neither a vote nor gold.
    proba_ : ndarray of shape (n_items, n_classes)
        Each item's probability of each class.
    consensus_ : polars.DataFrame
        The consensus as a table, with one row for each item.
    confusion_ : ndarray of shape (n_annotators, n_classes, n_classes)
        Each annotator's chance of each given label (last axis) under each true class.
    newcomer_confusion_ : ndarray of shape (n_classes, n_classes)
        The matrix that stands for annotators who were not in the fit.
    class_prior_ : ndarray of shape (n_classes,)
        How common each class is.
    items_, annotators_, classes_ : ndarray
        The ids and class values that the axes follow.
    n_gold_ : int
        How many gold labels matched an item.
    n_iter_ : int
        The rounds that were run.
    converged_ : bool
        Whether the fit stopped by ``tol``.
    warnings_ : list of str
        What the fit warned of.
    """

    _state_fields: ClassVar[tuple[str, ...]] = (
        "items_",
        "annotators_",
        "classes_",
        "proba_",
        "_labelled",
        "_votes_kept",
        "_assumed_competence",
        "confusion_",
        "newcomer_confusion_",
        "class_prior_",
        "n_gold_",
        "n_iter_",
        "converged_",
        "objectives_",
    )
    _summary_fields = ("classes_", "class_prior_")
    # False for the vote, which fits nothing, and for the default, which has its own mends.
    _can_collapse: ClassVar[bool] = True
    max_iter: int
    tol: float
    confusion_: Array
    newcomer_confusion_: Array
    class_prior_: Array

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        shared = (Aggregator.__doc__ or "").partition("----------")[2].strip()
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{shared_attributes}", shared)

    def fit(self, y: LabelsLike, gold: GoldLike = None) -> Self:
        """Learn each annotator's quality and each item's class.

        Parameters
        ----------
        y : Annotations, DataFrame or array-like of shape (n_items, n_annotators)
            The labels. A frame is read as by ``Annotations.from_frame``, and an array as by
            ``Annotations.from_wide``.
        gold : dict, Series or DataFrame, optional
            Known true labels by item, as for ``Annotations.with_gold``. They are taken as certain.

        Returns
        -------
        self
            The fitted model.
        """
        annotations = as_annotations(y, gold)
        with self._fitting(annotations):
            check_fittable(annotations)
            self._start_fit(annotations)
            self._votes_kept = warn_if_unidentifiable(annotations)
            if self._mends_collapse() and not self._votes_kept:
                self._votes_kept = warn_if_one_sided(annotations)
            taught = without_corrections(annotations) if self._can_collapse else annotations
            proba = self._fit(taught)
            at_risk = self._mends_collapse() and not self._votes_kept
            if at_risk and (anchored := anchored_if_collapsed(taught, proba)) is not None:
                self._fit(anchored)
                proba = self._posterior(self._recode(annotations))
            if taught is not annotations:
                proba = clamp_gold(proba, annotations.gold_codes)
            self.proba_ = self._unchecked_votes(annotations) if self._votes_kept else proba
        return self

    def fit_predict(self, y: LabelsLike, gold: GoldLike = None) -> Array:
        """Fit, and return the consensus.

        Parameters
        ----------
        y : Annotations, DataFrame or array-like of shape (n_items, n_annotators)
            The labels. A frame is read as by ``Annotations.from_frame``, and an array as by
            ``Annotations.from_wide``.
        gold : dict, Series or DataFrame, optional
            Known true labels by item, as for ``Annotations.with_gold``. They are taken as certain.

        Returns
        -------
        ndarray of shape (n_items,)
            The most probable class of each item; None for one with neither a vote nor gold.
        """
        return self.fit(y, gold).labels_

    @property
    def labels_(self) -> Array:
        """The consensus of the fitted items."""
        return top_labels(self.proba_, self.classes_, self._labelled)

    def predict_proba(self, y: LabelsLike) -> Array:
        """Give class probabilities for a new batch, without changing the model.

        Parameters
        ----------
        y : Annotations, DataFrame or array-like of shape (n_items, n_annotators)
            New labels. A frame is read as by ``Annotations.from_frame``, and an array as by
            ``Annotations.from_wide``.
            Annotators who were not in the fit count as the crowd's average.

        Returns
        -------
        ndarray of shape (n_items, n_classes)
            The rows follow the items of ``y``, and the columns ``classes_``.
        """
        return self._batch_proba(self._recode(y))

    def predict(self, y: LabelsLike) -> Array:
        """Give the consensus of a new batch, without changing the model.

        Parameters
        ----------
        y : Annotations, DataFrame or array-like of shape (n_items, n_annotators)
            New labels. A frame is read as by ``Annotations.from_frame``, and an array as by
            ``Annotations.from_wide``.
            Annotators who were not in the fit count as the crowd's average.

        Returns
        -------
        ndarray of shape (n_items,)
            The most probable class of each item; None for one with neither a vote nor gold.
        """
        batch = self._recode(y)
        return top_labels(self._batch_proba(batch), self.classes_, has_evidence(batch))

    def score(self, y: LabelsLike) -> float:
        """Measure how well the model explains a new batch. It needs no gold.

        Parameters
        ----------
        y : Annotations, DataFrame or array-like of shape (n_items, n_annotators)
            New labels. A frame is read as by ``Annotations.from_frame``, and an array as by
            ``Annotations.from_wide``.
            Annotators who were not in the fit count as the crowd's average.

        Returns
        -------
        float
            The log-likelihood per label under ``confusion_`` and ``class_prior_``.
        """
        batch = Aggregator._recode(self, y)  # the channel has one matrix for all newcomers
        return mean_log_likelihood(self._confusion_channel(), batch)

    def _fit(self, y: Annotations) -> Array:
        """Set the model's attributes and return the (item, class) posterior."""
        raise NotImplementedError

    def _fit_remote(self, y: RemoteLabels) -> None:
        """Set the model's attributes, if it can be fitted to labels that are held elsewhere."""
        raise NotImplementedError

    def _block_posterior(self) -> Callable[[Block], Array]:
        """For such a model, a function from a block of fitted labels to its posterior."""
        raise NotImplementedError

    def _mends_collapse(self) -> bool:
        """Whether ``fit`` applies the mends in ``collapse.py``."""
        return self._can_collapse

    def _posterior(self, batch: Annotations) -> Array:
        """The posterior of labels in the model's codes, as ``_recode`` gives them."""
        raise NotImplementedError

    def _check_fit(self, y: Annotations) -> None:
        check_fit(y, self.classes_, self.proba_)

    def _consensus_table(self, rows: slice = slice(None)) -> pl.DataFrame:
        votes = None if self._n_votes is None else self._n_votes[rows]
        items, proba, labelled = self.items_[rows], self.proba_[rows], self._labelled[rows]
        return consensus_table(items, self.classes_, proba, votes, labelled, kind=self._kind)

    def _consensus_parts(self) -> Iterator[pl.DataFrame]:
        step = _PART_CELLS // len(self.classes_)
        for start in range(0, len(self.items_), step):
            yield self._consensus_table(slice(start, start + step))

    def _prediction_table(self, X: pl.DataFrame | None, y: Annotations | None) -> pl.DataFrame:
        batch = self._recode(y)
        proba, votes = self._batch_proba(batch), batch.labels_per_item()
        return consensus_table(
            batch.items, self.classes_, proba, votes, has_evidence(batch), kind=self._kind
        )

    def _unchecked_votes(self, y: Annotations) -> Array:
        """What stands for the posterior when the fit could check no label against another."""
        return unchecked_votes(y, self._assumed_competence)

    def _batch_proba(self, batch: Annotations) -> Array:
        return self._unchecked_votes(batch) if self._votes_kept else self._posterior(batch)

    def _start_fit(self, y: Annotations) -> None:
        self.items_, self.annotators_, self.classes_ = y.items, y.annotators, y.classes
        self._labelled = has_evidence(y)
        self._votes_kept, self._assumed_competence = False, ASSUMED_COMPETENCE
        self.n_gold_, self._gold_rows = count_gold(y), has_gold(y).nonzero()[0]
        self.n_iter_, self.converged_ = 0, True
        self.objectives_: list[float] = []

    def _recode(self, y: LabelsLike) -> Annotations:
        """A new batch in the model's codes, with its newcomers after the known annotators."""
        check_fitted(self)
        return recode_batch(as_annotations(y), self.annotators_, self.classes_, self._kind)

    def _confusion_channel(self) -> Channel:
        log_prior = safe_log(self.class_prior_)
        return confusion_channel(log_prior, self.confusion_, self.newcomer_confusion_)

    def _run_em(
        self, steps: Steps[Parameters, Statistics], blocks: Blocks, starts: Iterable[Statistics]
    ) -> tuple[Parameters, Statistics]:
        """Fit under the model's own ``max_iter`` and ``tol``, and record how it went."""
        run = run_em(steps, blocks, starts, max_iter=self.max_iter, tol=self.tol)
        self.n_iter_, self.converged_ = len(run.objectives), run.converged
        self.objectives_ = run.objectives
        return run.parameters, run.statistics

    def _describe_annotators(self, counts: Counts) -> None:
        """Estimate confusion matrices for a model that has none among its own parameters."""
        self.confusion_ = shrunk_confusion(counts.labels)
        self.newcomer_confusion_ = crowd_confusion(counts.labels)
        self.class_prior_ = normalize(counts.states)

    def _summary(self) -> dict[str, Any]:
        convergence: dict[str, Any] = {"converged": self.converged_, "iterations": self.n_iter_}
        if self.objectives_:
            convergence["objective"] = self.objectives_[-1]
        return {"convergence": convergence}


class ChannelAggregator(Aggregator):
    """An aggregator that needs only sums over blocks, so that it fits wherever they live."""

    def _fit_blocks(self, blocks: Blocks) -> None:
        """Set the model's attributes."""
        raise NotImplementedError

    def _channel(self) -> Channel:
        """The fitted channel, with the newcomer last."""
        return self._confusion_channel()

    def _fit_remote(self, y: RemoteLabels) -> None:
        self._fit_blocks(y.blocks())

    def _block_posterior(self) -> Callable[[Block], Array]:
        return partial(class_posterior, self._channel())

    def _fit(self, y: Annotations) -> Array:
        blocks = LocalBlocks(y)
        self._fit_blocks(blocks)
        return blocks.rows(self._block_posterior())

    def _posterior(self, batch: Annotations) -> Array:
        return LocalBlocks(batch).rows(self._block_posterior())


def fit_remote(model: Aggregator, y: RemoteLabels) -> None:
    """Fit to labels that are held elsewhere. The model gets no items of its own."""
    with model._fitting(header := y.header):
        model._start_fit(header)
        model._votes_kept = not any(y.gather(is_identifiable)) and warn_if_unidentifiable(header)
        if model._mends_collapse() and not model._votes_kept:
            model._votes_kept = warn_if_one_sided(y)
        taught = without_corrections(y) if model._can_collapse else y
        model._fit_remote(taught)
        at_risk = model._mends_collapse() and not model._votes_kept
        if at_risk and (anchored := anchored_if_collapsed(taught, block_proba(model))) is not None:
            model._fit_remote(anchored)
        check_blocks(header, y.blocks(), block_proba(model))
        model.n_gold_, model.proba_ = y.n_gold, header.vote_counts().astype(float)


def block_proba(model: Aggregator) -> Callable[[Block], Array]:
    """A function from a block of the labels that ``fit_remote`` was given to its consensus."""
    if model._votes_kept:
        return partial(unchecked_block, model._assumed_competence)
    return model._block_posterior()


def batch_proba(model: Aggregator, batch: Annotations) -> Array:
    """The (item, class) posterior of labels that are already in the model's codes."""
    return model._batch_proba(batch)
