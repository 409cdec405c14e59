"""What holds for all the neural estimators."""

import json
import pickle

import numpy as np
import pytest
import torch
from sklearn.base import clone

import crowdfit
from crowdfit import RCDNN, Annotations, AnnotMix, CrowdLayer, InputError, simulate

MODELS = {
    "rcdnn": RCDNN(epochs=60, n_init=4, random_state=0),
    "crowd-layer": CrowdLayer(epochs=20, width=16, n_init=1, random_state=0),
    "annot-mix": AnnotMix(epochs=20, width=32, n_init=1, random_state=0),
    "matrix": AnnotMix(annotator_model="matrix", epochs=20, width=32, n_init=2, random_state=0),
}
quietly = pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


@pytest.fixture(scope="module", params=MODELS)
def fitted(request, blobs):
    return clone(MODELS[request.param]).fit(blobs.X, blobs.y)


def test_the_classes_and_the_spammer_are_recovered(fitted, blobs):
    assert fitted.score(blobs.X, blobs.truth) > 0.93
    assert fitted.predict_reliability(blobs.X).mean(axis=0).argmin() == 3
    curve = fitted._training_curves()["loss per label"]
    assert curve[-1] < curve[0]
    assert json.loads(json.dumps(fitted._summary()))["convergence"]["epochs"] == len(curve)


def test_a_row_does_not_depend_on_its_neighbours(fitted, blobs, monkeypatch):
    for predict in (fitted.predict_proba, fitted.predict_reliability):
        whole = predict(blobs.X[:20])
        np.testing.assert_allclose(predict(blobs.X[7:8]), whole[7:8], atol=1e-12)
        with monkeypatch.context() as patch:
            patch.setattr("crowdfit._learn.neural.base._CHUNK_CELLS", 5000)
            np.testing.assert_allclose(predict(blobs.X[19::-1]), whole[::-1], atol=1e-12)


def test_saved_and_pickled_models_predict_the_same(fitted, blobs, tmp_path):
    fitted.save(tmp_path / "model.crowdfit")
    for copy in (crowdfit.load(tmp_path / "model.crowdfit"), pickle.loads(pickle.dumps(fitted))):
        for method in ("predict_proba", "predict_reliability"):
            expected = getattr(fitted, method)(blobs.X)
            np.testing.assert_array_equal(getattr(copy, method)(blobs.X), expected)


def test_an_extreme_row_still_gets_probabilities(fitted):
    assert fitted.predict_proba(np.full((1, 4), 1e200)).sum() == pytest.approx(1)


@quietly
def test_a_seed_repeats_a_run_and_leaves_torchs_alone(model, blobs):
    state = torch.get_rng_state()
    first, again, other = (
        model.set_params(epochs=2, random_state=seed).fit(blobs.X, blobs.y).predict_proba(blobs.X)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(torch.get_rng_state(), state)


@quietly
def test_a_few_gold_labels_undo_an_inversion(model):
    truth = np.arange(180) % 2
    X = truth[:, None] + np.random.default_rng(0).normal(size=(180, 2)) / 4
    y = simulate.confusion_annotators(truth, [0.8, 0.8] + [0.2] * 6, random_state=0)
    assert model.fit(X, y).score(X, truth) < 0.1
    assert model.fit(X, y, gold=dict(enumerate(truth[:4]))).score(X, truth) > 0.9


def test_one_stray_gold_label_does_not_invert(model, blobs):
    assert model.fit(blobs.X, blobs.y, gold={0: 1}).score(blobs.X, blobs.truth) > 0.9


@quietly
@pytest.mark.parametrize(
    "table",
    [
        [["a", "b"]],
        [["a", None], [None, None], ["b", "b"]],
        [["a"], ["b"], ["a"], ["b"], [None], ["a"]],
    ],
)
def test_tiny_data_and_items_without_labels(model, table):
    X, y = np.arange(len(table))[:, None], Annotations.from_wide(table)
    model.set_params(epochs=2, batch_size=2).fit(X, y, gold={len(table) // 2: "a"})
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


@quietly
def test_a_step_reads_as_many_labels_as_there_are_annotators(model):
    truth = np.arange(3000) % 2
    y = simulate.confusion_annotators(truth, [0.8] * 2000, labels_per_item=2, random_state=0)
    assert model._schedule(y).batch_size * 2 == pytest.approx(len(y.annotators), abs=2)
    model.set_params(epochs=1).fit(truth[:, None], y)
    assert model.predict_reliability(truth[:2, None]).shape == (2, len(y.annotators))


@pytest.mark.parametrize("kind", ["VW", "VB", "VW+B", "SW"])
def test_every_kind_of_crowd_layer_learns(blobs, kind):
    model = clone(MODELS["crowd-layer"]).set_params(kind=kind, epochs=8, depth=0, learning_rate=0.1)
    assert model.fit(blobs.X, blobs.y, gold={0: 0}).score(blobs.X, blobs.truth) > 0.85


@pytest.mark.parametrize(
    ("unusable", "message"),
    [
        (RCDNN(loss="hinge"), "loss must be one of"),
        (RCDNN(activation="step"), "activation must be one of"),
        (RCDNN(epochs=0), "epochs must be"),
        (RCDNN(batch_size=1), "batch_size must be"),
        (RCDNN(device="abacus"), "no device 'abacus'"),
        (RCDNN(backbone="resnet"), "torch.nn.Module"),
        (CrowdLayer(kind="XW"), "kind must be one of"),
        (CrowdLayer(learning_rate=1e30, epochs=2), "diverged"),
        (AnnotMix(mixup=-1), "mixup must be"),
    ],
)
def test_unusable_settings_are_named(blobs, unusable, message):
    with pytest.raises(InputError, match=message):
        unusable.fit(blobs.X, blobs.y)


@pytest.mark.parametrize("name", ["crowd-layer", "annot-mix", "matrix"])
def test_too_large_an_annotator_model_is_refused(name, monkeypatch):
    monkeypatch.setattr("crowdfit._learn.base._MAX_CLASSES", 2000)
    y = Annotations.from_wide(np.arange(2000).reshape(-1, 40), classes=range(2000))
    with pytest.raises(InputError, match="or use RCDNN"):
        clone(MODELS[name]).fit(np.arange(50)[:, None], y)
