"""Updates whose items or whole batches were seen before."""

import numpy as np
import polars as pl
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


def test_the_annotator_table_covers_every_batch(tmp_path):
    table = pl.DataFrame(
        {"item": Y.item_codes, "annotator": Y.annotator_codes, "label": Y.label_codes}
    )
    early = pl.col("item") < 200
    first, second = table.filter(early), table.filter(~early & (pl.col("annotator") > 0))
    gold = dict(enumerate(TRUTH[:20]))
    model = AutoAggregator().fit(first, gold).partial_fit(second)
    found = crowdfit.audit(model, crowdfit.Annotations.from_frame(second))
    both = crowdfit.Annotations.from_frame(pl.concat([first, second])).with_gold(gold)
    refit = crowdfit.audit(AutoAggregator().fit(both), both).annotators.sort("annotator")
    updated, exact = found.annotators.sort("annotator"), ["labels", "gold_labels", "gold_accuracy"]
    assert updated.columns == refit.columns
    assert updated["labels"].to_list() == [200, 300, 300, 300]
    assert updated[exact].equals(refit[exact])
    right = (both.label_codes == TRUTH[both.item_codes]).astype(float)
    true = np.bincount(both.annotator_codes, right) / both.labels_per_annotator()
    assert updated["accuracy"].to_numpy() == pytest.approx(true, abs=0.05)
    crowdfit.write_report(found, tmp_path / "report.html")


def test_a_batch_of_lone_votes_does_not_flatter_their_annotator():
    truth = np.arange(600) % 3
    y = crowdfit.simulate.confusion_annotators(truth, [0.6, 0.85, 0.85, 0.85], random_state=0)
    early = pl.col("item") < 200
    first, second = (
        crowdfit.Annotations.from_frame(y.to_frame().filter(rows))
        for rows in (early, ~early & (pl.col("annotator") == 0))
    )
    model = AutoAggregator().fit(first).partial_fit(second)
    row = crowdfit.audit(model, second).annotators.sort("annotator").row(0, named=True)
    assert (row["labels"], row["verdict"]) == (600, "weak")
    assert row["accuracy"] == pytest.approx(0.6, abs=0.06)
