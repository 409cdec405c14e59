"""The work behind ``compare``: read, run the splits and write the folder."""

from typing import Any

from crowdfit._compare.compare import compare
from crowdfit._compare.methods import name_methods
from crowdfit._compare.result import CAVEAT, Comparison
from crowdfit._core.errors import InputError, require_extra
from crowdfit._core.notices import collecting_warnings, note
from crowdfit._core.version import VERSION
from crowdfit._labels.annotations import read_log
from crowdfit._workflow.fit import FitJob
from crowdfit._workflow.inputs import FeatureOptions, add_gold, read_training_data
from crowdfit._workflow.outputs import OutputFolder
from crowdfit._workflow.write import write_json, write_table


def compare_files(
    job: FitJob, features: FeatureOptions, methods: list[str] | None, **options: Any
) -> Comparison:
    """Compare the methods, resuming from ``job.out``. ``options`` are those of ``compare``."""
    if options["scheduler"] is not None:
        require_extra("dask", "--scheduler")
    estimators = _make_estimators(methods, job.settings, features.given, job.reading.kind)
    out = job.folder(features.path, record="comparison.json")
    out.check(["comparison.csv", "runs.csv", "post_hoc.csv", "comparison.png"])
    options |= {"text": features.text, "embed": features.embed, "image": features.image}
    with collecting_warnings() as warnings:
        table, y = read_training_data(job.labels, job.reading, features)
        gold, folder = add_gold(y, job.gold, job.reading).gold or None, job.out / "runs"
        result = compare(
            y, estimators, X=table, gold=gold, folder=folder, random_state=job.seed, **options
        )
    if result.n_resumed:
        note(f"{result.n_resumed} of {len(result.runs)} runs were already finished in {job.out}.")
    run = {name: options[name] for name in ("splits", "test_size", "text", "embed")} | {
        "seed": job.seed,
        "min_share": features.min_share,
        "methods": {name: model.get_params(deep=False) for name, model in estimators.items()},
        "input": read_log(y).summary(y.n_labels),
        "warnings": warnings,
    }
    _write(out, result, run)
    return result


def _make_estimators(
    methods: list[str] | None, settings: dict[str, Any], with_features: bool, kind: str
) -> dict[str, Any]:
    names = [name.strip() for flag in methods or [] for name in flag.split(",") if name.strip()]
    estimators = name_methods("all" if names == ["all"] else names or None, with_features, kind)
    # Those for all methods go first, so that one for a single method overrides them.
    for path in sorted(settings, key=lambda path: "." in path):
        method, _, key = path.replace("_", "-").rpartition(".")
        key = key.replace("-", "_")
        if method and method not in estimators:
            raise InputError(
                f"--set names {method!r}, which is not among the methods: {', '.join(estimators)}."
            )
        chosen = [estimators[method]] if method else list(estimators.values())
        valid = {name: None for model in chosen for name in model.get_params(deep=False)}
        if key not in valid:
            raise InputError(
                f"There is no setting {key!r} in {method or 'these methods'}. "
                f"The settings are: {', '.join(valid) or 'none'}."
            )
        for model in chosen:
            if key in model.get_params(deep=False):
                model.set_params(**{key: settings[path]})
    return estimators


def _write(out: OutputFolder, result: Comparison, run: dict[str, Any]) -> None:
    test = result.friedman
    summary = {
        "crowdfit_version": VERSION,
        "scored_on": result.scored_on,
        "metric": result.metric,
        **run,
        "friedman": test and test._asdict() | {"caveat": CAVEAT},
        "critical_difference": result.critical_difference,
        "failures": result.failures,
    }
    with out.staged() as scratch:
        write_table(result.summary, scratch / "comparison.csv")
        write_table(result.runs, scratch / "runs.csv")
        write_table(result.post_hoc, scratch / "post_hoc.csv")
        result.plot().savefig(scratch / "comparison.png", dpi=150)
        write_json(summary, scratch / "comparison.json")
