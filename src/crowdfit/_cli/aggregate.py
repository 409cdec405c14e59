"""``crowdfit aggregate``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator
from crowdfit._cli import options
from crowdfit._core.errors import InputError, naming_file


def aggregate(
    labels: options.Labels,
    out: options.OutFolder,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help=f"One of {', '.join(AGGREGATE_METHODS)}. By default auto."),
    ] = None,
    settings: options.Settings = None,
    gold: options.Gold = None,
    seed: options.Seed = 0,
    update: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Carry on from a saved model, its history acting as a prior."),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Fit on this Dask cluster; local starts one."),
    ] = None,
    output_format: options.OutputFormat = options.TableFormat.csv,
    item: options.Item = None,
    annotator: options.Annotator = None,
    label: options.Label = None,
    classes: options.Classes = None,
    input_format: options.InputFormat = None,
    repeats: options.Repeats = None,
    missing: options.Missing = None,
    multi_label: options.MultiLabel = options.MultiLabelRule.error,
) -> None:
    """Infer the true labels, whom to trust and what to relabel, from the labels alone."""
    from crowdfit._labels.fitting import check_fittable
    from crowdfit._workflow.inputs import add_gold, check_output, read_labels
    from crowdfit._workflow.results import write_results

    check_output(out, folder=True)
    reading = options.reading_options(
        item, annotator, label, classes, input_format, repeats, missing, multi_label
    )
    chosen = options.parse_settings(settings)
    run = {"method": method or "auto", "seed": seed, "output_format": output_format.value}
    if scheduler is not None:
        from crowdfit._cli.cluster import aggregate_with_dask

        if update is not None:
            raise InputError("--update does not run on a cluster. Leave out --scheduler.")
        aggregate_with_dask(labels, out, scheduler, chosen, gold, reading, run | {"method": method})
        return
    if update is None:
        model = make_estimator(AGGREGATE_METHODS, method or "auto", chosen, seed)
    else:
        run["method"], model = _model_to_update(update, method, chosen)
    y = add_gold(read_labels(labels, reading).annotations, gold, reading)
    if update is None:
        with naming_file(*labels):
            check_fittable(y)
        model.fit(y)
    else:
        with naming_file(*labels):
            model.partial_fit(y)
    write_results(out, model, y, None, run)


def _model_to_update(path: Path, method: str | None, settings: dict[str, Any]) -> tuple[str, Any]:
    from crowdfit._store.archive import load

    model = load(path)
    kind = type(model).__name__
    name = next((name for name, known in AGGREGATE_METHODS.items() if known.estimator == kind), "")
    if not name or not hasattr(model, "partial_fit"):
        raise InputError(
            f"{path} holds a {kind}, which cannot be updated. Fit the first batch with the "
            "default method of aggregate, or score this batch with crowdfit predict."
        )
    if settings or method not in (None, name):
        raise InputError("--update keeps the model's method and settings. Drop --method and --set.")
    return name, model
