"""``crowdfit train``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crowdfit._catalogue import TRAIN_METHODS, make_estimator
from crowdfit._cli import options
from crowdfit._core.errors import FeatureError, InputError, naming_file, require_extra


def train(
    labels: options.Labels,
    out: options.OutFolder,
    features: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A table with an item column. With --text, the labels' own file can supply it.",
        ),
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME", help=f"One of {', '.join(TRAIN_METHODS)}.")
    ] = "auto",
    settings: options.Settings = None,
    gold: options.Gold = None,
    seed: options.Seed = 0,
    text: options.Text = None,
    embed: options.Embed = None,
    min_share: options.MinShare = None,
    drop_unmatched: options.DropUnmatched = False,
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
    """Train a classifier straight from crowd labels, and learn where to trust each annotator."""
    model = make_estimator(TRAIN_METHODS, method, options.parse_settings(settings), seed)
    if embed is not None:
        require_extra("text", "--embed")
    if features is None and text is None:
        raise InputError(
            "train needs something to learn from: --features FILE, or --text COLUMN if the "
            "labels' file holds the items' text. For labels alone, use crowdfit aggregate."
        )

    from crowdfit._labels.fitting import check_fittable
    from crowdfit._workflow.inputs import add_gold, check_output, read_training_data
    from crowdfit._workflow.results import write_results

    check_output(out, folder=True)
    reading = options.reading_options(
        item, annotator, label, classes, input_format, repeats, missing, multi_label
    )
    table, y = read_training_data(labels, reading, features, text, min_share, drop_unmatched)
    y = add_gold(y, gold, reading)
    with naming_file(*labels):
        check_fittable(y)
    with naming_file(features or labels[0], fault=FeatureError):
        model.fit(table, y, text=text, embed=embed)
    run = {"method": method, "seed": seed, "output_format": output_format.value}
    write_results(
        out, model, y, table, run | {"text": text, "embed": embed, "min_share": min_share}
    )
