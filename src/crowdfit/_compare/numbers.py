"""How a fit to numbers is scored on a split."""

from typing import Any

import numpy as np

from crowdfit._compare.task import Split, Task
from crowdfit._core.errors import InputError
from crowdfit._metrics.numbers import score_numbers


class NumberTask(Task):
    """Without gold, the errors are from held-out labels, and so include those labels' own."""

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("rmse", "mae", "r", "r2") if self.gold else ("label_rmse", "label_mae")

    def fit_and_score(self, model: Any, split: Split) -> dict[str, float | None]:
        if self.features is None:
            predicted = model.fit(split.train).labels_[
                np.searchsorted(split.train_rows, split.rows)
            ]
        else:
            model.fit(self.features[split.train_rows], split.train, **self.fit_options)
            distinct, positions = np.unique(split.rows, return_inverse=True)
            predicted = np.asarray(model.predict(self.features[distinct]))[positions]
        if not np.isfinite(predicted).all():
            raise InputError("Its predictions are not finite.")
        scores = score_numbers(split.targets.astype(float), predicted)
        return {name: scores[name.removeprefix("label_")] for name in self.metrics}
