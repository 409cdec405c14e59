"""Pictures of annotators, and of a fitted classifier.

Each function returns a Matplotlib ``Figure`` that pyplot does not track: save it with
``figure.savefig(path)``. ``plot_accuracy``, ``plot_agreement`` and ``plot_confusion`` need only
labels, and the others a classifier.
"""

from crowdfit.plots._classifier import (
    plot_annotator_correlation,
    plot_decision_regions,
    plot_reliability,
)
from crowdfit.plots._crowd import plot_accuracy, plot_agreement, plot_confusion

__all__ = [
    "plot_accuracy",
    "plot_agreement",
    "plot_annotator_correlation",
    "plot_confusion",
    "plot_decision_regions",
    "plot_reliability",
]
