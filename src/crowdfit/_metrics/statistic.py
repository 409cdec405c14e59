"""A figure with its interval, and its row in a printed table."""

from dataclasses import dataclass

# A printed table: its header, then its rows.
Table = list[list[str]]
FEWEST_FOR_INTERVAL = 5
WHY_NO_INTERVAL = f"an interval needs {FEWEST_FOR_INTERVAL} items with two labels"


@dataclass(frozen=True)
class Statistic:
    """A value and its 95% interval. ``why`` says why either is missing, or is not to be trusted."""

    value: float | None
    low: float | None = None
    high: float | None = None
    why: str | None = None


def statistic_table(title: str, figures: dict[str, Statistic]) -> Table:
    """A row for each figure, then one for each reason that a figure or an interval is missing."""
    rows = [[title, "value", "95% interval"]]
    for name, figure in figures.items():
        value = "undefined" if figure.value is None else f"{figure.value:z.3f}"
        interval = "" if figure.low is None else f"{figure.low:z.3f} to {figure.high:z.3f}"
        rows.append([name, value, interval])
    whys = dict.fromkeys(figure.why for figure in figures.values() if figure.why)
    return rows + [[f"Here, {why}."] for why in whys]
