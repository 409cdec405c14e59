import numpy as np
import polars as pl
import pytest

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
        }
    )
    model = MALFC().fit(X, y)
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
