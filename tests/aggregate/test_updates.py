"""Updates whose items or whole batches were seen before."""

import numpy as np
import pytest
from judges import panel

import crowdfit
from crowdfit import AutoAggregator, CrowdfitWarning

TRUTH, Y = panel([0.9, 0.8, 0.7, 0.6], n_items=300)


@pytest.fixture
def model(tmp_path):
    AutoAggregator().fit(Y[:100]).partial_fit(Y[100:200]).save(tmp_path / "model")
    return crowdfit.load(tmp_path / "model")


def test_new_items_bring_no_warning(model):
    assert not model.warnings_
    assert not model.partial_fit(Y[200:]).warnings_


def test_items_of_any_earlier_batch_bring_a_warning_and_the_mend(model):
    with pytest.warns(CrowdfitWarning, match="5 of this batch's 105 .* refit on all the files"):
        model.partial_fit(Y[np.r_[0:5, 200:300]])


@pytest.mark.parametrize("again", [slice(0, 100), slice(100, 200)])
def test_a_batch_given_again_is_not_counted_twice(model, again):
    confusion, wanted = model.confusion_, model.predict_proba(Y[again])
    with pytest.warns(CrowdfitWarning, match="not counted again"):
        model.partial_fit(Y[again])
    assert np.array_equal(model.confusion_, confusion)
    assert model.proba_ == pytest.approx(wanted)
    assert model._summary()["auto"]["batches"] == 2


def test_ids_that_restart_are_new_items():
    wide = Y.label_codes.reshape(300, 4)
    restarted = AutoAggregator().fit(wide[:150]).partial_fit(wide[150:])
    assert not restarted.warnings_
    assert restarted.proba_ == pytest.approx(
        AutoAggregator().fit(Y[:150]).partial_fit(Y[150:]).proba_
    )
