"""Gives each annotator of pairs one verdict, and the reason for it in words."""

from typing import Any

from crowdfit._columns.wording import count, percent

VERDICTS = ("reliable", "weak", "random", "one-sided", "reversed", "too-few-labels")
_FEWEST_LABELS = 10
# With this many comparisons the estimate decides, whatever the interval.
_AMPLE_LABELS = 50
_NEARLY_ALL = 0.95
# In log-odds, two of three equal pairs; the whole interval must also lie beyond the second figure.
_STRONG_BIAS, _CLEAR_BIAS = 0.7, 0.3
_RELIABLE_SLOPE = 0.55
_RELIABLE_AGREEMENT = 0.6
# An interval that ends below this rules out an ordinary annotator.
_BELOW_ORDINARY = 0.7


def judge(row: dict[str, Any], ordered: bool) -> tuple[str, str]:
    """The verdict and reason for a row of ``measure_annotators``.

    ``ordered`` says whether the comparisons show any order to measure annotators by.
    """
    labels, agreement = row["labels"], row["agreement"]
    if labels < _FEWEST_LABELS:
        return "too-few-labels", f"only {count(labels, 'comparison')}"
    if row["tie_share"] >= _NEARLY_ALL:
        return "weak", f"calls {percent(row['tie_share'])} of the pairs a tie"
    if agreement is None:
        return "too-few-labels", "no other comparison checks their answers"
    agrees = f"in line with the ranking on {percent(agreement)} of the pairs that they decide"
    informed = ordered and row["reliability_low"] > 0
    clear = row["side_bias_low"] > _CLEAR_BIAS or row["side_bias_high"] < -_CLEAR_BIAS
    if clear and abs(row["side_bias"]) > _STRONG_BIAS:
        left = row["side_bias"] > 0
        share = percent(row["left_share"] if left else 1 - row["left_share"])
        merit = "merit still counts with them" if informed else "merit does not seem to count"
        return "one-sided", (
            f"favours the {'left' if left else 'right'} side, which they pick {share} of the "
            f"time; {merit}"
        )
    if not ordered:
        verdict = "random" if labels >= _AMPLE_LABELS else "too-few-labels"
        return verdict, "the comparisons show no order against which to check them"
    if row["reliability_high"] < 0 and row["reliability"] < -_RELIABLE_SLOPE / 2:
        return "reversed", f"tends to pick the worse item, and is {agrees}"
    if informed:
        good = row["reliability"] >= _RELIABLE_SLOPE and agreement >= _RELIABLE_AGREEMENT
        return "reliable" if good else "weak", agrees
    if row["reliability_high"] < _BELOW_ORDINARY:
        return "random", f"{agrees}, which coin tosses could do"
    return "too-few-labels", "too few of their pairs have a clear winner to tell"
