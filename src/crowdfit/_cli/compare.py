"""``crowdfit compare``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import note, say, say_table, warnings_so_far
from crowdfit._core.errors import InputError, require_extra
from crowdfit._core.files import staged_folder
from crowdfit._core.version import VERSION

if TYPE_CHECKING:
    from crowdfit._compare.result import Comparison

_LEVEL = 0.05


def compare(
    labels: options.Labels,
    out: options.OutFolder,
    features: Annotated[
        Path | None,
        Option(metavar="FILE", help="Compare classifiers on this table, instead of aggregators."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        Option(
            "--methods",
            "--method",
            metavar="A,B,...",
            help="Methods of aggregate or train, or all. By default every aggregator, or the "
            "classifiers auto, rcdnn, gpc-mv and ma-lfc.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="[METHOD.]KEY=VALUE",
            help="A setting of one method, or of all that have it. May be repeated.",
        ),
    ] = None,
    gold: options.Gold = None,
    splits: Annotated[int, Option(min=1, metavar="N", help="How many random splits.")] = 10,
    test_size: Annotated[
        float,
        Option(min=0.01, max=0.99, metavar="FRACTION", help="The share of items held out."),
    ] = 0.3,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="What to rank by, given gold: accuracy (the default), auc, f1_weighted, "
            "f1_macro, brier or ece.",
        ),
    ] = None,
    jobs: Annotated[int, Option(metavar="N", help="How many processes; -1 is one a CPU.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster; local starts one.")
    ] = None,
    seed: options.Seed = 0,
    text: options.Text = None,
    embed: options.Embed = None,
    min_share: options.MinShare = None,
    drop_unmatched: options.DropUnmatched = False,
    item: options.Item = None,
    annotator: options.Annotator = None,
    label: options.Label = None,
    classes: options.Classes = None,
    input_format: options.InputFormat = None,
    repeats: options.Repeats = None,
    missing: options.Missing = None,
    multi_label: options.MultiLabel = options.MultiLabelRule.error,
) -> None:
    """Rank several methods on your data by repeated splits. Run it again to resume."""
    from crowdfit._compare.compare import compare as run_comparison
    from crowdfit._labels.annotations import read_log
    from crowdfit._workflow.inputs import add_gold, check_output, read_training_data

    if scheduler is not None:
        require_extra("dask", "--scheduler")
    with_features = features is not None or text is not None
    estimators = _make_estimators(methods, options.parse_settings(settings), with_features)
    check_output(out, folder=True)
    reading = options.reading_options(
        item, annotator, label, classes, input_format, repeats, missing, multi_label
    )
    table, y = read_training_data(labels, reading, features, text, min_share, drop_unmatched)
    run: dict[str, Any] = {"splits": splits, "test_size": test_size, "text": text, "embed": embed}
    result = run_comparison(
        y,
        estimators,
        X=table,
        gold=add_gold(y, gold, reading).gold or None,
        metric=metric,
        folder=out / "runs",
        n_jobs=jobs,
        scheduler=scheduler,
        random_state=seed,
        **run,
    )
    if result.n_resumed:
        note(f"{result.n_resumed} of {len(result.runs)} runs were already finished in {out}.")
    run |= {
        "seed": seed,
        "min_share": min_share,
        "methods": {name: model.get_params(deep=False) for name, model in estimators.items()},
        "input": read_log(y).summary(y.n_labels),
    }
    _write(out, result, run)
    _say(result, splits)
    say(f"Results are in {out}. Start with {out / 'comparison.png'}.")


def _make_estimators(
    methods: list[str] | None, settings: dict[str, Any], with_features: bool
) -> dict[str, Any]:
    from crowdfit._compare.methods import name_methods

    names = [name.strip() for flag in methods or [] for name in flag.split(",") if name.strip()]
    estimators = name_methods("all" if names == ["all"] else names or None, with_features)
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


def _write(out: Path, result: "Comparison", run: dict[str, Any]) -> None:
    from crowdfit._compare.result import CAVEAT
    from crowdfit._workflow.write import write_json, write_table

    test = result.friedman
    summary = {
        "crowdfit_version": VERSION,
        "scored_on": result.scored_on,
        "metric": result.metric,
        **run,
        "friedman": test and test._asdict() | {"caveat": CAVEAT},
        "critical_difference": result.critical_difference,
        "failures": result.failures,
        "warnings": warnings_so_far(),
    }
    with staged_folder(out) as scratch:
        write_table(result.summary, scratch / "comparison.csv")
        write_table(result.runs, scratch / "runs.csv")
        write_table(result.post_hoc, scratch / "post_hoc.csv")
        result.plot().savefig(scratch / "comparison.png", dpi=150)
        write_json(summary, scratch / "comparison.json")


def _say(result: "Comparison", splits: int) -> None:
    from crowdfit._compare.result import CAVEAT

    table = result.summary
    shown = [name for name in dict.fromkeys([result.metric, "accuracy", "auc"]) if name in table]
    rows = [
        [
            row["method"],
            "-" if row["rank"] is None else f"{row['rank']:.2f}",
            *(_spread(row[name], row[f"{name}_sd"]) for name in shown),
            row["splits"],
        ]
        for row in table.iter_rows(named=True)
    ]
    shows = f"the mean and standard deviation over {splits} splits" if splits > 1 else "one split"
    say(f"Scored on {result.scored_on}: {shows}.")
    say_table(["method", "rank", *shown, "splits"], rows)
    if test := result.friedman:
        say(f"Friedman test: chi-square {test.statistic:.1f}, p = {test.p_value:.2g}.")
        best = table["method"][0]
        pairs = result.post_hoc.filter(method=best).select("other", "p_value").rows()
        behind = [other for other, p_value in pairs if max(p_value, test.p_value) < _LEVEL]
        say(f"Nemenyi test at {_LEVEL:.0%}: {best} is ahead of {', '.join(behind) or 'no other'}.")
        say(CAVEAT)


def _spread(mean: float | None, deviation: float | None) -> str:
    if mean is None:
        return "-"
    return f"{mean:.3f}" if deviation is None else f"{mean:.3f} ± {deviation:.3f}"
