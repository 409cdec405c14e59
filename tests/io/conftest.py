import json
import warnings
from dataclasses import dataclass
from pathlib import Path

import pytest

import crowdfit


@dataclass
class Result:
    y: crowdfit.Annotations
    warnings: str

    @property
    def votes(self):
        return sorted(self.y.to_frame().rows())

    @property
    def dropped(self):
        return dict(self.y._log.dropped)

    @property
    def notes(self):
        return "\n".join(self.y.notes)


@pytest.fixture
def exports():
    """Made-up work in each platform's format, beside the votes and gold that it holds."""
    return Path(__file__).parent / "exports"


@pytest.fixture
def save(tmp_path):
    """Write bytes, text or JSON to a file, and return its path."""

    def save(content, name="labels.csv"):
        if not isinstance(content, str | bytes):
            content, name = json.dumps(content), name.replace(".csv", ".json")
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read():
    """Read labels, and keep the warnings."""

    def read(paths, **options):
        with warnings.catch_warnings(record=True, action="always") as caught:
            y = crowdfit.read_annotations(paths, **options)
        return Result(y, "\n".join(str(warning.message) for warning in caught))

    return read
