"""Annot-Mix (Herde, Lührs, Huseljic & Sick, ECAI 2024), trained with mixup.

P(label | item, annotator) = sum_k proba(item)[k] * confusion(item, annotator)[k, label]
"""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_choice, check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.learner import Matrix
from crowdfit._learn.neural.confusion import ConfusionNetwork
from crowdfit._learn.neural.design import Design
from crowdfit._learn.neural.mixup import blend_items, blend_triples
from crowdfit._learn.neural.perceptron import PerceptronClassifier
from crowdfit._learn.neural.trainer import Schedule

# Each annotator model's head, and what it blends.
_MODELS = {
    "network": ("confusion network", blend_triples),
    "matrix": ("confusion matrices", blend_items),
}


@dataclass(kw_only=True, eq=False, repr=False)
class AnnotMix(PerceptronClassifier):
    """A classifier and a model of each annotator's confusions, trained on blended examples.

    It minimises the cross-entropy of ``proba @ confusion`` against the blended labels, and
    predicts with ``proba``.

    Parameters
    ----------
    backbone : torch.nn.Module, optional
        Your own module, ahead of the ReLU layers. A copy of it is trained. With one,
        ``X`` may also be a torch ``Dataset`` or an array of images.
    annotator_model : {"network", "matrix"}, default="network"
        "network" is the paper's: the confusion matrix depends on the item as well as the
        annotator, and (item, annotator, label) triples are blended. "matrix" gives each annotator
        one matrix and blends items, which takes one pass for an item instead of one for a label.
    mixup : float, default=1.0
        A blend's shares are drawn from Beta(mixup, mixup). 0 turns blending off.
    width, depth : int, default=256 and 2
        ``depth`` ReLU layers follow the input or the backbone. The first has ``width`` units, and
        each of the others half as many as the one before.
    dropout : float, default=0.5
        The share of each layer's units that a training step drops.
    n_init : int or "auto", default="auto"
        How many networks are averaged. "auto" is 3, or 1 with a backbone.
    epochs, batch_size : int or "auto", default="auto"
        "auto" follows the size of the data.
    learning_rate, backbone_learning_rate : float, default=0.01 and 0.001
        Adam's peak rates. A backbone's rate of 0 keeps its weights fixed.
    cv : int or "auto", default="auto"
        Folds for the held-out predictions that calibrate the consensus and give ``held_out_``.
        They do not change the classifier. "auto" is 3, or with a backbone 0, which skips them.
    device : str, default="cpu"
        "cuda", any other torch device, or "auto" for a GPU where there is one.
    random_state : int, Generator or RandomState, optional
        A seed repeats a fit on one machine.

    Attributes
    ----------
    n_epochs_ : int
        The epochs that were run.
    items_, annotators_, classes_ : ndarray
        The ids and class values that other axes follow.
    labels_, proba_ : ndarray of shape (item,) and (item, class)
        The consensus of the training items: the classifier combined with the votes.
    confusion_ : ndarray of shape (annotator, true class, given label)
        The matrices with which labels are weighed. ``newcomer_confusion_`` stands for others.
    class_prior_ : ndarray of shape (class,)
        The share of each class.
    held_out_ : dict
        The estimated ``accuracy`` on new items, that of a ``constant_guess``, and the ``method``.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.

    References
    ----------
    Herde, Lührs, Huseljic & Sick, "Annot-Mix", ECAI 2024.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> model = AnnotMix(epochs=5, random_state=0).fit([[0.0], [1.0], [4.0], [5.0]], y)
    >>> model.predict_proba([[0.5], [4.5], [9.0]]).shape
    (3, 2)
    """

    annotator_model: str = "network"
    mixup: float = 1.0
    width: int = 256
    depth: int = 2

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_choice("annotator_model", self.annotator_model, _MODELS)
        check_number("mixup", self.mixup)

    def _plan(self, n_inputs: int, y: Annotations) -> Design:
        head, _ = _MODELS[self.annotator_model]
        return self._plan_layers(n_inputs) | {"head": head, "head_settings": {}}

    def _schedule(self, y: Annotations) -> Schedule:
        _, blend = _MODELS[self.annotator_model]
        schedule = super()._schedule(y)
        return replace(schedule, mixup=partial(blend, self.mixup)) if self.mixup else schedule

    def _predict_reliability(self, features: Matrix) -> Array:
        """The chance that the annotator gives the item's true class."""
        head, n_annotators = self._network.head, len(self.annotators_)
        if not isinstance(head, ConfusionNetwork):
            return super()._predict_reliability(features)

        def accuracy(hidden: Tensor, log_proba: Tensor) -> Tensor:
            n_rows = hidden.shape[3]
            annotators = torch.arange(n_annotators, device=hidden.device).repeat_interleave(n_rows)
            log_confusion = head.log_confusion(
                hidden[:, :, 0].repeat(1, 1, n_annotators), annotators
            )
            right = log_confusion.diagonal(dim1=1, dim2=2).exp().unflatten(1, (-1, n_rows))
            return torch.einsum("mark,mkr->ar", right, log_proba[:, :, 0].exp()) / len(hidden)

        width = n_annotators * max(self._network.widest, len(self.classes_) ** 2)
        return self._map_rows(features, accuracy, width)
