"""What KAAR and LKAAR share: one classifier per annotator, and a weighted mean of them."""

from typing import Any, ClassVar

import numpy as np

from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import InputError
from crowdfit._core.progress import progress
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.base import KernelBaseline, labels_by_annotator
from crowdfit._learn.kernel.kernel import KernelSearch
from crowdfit._learn.kernel.laplace import fit_laplace
from crowdfit._learn.kernel.process import Processes
from crowdfit._learn.kernel.svm import Machines, fit_machines
from crowdfit._learn.linear.softmax import fit_softmax, log_proba

BASES = ("lr", "svm", "gpc")
# Both alignments compare every (annotator, class) pair with every other.
_MAX_PAIRS = 4_000

# One annotator's classifier, as plain values: its "base", the "rows" that it was trained on, the
# "classes" among their labels, and its "parameters".
Member = dict[str, Any]


class Committee(KernelBaseline):
    """Subclasses say how much each annotator's classifier counts on each row."""

    _state_fields: ClassVar[tuple[str, ...]] = ("_members",)
    _members: list[Member]

    def _weights(self, features: Array) -> Array:
        """(row, annotator) weights that sum to one."""
        raise NotImplementedError

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        if len(y.annotators) * len(y.classes) > _MAX_PAIRS:
            raise InputError(
                f"{type(self).__name__} fits a classifier for each annotator and takes at most "
                f"{_MAX_PAIRS // len(y.classes):,} annotators with {len(y.classes):,} classes; "
                f"there are {len(y.annotators):,}. Keep the busiest with --min-share, or use a "
                "method that scales, such as ma-lfc, rcdnn or auto."
            )

    def _fit_committee(self, y: Annotations, base: str, search: KernelSearch) -> Array:
        """Fit the members once the weights are known, and return held-out probabilities."""
        self._members, opinions = self._fit_members(y, base, search)
        return normalize(np.einsum("nr,rnk->nk", self._weights(self._points), opinions))

    def _fit_members(
        self, y: Annotations, base: str, search: KernelSearch
    ) -> tuple[list[Member], Array]:
        """The members, and their (annotator, item, class) opinions of the training items."""
        members, opinions = [], np.zeros((len(y.annotators), len(y), len(y.classes)))
        gold = np.full(len(y), -1) if y.gold_codes is None else y.gold_codes
        items, gold_rows = y.item_codes, np.flatnonzero(gold >= 0)
        with progress("Fitting a classifier for each annotator", len(opinions)) as advance:
            for opinion, own in zip(opinions, labels_by_annotator(y), strict=True):
                # Every member learns from all the gold, in place of its annotator's labels there.
                kept = own[gold[items[own]] < 0]
                rows = np.concatenate([items[kept], gold_rows])
                labels = np.concatenate([y.label_codes[kept], gold[gold_rows]])
                member, held_out = _fit_member(self._points, rows, labels, base, search)
                unseen = np.setdiff1d(np.arange(len(y)), rows)
                opinion[np.ix_(rows, member["classes"])] = held_out
                if len(unseen):
                    proba = _predict_member(member, self._points, self._points[unseen])
                    opinion[np.ix_(unseen, member["classes"])] = proba
                members.append(member)
                advance()
        return members, opinions

    def _predict_proba(self, features: Any) -> Array:
        matrix = np.asarray(features, dtype=float)
        proba = np.zeros((len(matrix), len(self.classes_)))
        for member, weights in zip(self._members, self._weights(matrix).T, strict=True):
            if weights.any():
                opinion = _predict_member(member, self._points, matrix)
                proba[:, member["classes"]] += weights[:, None] * opinion
        return normalize(proba)

    def _predict_reliability(self, features: Any) -> Array:
        """Each annotator's weight, as a share of the largest weight on that row."""
        weights = self._weights(np.asarray(features, dtype=float))
        return weights / weights.max(axis=1, keepdims=True)


def _fit_member(
    points: Array, rows: Array, labels: Array, base: str, search: KernelSearch
) -> tuple[Member, Array]:
    """A member and its probabilities on its own rows, held out but for logistic regression."""
    classes, codes = np.unique(labels, return_inverse=True)
    seen, targets = points[rows], np.eye(len(classes))[codes]
    parameters: Any = None
    if len(classes) < 2:
        held_out = targets
    elif base == "lr":
        parameters = fit_softmax(seen, targets, penalty=1.0)
        held_out = np.exp(log_proba(parameters, seen))
    elif base == "svm":
        machines, held_out = fit_machines(seen, codes, len(classes))
        parameters = machines._asdict()
    else:
        fit = fit_laplace(seen, targets, search)
        parameters, held_out = fit.processes._asdict(), fit.held_out
    return {"base": base, "rows": rows, "classes": classes, "parameters": parameters}, held_out


def _predict_member(member: Member, points: Array, features: Array) -> Array:
    """Probabilities of the member's own classes."""
    if member["parameters"] is None:
        return np.ones((len(features), len(member["classes"])))
    if member["base"] == "lr":
        return np.exp(log_proba(member["parameters"], features))
    model = (Machines if member["base"] == "svm" else Processes)(**member["parameters"])
    return model.predict_proba(points[member["rows"]], features)
