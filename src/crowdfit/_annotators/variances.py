"""Shrinks the annotators' variances towards the crowd's, by as much as they turn out alike.

    v_r ~ scaled inverse chi-square(dof, typical)

Both are chosen by marginal likelihood, as for genes in Smyth, Statistical Applications in Genetics
and Molecular Biology 3(1), 2004.
"""

import numpy as np
from scipy.special import digamma

from crowdfit._core.arrays import Array

# The prior counts for this many labels. The first has a mean; the second is nearly one variance.
LEAST_DOF, MOST_DOF = 3.0, 200.0
_STEPS = 24


def variance_prior(variances: Array, dofs: Array) -> tuple[float, float]:
    """The prior's degrees of freedom and typical variance, from estimates with these ``dofs``."""
    squares, low, high = variances * dofs, np.log(LEAST_DOF), np.log(MOST_DOF)
    typical = float(np.exp(np.average(np.log(variances), weights=dofs)))
    for _ in range(_STEPS):
        dof = float(np.exp((low + high) / 2))
        for _ in range(3):
            # A Newton step on the logarithm, bounded because the likelihood has flat tails.
            share = squares / (dof * typical + squares)
            slope = np.sum((dof + dofs) * share - dofs)
            curve = np.sum((dof + dofs) * share * (1 - share)) + 1e-12
            typical *= float(np.exp(np.clip(slope / curve, -1, 1)))
        ratio = squares / (dof * typical)
        gain = digamma((dof + dofs) / 2) - digamma(dof / 2) - np.log1p(ratio)
        rising = np.sum(gain + 1 - (dof + dofs) / (dof * (1 + ratio))) > 0
        low, high = (np.log(dof), high) if rising else (low, np.log(dof))
    return dof, typical
