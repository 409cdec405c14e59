import os
from pathlib import Path

import pytest

# The suite runs one process a core; threads inside each would only fight over them.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(scope="session")
def data_folder():
    """The public benchmark data, which is not part of the repository."""
    folder = Path(os.environ.get("CROWDFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the benchmark data is absent; set CROWDFIT_DATA to its folder")
    return folder
