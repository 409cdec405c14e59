"""A user's own module, fed from arrays of images and from datasets."""

from copy import deepcopy

import numpy as np
import polars as pl
import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import Dataset, IterableDataset, TensorDataset

import crowdfit
from crowdfit import RCDNN, AnnotMix, CrowdLayer, InputError, simulate

pytestmark = pytest.mark.filterwarnings("ignore:RCDNN (collapsed|may be inverted)")

DIGITS = load_digits(n_class=4)
IMAGES, TRUTH = DIGITS.images[:, None] / 16, DIGITS.target
Y = simulate.confusion_annotators(TRUTH[:400], [0.9, 0.7, 0.6, 0.25], random_state=0)


class Images(Dataset):
    def __init__(self, images):
        self.images = images

    def __len__(self):
        return len(self.images)

    def __getitem__(self, position):
        return self.images[position], "a target that is never read"


def convolutional(channels=4):
    return nn.Sequential(
        nn.Conv2d(1, channels, 3), nn.BatchNorm2d(channels), nn.ReLU(), nn.Dropout(0.1)
    )


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    backbone = convolutional()
    before, state = deepcopy(backbone.state_dict()), torch.get_rng_state()
    model = RCDNN(backbone=backbone, epochs=8, random_state=0).fit(Images(IMAGES[:400]), Y)
    assert torch.equal(torch.get_rng_state(), state)
    return model, before


def test_a_copy_of_the_backbone_is_trained_end_to_end(trained):
    model, before = trained
    assert model.score(Images(IMAGES[400:]), TRUTH[400:]) > 0.85
    torch.testing.assert_close(model.backbone.state_dict(), before, atol=0, rtol=0)
    assert not torch.equal(model._network.backbones[0][0].weight, before["0.weight"])


def test_the_weights_are_saved_and_the_backbone_is_given_again(trained, tmp_path):
    model, path = trained[0], tmp_path / "model.crowdfit"
    model.save(path)
    loaded = crowdfit.load(path, backbone=convolutional())
    np.testing.assert_array_equal(loaded.predict_proba(IMAGES), model.predict_proba(IMAGES))
    with pytest.raises(InputError, match=r"load\(path, backbone=module\)"):
        crowdfit.load(path)
    for other in (convolutional(channels=5), nn.Linear(64, 4)):
        with pytest.raises(InputError, match="does not fit the saved weights"):
            crowdfit.load(path, backbone=other)


@pytest.mark.parametrize("estimator", [RCDNN, CrowdLayer, AnnotMix])
def test_arrays_tensors_and_datasets_give_one_result(estimator):
    model = estimator(backbone=convolutional(), epochs=1, n_init=2, random_state=0)
    images, y = IMAGES[:40], Y[:40].with_gold({0: 0})
    first, *others = (
        model.fit(X, y).predict_proba(X) for X in (images, torch.tensor(images), Images(images))
    )
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_a_lazy_backbone_reads_a_table(blobs, tmp_path):
    model = RCDNN(backbone=nn.LazyLinear(6), search=True, epochs=2, n_init=4, random_state=0)
    model.fit(blobs.X, blobs.y).save(tmp_path / "model.crowdfit")
    loaded = crowdfit.load(tmp_path / "model.crowdfit", backbone=nn.LazyLinear(6))
    np.testing.assert_array_equal(loaded.predict_proba(blobs.X), model.predict_proba(blobs.X))


def test_a_rate_of_zero_fixes_the_backbone():
    backbone = convolutional()
    model = RCDNN(backbone=backbone, backbone_learning_rate=0, epochs=1).fit(IMAGES[:40], Y[:40])
    torch.testing.assert_close(model._network.backbones[0].state_dict(), backbone.state_dict())


def test_token_ids_reach_an_embedding_but_cannot_be_blended():
    tokens, embedding = TensorDataset(torch.tensor(TRUTH[:400, None])), nn.Embedding(4, 4)
    model = CrowdLayer(backbone=embedding, epochs=3, random_state=0).fit(tokens, Y)
    assert model.score(tokens, TRUTH[:400]) == 1
    with pytest.raises(InputError, match="mixup=0"):
        AnnotMix(backbone=embedding).fit(tokens, Y)


class Stream(IterableDataset):
    def __iter__(self):
        return iter(IMAGES)


