"""The default aggregator's tuned constants.

A fitted model saves its own, so changing a value here never changes what an old file predicts. A
new field needs a line in ``_store/migrations.py`` with the value under which old files are
unchanged. ``benchmarks.consensus_constants`` varies them.
"""

from dataclasses import dataclass

from crowdfit._annotators.shrunk import Shrinkage
from crowdfit._copies.dependence import STRONG_CORRELATION, USUAL_CORRELATION, USUAL_SPREAD
from crowdfit._copies.pairs import SEARCHED_ANNOTATORS


@dataclass(frozen=True)
class Tuning(Shrinkage):
    """The priors of the two models, and how their posteriors become the consensus."""

    # Near-copies are looked for among this many of the busiest annotators.
    searched_annotators: int = SEARCHED_ANNOTATORS
    # The mean and standard deviation of the correlation of errors, before any label is seen.
    usual_correlation: float = USUAL_CORRELATION
    usual_spread: float = USUAL_SPREAD
    # At this correlation the two models weigh the same, and votes get their full discount.
    strong_correlation: float = STRONG_CORRELATION
    # Where no item has three votes, the confusion model cedes this share of its weight.
    sparse_competence_share: float = 0.5
    # Under the full discount, n votes count as n ** (1 - full_discount).
    full_discount: float = 0.6
    # More votes are discounted no further: the log-odds that a posterior can hold are bounded.
    most_votes: float = 1000.0
    # Log-odds are kept up to about this size, and grow only logarithmically beyond it.
    linear_log_odds: float = 5.0
    # The share of probability that is spread over all classes: even a unanimous crowd can be wrong.
    uniform_share: float = 0.03
    # The fitted skill is checked on this many labels, each half by a fit of this many rounds to the
    # other half. With no labels, it is taken on trust.
    support_labels: int = 50_000
    support_rounds: int = 5
    # The priors that gold must overcome: on the models' weights, in gold items, and on the scale
    # and the class offsets of the log-probabilities, as standard deviations.
    share_prior_items: float = 8.0
    sharpness_spread: float = 0.25
    shift_spread: float = 0.5
    # Gold changes labels only if it then gets this many standard errors more of itself right.
    gold_standard_errors: float = 1.645
