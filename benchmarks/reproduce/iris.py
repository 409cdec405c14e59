"""Figures 3 to 5 of the RCDNN paper: RCDNN on Iris, reduced to two principal components."""

import numpy as np
from sklearn.decomposition import PCA

from benchmarks.datasets import load_uci
from benchmarks.reproduce.output import save_image
from benchmarks.reproduce.plan import Plan
from benchmarks.reproduce.splits import simulate_crowd, simulated_split
from crowdfit import evaluate, plots
from crowdfit.simulate import PAPER_ERRORS


def reproduce_iris(plan: Plan) -> str:
    """Draw the figures for the first repeat of the biased-coin simulation."""
    if "rcdnn" not in plan.methods:
        return ""
    features, truth = load_uci(plan.data, "iris")
    plane = PCA(2).fit_transform(features)
    regions, _ = simulate_crowd(plane, truth, table=5, repeat=0)
    split = simulated_split(plane, truth, table=5, repeat=0)
    model = split.fit("rcdnn")
    accuracy = 1 - np.array(PAPER_ERRORS)
    correlation = np.abs(np.corrcoef(accuracy.T))
    figures = {
        "iris-regions": plots.plot_decision_regions(model, plane, truth),
        "iris-reliability": plots.plot_reliability(model, plane, accuracy[regions]),
        "iris-correlation": plots.plot_annotator_correlation(model, true=correlation),
    }
    for name, figure in figures.items():
        save_image(figure, plan.out / f"{name}.png")

    auc = evaluate(split.test_truth, model.predict_proba(split.test), model.classes_)["auc"]
    maps = np.corrcoef(accuracy[regions].ravel(), model.predict_reliability(plane).ravel())[0, 1]
    pairs = np.triu_indices(len(correlation), 1)
    dependence = np.corrcoef(correlation[pairs], model.annotator_correlation_[pairs])[0, 1]
    return (
        f"Test AUC is {100 * auc:.1f} (paper: 98.4). Estimated reliability "
        f"correlates with simulated accuracy at {maps:.2f}. Over the pairs of annotators, "
        f"estimated dependence correlates with the true one at {dependence:.2f}."
    )
