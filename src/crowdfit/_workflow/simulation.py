"""The work behind ``crowdfit simulate``: reads the truth, draws a crowd and writes it."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdfit import simulate
from crowdfit._columns.encode import encode
from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, naming_file, show_some
from crowdfit._core.files import is_stream, staged_file
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.scales.classes import true_classes
from crowdfit._read.item_tables import read_features
from crowdfit._read.tables.long import require_column
from crowdfit._workflow.outputs import OutputFolder, check_output_file
from crowdfit._workflow.write import write_json, write_table

_DEFAULT_ANNOTATORS = 5
_DEFAULT_ACCURACIES = [0.6, 0.9]


@dataclass(frozen=True)
class Simulation:
    """The command's flags; None stands for one that was not given."""

    scheme: str
    annotators: int | None
    accuracy: str | None
    confusion: Path | None
    error: float | None
    errors: Path | None
    unscaled: bool
    labels_per_item: int | None
    tail: float
    spammers: int
    malicious: int
    malicious_error: float
    seed: int

    def draw(
        self, truth: Array, features: pl.DataFrame, source: Path
    ) -> tuple[Annotations, pl.Series]:
        """The labels, and the name of each annotator."""
        rng = np.random.default_rng(self.seed)
        y = self._draw_scheme(truth, features, source, rng)
        names = [f"simulated-{number}" for number in y.annotators]
        names += [f"simulated-spammer-{number}" for number in range(self.spammers)]
        names += [f"simulated-malicious-{number}" for number in range(self.malicious)]
        y = simulate.add_spammers(y, truth, self.spammers, random_state=rng)
        y = simulate.add_malicious(y, truth, self.malicious, self.malicious_error, random_state=rng)
        return y, pl.Series("annotator", names)

    def _draw_scheme(
        self, truth: Array, features: pl.DataFrame, source: Path, rng: np.random.Generator
    ) -> Annotations:
        shared: dict[str, Any] = {"labels_per_item": self.labels_per_item, "tail": self.tail}
        if self.scheme == "confusion":
            matrices = self._confusion(len(set(truth.tolist())), rng)
            return simulate.confusion_annotators(truth, matrices, **shared, random_state=rng)
        if features.width == 1:
            raise InputError(
                f"{source} has no features, which the {self.scheme} scheme needs for its clusters. "
                "Add some, or use --scheme confusion."
            )
        errors = simulate.PAPER_ERRORS if self.errors is None else _read_matrix(self.errors)
        n_clusters = self.annotators or len(errors)
        with naming_file(source):
            regions = simulate.clusters(
                features, n_clusters, scale=not self.unscaled, random_state=rng
            )
        if self.scheme == "biased-coin":
            return simulate.biased_coin(truth, regions, errors, **shared, random_state=rng)
        if self.error is not None:
            shared["error"] = self.error
        return simulate.non_homogeneous(truth, regions, **shared, random_state=rng)

    def _confusion(self, n_classes: int, rng: np.random.Generator) -> Array:
        if self.confusion is not None:
            rows = _read_matrix(self.confusion)
            if rows.shape[1] != n_classes or len(rows) % n_classes:
                raise InputError(
                    f"{self.confusion} has {len(rows)} rows of {rows.shape[1]}. With {n_classes} "
                    f"classes, give {n_classes} rows of {n_classes} for each annotator."
                )
            return rows.reshape(-1, n_classes, n_classes)
        listed = _DEFAULT_ACCURACIES if self.accuracy is None else _parse_row(self.accuracy)
        if listed is None:
            raise InputError(
                f"--accuracy takes numbers from 0 to 1, as in 0.9,0.7,0.6; got {self.accuracy!r}."
            )
        if self.accuracy is not None and self.annotators in (None, len(listed)):
            return np.array(listed)
        # Shuffled, so that under a long tail the busiest are not also the worst.
        count = self.annotators or _DEFAULT_ANNOTATORS
        return rng.permutation(np.linspace(min(listed), max(listed), count))


