import numpy as np
import pytest
from store.model_fixtures import FOLDER, NAMES, predictions

import crowdfit
from crowdfit._store.archive import FORMAT_VERSION


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("v*/*.crowdfit")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_released_file_gives_the_predictions_it_gave(path):
    model = crowdfit.load(path)
    assert model.classes_.tolist() == ["ash", "beech", "cedar"]
    said = predictions(model)
    with np.load(path.with_suffix(".npz")) as expected:
        for name, values in expected.items():
            assert said[name] == pytest.approx(values, abs=1e-4), name


def test_every_method_has_a_file_in_the_current_format():
    assert {path.stem for path in FOLDER.glob(f"v{FORMAT_VERSION}/*.crowdfit")} == set(NAMES)
