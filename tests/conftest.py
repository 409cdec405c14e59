import os
from pathlib import Path

import pytest

# The suite runs one process a core; threads inside each would only fight over them.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["CROWDFIT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data_folder():
    """The public benchmark data, which is not part of the repository."""
    folder = Path(os.environ.get("CROWDFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the benchmark data is absent; set CROWDFIT_DATA to its folder")
    return folder


@pytest.fixture
def run():
    """Runs a crowdfit command in this process, and checks its exit status."""
    from typer.testing import CliRunner

    from crowdfit._cli.main import app

    def invoke(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def demo_folder(tmp_path, monkeypatch):
    """Works in a folder that holds the demo's labels.csv, features.csv and gold.csv."""
    from crowdfit._workflow.demo import write_demo_data

    write_demo_data(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
