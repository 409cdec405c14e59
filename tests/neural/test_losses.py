"""The public heads and losses, against values worked by hand."""

from math import e, log, sqrt

import numpy as np
import pytest
import torch

from crowdfit import Annotations, InputError, nn

# Two labels of one item whose classes have the probabilities 1/2, 1/4 and 1/4.
LOGITS = torch.tensor([[0.5, 0.25, 0.25]] * 2).log()
LABELS = torch.tensor([0, 2])
RELIABILITY = torch.tensor([0.8, 0.1]).logit()
GUESS = 2 * (1 - sqrt(1 / 3))


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        ("paper", [0.8 * log(2) + 0.2 * log(3), 0.1 * log(4) + 0.9 * log(3)]),
        ("mixture", [-log(0.4 + 0.2 / 3), -log(0.025 + 0.3)]),
        ("gce", [0.8 * 2 * (1 - sqrt(0.5)) + 0.2 * GUESS, 0.1 + 0.9 * GUESS]),
    ],
)
def test_rcdnn_losses(loss, expected):
    costs = nn.RCDNNLoss(loss, q=0.5, reduction="none")(LOGITS, RELIABILITY, LABELS)
    assert costs.tolist() == pytest.approx(expected, rel=1e-5)
    total = nn.RCDNNLoss(loss, q=0.5, reduction="sum")(LOGITS, RELIABILITY, LABELS)
    assert total.item() == pytest.approx(sum(expected), rel=1e-5)


def test_the_generalised_loss_tends_to_the_papers():
    nearly = nn.RCDNNLoss("gce", q=1e-6)(LOGITS, RELIABILITY, LABELS)
    assert nearly.item() == pytest.approx(nn.RCDNNLoss()(LOGITS, RELIABILITY, LABELS).item(), 1e-4)


@pytest.mark.parametrize("loss", ["paper", "mixture", "gce"])
def test_extreme_logits_give_finite_gradients(loss):
    logits = torch.tensor([[300.0, -300.0]] * 2, requires_grad=True)
    reliability = torch.tensor([300.0, -300.0], requires_grad=True)
    nn.RCDNNLoss(loss)(logits, reliability, torch.tensor([1, 1])).backward()
    assert logits.grad.isfinite().all()
    assert reliability.grad.isfinite().all()


def test_no_labels_cost_nothing():
    assert nn.RCDNNLoss()(LOGITS[:0], RELIABILITY[:0], LABELS[:0]).item() == 0


@pytest.mark.parametrize("n_annotators", [3, 500])
def test_reliability_of_labels_matches_the_full_table(n_annotators):
    """A small crowd is scored as a table and a large one label by label."""
    heads, hidden = nn.RCDNNHeads(4, 2, n_annotators), torch.randn(5, 4)
    torch.nn.init.normal_(heads.annotators.dense.bias)
    rows, annotators = torch.tensor([0, 0, 4, 2]), torch.tensor([2, 1, 0, n_annotators - 1])
    torch.testing.assert_close(
        heads.reliability_logits(hidden, rows, annotators).sigmoid(),
        heads.reliability(hidden)[rows, annotators],
    )


@pytest.mark.parametrize("kind", ["MW", "VW", "VB", "VW+B", "SW"])
def test_the_crowd_layer_starts_as_a_softmax_of_probabilities(kind):
    label_logits = nn.CrowdLayerHead(3, 2, kind=kind)(LOGITS, torch.tensor([0, 1]))
    normalizer = log(e**0.5 + 2 * e**0.25)
    costs = nn.CrowdLayerLoss(reduction="none")(label_logits, LABELS)
    assert costs.tolist() == pytest.approx([normalizer - 0.5, normalizer - 0.25])


def test_a_crowd_matrix_maps_true_classes_to_given_labels():
    head = nn.CrowdLayerHead(3, 2)
    with torch.no_grad():
        head.maps.weight[0, 0, 1, 1] = 4
    label_logits = head(LOGITS, torch.tensor([0, 1]))
    torch.testing.assert_close(label_logits, torch.tensor([[0.5, 0.25, 0.25], [0.5, 2.25, 0.25]]))


def test_annot_mix_loss_blends_the_labels():
    confusion = torch.tensor([[0.8, 0.1, 0.1], [0.4, 0.4, 0.2], [0.0, 0.2, 0.8]]).expand(2, 3, 3)
    first, third = -log(0.4 + 0.1), -log(0.05 + 0.05 + 0.2)
    loss = nn.AnnotMixLoss(reduction="none")
    assert loss(LOGITS, confusion.log(), LABELS).tolist() == pytest.approx([first, third])
    blended = loss(LOGITS, confusion.log(), LABELS, torch.tensor([1, 0]), torch.tensor([0.7, 1]))
    assert blended.tolist() == pytest.approx([0.7 * first + 0.3 * third, third])


def test_annot_mix_head_blends_annotators_and_shields_the_classifier():
    head, hidden = nn.AnnotMixHead(4, 3, 5), torch.randn(2, 4, requires_grad=True)
    annotators, swap = torch.tensor([1, 4]), torch.tensor([1, 0])
    log_confusion = head(hidden, annotators, swap, torch.zeros(2))
    torch.testing.assert_close(log_confusion, head(hidden, annotators[swap]))
    torch.testing.assert_close(log_confusion.exp().sum(dim=2), torch.ones(2, 3))
    log_confusion.sum().backward()
    assert hidden.grad is None


def test_batch_labels_follow_the_order_of_the_batch():
    y = Annotations.from_wide([["a", None], [None, None], ["b", "a"]])
    rows, annotators, labels = nn.batch_labels(y, torch.tensor([2, 1, 0]))
    assert (rows.tolist(), annotators.tolist(), labels.tolist()) == (
        [0, 0, 2],
        [0, 1, 0],
        [1, 0, 0],
    )


def test_a_loop_of_ones_own_learns_the_classes(blobs):
    torch.manual_seed(0)
    X, heads, loss = torch.tensor(blobs.X).float(), nn.RCDNNHeads(4, 3, 4), nn.RCDNNLoss("mixture")
    rows, annotators, labels = nn.batch_labels(blobs.y, np.arange(180))
    for _ in range(60):
        heads.zero_grad()
        loss(heads(X)[rows], heads.reliability_logits(X, rows, annotators), labels).backward()
        for weights in heads.parameters():
            weights.data -= 2 * weights.grad
    assert (heads(X).argmax(dim=1).numpy() == blobs.truth).mean() > 0.9
    assert heads.reliability(X).mean(dim=0).argmin() == 3


def test_an_unknown_loss_is_refused():
    with pytest.raises(InputError, match="'paper', 'mixture', 'gce'"):
        nn.RCDNNLoss("hinge")
