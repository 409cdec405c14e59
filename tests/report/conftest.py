import warnings
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import crowdfit
from crowdfit import MALFC, Annotations, audit, simulate, write_report

MARKUP = [
    "<script>window.hit = 1</script>",
    '"><img src=x onerror="window.hit = 1">',
    "</svg></script><b id=injected>",
    "{{ 7 * 7 }} & ' \\",
]


@pytest.fixture(scope="session")
def markup():
    """Ids that would run, or break the page, if they were not escaped."""
    return MARKUP


@pytest.fixture(scope="session")
def markup_page(tmp_path_factory):
    """A classifier's report in which every id, class, feature and message is markup."""
    truth, rng = np.arange(240) % 3, np.random.default_rng(0)
    region = rng.integers(2, size=240)
    errors = [[0.05, 0.1, 0.15, 0.1], [0.05, 0.1, 0.15, 0.9]]
    votes = simulate.biased_coin(truth, region, errors, random_state=1).to_frame()
    names = pl.Series(MARKUP)
    y = Annotations.from_frame(
        votes.with_columns(
            item=pl.col("item").cast(str) + MARKUP[1],
            annotator=names.gather(votes["annotator"]),
            label=names.gather(votes["label"]),
        )
    )
    X = pl.DataFrame(
        {
            "item": [f"{item}{MARKUP[1]}" for item in range(240)],
            "signal": truth + rng.normal(0, 0.3, 240),
            MARKUP[0]: names.gather(region),
            "text": [f"{' '.join(MARKUP)} of item {item}." for item in range(240)],
        }
    )
    model = MALFC().fit(X, y, text="text")
    model._training_curves = lambda: {MARKUP[2]: [3.0, float("nan"), 2.0, 1.5]}
    reading = {
        "sources": [{"file": f"/home/someone/{MARKUP[1]}", "format": "long"}],
        "rows_read": 961,
        "rows_dropped": {MARKUP[0]: 1},
        "notes": MARKUP,
    }
    summary = {"input": reading, "warnings": MARKUP, "settings": {"key": MARKUP[1]}}
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(audit(model, y, X, gold={y.items[0]: MARKUP[0]}), path, summary=summary)
    return path


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    """The audit and the page of a large simulated crowd, and of each other kind of label."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("reports")
    accuracies = np.r_[0.2, np.linspace(0.5, 0.95, 9_999)]
    who = np.r_[np.arange(10_000), rng.integers(10_000, size=50_000), np.zeros(500, int)]
    items = rng.integers(12_000, size=len(who))
    right = rng.random(len(who)) < accuracies[who]
    labels = np.where(right, items, items + rng.integers(1, 5, len(who))) % 5
    crowd = pl.DataFrame({"item": items, "annotator": who, "label": labels})
    crowd = crowd.unique(["item", "annotator"], keep="first", maintain_order=True)

    values = rng.normal(3, 1, (80, 1)) + rng.normal(0, [0.3, 0.3, 0.4, 0.4, 0.3, 2], (80, 6))
    values[:, 4] += 1
    left, gap, judge = rng.integers(8, size=400), rng.integers(1, 8, 400), np.arange(400) % 5
    right = (left + gap) % 8
    wins = (left - right + rng.logistic(size=400) > 0) != (judge == 4)
    pairs = {"annotator": judge, "left": left, "right": right, "label": np.where(wins, left, right)}
    grades = values.round().clip(1, 5).astype(int)
    sets = np.where(values > 3, "high", "low").astype(object) + np.where(grades % 2, "|odd", "")
    made = {}
    with warnings.catch_warnings(action="ignore", category=crowdfit.CrowdfitWarning):
        for name, model, y in [
            ("crowd", crowdfit.MajorityVote(), Annotations.from_frame(crowd)),
            ("grades", crowdfit.DawidSkene(), Annotations.from_wide(grades, kind="ordinal")),
            (
                "numbers",
                crowdfit.NumericAggregator(),
                Annotations.from_wide(values, kind="numeric"),
            ),
            (
                "sets",
                crowdfit.MultiLabelAggregator(),
                Annotations.from_wide(sets, kind="multi-label"),
            ),
            ("pairs", crowdfit.AutoRanker(), crowdfit.Preferences.from_frame(pl.DataFrame(pairs))),
        ]:
            result = audit(model.fit(y), y)
            write_report(result, folder / f"{name}.html")
            made[name] = SimpleNamespace(y=y, audit=result, path=folder / f"{name}.html")
    return made
