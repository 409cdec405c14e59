"""The Crowd Layer for regression (Rodrigues & Pereira, AAAI 2018).

cost of a label = (y_nr - map[annotator](f(x_n)))^2 / 2
"""

from dataclasses import dataclass

from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_choice
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.learner import Matrix
from crowdfit._learn.neural.design import Design
from crowdfit._learn.neural.number_heads import NUMBER_MAPS
from crowdfit._learn.regression.neural import NeuralRegressor
from crowdfit._learn.regression.targets import Targets


@dataclass(kw_only=True, eq=False, repr=False)
class CrowdLayerRegressor(NeuralRegressor):
    """A network whose output passes through one learned map for each annotator.

    It minimises the labels' squared error, and predicts without the maps. As published, it learns
    from every label, typos included, and only their start fixes the output's level and scale.

    Parameters
    ----------
    backbone : torch.nn.Module, optional
        Your own module, ahead of the hidden layers. A copy of it is trained. With one,
        ``X`` may also be a torch ``Dataset`` or an array of images.
    kind : {"B", "S", "S+B", "B+S"}, default="B"
        The map: a bias ("B"), a scale ("S"), or one and then the other.
    width, depth : int, default=32 and 2
        The units in each hidden layer, and the number of those layers.
    dropout : float, default=0.1
        The share of the last hidden layer's units that a training step drops.
    n_init : int or "auto", default="auto"
        How many networks are averaged. "auto" is 5, or 1 with a backbone. Each leaves out its own
        fifth of the items or less, which stop the training and measure the error.
    epochs, batch_size : int or "auto", default="auto"
        "auto" follows the size of the data.
    learning_rate, backbone_learning_rate : float, default=0.02 and 0.001
        Adam's peak rates. A backbone's rate of 0 keeps its weights fixed.
    device : str, default="cpu"
        "cuda", any other torch device, or "auto" for a GPU where there is one.
    random_state : int, Generator or RandomState, optional
        A seed repeats a fit on one machine.

    Attributes
    ----------
    n_epochs_ : int
        The epoch whose weights were kept.
    held_out_rmse_, constant_rmse_ : float
        The estimated error of ``predict`` on new items, and of a constant guess.
    items_, annotators_, labels_, intervals_, bias_, noise_, consensus_, n_gold_, warnings_
        As for :class:`AutoRegressor`.

    References
    ----------
    Rodrigues & Pereira, "Deep Learning from Crowds", AAAI 2018.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> y = simulate.numeric_annotators(range(100), [1, 1], [-5, 5], random_state=0)
    >>> model = CrowdLayerRegressor(epochs=50, random_state=0).fit([[x] for x in range(100)], y)
    >>> model.predict([[20], [80]]).round(-1).tolist()
    [20.0, 80.0]
    """

    kind: str = "B"

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_choice("kind", self.kind, NUMBER_MAPS)

    def _fit_targets(self, features: Matrix, targets: Targets) -> Array:
        return self._fit_folds(features, targets.y)

    def _plan(self, n_inputs: int, y: Annotations) -> Design:
        head = {"head": "number maps", "head_settings": {"kind": self.kind}}
        return self._plan_layers(n_inputs) | head
