"""The shrunk confusion model, which the aggregators, the learners and the audit share.

Row ``k`` of annotator ``r``'s matrix has a Dirichlet prior, so its estimate is

    confusion[r, k, l] = (counts[r, k, l] + strength * prior[r, k, l]) / (counts[r, k] + strength)
    prior[r, k, l] ~ crowd[k, l] * (odds[r] if l == k else 1)

The prior is the crowd's matrix with every diagonal cell moved by the same log-odds, to the
annotator's skill. A few labels thus say how good someone is, and many are needed to say that they
confuse classes in their own way. Each caller chooses the strengths, which count pseudo-labels.
"""

from typing import NamedTuple, Self

import numpy as np

from crowdfit._core.arrays import Array, normalize

# The usual strength: how many labels of each class an annotator is taken to have given as expected.
CROWD_PSEUDO_LABELS = 5.0


def shrink(counts: Array, totals: Array, prior: Array | float, strength: Array | float) -> Array:
    """The share ``counts / totals`` after ``strength`` more trials that went as ``prior`` says."""
    return (counts + strength * prior) / (totals + strength)


def crowd_confusion(label_counts: Array) -> Array:
    """The whole crowd's (true class, given label) matrix, with no cell at zero."""
    n_classes = label_counts.shape[-1]
    return normalize(label_counts.sum(axis=0) + 1 / n_classes + np.eye(n_classes))


def shrunk_confusion(
    label_counts: Array, prior: Array | None = None, strength: Array | float = CROWD_PSEUDO_LABELS
) -> Array:
    """Each annotator's matrix, drawn towards ``prior``, which by default is the crowd's matrix."""
    prior = crowd_confusion(label_counts) if prior is None else prior
    return normalize(label_counts + strength * prior)


def leave_one_out(counts: Array, totals: Array, own: Array, prior: Array, strength: float) -> Array:
    """The chance of each label under each true class, estimated without that label.

    All arrays are (label, true class). ``counts`` says how often the label's annotator gave it,
    ``totals`` how often they gave any, and ``own`` is what the label itself added to both.
    ``prior`` is a ``SkillPrior.column``, from a skill that was also judged without the label.
    """
    return shrink(np.maximum(counts - own, 0), totals - own, prior, strength)


class SkillPrior(NamedTuple):
    """The crowd's matrix at several levels of skill: one for each annotator, or for each label."""

    crowd: Array  # (true class, given label)
    odds: Array  # (level,) the factor on the crowd's odds of a right label

    @classmethod
    def from_accuracy(
        cls, crowd: Array, typical: float, right: Array, n_labels: Array, strength: float
    ) -> Self:
        """Compare ``right`` of ``n_labels``, shrunk by ``strength``, with the ``typical`` share."""
        wrong = n_labels - right
        return cls(crowd, (right / typical + strength) / (wrong / (1 - typical) + strength))

    @classmethod
    def from_counts(cls, crowd: Array, label_counts: Array, strength: float, steps: int) -> Self:
        """Match each annotator's accuracy on their own mix of classes, by fixed-point steps."""
        seen = np.einsum("rkl->rk", label_counts)
        prior_seen = strength * normalize(seen.sum(axis=0) + 1)
        mix = normalize(seen + prior_seen)
        right = np.einsum("rkk->r", label_counts) + prior_seen @ np.diag(crowd)
        target = right / (seen.sum(axis=1) + strength - right)
        odds = np.ones(len(seen))
        for _ in range(steps):
            accuracy = np.einsum("rk,rk->r", mix, cls(crowd, odds).diagonal())
            odds = odds * target * (1 - accuracy) / accuracy
        return cls(crowd, odds)

    def diagonal(self) -> Array:
        """The (level, true class) chance of the right label."""
        return np.outer(self.odds, np.diag(self.crowd)) / self._row_sums()

    def column(self, labels: Array) -> Array:
        """The (level, true class) chance of one given label at each level."""
        chances = self.crowd.T[labels]
        chances[np.arange(len(labels)), labels] *= self.odds
        return chances / self._row_sums()

    def matrices(self) -> Array:
        """The whole (level, true class, given label) prior."""
        matrices = self.crowd / self._row_sums()[:, :, None]
        np.einsum("rkk->rk", matrices)[:] *= self.odds[:, None]
        return matrices

    def _row_sums(self) -> Array:
        return 1 + np.outer(self.odds - 1, np.diag(self.crowd))


def leaning_prior(crowd: Array, label_counts: Array, strength: float, steps: int) -> Array:
    """``SkillPrior.matrices`` with a factor on each given label, for the annotator's leaning.

    Without it, someone who favours a class looks unskilled, and their labels are read backwards.
    Skill and leaning are matched in turn to the annotator's accuracy and mix of labels.
    """
    seen, diagonal = np.einsum("rkl->rk", label_counts), np.diag(crowd)
    prior_seen = strength * normalize(seen.sum(axis=0) + 1)
    seen = seen + prior_seen
    total = np.einsum("rk->r", seen)
    given = np.einsum("rkl->rl", label_counts) + prior_seen @ crowd
    right = np.einsum("rkk->r", label_counts) + prior_seen @ diagonal
    odds, leaning = np.ones(len(seen)), np.ones_like(seen)
    for _ in range(steps):
        extra = np.outer(odds - 1, diagonal)
        scaled = seen / (leaning @ crowd.T + extra * leaning)
        leaning = given / (scaled @ crowd + scaled * extra)
        chances = (extra + diagonal) * leaning / (leaning @ crowd.T + extra * leaning)
        expected = np.einsum("rk,rk->r", seen, chances)
        odds = odds * right / (total - right) * (total - expected) / expected
    matrices = crowd * leaning[:, None]
    np.einsum("rkk->rk", matrices)[:] *= odds[:, None]
    matrices /= np.einsum("rkl->rk", matrices)[:, :, None]
    return matrices
