"""One fit on one split, and the folder in which finished ones wait for a later call."""

import json
import pickle
import time
import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import polars as pl
from sklearn.base import clone

from crowdfit._compare.task import Task
from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike, staged_file
from crowdfit._core.notices import collecting_warnings
from crowdfit._core.progress import showing_progress
from crowdfit._core.settings import open_seeds
from crowdfit._core.version import VERSION
from crowdfit._labels.annotations import votes_of
from crowdfit._store.estimator import inner_fits


@dataclass(frozen=True)
class Run:
    """The scores of one fit, or the ``error`` that stopped it."""

    scores: dict[str, float | None] = field(default_factory=dict)
    seconds: float | None = None
    warnings: list[str] = field(default_factory=list)
    error: str | None = None


def run_once(task: Task, estimator: Any, seed: int) -> Run:
    """Fit a copy of ``estimator``. The seed draws the split, and fills any open random_state."""
    model, split = clone(estimator), task.split(seed)
    model.set_params(**dict.fromkeys(open_seeds(model), seed))
    start = time.perf_counter()
    with (
        collecting_warnings(quietly=True) as ours,
        warnings.catch_warnings(record=True) as theirs,
        showing_progress(None),
        inner_fits(),
    ):
        try:
            scores = task.fit_and_score(model, split)
        except InputError as error:
            return Run(error=str(error))
        except Exception as error:  # One method's fault must not cost the others their runs.
            return Run(error=f"{type(error).__name__}: {error}")
    messages = dict.fromkeys([*ours, *(str(warning.message) for warning in theirs)])
    return Run(scores, time.perf_counter() - start, list(messages))


class RunStore:
    """A JSON file for each finished run, named by a hash of all that the run depends on.

    ``embedding`` stands for the embedding model's weights, which its name does not pin down.
    """

    def __init__(self, folder: PathLike | None, task: Task, embedding: Any = None) -> None:
        self._folder = None if folder is None else Path(folder)
        self._metrics = list(task.metrics)
        if folder is not None:
            votes = votes_of(task.y)
            used, values = np.unique(votes.values, return_inverse=True)
            named = (votes.items, votes.annotators, votes.scale.labels(used))
            labels = [array.tolist() for array in named]
            codes = votes.indptr, votes.annotator_codes, values, task.y.kind, str(votes.scale)
            data = repr([labels, task.gold]), codes, _content(task.features), embedding
            self._data = joblib.hash([VERSION, data, task.test_size, task.fit_options], "sha1")

    def path(self, estimator: Any, seed: int) -> Path | None:
        """None without a folder, or for an estimator whose settings cannot be told apart."""
        if self._folder is None:
            return None
        try:
            key = joblib.hash([self._data, clone(estimator), seed], "sha1")
        except (pickle.PicklingError, AttributeError, TypeError):
            return None
        return self._folder / f"{key}.json"

    def read(self, path: Path | None) -> Run | None:
        """The saved run, unless it is absent or damaged."""
        if path is None:
            return None
        try:
            run = Run(**json.loads(path.read_text(encoding="utf-8")))
            return run if list(run.scores) == self._metrics else None
        except (OSError, ValueError, TypeError):
            return None

    def write(self, path: Path | None, run: Run) -> None:
        """Save a run. One that failed is tried again next time."""
        if path is not None and run.error is None:
            with staged_file(path) as scratch:
                scratch.write_text(json.dumps(asdict(run)), encoding="utf-8")


def _content(features: Any) -> Any:
    """Features in a form whose hash follows their values and not their layout in memory."""
    if not isinstance(features, pl.DataFrame):
        return features
    plain = features.select(pl.exclude(pl.Object)).cast({pl.Categorical: pl.String})
    return str(features.schema), pl.__version__, plain.hash_rows().to_numpy()
