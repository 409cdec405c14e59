"""GPC-MV: a Gaussian-process classifier trained on the majority vote.

P(the vote is class k | item) = sigmoid(f_k(item)),    f_k ~ Gaussian process
"""

from crowdfit._core.arrays import Array, normalize
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.base import ProcessBaseline
from crowdfit._learn.kernel.kernel import KernelSearch
from crowdfit._learn.kernel.laplace import fit_laplace
from crowdfit._learn.votes import majority


class GPCMV(ProcessBaseline):
    """A Gaussian-process classifier that takes the majority vote for the truth.

    It has a logistic link and a squared-exponential kernel, and uses the Laplace approximation.
    Classes that tie in the vote share the item. Time grows with the cube of the item count.

    Parameters
    ----------
    per_feature : bool, default=False
        Give each feature its own kernel length. The search then takes several times as long.
    search_items : int, optional
        The kernel maximises the evidence of at most this many items. The final fit uses all.
        None is 400 items, or a third of them if that is more.
    max_items : int, default=5000
        More labelled items than this are refused.

    Attributes
    ----------
    n_iter_, converged_ : int and bool
        The iterations that were run, and whether they sufficed.
    items_, annotators_, classes_ : ndarray
        The ids and class values that other axes follow.
    labels_, proba_ : ndarray of shape (item,) and (item, class)
        The consensus of the training items: the classifier combined with the votes.
    confusion_ : ndarray of shape (annotator, true class, given label)
        The matrices with which labels are weighed. ``newcomer_confusion_`` stands for others.
    class_prior_ : ndarray of shape (class,)
        The share of each class.
    held_out_ : dict
        The estimated ``accuracy`` on new items, that of a ``constant_guess``, and the ``method``.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.

    References
    ----------
    Rasmussen & Williams, Gaussian Processes for Machine Learning, 2006, chapter 3.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> GPCMV().fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    def _fit_points(self, y: Annotations, search: KernelSearch) -> Array:
        return self._record(fit_laplace(self._points, normalize(majority(y)), search))
