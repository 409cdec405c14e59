"""The chained model in general (Saul et al., AISTATS 2016; Gil-Gonzalez et al., 2021).

log p(labels | x) = sum over labels of likelihood(item outputs(x), annotator's outputs(x), label)
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from crowdfit._core.errors import InputError
from crowdfit._core.settings import check_number


class ChainedNetwork(nn.Module):
    """Chains a likelihood of your own to a backbone.

    One linear head gives outputs that describe the item, and another gives outputs that describe
    each annotator on that item. Your likelihood says what they mean.

    Parameters
    ----------
    backbone : torch.nn.Module
        Maps a batch of inputs to (row, feature) hidden units.
    likelihood : callable
        Takes (label, item output) and (label, annotator output) tensors and the labels, and
        returns each label's log-probability. If it is a module, its parameters are trained too.
    n_features, n_annotators : int
        The numbers of hidden units and of annotators.
    item_outputs, annotator_outputs : int, default=1
        How many outputs describe an item, and how many each annotator.

    Examples
    --------
    >>> def laplace(item, annotator, labels):
    ...     return torch.distributions.Laplace(item[:, 0], annotator[:, 0].exp()).log_prob(labels)
    >>> network = ChainedNetwork(nn.Linear(3, 8), laplace, n_features=8, n_annotators=5)
    >>> [tuple(part.shape) for part in network(torch.zeros(2, 3))]
    [(2, 1), (2, 5, 1)]
    """

    def __init__(
        self,
        backbone: nn.Module,
        likelihood: Callable[[Tensor, Tensor, Tensor], Tensor],
        n_features: int,
        n_annotators: int,
        *,
        item_outputs: int = 1,
        annotator_outputs: int = 1,
    ) -> None:
        super().__init__()
        check_number("n_features", n_features, 1, integer=True)
        check_number("n_annotators", n_annotators, 1, integer=True)
        check_number("item_outputs", item_outputs, 1, integer=True)
        check_number("annotator_outputs", annotator_outputs, 1, integer=True)
        self.backbone, self.likelihood = backbone, likelihood
        self.item_head = nn.Linear(n_features, item_outputs)
        # Annotators start alike, so that only their labels set them apart.
        self.weight = nn.Parameter(torch.zeros(n_annotators, annotator_outputs, n_features))
        self.bias = nn.Parameter(torch.zeros(n_annotators, annotator_outputs))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Predict both kinds of output.

        Parameters
        ----------
        inputs : Tensor
            A batch for the backbone.

        Returns
        -------
        item : Tensor of shape (row, item output)
        annotators : Tensor of shape (row, annotator, annotator output)
        """
        hidden = self.backbone(inputs)
        return self.item_head(hidden), torch.einsum("nf,rof->nro", hidden, self.weight) + self.bias

    def loss(self, inputs: Tensor, rows: Tensor, annotators: Tensor, labels: Tensor) -> Tensor:
        """Compute the mean negative log-likelihood of a batch's labels.

        Parameters
        ----------
        inputs : Tensor
            A batch for the backbone.
        rows, annotators, labels : Tensor of shape (label,)
            As from :func:`batch_labels`.

        Returns
        -------
        Tensor
            A scalar, which is zero for a batch without labels.
        """
        hidden = self.backbone(inputs)
        own = torch.einsum("lf,lof->lo", hidden[rows], self.weight[annotators])
        scores = self.likelihood(self.item_head(hidden)[rows], own + self.bias[annotators], labels)
        if scores.shape != rows.shape:
            raise InputError(
                f"The likelihood must return one number for each of the {len(rows)} labels, and "
                f"returned shape {tuple(scores.shape)}. Take single outputs as in item[:, 0]."
            )
        return -scores.sum() / max(len(rows), 1)
