"""The shrunk confusion model and the calibration, which the learners and the audit also use."""

import numpy as np
import pytest
from scipy.optimize import check_grad
from scipy.special import expit, logit, softmax

from crowdfit._annotators.calibration import Calibration, fit_calibration, penalised_loss
from crowdfit._annotators.confusion import SkillPrior, leave_one_out, shrunk_confusion
from crowdfit._em.posterior import rule_out

CROWD = np.array([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.05, 0.35, 0.6]])


def test_skill_moves_every_diagonal_cell_by_the_same_log_odds():
    prior = SkillPrior.from_accuracy(CROWD, 0.7, np.array([9.0, 1.0]), np.array([10.0, 5.0]), 2)
    shift = logit(np.array([10.4 / 12, 2.4 / 7])) - logit(0.7)
    matrices = prior.matrices()
    assert prior.diagonal() == pytest.approx(expit(logit(np.diag(CROWD)) + shift[:, None]))
    assert np.einsum("rkk->rk", matrices) == pytest.approx(prior.diagonal())
    assert matrices.sum(axis=2) == pytest.approx(np.ones((2, 3)))
    assert matrices[:, 0, 1] / matrices[:, 0, 2] == pytest.approx([2, 2])
    assert prior.column(np.array([2, 0])) == pytest.approx(matrices[[0, 1], :, [2, 0]])


def test_skill_from_counts_matches_the_annotators_accuracy():
    counts = np.array([[[9000.0, 500, 500], [10, 80, 10], [100, 300, 600]]])
    diagonal = SkillPrior.from_counts(CROWD, counts, 1e-6, 20).diagonal()
    assert np.sum(diagonal * counts.sum(axis=2)) == pytest.approx(np.trace(counts[0]))


def test_leaving_a_label_out_is_a_refit_without_it():
    rng = np.random.default_rng(0)
    own, labels = rng.dirichlet(np.ones(3), 7), rng.integers(3, size=7)
    each = own[:, :, None] * np.eye(3)[labels][:, None]
    counts = each.sum(axis=0)
    refits = shrunk_confusion(counts - each, CROWD, 4.0)[range(7), :, labels]
    found = leave_one_out(counts.T[labels], counts.sum(axis=1), own, CROWD.T[labels], 4.0)
    assert found == pytest.approx(refits)


@pytest.mark.parametrize("gold", [None, np.arange(20) % 4 - 1])
def test_the_gradient_of_the_calibration_loss_is_right(gold):
    rng = np.random.default_rng(0)
    evidence = rule_out(rng.normal(size=(20, 3)), gold)
    data = rng.normal(size=(2, 20, 3)), evidence, rng.normal(size=5), rng.random(5)
    loss, gradient = (lambda x, part=part: penalised_loss(x, *data)[part] for part in (0, 1))
    assert check_grad(loss, gradient, rng.normal(size=5)) < 1e-4


def test_calibration_recovers_a_scale_and_offsets():
    rng = np.random.default_rng(0)
    scores, offsets = rng.normal(size=(1, 5000, 3)), np.array([0.5, 0, -0.5])
    gold = rng.multinomial(1, softmax(2 * scores[0] + offsets, axis=1)).argmax(axis=1)
    evidence, prior = rule_out(np.zeros((5000, 3)), gold), Calibration(np.ones(1), np.zeros(3))
    found = fit_calibration(scores, evidence, prior, weight_precision=1, offset_precision=1)
    assert [*found.weights, *found.offsets] == pytest.approx([2, *offsets], abs=0.1)
