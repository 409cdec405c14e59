"""Scores the review queue: the share of consensus errors that its first 10% holds.

    python -m benchmarks.review DATA_FOLDER [--fresh]

Each ranking is scored on the errors of the default method's consensus, among the items that have
gold. The exception is CROWDLAB, which ranks the errors of its own consensus. No ranking sees gold.
Finished sets are kept under benchmarks/results/review.
"""

import argparse
import json
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import cross_val_predict

import crowdfit
from benchmarks.datasets import human_sets, load_crowd, load_learning
from benchmarks.reproduce.output import markdown
from crowdfit._features.featurizer import Featurizer

RESULTS = Path(__file__).parent / "results" / "review"
REVIEWED = 0.1
LEARNING_SETS = ("music", "labelme", "polarity")


def errors_found(doubt: np.ndarray, wrong: np.ndarray) -> float:
    """The percentage of errors among the most doubted items. Ties count by their expectation."""
    budget = REVIEWED * len(doubt)
    cut = np.sort(doubt)[-int(np.ceil(budget))]
    above, tied = doubt > cut, doubt == cut
    return 100 * (wrong[above].sum() + wrong[tied].mean() * (budget - above.sum())) / wrong.sum()


def score_queue(model, y: crowdfit.Annotations, X, rows: np.ndarray, truth: np.ndarray) -> dict:
    """The queue and the vote margin, on the items at ``rows``."""
    risk = crowdfit.audit(model, y, X).review.sort("item")["risk"].to_numpy()
    margin = np.diff(np.sort(y.vote_counts())[:, -2:]).ravel() / y.labels_per_item()
    wrong = model.labels_[rows] != truth
    return {
        "errors": int(wrong.sum()),
        "queue": errors_found(risk[rows], wrong),
        "vote margin": errors_found(-margin[rows], wrong),
    }


def score_crowd(data: Path, name: str) -> dict:
    """A set with labels alone."""
    crowd = load_crowd(data, name)
    model = crowdfit.AutoAggregator().fit(crowd.y)
    return score_queue(model, crowd.y, None, crowd.rows, crowd.truth)


def score_learning(data: Path, name: str) -> dict:
    """A set with features, on which cleanlab gets a tuned, cross-validated linear model."""
    from cleanlab.multiannotator import get_label_quality_multiannotator
    from cleanlab.rank import get_label_quality_scores

    split = load_learning(data, name)
    y, X, truth = split.y, split.train, split.train_truth
    text = "text" if "text" in X.columns else None
    model = crowdfit.AutoClassifier(random_state=0).fit(X, y, text=text)
    features = Featurizer.fit(X, dense=False, text=text).transform(X)
    learner = LogisticRegressionCV(Cs=np.logspace(-3, 1, 5), cv=3, scoring="neg_log_loss")
    votes = y.vote_counts().argmax(axis=1)
    held_out = cross_val_predict(learner, features, votes, method="predict_proba")
    wide = np.full((len(y), len(y.annotators)), np.nan)
    wide[y.item_codes, y.annotator_codes] = y.label_codes
    crowdlab = get_label_quality_multiannotator(wide, held_out, verbose=False)["label_quality"]
    quality = get_label_quality_scores(model.proba_.argmax(axis=1), held_out)
    return score_queue(model, y, X, np.arange(len(y)), truth) | {
        "cleanlab label quality": errors_found(-quality, model.labels_ != truth),
        "cleanlab CROWDLAB": errors_found(
            -crowdlab["consensus_quality_score"].to_numpy(),
            y.classes[crowdlab["consensus_label"]] != truth,
        ),
    }


def kept(score: Callable[[Path, str], dict], data: Path, name: str, fresh: bool) -> dict:
    """One set's scores, from an earlier run if there is one."""
    path = RESULTS / f"{score.__name__}.{name}.json"
    if fresh or not path.exists():
        with warnings.catch_warnings(action="ignore"):
            path.write_text(json.dumps(score(data, name)))
    return json.loads(path.read_text())


def print_table(scores: dict[str, dict]) -> None:
    """One row for each set, then the mean."""
    rankings = [key for key in next(iter(scores.values())) if key != "errors"]
    rows = [
        [name, f"{found['errors']:,}", *(f"{found[ranking]:.1f}" for ranking in rankings)]
        for name, found in scores.items()
    ]
    means = [np.mean([found[ranking] for found in scores.values()]) for ranking in rankings]
    rows.append(["mean", "", *(f"{mean:.1f}" for mean in means)])
    print(markdown(["set", "errors", *rankings], rows), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds crowd/ and learn/")
    parser.add_argument("--fresh", action="store_true", help="run again what was kept")
    options = parser.parse_args()
    RESULTS.mkdir(parents=True, exist_ok=True)
    crowds = [*human_sets(options.data), "llmjudge"]
    for score, names in ((score_crowd, crowds), (score_learning, LEARNING_SETS)):
        print_table({name: kept(score, options.data, name, options.fresh) for name in names})


if __name__ == "__main__":
    main()
