"""Brings the state in an older model file up to the current format.

The numbers here are those that the older release predicted with. They never change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

State = dict[str, Any]

_TUNING_OF_VERSION_1 = {
    "prior_labels": 10.0,
    "prior_growth": 0.3,
    "crowd_labels": 5.0,
    "pattern_labels": 2.0,
    "assumed_competence": 0.6,
    "skill_steps": 3,
    "competence_steps": 8,
    "most_confusion_cells": 2**24,
    "searched_annotators": 1000,
    "usual_correlation": 0.02,
    "usual_spread": 0.02,
    "strong_correlation": 0.046,
    "full_discount": 0.6,
    "linear_log_odds": 5.0,
    "uniform_share": 0.02,
    "share_prior_items": 8.0,
    "sharpness_spread": 0.25,
    "shift_spread": 0.5,
    "leaning_steps": 0,
    "class_prior_items": 0.0,
    "class_prior_growth": 0.0,
    "sparse_share_power": 0.0,
    "sparse_competence_share": 0.0,
    "competence_from_vote": 0.0,
    "kept_per_checked": 0.0,
    "most_typical_items": 1e18,
    "source_false_alarms": 0.0,
    "gold_standard_errors": -1e18,
    "strict_copy_ratio": 0.15,
    "most_votes": 1e18,
    "support_labels": 0,
    "support_rounds": 0,
    "most_mix_correlation": 0.5,
    "team_correlation": 0.1,
    "teamless_share": 0.9,
}

_NOT_ESTIMATED = {
    "accuracy": None,
    "constant_guess": None,
    "method": "not estimated: the model was fitted by an earlier release",
}


def _learner_from_version_1(estimator: str, state: State) -> State:
    state = state | {"_doubt": 0.02, "_pooling": None, "_tempering": None}
    state["held_out_"] = _NOT_ESTIMATED.copy()
    if estimator == "EMClassifier":
        state["regions"] = None
    if estimator in ("KAAR", "LKAAR"):
        state["_classifiers"] = state["_members"]
    if "_design" in state:
        state["_keeps_integers"] = False
        layers = [layer | {"epsilon": 1e-3} for layer in state["_design"]["layers"]]
        state["_design"] = state["_design"] | {"layers": layers}
    if estimator != "AutoClassifier":
        return state
    floors = {"forest": {"floor": 0.02}, "annot-mix": {"floor": 1e-3}}
    classifiers = {name: one | floors.get(name, {}) for name, one in state["blend"]["members"]}
    ensemble = {"classifiers": classifiers, "calibration": state["blend"]["pool"]}
    maps = state["panel"] | {"max_accuracy": 0.995}
    # The matrices that it predicts with. Those that version 1 showed were fitted apart.
    confusion = maps.pop("confusion")
    return state | {
        "confusion_": confusion[:-1],
        "newcomer_confusion_": confusion[-1],
        "accuracy_maps": maps,
        "ensemble": ensemble | {"max_dense_columns": 1_000},
        "regions": state["regions"] | {"steepness": 1.5},
        "_softening": 0.75,
    }


def _from_version_1(estimator: str, state: State) -> State:
    state = state | {
        "warnings_": [],
        "_n_votes": None,
        "_gold_rows": None,
        "_kind": "nominal",
        "_reading": None,
    }
    if "featurizer" in state:
        state = _learner_from_version_1(estimator, state)
    if "_votes_kept" in state:
        state = _aggregator_from_version_1(estimator, state)
    return state


def _aggregator_from_version_1(estimator: str, state: State) -> State:
    state["_assumed_competence"] = 0.6
    if estimator == "GLAD":
        state["_levels"] = np.exp(1 + scipy.special.ndtri([0.1, 0.3, 0.5, 0.7, 0.9]))
    if estimator == "AutoAggregator":
        renamed = {"survey": "votes", "trials": "gold", "calibration": "blend"}
        parts = {renamed.get(name, name): part for name, part in state.pop("knowledge").items()}
        # It counted only the labels that had a second opinion, and kept no score on gold.
        given = np.round(parts["counts"][-1]["given"]).astype(np.int64)
        state["batches"] = {
            "earlier_items": np.zeros(0, dtype=np.int64),
            "digests": [],
            "given": given,
            "gold": np.zeros((len(given), 2), dtype=np.int64),
        }
        state["ensemble"] = parts | {
            "ordinal": None,
            "support": None,
            "teams": 0.0,
            "tuning": _TUNING_OF_VERSION_1,
        }
    return state


# The step at position n takes a state from version n + 1 to the next.
_STEPS: list[Callable[[str, State], State]] = [_from_version_1]
FORMAT_VERSION = len(_STEPS) + 1


def migrate(estimator: str, state: State, version: int) -> State:
    """The fitted state of the public class ``estimator``, as the current format holds it."""
    for step in _STEPS[version - 1 :]:
        state = step(estimator, state)
    return state


def migrate_attributes(attributes: State) -> State:
    """The attributes of a fitted estimator from a skops file or a pickle, which has no version."""
    added = {"warnings_": [], "_doubt": 0.02, "_floor": 0.01, "held_out_": _NOT_ESTIMATED.copy()}
    return added | attributes
