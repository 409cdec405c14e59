"""Saved models that hold more than a plain fit: gold, near-copies, tables, text and users' parts.

Only public names are used, so that any release can write these files and say what they predict.
The inputs are simulated, and are kept as files so that no generator can change them.
"""

import shutil
import zipfile
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import crowdfit
from crowdfit._catalogue import make_method
from crowdfit._cli.main import app

INPUTS = Path(__file__).parents[1] / "fixtures" / "models" / "inputs"
INDEPENDENT = ["ann-0", "ann-1", "ann-2", "ann-3"]
EVERYONE = [*INDEPENDENT, "copy-0", "copy-1", "copy-2"]
NUMBERS = ["height", "girth"]
MIXED = [*NUMBERS, "soil", "plot", "planted", "felled", "price", "age"]
# Later rows are never fitted. They have another annotator, and categories that are new.
FITTED, LATER = slice(0, 150), slice(150, None)


def cells(rows):
    return pl.read_csv(INPUTS / "trees.csv", infer_schema=False)[rows]


def table(rows, columns):
    return cells(rows).with_columns(pl.col(NUMBERS).cast(pl.Float64)).select("item", *columns)


def labels(rows, annotators):
    long = cells(rows).unpivot(
        [*annotators, "newcomer"], index="item", variable_name="annotator", value_name="label"
    )
    return crowdfit.Annotations.from_frame(long.drop_nulls())


def gold(rows):
    return dict(cells(rows).select("item", "gold").drop_nulls().rows())


def images(rows):
    """Two-by-two pictures, in the order of the items."""
    values = table(rows, NUMBERS).drop("item").to_numpy()
    return np.hstack([values, -values]).reshape(-1, 1, 2, 2)


def backbone():
    from torch import nn

    return nn.Sequential(nn.Conv2d(1, 4, 2), nn.BatchNorm2d(4), nn.ReLU())


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def write_aggregator(annotators, with_gold, path):
    known = gold(FITTED) if with_gold else None
    crowdfit.AutoAggregator().fit(labels(FITTED, annotators), known).save(path)


def ask_aggregator(annotators, with_gold, path):
    model, batch = crowdfit.load(path), labels(LATER, annotators)
    said = {
        "consensus": model.proba_,
        "batch": model.predict_proba(batch),
        "batch with gold": model.predict_proba(batch.with_gold(gold(LATER))),
    }
    # Five gold items are held out one at a time, however a release deals them into folds.
    model.partial_fit(batch, gold(slice(150, 175)) if with_gold else None)
    return said | {
        "updated consensus": model.proba_,
        "updated confusion": model.confusion_,
        "updated batch": model.predict_proba(labels(slice(0, 20), annotators)),
    }


def fit_classifier(make, columns, **options):
    return make().fit(table(FITTED, columns), labels(FITTED, EVERYONE), **options)


def said_by(model, features):
    batch = labels(LATER, EVERYONE)
    return {
        "consensus": model.proba_,
        "proba": model.predict_proba(features),
        "reliability": model.predict_reliability(features),
        "batch": model.predict_consensus(features, batch),
        "batch with gold": model.predict_consensus(features, batch.with_gold(gold(LATER))),
    }


def write_backbone(path):
    model = crowdfit.RCDNN(backbone=backbone(), epochs=20, random_state=0)
    model.fit(images(FITTED), labels(FITTED, INDEPENDENT), gold(FITTED)).save(path)


def ask_backbone(path):
    return said_by(crowdfit.load(path, backbone=backbone()), images(LATER))


def write_embedding(path):
    # The folder is left relative, so that the file names no place on one machine.
    with chdir(INPUTS), patch.object(Path, "resolve", lambda self, strict=False: self):
        model = fit_classifier(crowdfit.MALFC, ["girth", "words"], text="words", embed="encoder")
    model.save(path)


def ask_embedding(path):
    with chdir(INPUTS):
        return said_by(crowdfit.load(path), table(LATER, ["girth", "words"]))


