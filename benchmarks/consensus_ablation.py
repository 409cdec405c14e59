"""Takes each part out of AutoAggregator in turn, and scores what is left on the real crowds.

    python -m benchmarks.consensus_ablation DATA_FOLDER

The last rows give each human set some of its true labels as gold, and score only its other items.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import crowdfit
from benchmarks.datasets import Crowd, human_sets, load_crowd
from crowdfit._aggregate.default.blend import Blend
from crowdfit._aggregate.default.fitting import Ensemble, fit_batch
from crowdfit._aggregate.default.tuning import Tuning

JUDGES = "llmjudge"
N_GOLD = 50
OTHER_TUNINGS = {
    "Near-copies are not looked for": {"searched_annotators": 0},
    "The prior ignores the annotator's skill": {"skill_steps": 0},
    "The prior does not grow with the labels": {"prior_growth": 0},
    "The prior has no leaning": {"leaning_steps": 0},
    "The correlation is assumed, not measured": {"usual_spread": 1e-9},
    "Votes are not discounted": {"full_discount": 0},
    "Large log-odds are not compressed": {"linear_log_odds": 1e9},
    "No probability is spread over all classes": {"uniform_share": 0},
}
OTHER_SHARES = {"The confusion model alone": 0.0, "The competence model alone": 1.0}


def fit(y: crowdfit.Annotations, **constants: float) -> Ensemble:
    return fit_batch(y, None, Tuning(**constants), **crowdfit.AutoAggregator().get_params())


def without_gold(crowd: Crowd) -> Iterator[tuple[str, dict]]:
    whole = fit(crowd.y)
    yield "All parts", crowd.score(whole.proba(crowd.y))
    for name, share in OTHER_SHARES.items():
        one = replace(whole, blend=whole.blend._replace(competence_share=share))
        yield name, crowd.score(one.proba(crowd.y))
    trusting = replace(whole, blend=whole.blend._replace(guessed_share=0))
    yield "Annotators who never differ are believed", crowd.score(trusting.proba(crowd.y))
    for name, constants in OTHER_TUNINGS.items():
        yield name, crowd.score(fit(crowd.y, **constants).proba(crowd.y))


def with_gold(crowd: Crowd) -> Iterator[tuple[str, dict]]:
    order = np.random.default_rng(0).permutation(len(crowd.truth))
    given, scored = np.split(order, [min(N_GOLD, len(order) // 2)])
    gold = zip(crowd.y.items[crowd.rows[given]], crowd.truth[given], strict=True)
    tuned = fit(y := crowd.y.with_gold(dict(gold)))
    untuned = replace(tuned, blend=Blend.without_gold(tuned.correlation, tuned.votes, tuned.tuning))
    for name, ensemble in (
        ("With gold", tuned),
        ("With gold that does not tune the blend", untuned),
    ):
        proba = ensemble.proba(y)[crowd.rows[scored]]
        yield name, crowdfit.evaluate(crowd.truth[scored], proba, y.classes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds crowd/")
    data = parser.parse_args().data
    scores = defaultdict(list)
    for name in [*human_sets(data), JUDGES]:
        crowd = load_crowd(data, name)
        for variant, score in (*without_gold(crowd), *with_gold(crowd)):
            scores[variant].append([100 * score["accuracy"], score["brier"], score["ece"]])
    print(f"| Variant | Accuracy, % | Brier | ECE | `{JUDGES}` accuracy, % | Its Brier |")
    print("|---" * 6 + "|")
    for variant, (*human, judges) in scores.items():
        figures = "{:.2f} | {:.3f} | {:.3f} | {:.1f} | {:.3f}"
        print(f"| {variant} | {figures.format(*np.mean(human, axis=0), *judges[:2])} |")


if __name__ == "__main__":
    main()
