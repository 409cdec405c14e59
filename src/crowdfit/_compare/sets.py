"""How a fit to multi-label answers is scored on a split."""

from typing import Any

import numpy as np

from crowdfit._compare.task import Split, Task
from crowdfit._labels.sets import set_scale
from crowdfit._metrics.sets import score_sets


class SetTask(Task):
    """Without gold, the score is the micro-F1 against held-out answers, misses and all."""

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("f1_micro", "f1_macro", "exact_match") if self.gold else ("label_f1",)

    def fit_and_score(self, model: Any, split: Split) -> dict[str, float | None]:
        proba = self._predict(model, split)
        scale, values = set_scale(self.y).parse_gold(split.targets)
        predicted = np.pad(proba > 0.5, ((0, 0), (0, len(scale.classes) - proba.shape[1])))
        scores = score_sets(scale.members[values], predicted)
        scores["label_f1"] = scores["f1_micro"]
        return {name: scores[name] for name in self.metrics}
