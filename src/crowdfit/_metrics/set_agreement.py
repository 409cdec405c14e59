"""Agreement on multi-label answers: each class is a question of yes or no, asked of every item."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.ids import id_series, id_text
from crowdfit._columns.wording import count, shorten
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.sets import set_scale
from crowdfit._metrics.agreement_result import Agreement
from crowdfit._metrics.coincidences import LEVELS
from crowdfit._metrics.cross_table import find_pair
from crowdfit._metrics.kappa import last_votes
from crowdfit._metrics.statistic import (
    FEWEST_FOR_INTERVAL,
    WHY_NO_INTERVAL,
    Statistic,
    Table,
    statistic_table,
)

_GROUPS, _RESAMPLES = 500, 1000
_MOST_PRINTED_CLASSES = 50
_NO_ORDER = Statistic(None, why="sets of classes have no order")


@dataclass(frozen=True, repr=False)
class SetAgreement(Agreement):
    """The agreement of multi-label answers.

    Alpha, kappa and AC1 pool the disagreement of all classes, and ``raw`` is the share of pairs of
    answers that name the very same set. ``per_class`` also has ``alpha``, and ``pairs`` is empty.

    Attributes
    ----------
    per_class_alpha : dict of Statistic
        Krippendorff's alpha on whether each class applies, by the text of the class.
    """

    per_class_alpha: dict[str, Statistic] = field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        """Everything, as JSON values."""
        by_class = {name: asdict(alpha) for name, alpha in self.per_class_alpha.items()}
        return super().summary() | {"per_class_alpha": by_class}

    def figures(self) -> dict[str, Statistic]:
        """The figures over all classes, by their titles, with the headline first."""
        return {
            "Krippendorff's alpha, all classes": self.headline,
            "Gwet's AC1": self.gwet,
            "Fleiss' kappa": self.fleiss_kappa,
            "Pairs of answers that match in full": self.raw,
        }

    def tables(self) -> list[Table]:
        """What ``crowdfit agreement`` prints: tables of text, each with its header first."""
        tables = [statistic_table(f"Agreement on {count(self.items, 'item')}", self.figures())]
        common = self.per_class["labels"].arg_sort(descending=True)[:_MOST_PRINTED_CLASSES].sort()
        names = [id_text(name) for name in self.per_class["class"].gather(common)]
        some = "" if len(names) == len(self.per_class) else f", the {len(names)} commonest"
        for title, figures in (
            ("Alpha by class", self.per_class_alpha),
            ("A second answer names the class too", self.per_class_intervals),
        ):
            shown = {shorten(name, 40): figures[name] for name in names}
            tables += [statistic_table(title + some, shown)] if self.items else []
        return tables


def measure_sets(
    y: Annotations,
    max_annotators: int | None,
    min_items: int,
    rng: np.random.Generator,
    pair: Sequence[Any] | None,
) -> SetAgreement:
    """Of all annotators, or of the two in ``pair``. Of an annotator's repeats, the last counts."""
    members = sparse.csr_array(set_scale(y).members.astype(float))
    annotators = np.arange(len(y.annotators)) if pair is None else find_pair(y, pair)
    items, _, values = last_votes(y, annotators)
    answers = sparse.csr_array((np.ones(len(items)), (items, values)), (len(y), members.shape[0]))
    answers = answers[np.flatnonzero(answers.sum(axis=1) > 1)]
    sizes, named = answers.sum(axis=1), answers @ members
    n_items, pairs = len(sizes), sizes * (sizes - 1)
    n_groups = max(min(n_items, _GROUPS), 1)
    groups = rng.permutation(n_items) % n_groups
    # How often each group of items counts: once in the first row, and as drawn in the others.
    draws = np.ones((1, n_groups))
    if n_items >= FEWEST_FOR_INTERVAL:
        drawn = rng.multinomial(n_groups, np.full(n_groups, 1 / n_groups), _RESAMPLES)
        draws = np.vstack([draws, drawn])

    def total(table: Any, weights: Array | float = 1.0) -> Array:
        """The (draw, column) weighted sums of a sparse (item, column) table."""
        entries = (np.broadcast_to(weights, n_items), (groups, np.arange(n_items)))
        return draws @ (sparse.csr_array(entries, (n_groups, n_items)) @ table).toarray()

    ones = sparse.csr_array(np.ones((n_items, 1)))
    both = named.power(2) - named  # ordered pairs of answers that name the class
    n, n_answers, yes = total(ones), total(ones, sizes), total(named)
    matching = total(both, 1 / (sizes - 1))
    observed, expected = yes - matching, yes * (n_answers - yes) / np.maximum(n_answers - 1, 1)
    # Fleiss and Gwet weigh every item the same, however many answers it has.
    named_share = total(named, 1 / sizes) / np.maximum(n, 1)
    differing = 2 * (named_share - total(both, 1 / pairs) / np.maximum(n, 1)).sum(axis=1)
    chance = 2 * (named_share * (1 - named_share)).sum(axis=1)
    same = total(ones, (answers.power(2).sum(axis=1) - sizes) / pairs)

    def figure(part: Array, whole: Array, *, from_one: bool = True) -> Statistic:
        if not n_items:
            return Statistic(None, why="no item has two answers to compare")
        if whole[0] < 1e-9:
            return Statistic(None, why="a class is in every compared answer or in none")
        ratios = part[whole > 1e-9] / whole[whole > 1e-9]
        value, *others = (1 - ratios if from_one else ratios).tolist()
        if not others:
            return Statistic(value, why=WHY_NO_INTERVAL)
        return Statistic(value, *np.quantile(others, [0.025, 0.975]).tolist())

    names = [id_text(name) for name in y.classes.tolist()]
    alphas = [figure(*sums) for sums in zip(observed.T, expected.T, strict=True)]
    seconds = [figure(*sums, from_one=False) for sums in zip(matching.T, yes.T, strict=True)]
    gwet = figure(differing, len(names) - chance)
    pooled = figure(observed.sum(axis=1), expected.sum(axis=1))
    per_class = {
        "class": id_series("class", y.classes),
        "labels": yes[0].round().astype(np.int64),
        "agreement": pl.Series([each.value for each in seconds], dtype=pl.Float64),
        "alpha": pl.Series([each.value for each in alphas], dtype=pl.Float64),
    }
    return SetAgreement(
        items=n_items,
        alpha=dict.fromkeys(LEVELS, _NO_ORDER) | {"nominal": pooled},
        fleiss_kappa=figure(differing, chance),
        raw=figure(same[:, 0], n[:, 0], from_one=False),
        per_class=pl.DataFrame(per_class),
        pairs=pl.DataFrame(),
        gwet=gwet,
        gwet_ac1=gwet,
        per_class_intervals=dict(zip(names, seconds, strict=True)),
        per_class_alpha=dict(zip(names, alphas, strict=True)),
    )
