"""``crowdfit compare``."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from crowdfit._cli import options
from crowdfit._cli.terminal import say, say_table

if TYPE_CHECKING:
    from crowdfit._compare.result import Comparison
    from crowdfit._read.options import ReadOptions
    from crowdfit._workflow.inputs import FeatureOptions

_LEVEL = 0.05


def compare(
    labels: options.Labels,
    out: options.OutFolder,
    reading: "ReadOptions",
    features: "FeatureOptions",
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
            "f1_macro, brier or ece; for grades also mae or kappa_quadratic. For numbers: "
            "rmse (the default), mae, r or r2. For multi-label: f1_micro (the default), f1_macro "
            "or exact_match.",
        ),
    ] = None,
    jobs: Annotated[int, Option(metavar="N", help="How many processes; -1 is one a CPU.")] = 1,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster; local starts one.")
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Rank several methods on your data by repeated splits. Run it again to resume."""
    from crowdfit._workflow.compare import compare_files
    from crowdfit._workflow.fit import FitJob

    job = FitJob(labels, reading, out, None, options.parse_settings(settings), gold, seed, "csv")
    chosen = {"splits": splits, "test_size": test_size, "metric": metric}
    result = compare_files(job, features, methods, **chosen, n_jobs=jobs, scheduler=scheduler)
    _say(result, splits)
    say(f"Results are in {out}. Start with {out / 'comparison.png'}.")


def _say(result: "Comparison", splits: int) -> None:
    from crowdfit._compare.result import CAVEAT

    table = result.summary
    shown = [
        name for name in dict.fromkeys([result.metric, "accuracy", "auc", "mae"]) if name in table
    ]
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
