"""The ReLU network that the Crowd Layer and Annot-Mix train where no backbone is given."""

from dataclasses import dataclass

from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.neural.classifier import NeuralClassifier
from crowdfit._learn.neural.design import Design, plain_layers
from crowdfit._learn.neural.optimizer import ADAM


@dataclass(kw_only=True, eq=False, repr=False)
class PerceptronClassifier(NeuralClassifier):
    """Layers of dense, batch normalisation, ReLU and dropout, each half as wide as the last."""

    _steps, _batch_rows, _n_init, _descent = 550, 64, 3, ADAM

    width: int
    depth: int
    dropout: float = 0.5
    learning_rate: float = 0.01

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_number("width", self.width, 1, integer=True)
        check_number("depth", self.depth, 0, 16, integer=True)

    def _plan_layers(self, n_inputs: int) -> Design:
        widths = [max(int(self.width) >> depth, 1) for depth in range(self.depth)]
        return plain_layers(n_inputs, widths, "relu", [self.dropout] * self.depth)
