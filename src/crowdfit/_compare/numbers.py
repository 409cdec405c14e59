"""How a fit to numbers is scored on a split."""

from typing import Any

from crowdfit._compare.task import Split, Task
from crowdfit._metrics.numbers import score_numbers


class NumberTask(Task):
    """Without gold, the errors are from held-out labels, and so include those labels' own."""

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("rmse", "mae", "r", "r2") if self.gold else ("label_rmse", "label_mae")

    def fit_and_score(self, model: Any, split: Split) -> dict[str, float | None]:
        scores = score_numbers(split.targets.astype(float), self._predict(model, split))
        return {name: scores[name.removeprefix("label_")] for name in self.metrics}
