import zipfile
from pkgutil import resolve_name

import numpy as np
import pytest
from store import model_cases
from store.model_cases import CASES
from store.model_fixtures import FOLDER, NAMES, predictions

import crowdfit
from crowdfit._store.migrations import FORMAT_VERSION

FILES = sorted([*FOLDER.glob("v*/*.crowdfit"), *FOLDER.glob("v*/*.skops")])

pytestmark = [
    pytest.mark.filterwarnings("ignore:The feature .* has categories that the model was not"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=[f"{p.parent.name}-{p.stem}" for p in paths])


def assert_as_recorded(said, path, corrected=()):
    with np.load(path.with_suffix(".npz")) as expected:
        for name, values in expected.items():
            assert name in corrected or said[name] == pytest.approx(values, abs=1e-4), name


@each([path for path in FILES if path.name not in CASES])
def test_a_released_file_gives_the_predictions_it_gave(path):
    model = crowdfit.load(path)
    assert model.classes_.tolist() == ["ash", "beech", "cedar"]
    # Version 1 showed a confusion_ for AutoClassifier that was not the one it predicts with. The
    # right one is checked against the recorded predictions in the next test.
    corrected = path.parent.name == "v1" and isinstance(model, crowdfit.AutoClassifier)
    assert_as_recorded(predictions(model), path, ["confusion"] if corrected else [])


@pytest.mark.parametrize("name", ["train-auto", "auto-linear"])
def test_an_older_default_classifier_shows_the_matrices_that_it_predicted_with(name):
    model = crowdfit.load(FOLDER / "v1" / f"{name}.crowdfit")
    with np.load(FOLDER / "v1" / f"{name}.npz") as recorded:
        accuracy = np.diagonal(model.confusion_, axis1=1, axis2=2)
        assert recorded["proba"] @ accuracy.T == pytest.approx(recorded["reliability"], abs=1e-4)


@each([path for path in FILES if path.name in CASES])
def test_so_does_one_with_gold_copies_a_table_or_a_users_part(path):
    if path.stem == "embedding":
        pytest.importorskip("sentence_transformers")
    assert_as_recorded(CASES[path.name].ask(path), path)


@each([path for path in FILES if path.stem.startswith(("auto-gold-", "classifier-", "table-"))])
def test_an_older_model_saved_again_predicts_as_it_did(path, tmp_path):
    crowdfit.load(path).save(tmp_path / path.name)
    assert_as_recorded(CASES[path.name].ask(tmp_path / path.name), path)


@each([path for path in FILES if path.suffix == ".skops" and path.stem.endswith("table")])
def test_a_model_from_a_skops_file_is_whole(path, tmp_path):
    model = model_cases.open_skops(path)
    assert isinstance(model, crowdfit.EMClassifier)
    assert isinstance(model.warnings_, list)
    rows, columns = model_cases.FITTED, model_cases.MIXED
    y = model_cases.labels(rows, model_cases.EVERYONE)
    assert len(crowdfit.audit(model, y, model_cases.table(rows, columns)).annotators) == 7
    if model.estimator is None:
        model.save(tmp_path / "model.crowdfit")
        assert_as_recorded(CASES[path.name].ask(tmp_path / "model.crowdfit"), path)


@pytest.mark.parametrize(
    "name", ["embedding.Embedding", "scaling.BlockScaler", "table.SparseEncoder"]
)
def test_the_other_classes_that_a_skops_file_may_name_are_where_they_were(name):
    assert isinstance(resolve_name(f"crowdfit._features.{name}"), type)


def test_no_file_names_a_place_on_the_machine_that_wrote_it():
    for path in FILES:
        with zipfile.ZipFile(path) as archive:
            text = archive.read("schema.json" if path.suffix == ".skops" else "manifest.json")
        assert b'"/' not in text, path.name


def test_every_method_has_a_file_in_the_current_format():
    written = {path.name for path in FILES if path.parent.name == f"v{FORMAT_VERSION}"}
    assert written == {f"{name}.crowdfit" for name in NAMES} | set(CASES)
