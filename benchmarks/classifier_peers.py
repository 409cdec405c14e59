"""Other libraries' ways to train from crowd labels, and the vote. None is tuned to a data set.

Each takes scaled training features, the labels, scaled test features and a seed, and returns the
test items' (item, class) probabilities.
"""

from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.svm import SVC

from crowdfit import Annotations

_LOGISTIC = partial(LogisticRegression, max_iter=300)
# Newton's method builds the whole Hessian, which is too slow beyond this many weights.
_MAX_NEWTON_WEIGHTS = 100


def svm(train: np.ndarray, classes: np.ndarray, test: np.ndarray) -> np.ndarray:
    """A Gaussian-kernel SVM with scikit-learn's defaults. Its scores rank, but are uncalibrated."""
    scores = SVC().fit(train, classes).decision_function(test)
    return softmax(np.c_[-scores, scores] if scores.ndim == 1 else scores, axis=1)


def vote_svm(train: np.ndarray, y: Annotations, test: np.ndarray, seed: int) -> np.ndarray:
    return svm(train, _vote(y, seed), test)


def vote_logistic(train: np.ndarray, y: Annotations, test: np.ndarray, seed: int) -> np.ndarray:
    return _LOGISTIC().fit(train, _vote(y, seed)).predict_proba(test)


def crowdlab(train: np.ndarray, y: Annotations, test: np.ndarray, seed: int) -> np.ndarray:
    """Train on the vote, improve the consensus with out-of-fold probabilities, and train again."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    held_out = cross_val_predict(_LOGISTIC(), train, _vote(y, seed), method="predict_proba")
    quality = get_label_quality_multiannotator(
        _wide(y),
        held_out,
        return_detailed_quality=False,
        return_annotator_stats=False,
        verbose=False,
    )
    consensus = quality["label_quality"]["consensus_label"].to_numpy(dtype=int)
    return _LOGISTIC().fit(train, consensus).predict_proba(test)


def activeml_logistic(train: np.ndarray, y: Annotations, test: np.ndarray, seed: int) -> np.ndarray:
    from skactiveml.classifier.multiannotator import AnnotatorLogisticRegression

    small = train.shape[1] * len(y.classes) <= _MAX_NEWTON_WEIGHTS
    model = AnnotatorLogisticRegression(
        solver="Newton-CG" if small else "L-BFGS-B", classes=_codes(y), random_state=seed
    )
    return model.fit(train, _wide(y)).predict_proba(test)


def activeml_ensemble(train: np.ndarray, y: Annotations, test: np.ndarray, seed: int) -> np.ndarray:
    """One logistic regression for each annotator, averaged."""
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.classifier.multiannotator import AnnotatorEnsembleClassifier

    members = [
        (f"annotator {code}", SklearnClassifier(_LOGISTIC(), classes=_codes(y), random_state=seed))
        for code in range(len(y.annotators))
    ]
    model = AnnotatorEnsembleClassifier(members, "soft", classes=_codes(y), random_state=seed)
    return model.fit(train, _wide(y)).predict_proba(test)


def activeml_network(
    name: str, train: np.ndarray, y: Annotations, test: np.ndarray, seed: int
) -> np.ndarray:
    """With the layers and schedule that the authors of Annot-Mix use for Music."""
    import torch
    from skactiveml.classifier import multiannotator
    from skorch.callbacks import LRScheduler
    from torch import nn

    torch.manual_seed(seed)
    layers = []
    for n_inputs, n_outputs in ((train.shape[1], 256), (256, 128)):
        layers += [nn.Linear(n_inputs, n_outputs), nn.BatchNorm1d(n_outputs)]
        layers += [nn.ReLU(), nn.Dropout(0.5)]
    training = {
        "max_epochs": 50,
        "batch_size": 64,
        "lr": 0.01,
        "optimizer": torch.optim.RAdam,
        "callbacks": [LRScheduler("CosineAnnealingLR", T_max=50)],
        "iterator_train__shuffle": True,
        "iterator_train__drop_last": True,
        "verbose": 0,
    }
    model = getattr(multiannotator, name)(
        nn.Sequential(*layers, nn.Linear(128, len(y.classes))),
        neural_net_param_dict=training,
        classes=_codes(y),
        random_state=seed,
    )
    model.fit(train, _wide(y))
    return model.predict_proba(test)


PEERS = {
    "vote-svm": vote_svm,
    "vote-logistic": vote_logistic,
    "crowdlab": crowdlab,
    "activeml-logistic": activeml_logistic,
    "activeml-ensemble": activeml_ensemble,
    "activeml-crowd-layer": partial(activeml_network, "CrowdLayerClassifier"),
    "activeml-annot-mix": partial(activeml_network, "AnnotMixClassifier"),
}


def _vote(y: Annotations, seed: int) -> np.ndarray:
    votes = y.vote_counts()
    return np.argmax(votes + np.random.default_rng(seed).random(votes.shape) / 2, axis=1)


def _wide(y: Annotations) -> np.ndarray:
    table = np.full((len(y), len(y.annotators)), np.nan)
    table[y.item_codes, y.annotator_codes] = y.label_codes
    return table


def _codes(y: Annotations) -> np.ndarray:
    return np.arange(len(y.classes))
