"""KAAR and LKAAR against their objectives written with item-by-item matrices."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import logit
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from crowdfit import GPCMV, KAAR, LKAAR, Annotations, InputError, simulate
from crowdfit._learn.kernel.kaar import alignment_weights
from crowdfit._learn.kernel.lkaar import Misalignment
from crowdfit._learn.kernel.svm import fit_machines

POINTS, TRUTH = make_blobs(45, centers=[[0, 0], [3, 0], [0, 3]], random_state=0)
POINTS = scale(POINTS)
CROWD = simulate.confusion_annotators(
    TRUTH, [0.95, 0.8, 0.7, 0.3], labels_per_item=3, random_state=0
)
ONE_HOT = np.zeros((45, 4, 3))
ONE_HOT[CROWD.item_codes, CROWD.annotator_codes, CROWD.label_codes] = 1
LABEL_KERNELS = np.einsum("nrk,mrk->rnm", ONE_HOT, ONE_HOT)
PERFECT = Annotations.from_wide(TRUTH[:, None])


def test_kaar_weights_maximise_the_centred_alignment():
    centring = np.eye(45) - 1 / 45
    kernels, target = centring @ LABEL_KERNELS @ centring, centring @ POINTS @ POINTS.T @ centring

    def misalignment(weights):
        mixed = np.tensordot(weights, kernels, 1)
        return -np.sum(mixed * target) / np.linalg.norm(mixed)

    best = minimize(misalignment, np.ones(4), bounds=[(0, None)] * 4, tol=1e-12).x
    np.testing.assert_allclose(alignment_weights(POINTS + 5, CROWD), best / best.sum(), atol=1e-4)


def test_lkaar_objective_and_gradient_equal_the_plain_formula():
    gram = rbf_kernel(POINTS)

    def plain(flat):
        coefficients = flat.reshape(46, 4)
        strengths = gram @ coefficients[:-1] + coefficients[-1]
        mixed = np.einsum("nr,mr,rnm->nm", strengths, strengths, LABEL_KERNELS)
        return -np.sum(mixed * gram) / np.linalg.norm(mixed) / np.linalg.norm(gram)

    flat = np.random.default_rng(0).normal(size=46 * 4)
    value, gradient = Misalignment(gram, ONE_HOT)(flat)
    assert value == pytest.approx(plain(flat))
    np.testing.assert_allclose(gradient, approx_fprime(flat, plain), atol=1e-6)


@pytest.mark.parametrize("method", [KAAR, LKAAR])
def test_one_perfect_annotator_gives_the_gaussian_process(method):
    expected = GPCMV().fit(POINTS, PERFECT).predict_proba(POINTS)
    np.testing.assert_allclose(method().fit(POINTS, PERFECT).predict_proba(POINTS), expected)


def test_one_perfect_annotator_gives_logistic_regression():
    expected = LogisticRegression(tol=1e-8).fit(POINTS, TRUTH).predict_proba(POINTS)
    ours = LKAAR(base="lr").fit(POINTS, PERFECT).predict_proba(POINTS)
    np.testing.assert_allclose(ours, expected, atol=0.01)


def test_machines_are_a_rising_line_in_scikit_learns_margin():
    labels = (TRUTH == 1).astype(int)
    machines, _ = fit_machines(POINTS, labels, 2)
    peer = SVC(gamma=0.5 / machines.lengths[0] ** 2).fit(POINTS, labels)
    odds = logit(machines.predict_proba(POINTS, POINTS + 0.3)[:, 1])
    assert np.corrcoef(odds, peer.decision_function(POINTS + 0.3))[0, 1] > 1 - 1e-5


def test_a_class_that_an_annotator_never_used_gets_nothing_from_them():
    y = Annotations.from_wide(np.where(TRUTH == 1, 0, TRUTH)[:, None], classes=[0, 1, 2])
    proba = KAAR().fit(POINTS, y).predict_proba(POINTS)
    assert not proba[:, 1].any()
    assert np.mean(proba[TRUTH == 2].argmax(axis=1) == 2) > 0.8


def test_too_many_annotators_are_refused():
    y = Annotations.from_wide(np.tile(TRUTH[:, None], 1400))
    with pytest.raises(InputError, match=r"at most 1,333 annotators.*min_share="):
        KAAR().fit(POINTS, y)
