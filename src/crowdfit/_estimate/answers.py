"""An answer as a row of booleans, one for each class, whether it names one class or any number."""

import numpy as np

from crowdfit._core.arrays import Array, normalize
from crowdfit._em.remote import AnyPlace
from crowdfit._labels.annotations import Annotations, votes_of
from crowdfit._labels.scales.sets import ClassSets
from crowdfit._labels.sets import set_scale


class OneClass:
    """Reads (item, class) probabilities that add up to 1."""

    def gold(self, y: Annotations) -> Array:
        """The true answers of items that all have one."""
        assert y.gold_codes is not None
        return np.asarray(y.gold_codes[:, None] == np.arange(len(y.classes)))

    def likeliest(self, proba: Array) -> Array:
        """The consensus."""
        return np.asarray(proba.argmax(axis=1)[:, None] == np.arange(proba.shape[1]))

    def chance(self, proba: Array, answers: Array) -> Array:
        """That each item's answer is the true one."""
        return proba[answers]

    def draw(self, proba: Array, rng: np.random.Generator) -> Array:
        """True answers, if the probabilities are right."""
        return rng.multinomial(1, normalize(proba.astype(float))).astype(bool)

    def as_shares(self, estimates: Array) -> Array:
        """A rare class that was cut off at none leaves the sum above 1."""
        return normalize(estimates)

    def confidence(self, proba: Array) -> Array:
        """The chance that the consensus is right."""
        return self.chance(proba, self.likeliest(proba))


class AnyClasses(OneClass):
    """Reads the chance that each class applies. An answer is right if its whole set is."""

    def gold(self, y: Annotations) -> Array:
        values = votes_of(y).gold_values
        assert values is not None
        return set_scale(y).members[values]

    def likeliest(self, proba: Array) -> Array:
        return proba > 0.5

    def chance(self, proba: Array, answers: Array) -> Array:
        return np.where(answers, proba, 1 - proba).prod(axis=1)

    def draw(self, proba: Array, rng: np.random.Generator) -> Array:
        return rng.random(proba.shape) < proba

    def as_shares(self, estimates: Array) -> Array:
        return estimates


def answers_of(y: AnyPlace) -> OneClass:
    """How to read the probabilities of a model of ``y``."""
    return AnyClasses() if y.kind == ClassSets.kind else OneClass()
