"""The Crowd Layer: Rodrigues & Pereira, "Deep Learning from Crowds", AAAI 2018."""

from torch import nn

from crowdfit._core.settings import Seed, check_choice
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.neural.confusion import CROWD_MAPS
from crowdfit._learn.neural.design import Design
from crowdfit._learn.neural.perceptron import PerceptronClassifier


class CrowdLayer(PerceptronClassifier):
    """A classifier whose probabilities pass through one learned map for each annotator.

    It minimises ``-sum(log softmax(map[annotator](proba))[label])``, and predicts with ``proba``.

    Parameters
    ----------
    kind
        The map: a matrix ("MW"), a weight for each class ("VW"), a bias for each class ("VB"),
        both ("VW+B"), or a single weight ("SW").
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
        kind: str = "MW",
        width: int = 128,
        depth: int = 1,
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
        self.kind = kind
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
        check_choice("kind", self.kind, CROWD_MAPS)

    def _plan(self, n_inputs: int, y: Annotations) -> Design:
        head = {"head": "crowd maps", "head_settings": {"kind": self.kind}}
        return self._plan_layers(n_inputs) | head
