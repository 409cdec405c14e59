"""Scores the neural methods on Music's test clips, and prints a Markdown table.

    python -m benchmarks.neural_accuracy DATA_FOLDER

Finished runs are kept under benchmarks/results/neural. Delete that folder after changing a method.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import crowdfit
from benchmarks.datasets import load_learning

RESULTS = Path(__file__).parent / "results" / "neural"
SEEDS = range(3)
# Each method, and the least share of the clips that an annotator must have labelled.
CASES = {
    "rcdnn-paper-crowd": (crowdfit.RCDNN(), 0.15),
    "rcdnn": (crowdfit.RCDNN(), 0),
    "crowd-layer": (crowdfit.CrowdLayer(), 0),
    "annot-mix-matrix": (crowdfit.AnnotMix(annotator_model="matrix"), 0),
    "annot-mix": (crowdfit.AnnotMix(), 0),
}


def score(music, case, seed):
    path = RESULTS / f"{case}.{seed}.json"
    if not path.exists():
        model, share = CASES[case]
        model.set_params(random_state=seed).fit(music.train, music.y.with_min_share(share))
        proba = model.predict_proba(music.test)
        path.write_text(json.dumps(crowdfit.evaluate(music.test_truth, proba, model.classes_)))
    scores = json.loads(path.read_text())
    return scores["accuracy"], scores["auc"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    music = load_learning(parser.parse_args().data, "music")
    RESULTS.mkdir(parents=True, exist_ok=True)
    print("| method | accuracy | AUC |\n|---|---|---|")
    for case in CASES:
        accuracy, auc = 100 * np.mean([score(music, case, seed) for seed in SEEDS], axis=0)
        print(f"| {case} | {accuracy:.1f} | {auc:.2f} |", flush=True)


if __name__ == "__main__":
    main()
