"""Times a plan and ``ask_next`` beside the fit, in CPU seconds, on simulated labels.

python -m benchmarks.planning_speed [--items 1000000]
"""

import argparse
import time
from functools import partial
from unittest.mock import patch

import numpy as np

import crowdfit
from crowdfit import simulate
from crowdfit._audit.classes import review

ANNOTATORS = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--items", type=int, default=1_000_000)
    n_items = parser.parse_args().items
    rng, seconds = np.random.default_rng(0), {}
    truth, accuracies = rng.integers(4, size=n_items), rng.uniform(0.5, 0.95, ANNOTATORS)
    y = simulate.confusion_annotators(truth, accuracies, labels_per_item=3, random_state=0)

    def timed(name, work, *arguments, **keywords):
        start = time.process_time()
        result = work(*arguments, **keywords)
        seconds[name] = time.process_time() - start
        print(f"{name}: {seconds[name]:.1f} s, {seconds[name] / seconds['fit']:.2f} of the fit")
        return result

    crowdfit.AutoAggregator(max_iter=1).fit(y[: n_items // 5])  # loads the compiled loops
    model = timed("fit", crowdfit.AutoAggregator().fit, y)
    for budget, capacity in ((n_items // 100, None), (n_items // 10, 200), (n_items, None)):
        name = f"plan of {budget:,}, capacity {capacity}"
        timed(name, crowdfit.plan, model, y, budget=budget, capacity=capacity)
    with patch.object(review, "_whom_to_ask", partial(timed, "ask_next", review._whom_to_ask)):
        timed("audit, with ask_next", crowdfit.audit, model, y)


if __name__ == "__main__":
    main()
