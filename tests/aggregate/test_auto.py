import json
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest
from crowds import from_rows
from judges import panel

import crowdfit
from benchmarks.datasets import load_crowd
from crowdfit import Annotations, AutoAggregator, DawidSkene, InputError, simulate
from crowdfit._aggregate import base, glad
from crowdfit._aggregate.default import estimator, fitting
from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._em.blocks import LocalBlocks
from crowdfit._store.migrations import _TUNING_OF_VERSION_1


def accuracy(model, truth):
    return np.mean(model.labels_ == truth)


def overconfidence(model, truth):
    return model.proba_.max(axis=1).mean() - accuracy(model, truth)


def choices(model):
    return json.loads(json.dumps(model._summary(), allow_nan=False))["auto"]


@pytest.mark.parametrize("seed", range(4))
def test_a_thin_crowd_is_as_accurate_as_the_vote_and_knows_its_accuracy(seed):
    truth = np.random.default_rng(seed).integers(3, size=1000)
    y = simulate.confusion_annotators(truth, [0.7] * 500, labels_per_item=3, random_state=seed)
    model = AutoAggregator().fit(y)
    assert accuracy(model, truth) > np.mean(y.vote_counts().argmax(axis=1) == truth) - 0.015
    assert abs(overconfidence(model, truth)) < 0.06


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_three_identical_judges_do_not_outvote_two_good_annotators(n_classes):
    truth, y = panel([0.9, 0.9], 3, n_classes=n_classes)
    model = AutoAggregator().fit(y)
    assert accuracy(DawidSkene().fit(y), truth) < 0.7
    assert accuracy(model, truth) >= 0.88
    named = {tuple(pair["annotators"]) for pair in choices(model)["near_copies"]}
    assert named == {("0", "1"), ("0", "2"), ("1", "2")}
    assert model.predict_proba(y) == pytest.approx(model.proba_)


def test_without_the_search_for_copies_the_judges_win(monkeypatch):
    monkeypatch.setattr(estimator, "Tuning", partial(Tuning, searched_annotators=0))
    truth, y = panel([0.9, 0.9], 3)
    assert accuracy(AutoAggregator().fit(y), truth) < 0.7


def test_more_copies_add_no_confidence():
    few, many = (AutoAggregator().fit(panel([0.9, 0.9], n, n_items=2000)[1]) for n in (2, 9))
    assert many.proba_.max(axis=1).mean() == pytest.approx(few.proba_.max(axis=1).mean(), abs=0.02)


def test_annotators_with_habits_of_their_own_are_learned():
    rng = np.random.default_rng(0)
    truth = rng.integers(4, size=1500)
    matrices = (rng.dirichlet([0.3] * 4, (12, 4)) + 0.6 * np.eye(4)) / 1.6
    y = simulate.confusion_annotators(truth, matrices, labels_per_item=5, random_state=0)
    model = AutoAggregator().fit(y)
    assert accuracy(model, truth) > accuracy(DawidSkene().fit(y), truth) - 0.02
    assert np.abs(model.confusion_ - matrices).mean() < 0.04
    assert choices(model)["weights"]["confusion"] > 0.9


def test_errors_on_the_same_items_are_measured_and_lower_the_confidence():
    rng = np.random.default_rng(0)
    truth, misleading = rng.integers(2, size=2000), rng.normal(size=(2000, 1))
    together, apart = (
        Annotations.from_wide(truth[:, None] ^ (noise > 0.7))
        for noise in (
            0.6 * misleading + 0.8 * rng.normal(size=(2000, 9)),
            rng.normal(size=(2000, 9)),
        )
    )
    model = AutoAggregator().fit(together)
    assert choices(model)["error_correlation"] > 0.03
    assert choices(AutoAggregator().fit(apart))["error_correlation"] < 0.01
    assert abs(overconfidence(model, truth)) < overconfidence(DawidSkene().fit(together), truth) / 2