def write_by_command(path):
    """The commands type the cells of a CSV file themselves, which a frame does not try."""
    with TemporaryDirectory() as folder, chdir(folder):
        labels(FITTED, INDEPENDENT).to_frame().write_csv("labels.csv")
        table(FITTED, MIXED).write_csv("table.csv")
        command("train", "labels.csv", "--features=table.csv", "--method=ma-lfc", "--out=out")
        shutil.copy("out/model.crowdfit", path)


def ask_by_command(path):
    with TemporaryDirectory() as folder, chdir(folder):
        table(LATER, MIXED).write_csv("table.csv")
        command("predict", path, "--features=table.csv", "--out=out.csv")
        return {"proba": pl.read_csv("out.csv").select("^p_.*$").to_numpy()}


def open_skops(path):
    import skops.io

    return skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))


class Case(NamedTuple):
    write: Callable[[Path], None]
    ask: Callable[[Path], dict[str, np.ndarray]]  # what the model in the file predicts


def aggregator(*arguments):
    return Case(partial(write_aggregator, *arguments), partial(ask_aggregator, *arguments))


def classifier(make, columns, *, with_gold=False, **options):
    def write(path):
        model = fit_classifier(make, columns, gold=gold(FITTED) if with_gold else None, **options)
        if path.suffix == ".skops":
            import skops.io

            skops.io.dump(model, path, compression=zipfile.ZIP_DEFLATED)
        else:
            model.save(path)

    def ask(path):
        model = open_skops(path) if path.suffix == ".skops" else crowdfit.load(path)
        return said_by(model, table(LATER, columns))

    return Case(write, ask)


def default_classifier():
    return crowdfit.AutoClassifier(random_state=0)


def em_around(estimator):
    return lambda: crowdfit.EMClassifier(estimator, random_state=0)


def comparisons(judges):
    """Made-up comparisons of five items. The last judge mostly answers backwards."""
    rows = [
        (
            judge,
            left,
            right,
            "tie" if turn % 7 == 0 else "left" if better == right_call else "right",
        )
        for at, judge in enumerate(judges)
        for turn, (left, right, _) in enumerate(product(range(5), range(5), range(3)), at)
        for better, right_call in [(left > right, (turn % 5 > 0) != (judge == judges[-1]))]
        if left != right
    ]
    return pl.DataFrame(rows, ["annotator", "left", "right", "label"], orient="row")


def ranker(name):
    def write(path):
        getattr(crowdfit, name)().fit(comparisons(["ana", "bo", "cy", "di", "ed"])).save(path)

    def ask(path):
        model = crowdfit.load(path)
        batch = model.predict(comparisons(["ana", "newcomer", "ed"]))
        return {"scores": model.scores_, "intervals": model.intervals_, "batch": batch}

    return Case(write, ask)


def ratings(rows):
    """Numbers made from the stored classes and heights."""
    votes = labels(rows, INDEPENDENT).to_frame().join(table(rows, ["height"]), on="item")
    score = pl.col("height").fill_null(0) * 3 + pl.col("label").str.len_chars()
    return crowdfit.Annotations.from_frame(
        votes.select("item", "annotator", label=score), kind="numeric"
    )


def numeric(method):
    def write(path):
        true = table(slice(0, 20), ["height"]).select("item", label=pl.col("height") * 2)
        crowdfit.NumericAggregator(method).fit(ratings(FITTED), true).save(path)

    def ask(path):
        model, batch = crowdfit.load(path), ratings(LATER)
        return {"consensus": model.intervals_, "batch": model.predict_interval(batch)}

    return Case(write, ask)


