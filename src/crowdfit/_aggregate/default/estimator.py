"""The default aggregator.

    consensus = (1 - w) * temper(confusion posterior) + w * temper(competence posterior)

The models are in ``_annotators/shrunk.py``, the order of the fit in ``fitting.py``, the weight and
the tempering in ``blend.py``, and the tuned constants in ``tuning.py``.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from crowdfit._aggregate.base import Aggregator
from crowdfit._aggregate.default.batches import (
    AllBatches,
    Batches,
    digest,
    warn_of_known_items,
    warn_of_repeated_batch,
)
from crowdfit._aggregate.default.explain import VOTES_KEPT, explain
from crowdfit._aggregate.default.fitting import Ensemble, fit_batch
from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._annotators.overlap import warn_if_unidentifiable
from crowdfit._columns.ids import join_ids, match_ids
from crowdfit._copies.search import NearCopy
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import InputError
from crowdfit._em.blocks import Block
from crowdfit._em.counts import Counts
from crowdfit._em.remote import RemoteLabels
from crowdfit._labels.annotations import Annotations, GoldLike, LabelsLike, as_annotations, rebuild
from crowdfit._store.codec import is_fitted
from crowdfit._store.estimator import Tags, check_fitted


class AutoAggregator(Aggregator):
    """A consensus that needs no choice of model, with calibrated probabilities.

    It counts each bloc of near-copies about once, and fits two models that draw annotators with
    few labels towards the crowd: one with confusion matrices and one with a single competence.
    How far annotators err on the same items then sets the blend and how much it is softened, and
    skill that held-out labels do not bear out earns no confidence. It holds when items were chosen
    for more labels by their first ones, and when sources give one class or abstain. Gold is clamped
    in the fit, and tunes the blend. The result is the same on every run.

    For ordinal labels the second model is one of positions on the scale, in which each annotator
    has a bias and a precision, and it carries nearly all the weight.

    Parameters
    ----------
    max_iter : int, default=200
        The most rounds to run for each of the two models.
    tol : float, default=1e-5
        Stop when a round changes the log-likelihood by less than this per label. With 0,
        exactly ``max_iter`` rounds are run.

    Attributes
    ----------
    near_copies_ : list of tuple
        The pairs of annotators who agree far more than their accuracy explains. Each holds two
        positions in ``annotators_``, their shared items, and their observed and expected agreement.
    {shared_attributes}
    objectives_ : list of float
        Empty, since two models are fitted.

    References
    ----------
    Dawid and Skene, "Maximum likelihood estimation of observer error-rates using the EM
    algorithm", Applied Statistics 28(1), 1979.

    Hovy, Berg-Kirkpatrick, Vaswani and Hovy, "Learning whom to trust with MACE", NAACL 2013.

    Examples
    --------
    >>> from crowdfit import Annotations
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"], ["a", "a", "a"]])
    >>> model = AutoAggregator().fit(y)
    >>> model.labels_.tolist()
    ['a', 'b', 'a']
    >>> model.partial_fit(Annotations.from_wide([["b", "b", "a", "b"]])).annotators_.tolist()
    [0, 1, 2, 3]
    """

    _state_fields = ("_n_batches",)
    _tags = Tags(calibrated=True, discounts_copies=True, updates=True)
    _can_collapse = False

    def __init__(self, *, max_iter: int = 200, tol: float = 1e-5) -> None:
        self.max_iter = max_iter
        self.tol = tol

    @property
    def near_copies_(self) -> list[NearCopy]:
        """The pairs of annotators who agree far more than their accuracy explains."""
        return self._ensemble.copies

    def partial_fit(self, y: LabelsLike, gold: GoldLike = None) -> Self:
        """Learn from one more batch, with all earlier ones as the prior.

        Afterwards ``items_`` and ``proba_`` describe this batch, while ``annotators_`` and
        ``confusion_`` cover everyone so far. Its items are taken to be new, with a warning if
        their ids were seen before, and a batch that is given again is not counted twice. Its
        classes must be among the first batch's. An unfitted model is simply fitted.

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
        if not is_fitted(self):
            return self.fit(y, gold)
        batch = self._with_newcomers(as_annotations(y, gold))
        if batch.n_labels == 0:
            raise InputError("The batch has no votes. Give at least one labelled item.")
        with self._fitting(batch):
            batches = self._batches.after(self.items_)
            ensemble, votes_kept, n_batches = self._ensemble, self._votes_kept, self._n_batches
            if self._has_learned(batch, mark := digest(batch)):
                warn_of_repeated_batch()
            else:
                if not isinstance(y, np.ndarray | list):  # whose ids are only row numbers
                    warn_of_known_items(batch.items, batches.earlier_items)
                ensemble = fit_batch(batch, ensemble, ensemble.tuning, self.max_iter, self.tol)
                votes_kept = votes_kept and warn_if_unidentifiable(batch)
                batches, n_batches = batches.joined(Batches.of(batch, mark)), n_batches + 1
            assumed = self._assumed_competence
            self._start_fit(batch)
            self._adopt(ensemble, batches, n_batches)
            self._votes_kept, self._assumed_competence = votes_kept, assumed
            self.proba_ = self._batch_proba(batch)
        return self

    def _fit(self, y: Annotations) -> Array:
        self._adopt(
            fit_batch(y, None, Tuning(), self.max_iter, self.tol), Batches.of(y, digest(y)), 1
        )
        return self._posterior(y)

    def _fit_remote(self, y: RemoteLabels) -> None:
        self._adopt(fit_batch(y, None, Tuning(), self.max_iter, self.tol), Batches.of(y), 1)

    def _block_posterior(self) -> Callable[[Block], Array]:
        return self._ensemble.block_proba(self.annotators_)

    def _posterior(self, batch: Annotations) -> Array:
        return self._ensemble.proba(batch)

    def _recode(self, y: LabelsLike) -> Annotations:
        check_fitted(self)
        if self._n_votes is None:  # a file of format version 1, which counted a newcomer's repeats
            return super()._recode(y)
        return self._with_newcomers(as_annotations(y))

    def _with_newcomers(self, y: Annotations) -> Annotations:
        """``y`` in the model's codes, with its new annotators added after the known ones."""
        annotators, codes = join_ids(self.annotators_, y.annotators)
        return rebuild(
            super()._recode(y),
            annotators=annotators,
            annotator_codes=codes.astype(np.int32)[y.annotator_codes],
        )

    def _has_learned(self, batch: Annotations, mark: str) -> bool:
        if self._batches.digests or self._votes_kept:
            return mark in self._batches.digests
        # A file of format version 1 knows its last batch only by the items and their consensus.
        known = len(batch.annotators) == len(self.annotators_)
        if not (known and np.array_equal(batch.items, self.items_)):
            return False
        free = self.proba_.max(axis=1) < 1  # not gold
        same = np.allclose(self._posterior(batch)[free], self.proba_[free], rtol=0, atol=1e-9)
        return same and bool(free.any())

    def _adopt(self, ensemble: Ensemble, batches: Batches, n_batches: int) -> None:
        self._ensemble, self._batches, self._n_batches = ensemble, batches, n_batches
        self.n_iter_ = max(fit.n_iter for fit in ensemble.fits)
        self.converged_ = all(fit.converged for fit in ensemble.fits)
        self._describe_ensemble()

    def _describe_ensemble(self) -> None:
        ensemble = self._ensemble
        described = ensemble.fits[-1 if ensemble.ordinal else 0]
        model, counts, *_ = described.with_annotators(ensemble.n_annotators + 1)
        confusion = model.confusion(counts, slice(None))
        self.confusion_, self.newcomer_confusion_ = confusion[:-1], confusion[-1].copy()
        self.class_prior_ = normalize(counts.states)

    def _get_state(self) -> dict[str, Any]:
        parts = {"ensemble": self._ensemble.to_plain(), "batches": self._batches._asdict()}
        # With many classes the matrices are far larger than the counts that they follow from.
        state = super()._get_state() | parts
        del state["confusion_"]
        return state

    def _set_state(self, state: dict[str, Any]) -> None:
        stand_in = np.broadcast_to(0.0, (len(state["annotators_"]), *[len(state["classes_"])] * 2))
        super()._set_state({"confusion_": stand_in} | state)
        self._ensemble = Ensemble.from_plain(state["ensemble"])
        self._batches = Batches(**state["batches"])
        if "confusion_" not in state:
            self._describe_ensemble()

    def _summary(self) -> dict[str, Any]:
        choices = explain(self._ensemble, self.annotators_)
        if self._votes_kept:
            choices = {"why": [VOTES_KEPT]}
        return super()._summary() | {"auto": choices | {"batches": self._n_batches}}


def all_batches(model: object, y: Annotations) -> AllBatches | None:
    """The record of an updated model, if ``y`` is its last batch."""
    if not isinstance(model, AutoAggregator) or model._n_batches == 1:
        return None
    if (
        not np.array_equal(y.items, model.items_)
        or match_ids(y.annotators, model.annotators_).min() < 0
    ):
        return None
    ensemble, batches = model._ensemble, model._batches
    # Where there are no counts of the class behind a label, the matrices stand in.
    assumed = normalize((model.class_prior_[:, None] * model.confusion_).transpose(0, 2, 1))
    counts = ensemble.fits[0].counts
    if isinstance(counts, Counts):
        counted = counts.labels.transpose(0, 2, 1)
        classes_given, checked = normalize(counted + 1e-6 * assumed), counted.sum(axis=(1, 2))
    else:
        classes_given, checked = assumed, counts.given.sum(axis=1)
    checked = checked * ensemble.blend.support**2
    return AllBatches(
        model.annotators_, batches.given, batches.gold, classes_given, checked, ensemble.copies
    )
