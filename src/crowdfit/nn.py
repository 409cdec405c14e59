"""The heads and losses of the neural methods, for your own PyTorch training loop.

Labels come in long form, so cost follows the labels present. Three integer tensors of one length
say, for each label, which ``row`` of the batch it is about, which ``annotator`` gave it and which
class was given. :func:`batch_labels` takes them from ``Annotations``.
"""

import numpy as np
from numpy.typing import ArrayLike

from crowdfit._core.errors import require_extra
from crowdfit._core.settings import check_choice, check_number
from crowdfit._labels.annotations import Annotations, votes_of

require_extra("torch", "crowdfit.nn")

import torch  # noqa: E402
from torch import Tensor, nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from crowdfit._learn.neural import confusion, layers, reliability  # noqa: E402
from crowdfit._learn.neural.chained import ChainedNetwork  # noqa: E402

__all__ = [
    "AnnotMixHead",
    "AnnotMixLoss",
    "ChainedNetwork",
    "CrowdLayerHead",
    "CrowdLayerLoss",
    "RCDNNHeads",
    "RCDNNLoss",
    "batch_labels",
]


def batch_labels(
    y: Annotations, items: Tensor | ArrayLike, device: torch.device | str | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The labels of a batch of items, in long form.

    Parameters
    ----------
    y : Annotations
        The labels of all the items.
    items : Tensor or array of int
        The positions in ``y`` of the batch's items.
    device : torch.device or str, optional
        Where to put the result.

    Returns
    -------
    rows, annotators, labels : Tensor of shape (label,)
        For each label, its row in the batch, who gave it and the class that was given. Labels
        of the numeric kind are floats, in their own unit.
    """
    batch = y[np.asarray(items.cpu() if isinstance(items, Tensor) else items)]
    rows, annotators, labels = (
        torch.tensor(
            part, dtype=torch.float32 if part.dtype.kind == "f" else torch.int64, device=device
        )
        for part in (batch.item_codes, batch.annotator_codes, votes_of(batch).values)
    )
    return rows, annotators, labels


class RCDNNHeads(nn.Module):
    """RCDNN's class head and reliability head, over the same hidden units.

    Parameters
    ----------
    n_features : int
        The number of hidden units that it reads.
    n_classes, n_annotators : int
        The numbers of classes and of annotators.

    Examples
    --------
    >>> heads, hidden = RCDNNHeads(8, n_classes=3, n_annotators=5), torch.zeros(2, 8)
    >>> heads(hidden).shape, heads.reliability(hidden).shape
    (torch.Size([2, 3]), torch.Size([2, 5]))
    """

    def __init__(self, n_features: int, n_classes: int, n_annotators: int) -> None:
        super().__init__()
        self.classes = layers.Dense(1, n_features, n_classes)
        self.annotators = reliability.ReliabilityHead(1, n_features, n_classes, n_annotators)
        _reset(self)

    def forward(self, hidden: Tensor) -> Tensor:
        """Predict the class.

        Parameters
        ----------
        hidden : Tensor of shape (row, feature)
            The hidden units of your network.

        Returns
        -------
        Tensor of shape (row, class)
            The class logits.
        """
        return self.classes(hidden.T[None])[0].T

    def reliability_logits(self, hidden: Tensor, rows: Tensor, annotators: Tensor) -> Tensor:
        """Predict the reliability of each label's annotator on its row.

        Parameters
        ----------
        hidden : Tensor of shape (row, feature)
            The hidden units of your network.
        rows, annotators : Tensor of shape (label,)
            As from :func:`batch_labels`.

        Returns
        -------
        Tensor of shape (label,)
            The logits of the reliabilities.
        """
        return self.annotators.logits(hidden.T[None], rows, annotators)[0]

    def reliability(self, hidden: Tensor) -> Tensor:
        """Predict every annotator's reliability on every row.

        Parameters
        ----------
        hidden : Tensor of shape (row, feature)
            The hidden units of your network.

        Returns
        -------
        Tensor of shape (row, annotator)
            Reliabilities from 0 to 1.
        """
        return self.annotators.dense(hidden.T[None])[0].T.sigmoid()


class _LabelLoss(nn.Module):
    """A cost for each label, reduced by "mean", "sum" or "none"."""

    def __init__(self, *, reduction: str = "mean") -> None:
        super().__init__()
        check_choice("reduction", reduction, ["mean", "sum", "none"])
        self.reduction = reduction

    def _reduce(self, costs: Tensor) -> Tensor:
        if self.reduction == "none":
            return costs
        # A batch without labels costs nothing, where a plain mean would be NaN.
        return costs.sum() / (max(len(costs), 1) if self.reduction == "mean" else 1)


class RCDNNLoss(_LabelLoss):
    """RCDNN's cost of labels.

    Parameters
    ----------
    loss : {"paper", "mixture", "gce"}, default="paper"
        As for :class:`crowdfit.RCDNN`.
    q : float, default=0.1
        The exponent of "gce".
    reduction : {"mean", "sum", "none"}, default="mean"
        How the labels' costs are combined.

    Examples
    --------
    >>> even = torch.zeros(1, 2)
    >>> round(RCDNNLoss()(even, torch.zeros(1), torch.tensor([0])).item(), 4)
    0.6931
    """

    def __init__(self, loss: str = "paper", *, q: float = 0.1, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        check_choice("loss", loss, reliability.LOSSES)
        check_number("q", q, 0, 1, above=True)
        self.loss, self.q = loss, q

    def forward(self, logits: Tensor, reliability_logits: Tensor, labels: Tensor) -> Tensor:
        """Compute the loss.

        Parameters
        ----------
        logits : Tensor of shape (label, class)
            The class logits of each label's item.
        reliability_logits : Tensor of shape (label,)
            From ``RCDNNHeads.reliability_logits``.
        labels : Tensor of shape (label,)
            The classes that were given.

        Returns
        -------
        Tensor
            A scalar, or with ``reduction="none"`` one cost for each label.
        """
        log_proba = -functional.cross_entropy(logits, labels, reduction="none")
        return self._reduce(
            reliability.label_costs(
                log_proba, reliability_logits, logits.shape[1], self.loss, self.q
            )
        )


class CrowdLayerHead(nn.Module):
    """One linear map of the class probabilities for each annotator.

    Parameters
    ----------
    n_classes, n_annotators : int
        The numbers of classes and of annotators.
    kind : {"MW", "VW", "VB", "VW+B", "SW"}, default="MW"
        The form of the map, as for :class:`crowdfit.CrowdLayer`.

    Examples
    --------
    >>> head = CrowdLayerHead(n_classes=3, n_annotators=5)
    >>> head(torch.zeros(2, 3), torch.tensor([0, 4])).shape
    torch.Size([2, 3])
    """

    def __init__(self, n_classes: int, n_annotators: int, *, kind: str = "MW") -> None:
        super().__init__()
        check_choice("kind", kind, confusion.CROWD_MAPS)
        self.maps = confusion.CrowdMaps(1, 0, n_classes, n_annotators, kind=kind)
        _reset(self)

    def forward(self, logits: Tensor, annotators: Tensor) -> Tensor:
        """Predict the label that each annotator gives.

        Parameters
        ----------
        logits : Tensor of shape (label, class)
            The class logits of each label's item.
        annotators : Tensor of shape (label,)
            Who gave each label.

        Returns
        -------
        Tensor of shape (label, given label)
            The logits of the given label.
        """
        return self.maps(logits.softmax(dim=1).T[None], annotators)[0].T


class CrowdLayerLoss(_LabelLoss):
    """The cross-entropy of the labels under the output of ``CrowdLayerHead``.

    Parameters
    ----------
    reduction : {"mean", "sum", "none"}, default="mean"
        How the labels' costs are combined.

    Examples
    --------
    >>> round(CrowdLayerLoss()(torch.zeros(1, 2), torch.tensor([0])).item(), 4)
    0.6931
    """

    def forward(self, label_logits: Tensor, labels: Tensor) -> Tensor:
        """Compute the loss.

        Parameters
        ----------
        label_logits : Tensor of shape (label, given label)
            From ``CrowdLayerHead``.
        labels : Tensor of shape (label,)
            The classes that were given.

        Returns
        -------
        Tensor
            A scalar, or with ``reduction="none"`` one cost for each label.
        """
        return self._reduce(functional.cross_entropy(label_logits, labels, reduction="none"))


class AnnotMixHead(nn.Module):
    """Annot-Mix's annotator network. It passes no gradient back into the hidden units.

    Parameters
    ----------
    n_features : int
        The number of hidden units that it reads.
    n_classes, n_annotators : int
        The numbers of classes and of annotators.

    Examples
    --------
    >>> head = AnnotMixHead(8, n_classes=3, n_annotators=5)
    >>> head(torch.zeros(2, 8), torch.tensor([0, 4])).shape
    torch.Size([2, 3, 3])
    """

    def __init__(self, n_features: int, n_classes: int, n_annotators: int) -> None:
        super().__init__()
        self.network = confusion.ConfusionNetwork(1, n_features, n_classes, n_annotators)
        _reset(self)

    def forward(
        self,
        hidden: Tensor,
        annotators: Tensor,
        partners: Tensor | None = None,
        shares: Tensor | None = None,
    ) -> Tensor:
        """Predict a confusion matrix for each label.

        Parameters
        ----------
        hidden : Tensor of shape (label, feature)
            The hidden units of each label's item.
        annotators : Tensor of shape (label,)
            Who gave each label.
        partners, shares : Tensor of shape (label,), optional
            With mixup, example ``i`` has ``shares[i]`` of label ``i`` and the rest of label
            ``partners[i]``. The inputs must have been blended in the same way.

        Returns
        -------
        Tensor of shape (label, true class, given label)
            The logarithms of the matrices.
        """
        log_confusion = self.network.log_confusion(hidden.T[None], annotators, partners, shares)
        return log_confusion[0].permute(2, 0, 1)


class AnnotMixLoss(_LabelLoss):
    """The cross-entropy of ``proba @ confusion`` against labels, blended or not.

    Parameters
    ----------
    reduction : {"mean", "sum", "none"}, default="mean"
        How the labels' costs are combined.

    Examples
    --------
    >>> guessing = torch.full((1, 2, 2), 0.5).log()
    >>> round(AnnotMixLoss()(torch.zeros(1, 2), guessing, torch.tensor([0])).item(), 4)
    0.6931
    """

    def forward(
        self,
        logits: Tensor,
        log_confusion: Tensor,
        labels: Tensor,
        partners: Tensor | None = None,
        shares: Tensor | None = None,
    ) -> Tensor:
        """Compute the loss.

        Parameters
        ----------
        logits : Tensor of shape (label, class)
            The class logits of each label's item.
        log_confusion : Tensor of shape (label, true class, given label)
            From ``AnnotMixHead``.
        labels : Tensor of shape (label,)
            The classes that were given.
        partners, shares : Tensor of shape (label,), optional
            With mixup, example ``i`` has ``shares[i]`` of label ``i`` and the rest of label
            ``partners[i]``. The inputs must have been blended in the same way.

        Returns
        -------
        Tensor
            A scalar, or with ``reduction="none"`` one cost for each label.
        """
        log_proba, by_label = logits.log_softmax(dim=1).T, log_confusion.permute(1, 2, 0)
        return self._reduce(confusion.mixup_costs(log_proba, by_label, labels, partners, shares))


def _reset(module: nn.Module) -> None:
    # Like torch's own layers, these take their starting values from its global seed.
    layers.reset_all(module, np.random.default_rng(int(torch.randint(2**31, ()))))
