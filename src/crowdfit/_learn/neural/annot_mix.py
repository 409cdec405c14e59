"""Annot-Mix: Herde, Lührs, Huseljic & Sick, ECAI 2024."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from crowdfit._core.arrays import Array
from crowdfit._core.settings import Seed, check_choice, check_number
from crowdfit._labels.annotations import Annotations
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


class AnnotMix(PerceptronClassifier):
    """A classifier and a model of each annotator's confusions, trained on blended examples.

    It minimises the cross-entropy of ``proba @ confusion`` against the blended labels, and
    predicts with ``proba``.

    Parameters
    ----------
    annotator_model
        "network" is the paper's: the confusion matrix depends on the item as well as the
        annotator, and (item, annotator, label) triples are blended. "matrix" gives each annotator
        one matrix and blends items, which takes one pass for an item instead of one for a label.
    mixup
        A blend's shares are drawn from Beta(mixup, mixup). 0 turns blending off.
    width, depth
        ``depth`` ReLU layers follow the input or the backbone. The first has ``width`` units, and
        each of the others half as many as the one before.
    n_init
        How many networks are averaged. "auto" is 3, or 1 with a backbone.
    backbone, dropout, epochs, batch_size, learning_rate, backbone_learning_rate, device
        As for :class:`RCDNN`, but the dropout is ordinary and the optimiser is Adam.
    """

    _members = 3

    def __init__(
        self,
        *,
        backbone: nn.Module | None = None,
        annotator_model: str = "network",
        mixup: float = 1.0,
        width: int = 256,
        depth: int = 2,
        dropout: float = 0.5,
        n_init: int | str = "auto",
        epochs: int | str = "auto",
        batch_size: int | str = "auto",
        learning_rate: float = 0.01,
        backbone_learning_rate: float = 0.001,
        device: str = "cpu",
        random_state: Seed = None,
    ) -> None:
        self.backbone = backbone
        self.annotator_model = annotator_model
        self.mixup = mixup
        self.width = width
        self.depth = depth
        self.dropout = dropout
        self.n_init = n_init
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.backbone_learning_rate = backbone_learning_rate
        self.device = device
        self.random_state = random_state

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("annotator_model", self.annotator_model, _MODELS)
        check_number("mixup", self.mixup)

    def _plan(self, n_inputs: int, y: Annotations) -> Design:
        head, _ = _MODELS[self.annotator_model]
        return self._plan_layers(n_inputs) | {"head": head, "head_settings": {}}

    def _schedule(self, y: Annotations) -> Schedule:
        _, blend = _MODELS[self.annotator_model]
        schedule = super()._schedule(y)
        return replace(schedule, blend=partial(blend, self.mixup)) if self.mixup else schedule

    def _predict_reliability(self, features: Any) -> Array:
        """The chance that the annotator gives the item's true class."""
        head, n_annotators = self._network.head, len(self.annotators_)
        if not isinstance(head, ConfusionNetwork):
            return super()._predict_reliability(features)

        def accuracy(hidden: Tensor, proba: Tensor) -> Tensor:
            n_rows = hidden.shape[3]
            annotators = torch.arange(n_annotators, device=hidden.device).repeat_interleave(n_rows)
            log_confusion = head.log_confusion(
                hidden[:, :, 0].repeat(1, 1, n_annotators), annotators
            )
            right = log_confusion.diagonal(dim1=1, dim2=2).exp().unflatten(1, (-1, n_rows))
            return torch.einsum("mark,mkr->ar", right, proba[:, :, 0]) / len(hidden)

        width = n_annotators * max(self._network.widest, len(self.classes_) ** 2)
        return self._map_rows(features, accuracy, width)