def run_simulation(
    simulation: Simulation, source: Path, out: Path, item: str | None, label: str | None
) -> tuple[Annotations, float, str]:
    """Write the labels to a file, or the labels, gold, features and a summary to a folder.

    Returns the labels, the share of them that are right, and what was written.
    """
    labels_only = out.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx") or is_stream(out)
    inputs = [source, simulation.confusion, simulation.errors]
    folder = OutputFolder(out, inputs, "simulation.json")
    if labels_only:
        check_output_file(out, inputs)
    else:
        folder.check(["labels.csv", "gold.csv"])
    features, truth = _read_truth(source, item, label)
    y, names = simulation.draw(truth, features, source)
    given = id_series("label", y.classes).gather(y.label_codes)
    labels = pl.DataFrame([features["item"][y.item_codes], names[y.annotator_codes], given])
    right = y.classes[y.label_codes] == truth[y.item_codes]
    if labels_only:
        with staged_file(out) as scratch:
            write_table(labels, scratch)
        written = str(out)
    else:
        gold = pl.DataFrame([features["item"], id_series("label", truth)])
        tables = {"labels.csv": labels, "gold.csv": gold}
        if features.width > 1:
            nested = any(dtype.is_nested() or dtype == pl.Duration for dtype in features.dtypes)
            tables["features.parquet" if nested else "features.csv"] = features
        accuracy = np.bincount(y.annotator_codes, right) / y.labels_per_annotator()
        summary = {
            "simulated": True,
            "settings": asdict(simulation),
            "classes": y.classes.tolist(),
            "accuracy": dict(zip(names, accuracy.tolist(), strict=True)),
        }
        with folder.staged() as scratch:
            for name, table in tables.items():
                write_table(table, scratch / name)
            write_json(summary, scratch / "simulation.json")
        written = f"{', '.join(tables)} and simulation.json into {out}"
    return y, float(right.mean()), written


def _read_truth(path: Path, item: str | None, label: str | None) -> tuple[pl.DataFrame, Array]:
    """The ids and features, and each row's true class."""
    table = read_features(path, item=item, keep_text=(label or "label",), need_ids=item is not None)
    if "item" not in table.columns:
        table = table.with_row_index("item")
    with naming_file(path):
        column = require_column(table, "label", label)
        ids, true = encode(table["item"], sort=False), encode(table[column])
        if len(ids.values) < len(table):
            repeated = ids.values[np.bincount(ids.codes + 1)[1:] > 1]
            fault = f"repeats {show_some(repeated)}" if len(repeated) else "has blank cells"
            raise InputError(f"The item column {fault}. Give each row its own id.")
        if (blank := true.codes < 0).any():
            unlabelled = show_some(table["item"].filter(blank))
            raise InputError(
                f"The column {column!r} is blank for the items {unlabelled}. "
                "Give every item a true label, or remove those rows."
            )
        if len(true.values) < 2:
            raise InputError(
                f"The column {column!r} has fewer than two classes. Name another with --label."
            )
        true = true_classes(table[column])
    return table.select("item", *table.drop("item", column).columns), true.values[true.codes]


def _read_matrix(path: Path) -> Array:
    """Rows of probabilities. A first line of names is passed over."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Check the path.")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    rows: list[list[float]] = []
    for number, line in enumerate(lines, start=1):
        if not line.strip(",; \t") or (number == 1 and re.search("[^\\d\\WeE]", line)):
            continue
        row = _parse_row(line)
        if row is None or (rows and len(row) != len(rows[0])):
            raise InputError(
                f"{path}, line {number}: give numbers from 0 to 1, as many on every line."
            )
        rows.append(row)
    if not rows:
        raise InputError(f"{path} has no numbers. Give a matrix of probabilities, a row a line.")
    return np.array(rows)


def _parse_row(text: str) -> list[float] | None:
    try:
        row = [float(cell) for cell in re.findall(r"[^,;\s]+", text)]
    except ValueError:
        return None
    return row if row and all(0 <= value <= 1 for value in row) else None