def test_blocks_and_compiled_loops_do_not_change_the_result(monkeypatch):
    y = panel([0.9, 0.8, 0.7], 2, fidelity=0.97)[1].with_gold({1: 0, 500: 2})
    whole = AutoAggregator().fit(y).proba_
    monkeypatch.setattr(
        LocalBlocks.__init__, "__kwdefaults__", {"block_labels": 700, "compiled": True}
    )
    assert AutoAggregator().fit(y).proba_ == pytest.approx(whole, abs=1e-8)


@pytest.mark.parametrize("copies", [0, 4])
@pytest.mark.parametrize("gold", [0, 40])
def test_the_shortcuts_for_large_inputs_give_the_same_fit(copies, gold, monkeypatch):
    truth, y = panel([0.85, 0.8, 0.75, 0.7, 0.6], copies, fidelity=0.97, n_items=4000)
    known = dict(enumerate(truth[:gold])) or None
    whole = AutoAggregator(tol=1e-9).fit(y, known)
    monkeypatch.setattr(fitting, "_RESUME_FROM_LABELS", 0)
    resumed = AutoAggregator(tol=1e-9).fit(y, known)
    assert resumed.proba_ == pytest.approx(whole.proba_, abs=1e-3)
    monkeypatch.setattr("crowdfit._copies.search._SAMPLE_LABELS", y.n_labels // 3)
    sampled = AutoAggregator(tol=1e-9).fit(y, known)
    assert {pair[:2] for pair in sampled.near_copies_} == {pair[:2] for pair in whole.near_copies_}
    assert np.mean(sampled.labels_ == whole.labels_) > 0.99
    assert sampled.confusion_ == pytest.approx(whole.confusion_, abs=0.02)


def test_without_room_for_confusion_matrices_one_model_does_everything(monkeypatch, tmp_path):
    monkeypatch.setattr(estimator, "Tuning", partial(Tuning, most_confusion_cells=0))
    truth, y = panel([0.9, 0.9], 3)
    AutoAggregator().fit(y[:300], {0: truth[0]}).save(tmp_path / "model")
    model = crowdfit.load(tmp_path / "model").partial_fit(y[300:])
    assert accuracy(model, truth[300:]) > 0.88
    assert choices(model)["weights"] == {"confusion": 0, "competence": 1}


def test_a_little_gold_overturns_a_majority_that_swaps_the_classes():
    truth, y = panel([0.1, 0.1, 0.1, 0.85, 0.85], n_classes=2)
    assert accuracy(AutoAggregator().fit(y), truth) < 0.1
    assert accuracy(AutoAggregator().fit(y, dict(enumerate(truth[:12]))), truth) > 0.95


def test_gold_shows_an_error_that_the_whole_crowd_shares():
    truth, y = panel([], 5, source=0.75, fidelity=0.85, n_items=1500)
    blind, told = (AutoAggregator().fit(y, gold) for gold in (None, dict(enumerate(truth[:200]))))
    assert overconfidence(blind, truth) > 0.15
    assert told.proba_[range(200), truth[:200]].min() == 1
    assert crowdfit.evaluate(truth[200:], told.proba_[200:], y.classes)["ece"] < 0.07
    assert choices(told)["calibration_gold"] == 200


def test_gold_of_one_class_does_not_tilt_the_consensus_towards_it():
    truth, y = panel([0.7] * 3, n_classes=2, n_items=1500)
    model = AutoAggregator().fit(y, dict.fromkeys(np.flatnonzero(truth)[:80].tolist(), 1))
    assert np.mean(model.labels_ == 1) == pytest.approx(0.5, abs=0.06)
    assert "untypical" in choices(model)["why"][-1]


def test_a_saved_model_keeps_the_tuning_that_it_was_fitted_with(monkeypatch, tmp_path):
    truth, y = panel([0.9, 0.8, 0.6], 2)
    gold = dict(enumerate(truth[:30]))
    other = Tuning(
        **{name: 2 * value for name, value in asdict(Tuning()).items()}
        | {"assumed_competence": 0.5, "full_discount": 0.3}
    )
    with monkeypatch.context() as patch:
        patch.setattr(estimator, "Tuning", lambda: other)
        model = AutoAggregator().fit(y[:300], gold)
        model.save(tmp_path / "model")
        wanted = model.predict_proba(y), model.partial_fit(y[300:]).proba_
    assert np.abs(AutoAggregator().fit(y[:300], gold).predict_proba(y) - wanted[0]).max() > 0.01
    loaded = crowdfit.load(tmp_path / "model")
    assert loaded.predict_proba(y) == pytest.approx(wanted[0], abs=1e-12)
    assert loaded.partial_fit(y[300:]).proba_ == pytest.approx(wanted[1], abs=1e-12)


def test_old_files_are_given_every_tuned_constant():
    assert _TUNING_OF_VERSION_1.keys() == asdict(Tuning()).keys()


@pytest.mark.filterwarnings("ignore:Annotators never overlap")
@pytest.mark.parametrize("n_annotators", [1, 3])
def test_retuning_other_constants_leaves_a_saved_model_alone(n_annotators, monkeypatch, tmp_path):
    y = panel([0.8] * n_annotators, n_items=30)[1]
    (model := crowdfit.GLAD().fit(y)).save(tmp_path / "model")
    monkeypatch.setattr(base, "ASSUMED_COMPETENCE", 0.9)
    monkeypatch.setattr(glad, "EASINESS", 2 * glad.EASINESS)
    assert crowdfit.load(tmp_path / "model").predict_proba(y) == pytest.approx(model.proba_)


def test_updating_in_batches_agrees_with_one_fit(tmp_path):
    _, y = panel([0.9, 0.8, 0.6, 0.5, 0.4], n_items=1500)
    whole = AutoAggregator().fit(y)
    AutoAggregator().partial_fit(y[:700]).partial_fit(y[700:1400]).save(tmp_path / "model")
    model = crowdfit.load(tmp_path / "model").partial_fit(y[1400:])
    assert model.items_.tolist() == list(range(1400, 1500))
    assert model.confusion_ == pytest.approx(whole.confusion_, abs=0.02)
    assert model.proba_ == pytest.approx(whole.proba_[1400:], abs=0.1)
    assert choices(model)["batches"] == 3


def test_history_decides_a_small_batch_and_a_newcomer_starts_at_the_average():
    model = AutoAggregator().fit(panel([0.95, 0.8, 0.8, 0.45, 0.45])[1])
    average = model.newcomer_confusion_
    rows = [(0, "0", 2), (0, "3", 1), (0, "4", 1), (1, "new", 1), (1, "4", 2)]
    model.partial_fit(from_rows(rows))
    assert model.labels_.tolist() == [2, 1]
    assert model.annotators_.tolist() == [0, 1, 2, 3, 4, "new"]
    assert model.confusion_[-1] == pytest.approx(average, abs=0.07)


def test_copies_and_gold_are_remembered():
    truth, y = panel([0.9, 0.9], 3)
    model = AutoAggregator().fit(y, dict(enumerate(truth[:30])))
    model.partial_fit(Annotations.from_wide([[0, 0, 0, 1, 1]]))
    assert model.labels_.tolist() == [1]
    assert choices(model)["calibration_gold"] == 30


def test_a_refused_batch_leaves_the_model_as_it_was():
    y = panel([0.8] * 3, n_items=50)[1]
    model = AutoAggregator().fit(y)
    with pytest.raises(InputError, match="not among the model's classes"):
        model.partial_fit(from_rows([(0, 7, 9)]))
    assert len(model.annotators_) == 3
    assert model.predict_proba(y) == pytest.approx(model.proba_)


@pytest.mark.parametrize(("name", "least"), [("llmjudge", 0.525), ("bluebird", 0.87)])
def test_real_crowds_that_need_opposite_models(data_folder, name, least):
    real = load_crowd(data_folder, name)
    assert real.score(AutoAggregator().fit(real.y).proba_)["accuracy"] >= least
