"""A model file whose parts do not fit each other is refused on loading."""

import io
import json
import random
import zipfile

import numpy as np
import pytest
from store.model_fixtures import FOLDER

import crowdfit
from crowdfit import InputError
from crowdfit._store.consistency import SHARED_AXES, check_state

NAMES = ["aggregate-auto", "aggregate-glad", "train-kaar", "text-sparse", "train-crowd-layer"]
OTHER_VALUES = [None, "text", -1, 10**6, 0.125, [], [1, 2], {"dict": {}}, {"array": 0}]


class ModelFile:
    """The entries of a model file, to edit and to load."""

    def __init__(self, path):
        with zipfile.ZipFile(path) as archive:
            self.entries = {name: archive.read(name) for name in archive.namelist()}
        self.manifest = json.loads(self.entries["manifest.json"])
        self.state = self.manifest["model"]["estimator"][2]["dict"]

    def change_array(self, number, change):
        name, buffer = f"arrays/{number}.npy", io.BytesIO()
        np.save(buffer, change(np.load(io.BytesIO(self.entries[name]))))
        self.entries[name] = buffer.getvalue()

    def load(self, folder):
        with zipfile.ZipFile(folder / "edited", "w") as archive:
            for name, entry in (
                self.entries | {"manifest.json": json.dumps(self.manifest)}
            ).items():
                archive.writestr(name, entry)
        return crowdfit.load(folder / "edited")

    def assert_refused(self, folder):
        with pytest.raises(InputError, match="damaged"):
            self.load(folder)


def places(node):
    """Every (container, key) in a JSON tree, with long lists of ids cut short."""
    keys = node if isinstance(node, dict) else range(len(node))[:4] if type(node) is list else []
    return [place for key in keys for place in [(node, key), *places(node[key])]]


@pytest.fixture(params=NAMES)
def released(request):
    return FOLDER / "v1" / f"{request.param}.crowdfit"


@pytest.fixture
def current(released, tmp_path):
    crowdfit.load(released).save(tmp_path / "current")
    return tmp_path / "current"


def test_repacking_is_no_edit(released, current, tmp_path):
    assert np.array_equal(*(ModelFile(path).load(tmp_path).proba_ for path in (released, current)))


def test_any_edit_to_the_manifest_is_refused(current, tmp_path):
    rng = random.Random(0)
    for _ in range(40):
        file = ModelFile(current)
        container, key = rng.choice(places(file.manifest["model"]))
        if rng.random() < 0.3:
            del container[key]
        else:
            container[key] = rng.choice([v for v in OTHER_VALUES if v != container[key]])
        file.assert_refused(tmp_path)


def test_any_array_of_another_shape_or_type_is_refused(current, tmp_path):
    rng = random.Random(0)
    changes = [lambda a: np.append(a, 0), lambda a: a[None], lambda a: a.astype("U3")]
    for _ in range(15):
        file = ModelFile(current)
        file.change_array(rng.randrange(file.manifest["arrays"]), rng.choice(changes))
        file.assert_refused(tmp_path)


@pytest.mark.parametrize("edit", [{"digest": None}, {"format_version": 1}, {"arrays": 1}])
def test_an_edit_to_the_header_is_refused(current, tmp_path, edit):
    file = ModelFile(current)
    file.manifest |= edit
    file.assert_refused(tmp_path)


def test_version_1_needs_every_field(released, tmp_path):
    for name in ModelFile(released).state:
        file = ModelFile(released)
        del file.state[name]
        file.assert_refused(tmp_path)


def test_version_1_needs_each_array_in_its_place(released, tmp_path):
    rng = random.Random(0)
    for _ in range(15):
        file = ModelFile(released)
        node = rng.choice([node for node, key in places(file.manifest) if key == "array"])
        numbers = {*range(-1, file.manifest["arrays"] + 1)} - {node["array"]}
        node["array"] = rng.choice(sorted(numbers))
        file.assert_refused(tmp_path)


def test_version_1_needs_shapes_that_fit_its_ids(released, tmp_path):
    for name in SHARED_AXES.keys() & ModelFile(released).state.keys():
        file = ModelFile(released)
        if "objects" in (node := file.state[name]):
            node["objects"].pop()
        else:
            file.change_array(node["array"], lambda array: array[..., 1:])
        file.assert_refused(tmp_path)


@pytest.mark.parametrize("name", ["classes_", "proba_", "n_gold_"])
def test_version_1_needs_the_right_types(released, tmp_path, name):
    file = ModelFile(released)
    file.state[name] = "abc"
    file.assert_refused(tmp_path)


def test_a_model_without_classes_is_checked_by_the_axes_that_it_has():
    axes = {**SHARED_AXES, "noise_": ("annotator",)}
    state = {"items_": np.arange(4), "annotators_": np.arange(2), "noise_": np.ones(2)}
    check_state(state, axes)
    with pytest.raises(ValueError, match="annotator axis of noise_ has 3, not 2"):
        check_state(state | {"noise_": np.ones(3)}, axes)