@pytest.mark.parametrize(
    ("backbone", "X", "message"),
    [
        (None, IMAGES[:400], "needs backbone="),
        (convolutional(), IMAGES[:399], "399 rows"),
        (convolutional(), Stream(), "__len__"),
        (convolutional(), Images(["a.png"] * 400), "must yield tensors"),
        (convolutional(), IMAGES[:400] * np.nan, "missing or infinite"),
        (nn.Linear(3, 3), IMAGES[:400], r"failed on a batch of shape \(2, 1, 8, 8\)"),
        (nn.GRU(8, 2), IMAGES[:400, 0], "must return one tensor"),
    ],
)
def test_unusable_input_is_explained(backbone, X, message):
    with pytest.raises(InputError, match=message):
        RCDNN(backbone=backbone, epochs=1).fit(X, Y)


@pytest.mark.parametrize("X", [IMAGES[:, :, :7], DIGITS.data])
def test_prediction_needs_the_shape_of_the_training_input(trained, X):
    with pytest.raises(InputError, match=r"shape \(1, 8, 8\)"):
        trained[0].predict(X)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.gru = nn.Embedding(6, 8), nn.GRU(8, 12, batch_first=True)

    def forward(self, tokens):
        return self.gru(self.embedding(tokens))[1][-1]


def test_a_recurrent_backbone_learns_the_order_of_token_ids(tmp_path):
    rng = np.random.default_rng(0)
    tokens = rng.permuted(np.tile(np.arange(1, 6), (300, 1)), axis=1)
    truth = 1 * ((tokens == 1).argmax(axis=1) < (tokens == 2).argmax(axis=1))
    y = simulate.confusion_annotators(truth[:200], [0.9, 0.8, 0.7], random_state=0)
    torch.manual_seed(0)
    model = RCDNN(backbone=Recurrent(), epochs=20, backbone_learning_rate=0.02, random_state=0)
    assert model.fit(tokens[:200], y).score(tokens[200:], truth[200:]) > 0.9

    model.save(tmp_path / "model")
    loaded = crowdfit.load(tmp_path / "model", backbone=Recurrent())
    for same in (tokens.astype(np.uint8), tokens.tolist(), torch.tensor(tokens).int()):
        np.testing.assert_allclose(loaded.predict_proba(same), model.predict_proba(tokens))
    with pytest.raises(InputError, match="array of integers"):
        loaded.predict(tokens / 2)


class Recorder(nn.Module):
    seen = None

    def forward(self, values):
        Recorder.seen = values
        return values.float()


@pytest.mark.parametrize("shape", [(20, 3), (20, 3, 2)])
@pytest.mark.parametrize("container", [np.asarray, torch.tensor])
def test_integers_are_neither_scaled_nor_rounded(container, shape):
    values = 2**24 + np.arange(np.prod(shape)).reshape(shape)
    model = CrowdLayer(backbone=Recorder(), epochs=1).fit(container(values), Y[:20])
    model.predict(container(values))
    assert Recorder.seen.tolist() == values.tolist()


@pytest.mark.parametrize("as_lists", [False, True])
def test_a_frame_of_token_ids_is_joined_by_id_and_read_by_column_name(as_lists, tmp_path):
    values = 2**24 + np.arange(180).reshape(60, 3)
    frame = pl.DataFrame({"tokens": values.tolist()} if as_lists else values).with_row_index("item")
    model = CrowdLayer(backbone=Recorder(), epochs=1).fit(frame.reverse(), Y[:60])
    crowdfit.audit(model, Y[:60], frame)
    model.save(tmp_path / "model")
    loaded = crowdfit.load(tmp_path / "model", backbone=Recorder())
    for same in (frame[frame.columns[::-1]], frame.to_pandas(), values):
        loaded.predict(same)
        assert Recorder.seen.tolist() == values.tolist()


@pytest.mark.parametrize("pixels", [DIGITS.images[:40, None], DIGITS.data[:40]], ids=np.ndim)
def test_a_backbone_that_needs_floats_still_gets_them_from_integers(pixels):
    backbone = convolutional() if pixels.ndim > 2 else nn.Linear(64, 4)
    said = [
        RCDNN(backbone=backbone, epochs=1, random_state=0).fit(X, Y[:40]).predict_proba(X)
        for X in (pixels.astype(np.uint8), pixels)
    ]
    np.testing.assert_allclose(*said, atol=1e-5)
