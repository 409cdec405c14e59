"""The heads and losses of the neural methods, for your own PyTorch training loop.

Labels come in long form, so cost follows the labels present. Three integer tensors of one length
say, for each label, which ``row`` of the batch it is about, which ``annotator`` gave it and which
class was given. :func:`batch_labels` takes them from ``Annotations``.
"""

from typing import Any

import numpy as np

from crowdfit._core.errors import require_extra
from crowdfit._core.settings import check_choice, check_number
from crowdfit._labels.annotations import Annotations

require_extra("torch", "crowdfit.nn")

import torch  # noqa: E402
from torch import Tensor, nn  # noqa: E402
from torch.nn import functional  # noqa: E402

from crowdfit._learn.neural import confusion, layers, reliability  # noqa: E402

__all__ = [
    "AnnotMixHead",
    "AnnotMixLoss",
    "CrowdLayerHead",
    "CrowdLayerLoss",
    "RCDNNHeads",
    "RCDNNLoss",
    "batch_labels",
]


def batch_labels(y: Annotations, items: Any, device: Any = None) -> tuple[Tensor, Tensor, Tensor]:
    """The rows, annotators and labels of a batch that holds the items at positions ``items``."""
    batch = y[np.asarray(items.cpu() if isinstance(items, Tensor) else items)]
    rows, annotators, labels = (
        torch.tensor(codes, dtype=torch.int64, device=device)
        for codes in (batch.item_codes, batch.annotator_codes, batch.label_codes)
    )
    return rows, annotators, labels


class RCDNNHeads(nn.Module):
    """RCDNN's class head and reliability head, over the same ``n_features`` hidden units."""

    def __init__(self, n_features: int, n_classes: int, n_annotators: int) -> None:
        super().__init__()
        self.classes = layers.Dense(1, n_features, n_classes)
        self.annotators = reliability.ReliabilityHead(1, n_features, n_classes, n_annotators)
        _reset(self)

    def forward(self, hidden: Tensor) -> Tensor:
        """(row, class) logits from (row, feature) hidden units."""
        return self.classes(hidden.T[None])[0].T

    def reliability_logits(self, hidden: Tensor, rows: Tensor, annotators: Tensor) -> Tensor:
        """(label,): the logit of each given annotator's reliability on the given row."""
        return self.annotators.logits(hidden.T[None], rows, annotators)[0]

    def reliability(self, hidden: Tensor) -> Tensor:
        """(row, annotator): every annotator's reliability, from 0 to 1."""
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
    """RCDNN's cost of labels. ``loss`` and ``q`` are as for :class:`crowdfit.RCDNN`.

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
        """``logits`` is (label, class); the other two are (label,)."""
        log_proba = -functional.cross_entropy(logits, labels, reduction="none")
        return self._reduce(
            reliability.label_costs(
                log_proba, reliability_logits, logits.shape[1], self.loss, self.q
            )
        )


class CrowdLayerHead(nn.Module):
    """One map of the class probabilities for each annotator; ``kind`` is as for ``CrowdLayer``."""

    def __init__(self, n_classes: int, n_annotators: int, *, kind: str = "MW") -> None:
        super().__init__()
        check_choice("kind", kind, confusion.CROWD_MAPS)
        self.maps = confusion.CrowdMaps(1, 0, n_classes, n_annotators, kind=kind)
        _reset(self)

    def forward(self, logits: Tensor, annotators: Tensor) -> Tensor:
        """(label, given label) logits, from the (label, class) logits of each label's item."""
        return self.maps(logits.softmax(dim=1).T[None], annotators)[0].T


class CrowdLayerLoss(_LabelLoss):
    """The cross-entropy of the labels under the output of ``CrowdLayerHead``."""

    def forward(self, label_logits: Tensor, labels: Tensor) -> Tensor:
        """``label_logits`` is (label, given label)."""
        return self._reduce(functional.cross_entropy(label_logits, labels, reduction="none"))


class AnnotMixHead(nn.Module):
    """Annot-Mix's annotator network. It passes no gradient back into the hidden units."""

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
        """(label, true class, given label) log-confusion, from (label, feature) hidden units.

        With mixup, example ``i`` has ``shares[i]`` of label ``i`` and the rest of label
        ``partners[i]``; ``hidden`` then comes from inputs that were blended in the same way.
        """
        log_confusion = self.network.log_confusion(hidden.T[None], annotators, partners, shares)
        return log_confusion[0].permute(2, 0, 1)


class AnnotMixLoss(_LabelLoss):
    """The cross-entropy of ``proba @ confusion`` against labels, blended or not."""

    def forward(
        self,
        logits: Tensor,
        log_confusion: Tensor,
        labels: Tensor,
        partners: Tensor | None = None,
        shares: Tensor | None = None,
    ) -> Tensor:
        """``logits`` is (label, class); the rest are as for ``AnnotMixHead``."""
        log_proba, by_label = logits.log_softmax(dim=1).T, log_confusion.permute(1, 2, 0)
        return self._reduce(confusion.blended_costs(log_proba, by_label, labels, partners, shares))


def _reset(module: nn.Module) -> None:
    # Like torch's own layers, these take their starting values from its global seed.
    layers.reset_all(module, np.random.default_rng(int(torch.randint(2**31, ()))))
