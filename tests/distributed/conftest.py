import pytest

pytest.importorskip("distributed")

from crowdfit._distributed import sources
from crowdfit._distributed.cluster import local_cluster


@pytest.fixture(scope="module")
def cluster():
    """Two worker processes on loopback."""
    with local_cluster(2) as started:
        yield started


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    """Gives a few thousand rows the many pieces and partitions of a large job."""
    monkeypatch.setattr(sources, "_ROWS_PER_TASK", 600)
