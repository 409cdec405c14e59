"""The work behind ``aggregate`` and ``train``: read, fit, audit and write."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from crowdfit._catalogue import KINDS, make_method
from crowdfit._core.errors import InputError, naming_file
from crowdfit._core.notices import collecting_warnings, warnings_before_notes
from crowdfit._core.sharing import sharing_work
from crowdfit._em.threads import in_background
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.base import Labels
from crowdfit._labels.fitting import check_fittable
from crowdfit._metrics.agreement import shared_agreement
from crowdfit._read.options import ReadOptions
from crowdfit._store.archive import load
from crowdfit._store.estimator import tags_of
from crowdfit._workflow.inputs import (
    FeatureOptions,
    add_gold,
    model_path,
    read_as_fitted,
    read_labels,
    read_training_data,
)
from crowdfit._workflow.outputs import OutputFolder
from crowdfit._workflow.results import Results, result_names, write_results


@dataclass(frozen=True)
class FitJob:
    """What ``aggregate`` and ``train`` are both told."""

    labels: list[str]
    reading: ReadOptions
    out: Path
    method: str | None
    settings: dict[str, Any]
    gold: Path | None
    seed: int
    output_format: str

    def make(self, method: str, *, uses_features: bool = False) -> Any:
        chosen = (self.reading.kind, method, self.settings, self.seed)
        return make_method(*chosen, uses_features=uses_features, public=False)

    def folder(self, *inputs: Path | None, record: str = "summary.json") -> OutputFolder:
        """Where the results go, given any inputs beside the labels and gold."""
        return OutputFolder(self.out, [*self.labels, self.gold, *inputs], record)

    def result_names(self) -> list[str]:
        """The files that the job is known to write."""
        estimated = KINDS[self.reading.kind].estimate is not None
        return result_names(self.output_format, with_gold=estimated and self.gold is not None)

    def run(self, method: str, warnings: list[str]) -> dict[str, Any]:
        """The job's part of ``summary.json``."""
        chosen = {"method": method, "seed": self.seed, "output_format": self.output_format}
        return chosen | {"warnings": warnings}


@warnings_before_notes()
def aggregate(job: FitJob, update: Path | None = None) -> Results:
    """Fit to the labels alone, afresh or carrying on from the model at ``update``."""
    out = job.folder().check(job.result_names())
    # Anonymous votes give no annotator to weigh.
    anonymous = (
        job.reading.input_format == "counts"
        and "majority" in KINDS[job.reading.kind].aggregate_methods
    )
    method = job.method or ("majority" if anonymous else "auto")
    method, model = (method, job.make(method)) if update is None else _model_to_update(update, job)
    with collecting_warnings() as warnings:
        read = partial(read_labels, job.labels)
        files = read(job.reading) if update is None else read_as_fitted(model, job.reading, read)
        y = add_gold(files.annotations, job.gold, job.reading)
        before = deepcopy(model)

        def refit(fewer: Annotations) -> Any:
            fresh = deepcopy(before)
            return fresh.fit(fewer) if update is None else fresh.partial_fit(fewer)

        with naming_file(*job.labels):
            if update is None:
                check_fittable(y)
            else:
                model.partial_fit(y)
        with sharing_work():
            if update is None:
                _fit_beside_agreement(model, y)
            return write_results(out, model, y, None, job.run(method, warnings), refit)


@warnings_before_notes()
def train(job: FitJob, features: FeatureOptions) -> Results:
    """Fit to the labels and their items' features."""
    method = job.method or "auto"
    model = job.make(method, uses_features=True)
    features.check_extras()
    if not features.given:
        raise InputError(
            "train needs something to learn from: --features FILE, --images FOLDER, or --text "
            "COLUMN if the labels' file holds the items' text. For labels alone, use "
            "crowdfit aggregate."
        )
    out = job.folder(features.path).check(job.result_names())
    with collecting_warnings() as warnings:
        table, y = read_training_data(job.labels, job.reading, features)
        y = add_gold(y, job.gold, job.reading)
        with naming_file(*job.labels):
            check_fittable(y)
        features.fit(model, table, y, job.labels[0])
        chosen = {"text": features.text, "embed": features.embed, "min_share": features.min_share}

        def refit(fewer: Annotations) -> Any:
            return features.fit(job.make(method, uses_features=True), table, fewer, job.labels[0])

        return write_results(out, model, y, table, job.run(method, warnings) | chosen, refit)


def _fit_beside_agreement(model: Any, y: Labels) -> None:
    """The audit's agreement needs no model, and much of a large fit leaves a CPU idle."""
    with in_background(y.n_labels) as meanwhile:
        if isinstance(y, Annotations):
            # The audit gives its warnings, in their place.
            meanwhile(collecting_warnings(quietly=True)(shared_agreement), y)
        model.fit(y)


def _model_to_update(path: Path, job: FitJob) -> tuple[str, Any]:
    model = load(model_path(path))
    estimator, tags = type(model).__name__, tags_of(model)
    if not (tags and tags.updates):
        raise InputError(
            f"{path} holds a {estimator}, which cannot be updated. Only the default method of "
            "aggregate for classes can. Fit afresh, or score this batch with crowdfit predict."
        )
    methods = KINDS[tags.kinds[0]].aggregate_methods
    name = next(name for name, method in methods.items() if method.estimator == estimator)
    if job.settings or job.method not in (None, name):
        raise InputError("--update keeps the model's method and settings. Drop --method and --set.")
    return name, model