def multi_label(make, columns=None, text=None):
    def answers(rows):
        """Each stored class, with a second one where the height is large."""
        votes = labels(rows, INDEPENDENT).to_frame().join(table(rows, ["height"]), on="item")
        tall = pl.when(pl.col("height") > pl.col("height").median()).then(pl.lit("|tall"))
        frame = votes.select("item", "annotator", label=pl.col("label") + tall.fill_null(""))
        return crowdfit.Annotations.from_frame(frame, kind="multi-label")

    def write(path):
        y = answers(FITTED)
        gold = y[:10].to_frame().unique("item", keep="first")
        if columns is None:
            make().fit(y, gold).save(path)
        else:
            make().fit(table(FITTED, columns), y, gold, text=text).save(path)

    def ask(path):
        model, batch = crowdfit.load(path), answers(LATER)
        if columns is None:
            return {"consensus": model.proba_, "batch": model.predict_proba(batch)}
        features = table(LATER, columns)
        said = {"proba": model.predict_proba(features), "consensus": model.proba_}
        return said | {"batch": model.predict_consensus(features, batch)}

    return Case(write, ask)


def regressor(name, columns, **options):
    def write(path):
        true = table(slice(0, 20), ["height"]).select("item", label=pl.col("height") * 2)
        model = make_method("numeric", name, {}, 0, uses_features=True)
        model.fit(table(FITTED, columns), ratings(FITTED), true, **options).save(path)

    def ask(path):
        model, features = crowdfit.load(path), table(LATER, columns)
        return {
            "consensus": model.intervals_,
            "features": model.predict_interval(features),
            "batch": model.predict_consensus(features, ratings(LATER)),
        } | ({"noise": model.predict_noise(features)} if name == "rcdnn" else {})

    return Case(write, ask)


def set_classifier():
    return crowdfit.MultiLabelClassifier(random_state=0)


CASES = {
    "sets-auto.crowdfit": multi_label(lambda: crowdfit.MultiLabelAggregator()),
    "sets-majority.crowdfit": multi_label(lambda: crowdfit.MultiLabelAggregator("majority")),
    "sets-table.crowdfit": multi_label(set_classifier, NUMBERS),
    "sets-text.crowdfit": multi_label(set_classifier, ["words"], "words"),
    **{
        f"regressor-{name}.crowdfit": regressor(name, NUMBERS)
        for name in ("auto", "rcdnn", "ma-lfc", "ma-gpr", "crowd-layer")
    },
    "regressor-text.crowdfit": regressor("auto", ["girth", "words"], text="words"),
    **{
        f"numbers-{name}.crowdfit": numeric(name) for name in ("auto", "mean", "median", "gaussian")
    },
    "pairs-auto.crowdfit": ranker("AutoRanker"),
    "pairs-bradley-terry.crowdfit": ranker("BradleyTerry"),
    "auto-gold.crowdfit": aggregator(INDEPENDENT, True),
    "auto-copies.crowdfit": aggregator(EVERYONE, False),
    "auto-gold-copies.crowdfit": aggregator(EVERYONE, True),
    "classifier-gold-copies.crowdfit": classifier(default_classifier, NUMBERS, with_gold=True),
    "classifier-text.crowdfit": classifier(default_classifier, ["girth", "words"], text="words"),
    "table-from-frame.crowdfit": classifier(lambda: crowdfit.MALFC(), MIXED),
    "table-from-csv.crowdfit": Case(write_by_command, ask_by_command),
    "backbone.crowdfit": Case(write_backbone, ask_backbone),
    "embedding.crowdfit": Case(write_embedding, ask_embedding),
    "em-default-table.skops": classifier(em_around(None), MIXED),
    "em-default-text.skops": classifier(em_around(None), ["girth", "words"], text="words"),
    "em-own-table.skops": classifier(em_around(LogisticRegression()), MIXED),
    "em-own-text.skops": classifier(em_around(LogisticRegression()), ["words"], text="words"),
}


def write_missing(folder):
    """Write each case that ``folder`` lacks, and beside it what it predicts."""
    for name, case in CASES.items():
        if not (path := folder.resolve() / name).exists():
            case.write(path)
            np.savez_compressed(path.with_suffix(".npz"), **case.ask(path))
