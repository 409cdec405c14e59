"""The Crowd Layer (Rodrigues & Pereira, AAAI 2018).

P(label | item, annotator) = softmax(map[annotator](proba(item)))[label]
"""

from dataclasses import dataclass

from crowdfit._core.settings import check_choice
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.neural.confusion import CROWD_MAPS
from crowdfit._learn.neural.design import Design
from crowdfit._learn.neural.perceptron import PerceptronClassifier


@dataclass(kw_only=True, eq=False, repr=False)
class CrowdLayer(PerceptronClassifier):
    """A classifier whose probabilities pass through one learned map for each annotator.

    It minimises ``-sum(log softmax(map[annotator](proba))[label])``, and predicts with ``proba``.

    Parameters
    ----------
    backbone : torch.nn.Module, optional
        Your own module, ahead of the ReLU layers. A copy of it is trained. With one,
        ``X`` may also be a torch ``Dataset`` or an array of images.
    kind : {"MW", "VW", "VB", "VW+B", "SW"}, default="MW"
        The map: a matrix ("MW"), a weight for each class ("VW"), a bias for each class ("VB"),
        both ("VW+B"), or a single weight ("SW").
    width, depth : int, default=128 and 1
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
    Rodrigues & Pereira, "Deep Learning from Crowds", AAAI 2018.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> model = CrowdLayer(epochs=5, random_state=0).fit([[0.0], [1.0], [4.0], [5.0]], y)
    >>> model.predict_proba([[0.5], [4.5], [9.0]]).shape
    (3, 2)
    """

    kind: str = "MW"
    width: int = 128
    depth: int = 1

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_choice("kind", self.kind, CROWD_MAPS)

    def _plan(self, n_inputs: int, y: Annotations) -> Design:
        head = {"head": "crowd maps", "head_settings": {"kind": self.kind}}
        return self._plan_layers(n_inputs) | head
