"""The work behind ``agreement``."""

from collections.abc import Sequence

from crowdfit._core.notices import warn
from crowdfit._metrics.agreement import agreement, guessed_order
from crowdfit._metrics.agreement_result import Agreement
from crowdfit._read.options import ReadOptions
from crowdfit._workflow.inputs import read_labels


def measure_files(
    labels: Sequence[str],
    reading: ReadOptions,
    pair: Sequence[str] | None,
    seed: int,
    *,
    every_figure: bool,
) -> Agreement:
    """Read labels and measure their agreement. ``every_figure`` says that all will be shown."""
    y = read_labels(labels, reading).annotations
    measured = agreement(y, pair=pair, random_state=seed)
    if every_figure and not measured.order_known:
        warn(guessed_order(measured.per_class["class"].to_numpy()))
    return measured
