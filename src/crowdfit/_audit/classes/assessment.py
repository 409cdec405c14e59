"""Chooses the answer key, and how far to believe what it says of each annotator."""

from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._audit.classes.answer_key import (
    AnswerKey,
    key_by_refit,
    key_from_features,
    key_from_shares,
)
from crowdfit._audit.classes.gold import estimate_with_gold
from crowdfit._audit.classes.skill import Skill
from crowdfit._checks.chance import (
    ChanceLevel,
    chance_level,
    guessers_among_guessers,
    pair_sums,
)
from crowdfit._checks.sums import PairSums
from crowdfit._columns.wording import listing
from crowdfit._copies.dependence import STRONG_CORRELATION
from crowdfit._copies.pairs import as_block
from crowdfit._core.arrays import Array
from crowdfit._core.errors import option
from crowdfit._core.notices import warn
from crowdfit._em.remote import AnyPlace, Consensus, blocks_of, sample
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import count_gold
from crowdfit._metrics.agreement_result import Agreement

_GOLD_TO_ARBITRATE = 30
# The chance that any pair among guessers is taken to agree, or to differ, by more than luck.
_FALSE_PAIRS = 1e-5
_SAMPLE_LABELS, _MOST_CELLS = 1_000_000, 2**23


class Start(NamedTuple):
    """What is known before the annotators are assessed."""

    proba: Consensus | None  # the model's consensus; None to start from the vote
    from_features: bool
    weights: Array  # (annotator,) a bloc of near-copies shares about 1
    correlation: float  # between two annotators' errors on one item
    teams: float  # see ``team_evidence``


def assess_annotators(
    y: AnyPlace, known: Annotations, start: Start, measured: Agreement
) -> tuple[AnswerKey, Skill]:
    """The key, and each annotator's skill by it and by the gold, which is all in ``known``."""
    level, pairs = _chance_level(y, measured)
    key, believed = _choose_key(y, start, level, pairs)
    evidence = key.evidence * believed
    if believed and start.teams:
        evidence[_guessing_teams(y)] = 0
    strength, n_classes = min(start.correlation / STRONG_CORRELATION, 1), len(y.classes)
    skill = Skill.from_tally(key.tally, evidence)
    skill = skill.with_shared_errors(strength, n_classes)
    if estimate := estimate_with_gold(y, key if known is y else key.on(known), skill):
        skill = Skill.from_tally(key.tally, estimate.evidence, estimate.accuracy)
        skill = skill.with_shared_errors(strength * estimate.key_share, n_classes)
    only_two = np.count_nonzero(skill.labels) == 2
    if only_two and not start.from_features and count_gold(known) < _GOLD_TO_ARBITRATE:
        skill = skill.between_two(measured.raw.value or 0, measured.items)
    return key, replace(skill, never_differ=level == "perfect")


def _chance_level(y: AnyPlace, measured: Agreement) -> tuple[ChanceLevel, PairSums]:
    blocks = blocks_of(y)
    pairs = pair_sums(y, blocks)
    level = chance_level(blocks, pairs)
    # A few who agree, or who always differ, can be lost in the crowd's average.
    bar = -NormalDist().inv_cdf(_FALSE_PAIRS / max(len(measured.pairs), 1))
    clear = (pl.col("kappa").abs() * pl.col("items").sqrt() > bar).any()
    if level in ("at", "unclear") and measured.pairs.select(clear).item():
        level = "above"
    return level, pairs


def _guessing_teams(y: AnyPlace) -> Array:
    """The key takes a team's favourite label for its mix of classes, and the team for accurate."""
    most_labels = min(_SAMPLE_LABELS, _MOST_CELLS // len(y.classes))
    if (guessing := guessers_among_guessers(as_block(sample(y, most_labels)))).any():
        warn(
            f"The annotators {listing(y.annotators[guessing])} work apart from the others, and "
            "agree with one another no more often than their habits explain. Either they guess or "
            "nearly all their items have one class, so the consensus of those items may be wrong "
            "whatever its confidence. Have others label some of those items, or test them on gold "
            f"({option('gold')})."
        )
    return guessing


def _choose_key(
    y: AnyPlace, start: Start, level: ChanceLevel, pairs: PairSums
) -> tuple[AnswerKey, bool]:
    """The key, and whether it is evidence. Any fit finds experts among guessers, by luck."""
    if level == "at":
        return key_from_shares(y, pairs.shares), False
    if not start.from_features:
        return key_by_refit(y, start.proba, start.weights, start.teams), level == "above"
    assert start.proba is not None
    # Where annotators seldom meet, it is the features that check their labels.
    believed = level == "above" or (level == "unclear" and 2 * pairs.items < len(y))
    return key_from_features(y, start.proba), believed
