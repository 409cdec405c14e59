"""The measure of annotators that the audit and the planner use, whatever the method."""

from crowdfit._aggregate.numeric.estimator import NumericAggregator, rule_of
from crowdfit._aggregate.numeric.selection import allow_for_selection
from crowdfit._annotators.gaussian import Crowd
from crowdfit._annotators.gaussian_fit import fit_crowd, summarize_labels
from crowdfit._em.number_blocks import NumberBlocks


def robust_crowd(model: object, blocks: NumberBlocks) -> Crowd:
    """The default's annotators: those of ``model`` if it is the default, fitted to ``blocks``."""
    if isinstance(model, NumericAggregator) and rule_of(model).method == "auto":
        return rule_of(model).crowd
    return allow_for_selection(fit_crowd(blocks, blocks.total(summarize_labels)).parameters, blocks)
