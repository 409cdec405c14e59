"""Buys labels with features, by crowdfit's plan and by cleanlab's ActiveLab.

    python -m benchmarks.planning_peers DATA_FOLDER [--seeds 3 4]

The replay is that of ``benchmarks.planning``, in four rounds. Both sides have the same classifier:
logistic regression on 32 principal components, held out in five folds. ActiveLab chooses items and
not annotators, so each of its items goes to one at random.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import crowdfit
from benchmarks.datasets import load_learning
from benchmarks.planning import Market, by_plan, evenly
from benchmarks.reproduce.output import markdown

SETS = ("music", "labelme")
ROUNDS = 4


def classifier() -> LogisticRegression:
    return LogisticRegression(C=0.1, tol=1e-3)


def fit(X: np.ndarray, market: Market) -> crowdfit.EMClassifier:
    model = crowdfit.EMClassifier(classifier(), prepare=False, max_iter=3, random_state=0)
    return model.fit(X, market.known)


def crowdfit_curve(buy, X: np.ndarray, market: Market) -> list[np.ndarray]:
    """The consensus at the start and after each round."""
    models = [fit(X, market)]
    for rounds_left in range(ROUNDS, 0, -1):
        buy(market, models[-1], market.budget(rounds_left), X)
        models.append(fit(X, market))
    return [model.proba_.argmax(axis=1) for model in models]


def crowdlab(wide: np.ndarray, proba: np.ndarray | None) -> np.ndarray:
    """cleanlab's consensus, which is the vote until some item has two labels."""
    from cleanlab import multiannotator as peer

    if proba is None or np.isfinite(wide).sum(axis=1).max() == 1:
        return peer.get_majority_vote_label(wide, proba, verbose=False)
    unwanted = dict.fromkeys(
        ("return_detailed_quality", "return_annotator_stats", "verbose"), False
    )
    found = peer.get_label_quality_multiannotator(wide, proba, calibrate_probs=True, **unwanted)
    return found["label_quality"]["consensus_label"].to_numpy(dtype=int)


def activelab_curves(X: np.ndarray, market: Market) -> tuple[list, list]:
    """The same for ActiveLab's labels: by its own CROWDLAB consensus, and by crowdfit's."""
    from cleanlab import multiannotator as peer

    own, ours, proba = [], [], None
    for rounds_left in range(ROUNDS, -1, -1):
        y = market.known
        wide = np.full((len(y), len(y.annotators)), np.nan)
        wide[y.item_codes, y.annotator_codes] = y.label_codes
        wide = wide[:, y.labels_per_annotator() > 0]
        proba = cross_val_predict(classifier(), X, crowdlab(wide, proba), method="predict_proba")
        own.append(crowdlab(wide, proba))
        ours.append(fit(X, market).proba_.argmax(axis=1))
        if rounds_left:
            scores, _ = peer.get_active_learning_scores(wide, proba)
            market.buy_lowest(scores, market.budget(rounds_left))
    return own, ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds learn/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    names = ("plan", "evenly", "ActiveLab, its own consensus", "ActiveLab, crowdfit's consensus")
    for name in SETS:
        split = load_learning(options.data, name)
        y, X = split.y, PCA(32, random_state=0).fit_transform(scale(split.train.drop("item")))
        X /= X.std()
        curves = [
            [
                crowdfit_curve(by_plan, X, Market(y, seed)),
                crowdfit_curve(evenly, X, Market(y, seed)),
                *activelab_curves(X, Market(y, seed)),
            ]
            for seed in options.seeds
        ]
        accuracy = 100 * (y.classes[np.array(curves)] == split.train_truth).mean(axis=(0, 3))
        sizes = np.linspace(1, Market(y, 0).total / len(y), ROUNDS + 1)
        rows = [[way, *(f"{a:.1f}" for a in row)] for way, row in zip(names, accuracy, strict=True)]
        header = [f"{name}: labels an item", *(f"{size:.2f}" for size in sizes)]
        print(markdown(header, rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
