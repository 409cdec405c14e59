"""GPC-MV: a Gaussian-process classifier trained on the majority vote."""

from crowdfit._core.arrays import Array, normalize
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.base import ProcessBaseline, majority
from crowdfit._learn.kernel.kernel import KernelSearch
from crowdfit._learn.kernel.laplace import fit_laplace


class GPCMV(ProcessBaseline):
    """A Gaussian-process classifier that takes the majority vote for the truth.

    It has a logistic link and a squared-exponential kernel, and uses the Laplace approximation.
    Classes that tie in the vote share the item. Time grows with the cube of the item count.

    Parameters
    ----------
    per_feature
        Give each feature its own kernel length. The search then takes several times as long.
    search_items
        The kernel maximises the evidence of at most this many items. The final fit uses all.
        None is 400 items, or a third of them if that is more.
    max_items
        More labelled items than this are refused.

    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> GPCMV().fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    def _fit_labelled(self, y: Annotations, search: KernelSearch) -> Array:
        return self._record(fit_laplace(self._points, normalize(majority(y)), search))
