"""The batched program, against stock PyTorch and against itself one member at a time."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.plain_rcdnn import PlainRCDNN, wide_labels
from crowdfit import RCDNN, AnnotMix, CrowdLayer
from crowdfit._labels.annotations import rebuild
from crowdfit._learn.neural.batches import Split, make_batch
from crowdfit._learn.neural.class_trainer import ClassTrainer
from crowdfit._learn.neural.design import build_network, network_weights, penalties
from crowdfit._learn.neural.layers import Dense, Dropout, reset_all
from crowdfit._learn.neural.mixup import blend_items, blend_triples
from crowdfit._learn.neural.optimizer import RMSPROP
from crowdfit._learn.neural.trainer import Schedule, Trainer


def fresh_network(model, y, members, **plan):
    model._prepare(None, y)
    design = model._complete(model._plan(4, y, **plan), 4, y, members)
    network = build_network(design, [])
    reset_all(network, np.random.default_rng(0))
    return network, design


def test_each_cell_of_a_grid_follows_a_plain_network(blobs):
    cells, y = [(0.5, 0.1), (1.0, 0.001), (1.5, 0.01)], blobs.y
    network, design = fresh_network(RCDNN(dropout=0, input_dropout=0), y, 3, cells=cells)
    X, batches = torch.tensor(blobs.X), np.split(np.arange(180), 3) * 3
    # RMSprop magnifies rounding in gradients that are truly zero, so compare in double precision.
    stacked = [part for part in network.double().modules() if isinstance(part, Dense)]
    plain = [PlainRCDNN(4, round(16 * rho), 7, 3, 4, dropout=0).double() for rho, _ in cells]
    for member, single in enumerate(plain):
        for source, layer in zip(stacked, single.dense, strict=True):
            n_outputs, n_inputs = layer.weight.shape
            layer.weight.data = source.weight.data[member, :n_outputs, :n_inputs].clone()
            layer.bias.data = source.bias.data[member, :n_outputs, 0].clone()
        single.fit(X, wide_labels(y), batches, cells[member][1], learning_rate=0.03)

    class InOrder(Trainer):
        def _loss_at(self, step, n_steps, batch):
            return self._loss(make_batch(X[batches[step]], y, batches[step], self.split))

        def _freeze(self):
            """The plain networks stay in training mode."""

    schedule, rng = Schedule(3, 60, RMSPROP, 0.03, 0.0), np.random.default_rng(0)
    InOrder(network, blobs.X, y, Split.none(180, 3), schedule, rng).run(penalties(design, network))

    for log_proba, single in zip(network(network.embed(X))[1], plain, strict=True):
        expected = single.classes(single.body(X)).log_softmax(dim=1)
        torch.testing.assert_close(log_proba.T, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    "model",
    [
        RCDNN(epochs=2),
        CrowdLayer(epochs=2, width=8),
        AnnotMix(epochs=2, width=8),
        AnnotMix(epochs=2, width=8, annotator_model="matrix"),
    ],
    ids=repr,
)
def test_a_member_trains_as_it_would_alone(blobs, model):
    y, folds = blobs.y.with_gold({0: 0, 1: 1}), np.arange(180) // 60
    together, design = fresh_network(model, y, 3)
    alone = build_network(design | {"members": 1}, [])
    start = network_weights(together, np.array([2]))
    alone.load_state_dict({name: torch.tensor(values) for name, values in start.items()})
    results = []
    for network, held_out in ((together.double(), [0, 1, 2]), (alone.double(), [2])):
        split, rng = Split(folds, np.array(held_out)), np.random.default_rng(1)
        schedule = replace(model._schedule(y), learning_rate=0.01)
        trainer = ClassTrainer(network, blobs.X, y, split, schedule, rng)
        trainer.run(penalties(design, network))
        results.append(network(network.embed(torch.tensor(blobs.X)))[1][-1])
    torch.testing.assert_close(*results, atol=1e-5, rtol=0)


def test_alpha_dropout_takes_the_values_that_torchs_does():
    ones = torch.ones(1, 50, 50)
    ours = Dropout(1, 50, 0.2, alpha=True, passes=0)(ones, np.random.default_rng(0), False)
    torch.testing.assert_close(ours.unique(), torch.alpha_dropout(ones, 0.2, True).unique())
    assert (ours < 0).float().mean() == pytest.approx(0.2, abs=0.02)


def test_stored_masks_drop_each_unit_in_its_share_of_passes():
    dropout = Dropout(2, 5, 0.2, alpha=False, passes=25)
    dropout.reset(np.random.default_rng(0))
    passes = dropout(torch.ones(2, 5, 25), None, True)
    torch.testing.assert_close(passes.mean(dim=2), torch.ones(2, 5))


def identity_batch(y):
    """Each input is its item's one-hot code, so a blend shows what went into it."""
    items = np.arange(len(y))
    return make_batch(torch.eye(len(y)), y, items, Split(items % 2, np.arange(2)))


def test_blended_items_weigh_labels_by_their_share_of_the_input(blobs):
    y = blobs.y[:12]
    batch = blend_items(1.0, identity_batch(y), np.random.default_rng(0))
    labels = batch.labels
    for member in range(2):
        weights = torch.zeros(12, 3).index_put_(
            (labels.rows, labels.given), labels.weights[member], accumulate=True
        )
        learned = y.vote_counts() * (np.arange(12) % 2 != member)[:, None]
        torch.testing.assert_close(weights, batch.inputs @ torch.tensor(learned).float())


def test_blended_triples_mix_input_and_label_alike(blobs):
    y = blobs.y[:12]
    batch = blend_triples(1.0, identity_batch(y), np.random.default_rng(0))
    labels, wide = batch.labels, wide_labels(y)
    for row, partner in enumerate(labels.partners):
        for label, share in ((row, labels.shares[row]), (partner, 1 - labels.shares[row])):
            possible = wide[:, labels.annotators[label]] == labels.given[label]
            assert batch.inputs[row, possible].sum() >= share - 1e-6
        assert labels.weights[:, row].tolist() == labels.weights[:, partner].tolist()


@pytest.mark.parametrize(
    "model",
    [
        RCDNN(epochs=4),
        AnnotMix(epochs=2, width=8),
        AnnotMix(epochs=2, width=8, annotator_model="matrix"),
    ],
    ids=repr,
)
def test_out_of_fold_probabilities_ignore_the_folds_own_labels(blobs, model):
    folds = np.arange(180) // 60
    y = blobs.y.with_gold({0: 0, 1: 1, 2: 2})
    shifted = (y.label_codes + (folds[y.item_codes] == 0)) % 3
    changed = rebuild(y, values=shifted).with_gold({0: 1, 1: 2, 2: 0})
    model.set_params(random_state=0)
    first, second = (model._fit_folds(blobs.X, labels, folds) for labels in (y, changed))
    np.testing.assert_allclose(first[:60], second[:60], atol=1e-6)
    assert np.abs(first[60:] - second[60:]).max() > 0.01
    assert model.proba_.shape == (180, 3)
