import numpy as np
import pytest
import torch

import crowdfit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def reloaded(model, folder, **parts):
    model.save(folder / "model.crowdfit")
    return crowdfit.load(folder / "model.crowdfit", **parts)


@pytest.mark.parametrize("name", ["RCDNN", "CrowdLayer", "AnnotMix"])
def test_a_classifier_learns_and_is_saved(blobs, tmp_path, name):
    model = getattr(crowdfit, name)(device="cuda", random_state=0)
    model.fit(blobs.X, blobs.y.with_gold({0: 0}))
    assert model.score(blobs.X, blobs.truth) > 0.93
    again = reloaded(model, tmp_path).predict_proba(blobs.X)
    assert again == pytest.approx(model.predict_proba(blobs.X), abs=1e-4)


def test_a_backbone_learns_and_is_saved(blobs, tmp_path):
    def backbone():
        return torch.nn.Sequential(torch.nn.Linear(4, 16), torch.nn.ReLU(), torch.nn.Dropout(0.1))

    torch.manual_seed(0)
    model = crowdfit.RCDNN(backbone=backbone(), device="cuda", random_state=0).fit(blobs.X, blobs.y)
    assert model.score(blobs.X, blobs.truth) > 0.93
    again = reloaded(model, tmp_path, backbone=backbone()).predict_proba(blobs.X)
    assert again == pytest.approx(model.predict_proba(blobs.X), abs=1e-4)


@pytest.mark.parametrize("name", ["RCDNNRegressor", "CrowdLayerRegressor"])
def test_a_regressor_learns(blobs, name):
    truth = blobs.X @ [1, -1, 0.5, 0]
    noise = np.random.default_rng(0).normal(size=(len(truth), 3)) * [0.3, 0.5, 2]
    y = crowdfit.Annotations.from_wide(truth[:, None] + noise, kind="numeric")
    model = getattr(crowdfit, name)(device="cuda", random_state=0).fit(blobs.X, y)
    assert np.corrcoef(model.predict(blobs.X), truth)[0, 1] > 0.95
