import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from crowdfit import CrowdfitWarning, InputError, evaluate
from crowdfit._metrics.predictions import score_table


def test_hand_worked_scores():
    scores = evaluate(
        ["a", "a", "b", "b"], [[0.95, 0.05], [0.35, 0.65], [0.38, 0.62], [0, 1]], ["a", "b"]
    )
    assert scores == pytest.approx(
        {
            "items": 4,
            "accuracy": 0.75,
            "auc": 0.75,
            "f1_weighted": (2 / 3 + 0.8) / 2,
            "f1_macro": (2 / 3 + 0.8) / 2,
            "brier": 2 * (0.05**2 + 0.65**2 + 0.38**2) / 4,
            "ece": (abs(2 - 1.95) + abs(1 - 1.27)) / 4,
        }
    )


def test_auc_is_the_unweighted_mean_of_one_against_rest():
    rng = np.random.default_rng(0)
    truth, proba = rng.choice(3, 200, p=[0.7, 0.2, 0.1]), rng.dirichlet(np.ones(3), 200)
    expected = roc_auc_score(truth, proba, multi_class="ovr", average="macro")
    assert evaluate(truth, proba, range(3))["auc"] == pytest.approx(expected)


def test_a_true_class_that_the_model_lacks_counts_against_it():
    scores = evaluate(["a", "c"], [[1, 0], [0, 1]], ["a", "b"])
    assert (scores["accuracy"], scores["brier"]) == (0.5, 1.0)


def test_a_table_is_joined_by_id_and_unscored_gold_is_reported():
    predictions = pl.DataFrame(
        {
            "item": ["2", "1", "3"],
            "label": ["1", "0", None],
            "p_0": ["0,2", "1", ".5"],
            "p_1": [0.8, 0, 0.5],
        }
    )
    gold = pl.DataFrame({"item": [1, 2, 3, 4], "label": [0, 1, 0, 0]})
    with pytest.warns(CrowdfitWarning, match="2 of the gold items"):
        scores = score_table(predictions, gold)
    assert (scores["items"], scores["accuracy"], scores["brier"]) == pytest.approx((2, 1, 0.04))


def test_labels_without_probabilities_give_no_calibration():
    table = pl.DataFrame({"item": [1, 2], "label": ["a", "b"]})
    scores = score_table(table, table)
    assert (scores["accuracy"], scores["auc"], scores["ece"]) == (1, None, None)


def test_crowd_labels_are_not_taken_for_predictions():
    table = pl.DataFrame({"item": [1, 1, 2], "label": ["a", "b", "a"]})
    with pytest.raises(InputError, match="one row for each item"):
        score_table(table, table[1:])


@pytest.mark.parametrize("scores", [[[3, 1], [0, 4]], [[-1, -2], [-3, -0.1]]])
def test_counts_and_logits_are_not_taken_for_probabilities(scores):
    with pytest.warns(CrowdfitWarning, match="brier and ece mean nothing"):
        assert evaluate(["a", "b"], scores, ["a", "b"])["accuracy"] == 1


def test_only_a_scored_item_needs_probabilities():
    proba = [[np.nan, np.nan], [0.2, 0.8]]
    assert evaluate([None, "b"], proba, ["a", "b"])["items"] == 1
    with pytest.raises(InputError, match="1 item with gold are blank"):
        evaluate(["a", "b"], proba, ["a", "b"])
