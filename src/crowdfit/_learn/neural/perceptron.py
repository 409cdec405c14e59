"""The ReLU network that the Crowd Layer and Annot-Mix train where no backbone is given."""

from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.neural.classifier import NeuralClassifier
from crowdfit._learn.neural.design import Design
from crowdfit._learn.neural.optimizer import ADAM


class PerceptronClassifier(NeuralClassifier):
    """Layers of dense, batch normalisation, ReLU and dropout, each half as wide as the last."""

    _steps, _batch_rows, _n_init, _descent = 550, 64, 3, ADAM

    width: int
    depth: int

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_number("width", self.width, 1, integer=True)
        check_number("depth", self.depth, 0, 16, integer=True)

    def _plan_layers(self, n_inputs: int) -> Design:
        widths = [max(int(self.width) >> depth, 1) for depth in range(self.depth)]
        layers = [
            {
                "n_inputs": inputs,
                "width": width,
                "activation": "relu",
                "normalize_first": True,
                "dropout": self.dropout,
                "alpha": False,
            }
            for inputs, width in zip([n_inputs, *widths], widths, strict=False)
        ]
        return {"input_dropout": 0.0, "layers": layers, "passes": 0, "penalty": 0.0}
