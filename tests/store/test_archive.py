import datetime
import io
import json
import uuid
import zipfile

import numpy as np
import pandas as pd
import pytest
from crowds import blobs
from scipy import sparse
from sklearn.exceptions import NotFittedError
from store.model_fixtures import FOLDER

import crowdfit
from crowdfit import Annotations, DawidSkene, InputError
from crowdfit._core import limits
from crowdfit._store.codec import decode_model, encode_model
from crowdfit._store.migrations import FORMAT_VERSION


@pytest.fixture
def saved(tmp_path):
    DawidSkene().fit(blobs()[2]).save(tmp_path / "model.crowdfit")
    return tmp_path / "model.crowdfit"


def rewrite(path, name, change):
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    entries[name] = change(entries[name])
    with zipfile.ZipFile(path, "w") as archive:
        for entry, content in entries.items():
            archive.writestr(entry, content)


def test_plain_values_survive_json():
    values = {
        "text": "007",
        "nested": [1, 2.5, None, True, (3, "a"), {"array": 1}],
        "infinite": -np.inf,
        "ids": [datetime.date(2025, 3, 4), datetime.datetime(2025, 3, 4, 5), uuid.UUID(int=7)],
    }
    tree, arrays = encode_model([values, sparse.eye_array(3)])
    back, matrix = decode_model(
        json.loads(json.dumps(tree, allow_nan=False)), arrays, {}, FORMAT_VERSION
    )
    assert back == values
    assert np.array_equal(matrix.toarray(), np.eye(3))


@pytest.mark.parametrize(
    "ids", [[7, 8], ["007", "7"], [0.5, 1.5], pd.date_range("2025", periods=2)]
)
def test_ids_keep_their_type(tmp_path, ids):
    frame = pd.DataFrame({"item": [1, 1, 2, 2], "annotator": [*ids, *ids], "label": [0, 0, 1, 1]})
    model = DawidSkene().fit(Annotations.from_frame(frame))
    model.save(tmp_path / "m")
    loaded = crowdfit.load(tmp_path / "m")
    assert loaded.annotators_.dtype == model.annotators_.dtype
    assert loaded.annotators_.tolist() == model.annotators_.tolist()


@pytest.mark.parametrize(
    "ids", [[], [""], ["", ""], ["é", "猫", "a\nb"], ["a\0b", "c"], ["\ud800"], ["a", None, 7]]
)
def test_any_text_ids_come_back(ids):
    tree, arrays = encode_model(np.array(ids, dtype=object))
    back = decode_model(json.loads(json.dumps(tree)), arrays, {}, FORMAT_VERSION)
    assert (back.dtype, back.tolist()) == (object, ids)


def test_text_ids_past_the_limit_are_not_unpacked(monkeypatch):
    tree, arrays = encode_model(np.array([""] * 200, dtype=object))
    monkeypatch.setattr(limits, "MAX_MANIFEST_BYTES", 100)
    with pytest.raises(ValueError, match="allowed size"):
        decode_model(tree, arrays, {}, FORMAT_VERSION)


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(
        saved, "manifest.json", lambda text: json.dumps(json.loads(text) | {"format_version": 99})
    )
    with pytest.raises(InputError, match=r"version 99.*Upgrade crowdfit"):
        crowdfit.load(saved)


def test_a_pickled_array_is_not_opened(saved):
    buffer = io.BytesIO()
    np.save(buffer, np.array([{}], dtype=object), allow_pickle=True)
    rewrite(saved, "arrays/0.npy", lambda _: buffer.getvalue())
    with pytest.raises(InputError, match="damaged"):
        crowdfit.load(saved)


def test_only_crowdfits_own_estimators_can_be_named(saved):
    # Version 1 has no digest, which would refuse any edit before the name was looked at.
    saved.write_bytes((FOLDER / "v1" / "aggregate-dawid-skene.crowdfit").read_bytes())
    rewrite(saved, "manifest.json", lambda text: text.replace(b"DawidSkene", b"os.system"))
    with pytest.raises(InputError, match=r"damaged.*os\.system"):
        crowdfit.load(saved)


def test_an_array_that_claims_a_terabyte_is_refused_unallocated(saved):
    buffer = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**37,)}
    np.lib.format.write_array_header_1_0(buffer, header)
    rewrite(saved, "arrays/0.npy", lambda _: buffer.getvalue())
    with pytest.raises(InputError, match="not the size that it claims"):
        crowdfit.load(saved)


def test_the_size_limit_is_stated(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(InputError, match="limit for a model file is 1,000"):
        crowdfit.load(saved)


def test_damage_anywhere_is_refused_or_harmless(saved):
    whole, expected, rng = saved.read_bytes(), crowdfit.load(saved).proba_, np.random.default_rng(0)
    refused = 0
    for at in rng.integers(len(whole), size=150):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            saved.write_bytes(damaged)
            try:
                assert np.array_equal(crowdfit.load(saved).proba_, expected)
            except InputError:
                refused += 1
    assert refused > 250


def test_a_failed_save_leaves_the_earlier_file_whole(saved, monkeypatch):
    def fail(*_, **__):
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(KeyboardInterrupt):
        DawidSkene(smoothing=2).fit(blobs()[2]).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_an_unfitted_model_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        DawidSkene().save(tmp_path / "m")


@pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")
@pytest.mark.parametrize(("name", "n_classes"), [("AutoAggregator", 650), ("OneCoin", 150)])
def test_a_file_of_many_classes_is_far_smaller_than_its_matrices(tmp_path, name, n_classes):
    y = crowdfit.simulate.confusion_annotators(
        np.arange(2 * n_classes) % n_classes, [0.8] * 40, labels_per_item=4, random_state=0
    )
    model = getattr(crowdfit, name)().fit(y)
    model.save(tmp_path / "model.crowdfit")
    assert (tmp_path / "model.crowdfit").stat().st_size < model.confusion_.nbytes / 5
    assert np.array_equal(crowdfit.load(tmp_path / "model.crowdfit").confusion_, model.confusion_)
