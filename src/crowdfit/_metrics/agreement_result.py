"""``Agreement``: the figures of agreement, as attributes, as JSON and as printed tables."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.ids import id_text
from crowdfit._columns.wording import count, shorten
from crowdfit._core.display import notebook_html
from crowdfit._metrics.cross_table import PairAgreement
from crowdfit._metrics.statistic import Statistic, Table, statistic_table

_MOST_PRINTED_CLASSES = 20
_UNMEASURED = Statistic(None)
_ICC_TITLES = {
    "1,1": "ICC(1,1)  one label, one-way",
    "2,1": "ICC(2,1)  one label, absolute agreement",
    "3,1": "ICC(3,1)  one label, consistency",
    "1,k": "ICC(1,k)  their mean, one-way",
    "2,k": "ICC(2,k)  their mean, absolute agreement",
    "3,k": "ICC(3,k)  their mean, consistency",
}


@dataclass(frozen=True, repr=False)
class Agreement:
    """The result of :func:`crowdfit.agreement`.

    A ``Statistic`` has a ``value``, a 95% interval from ``low`` to ``high``, and ``why`` if either
    is missing. Those that need classes have no value for numeric labels.

    Attributes
    ----------
    items : int
        How many items have labels from two annotators or more. Only these are compared.
    alpha : dict of Statistic
        Krippendorff's alpha at each level: "nominal", "ordinal" and "interval".
    fleiss_kappa, raw : Statistic
        ``raw`` is the share of an item's pairs of labels that agree, averaged over items.
    per_class : polars.DataFrame
        ``class``, ``labels``, and ``agreement``: the chance that another annotator's label of the
        same item names the class too.
    pairs : polars.DataFrame
        Cohen's kappa: ``annotator``, ``other``, ``items``, ``agreement``, ``kappa`` and ``why``.
        Ordinal labels have ``kappa_quadratic`` too, and numeric ones have only that figure.
    level : str
        The level of alpha that suits the kind of label.
    gwet : Statistic
        Gwet's AC1 for nominal labels, and his AC2 with quadratic weights for the others.
    gwet_ac1 : Statistic
        Gwet's AC1 for any classes.
    icc : dict of Statistic
        For ordinal and numeric labels, Shrout and Fleiss's six intraclass correlations, keyed
        "1,1", "2,1", "3,1", "1,k", "2,k" and "3,k". Empty for nominal labels.
    per_class_intervals : dict of Statistic
        The ``agreement`` of ``per_class`` with its interval, by the text of the class.
    pair : PairAgreement or None
        The chosen pair's ``figures`` and cross-``table``.
    order_known : bool
        False if the ordinal and interval alphas rest on a guess at the order of the classes.

    Examples
    --------
    >>> import crowdfit
    >>> y = crowdfit.Annotations.from_wide([["a", "a"], ["b", "b"], ["a", "b"], ["b", "b"]])
    >>> measured = crowdfit.agreement(y)
    >>> measured.items, measured.raw.value, round(measured.headline.value, 3)
    (4, 0.75, 0.533)
    """

    items: int
    alpha: dict[str, Statistic]
    fleiss_kappa: Statistic
    raw: Statistic
    per_class: pl.DataFrame
    pairs: pl.DataFrame
    level: str = "nominal"
    gwet: Statistic = _UNMEASURED
    gwet_ac1: Statistic = _UNMEASURED
    icc: dict[str, Statistic] = field(default_factory=dict)
    per_class_intervals: dict[str, Statistic] = field(default_factory=dict)
    pair: PairAgreement | None = None
    order_known: bool = True

    @property
    def headline(self) -> Statistic:
        """Krippendorff's alpha at the level that suits the kind of label."""
        return self.alpha[self.level]

    def summary(self) -> dict[str, Any]:
        """Give what ``crowdfit agreement --json`` prints.

        Returns
        -------
        dict
            Everything but the table of all pairs, as JSON values.
        """
        classes = map(id_text, self.per_class["class"])
        medians = {
            f"median_cohen_{name}": self.pairs[name].median()
            for name in ("kappa", "kappa_quadratic")
            if name in self.pairs
        }
        summary = {
            "items": self.items,
            "level": self.level,
            "alpha": _plain(self.alpha),
            **_plain({"fleiss_kappa": self.fleiss_kappa, "raw": self.raw, "gwet": self.gwet}),
            "per_class": dict(zip(classes, self.per_class["agreement"], strict=True)),
            "per_class_intervals": _plain(self.per_class_intervals),
            **medians,
        }
        if self.icc:
            summary |= {"gwet_ac1": asdict(self.gwet_ac1), "icc": _plain(self.icc)}
        return summary | ({"pair": self.pair.summary()} if self.pair else {})

    def figures(self) -> dict[str, Statistic]:
        """Give the figures that suit the labels.

        Returns
        -------
        dict of Statistic
            By their titles, with the headline first.
        """
        shown = {f"Krippendorff's alpha, {self.level}": self.headline}
        if self.level == "interval":
            return shown | {"Gwet's AC2, quadratic weights": self.gwet}
        if self.order_known and len(self.per_class) > 2 and self.headline.value is not None:
            shown |= {f"Krippendorff's alpha, {level}": a for level, a in self.alpha.items()}
        if self.level == "ordinal":
            shown["Gwet's AC2, quadratic weights"] = self.gwet
        return shown | {
            "Gwet's AC1": self.gwet_ac1,
            "Fleiss' kappa": self.fleiss_kappa,
            "Pairs of labels that match": self.raw,
        }

    def tables(self) -> list[Table]:
        """Give what ``crowdfit agreement`` prints.

        Returns
        -------
        list of list of list of str
            Tables as rows of text, each with its header first.
        """
        tables = [statistic_table(f"Agreement on {count(self.items, 'item')}", self.figures())]
        if self.icc:
            forms = {_ICC_TITLES[form]: icc for form, icc in self.icc.items()}
            tables.append(statistic_table("Intraclass correlation", forms))
        by_class = {
            shorten(name, 40): figure
            for name, figure in self.per_class_intervals.items()
            if figure.value is not None
        }
        if 0 < len(by_class) <= _MOST_PRINTED_CLASSES:
            tables.append(statistic_table("A second label names the class too", by_class))
        return tables + (self.pair.tables() if self.pair else self._spread_of_pairs())

    def __repr__(self) -> str:
        (title, *_), *rows = self.tables()[0]
        lines = [
            f"{name}: {cells[0]}{f' ({cells[1]})' if cells[1] else ''}" if cells else name
            for name, *cells in rows
        ]
        return "\n  ".join([title, *lines])

    def _repr_html_(self) -> str:
        return notebook_html(*self.tables())

    def _spread_of_pairs(self) -> list[Table]:
        weighted = self.level != "nominal"
        pairs = self.pairs.drop_nulls(column := "kappa_quadratic" if weighted else "kappa")
        if pairs.is_empty():
            return []
        title = f"Cohen's kappa{', quadratic weights,' * weighted} of {count(len(pairs), 'pair')}"
        kappas, rows = pairs[column].to_numpy(), [[title, "value"]]
        for word, at in (("Highest", 0), ("Lowest", -1)):
            names = " and ".join(shorten(name, 24) for name in pairs.row(at)[:2])
            rows.append([f"{word}: {names}", f"{kappas[at]:z.3f}"])
        return [[*rows, ["Median", f"{np.median(kappas):z.3f}"]]]


def _plain(figures: dict[str, Statistic]) -> dict[str, Any]:
    return {name: asdict(figure) for name, figure in figures.items()}
