"""The fitted attributes that the aggregator of numbers and the regressors share."""

import numpy as np

from crowdfit._aggregate.numeric.rule import Rule
from crowdfit._core.arrays import Array


class FittedNumbers:
    """Derives them from the rule and the items' values, which the fit sets."""

    _rule: Rule
    _values: Array  # (item, 3) the consensus and the ends of its interval

    @property
    def labels_(self) -> Array:
        """The consensus of the fitted items. A regressor's predictions are part of it."""
        return self._values[:, 0]

    @property
    def intervals_(self) -> Array:
        """The ends of each fitted item's 95% interval."""
        return self._values[:, 1:]

    @property
    def bias_(self) -> Array:
        """How far each annotator's labels lie above the crowd's."""
        return self._rule.crowd.bias * self._rule.crowd.unit

    @property
    def noise_(self) -> Array:
        """The standard deviation of each annotator's labels about the value and their bias."""
        return np.sqrt(self._rule.crowd.variance) * self._rule.crowd.unit
