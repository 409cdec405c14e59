"""Training on classes: a warm-up from the vote, and gold that settles which class is which.

Gradients from a few gold items cannot cross the barrier between a solution and its mirror image,
but a permutation of the weights can.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from crowdfit._annotators.label_switching import best_renaming, consistent_with_gold, gold_agreement
from crowdfit._core.arrays import Array
from crowdfit._labels.fitting import count_gold, has_gold
from crowdfit._learn.neural.batches import Batch
from crowdfit._learn.neural.network import of_labels
from crowdfit._learn.neural.trainer import SAMPLE_ROWS, Trainer

# Gold joins after this share of training, so that it first tests the classes as an outsider.
_GOLD_FROM = 0.3
_PLAINLY_OPPOSED = -3.0


class ClassTrainer(Trainer):
    """Guards a classifier's training against label switching."""

    def eligible_members(self) -> Array:
        """All the members but those that the gold speaks against."""
        if not (n_gold := min(count_gold(self.y), SAMPLE_ROWS)):
            return np.arange(self.network.members)
        return np.flatnonzero(consistent_with_gold(self._gold_agreements(), n_gold))

    def _loss_at(self, step: int, n_steps: int, batch: Batch) -> Tensor:
        warm_steps = int(self.schedule.warm_up * n_steps)
        gold_step = max(int(_GOLD_FROM * n_steps), warm_steps)
        if step == 0 < warm_steps:
            self.network.clear_heads(self._warming_members())
        if step == warm_steps > 0:
            # Otherwise RCDNN's loss has a trap: predict one class everywhere, and trust on each
            # item whoever names it, the honest on one class and an adversary on the other.
            self._freeze()
            self._distrust(self._warming_members(), below=_PLAINLY_OPPOSED)
            self.network.train()
        if step == gold_step and count_gold(self.y):
            self._freeze()
            self._rename_classes()
            self.network.train()
        batch = batch if step >= gold_step else replace(batch, gold=None)
        return self._loss(batch, self._warming_members() if step < warm_steps else None)

    @torch.no_grad()
    def _rename_classes(self) -> None:
        """Permute the classes of each member whose consensus the gold contradicts."""
        network = self.network
        renamed = torch.zeros(network.members, dtype=torch.bool, device=network.device)
        for member, best in enumerate(map(best_renaming, self._gold_agreements())):
            if best is not None:
                order, renamed[member] = torch.as_tensor(best, device=network.device), True
                for weights in network.classes.parameters():
                    weights[member] = weights[member, order]
                network.head.relabel(member, order)
        if renamed.any():
            self._distrust(renamed, below=0)

    @torch.no_grad()
    def _gold_agreements(self) -> Array:
        """Each member's ``gold_agreement``, on a sample of the gold items that it learns from."""
        assert self.y.gold_codes is not None
        items, joint = self.rng.permutation(np.flatnonzero(has_gold(self.y)))[:SAMPLE_ROWS], []
        for batch, hidden, log_proba in self.outputs(items):
            channel = self.network.head.log_channel(hidden, batch.labels)
            joint.append(log_proba.index_add(2, batch.labels.rows, channel))
        posteriors = torch.cat(joint, dim=2).softmax(dim=1).mT.cpu().numpy()
        gold = np.where(self.split.learned(items), self.y.gold_codes[items], -1)
        return np.array(list(map(gold_agreement, gold, posteriors)))

    @torch.no_grad()
    def _distrust(self, members: Tensor, below: float) -> None:
        """Distrust those whose labels covary with the classifier at a standard score ``below``."""
        outputs = list(self.outputs(self.sample()))
        mean = torch.cat([log_proba for _, _, log_proba in outputs], dim=2).exp().mean(2, True)
        totals, variances = mean.new_zeros(2, self.network.members, len(self.y.annotators))
        for batch, _, log_proba in outputs:
            labels, centred = batch.labels, log_proba.exp() - mean
            at_label = of_labels(centred, labels.rows, labels.given)
            totals.index_add_(1, labels.annotators, at_label * labels.weights)
            variances.index_add_(1, labels.annotators, at_label**2 * labels.weights)
        self.network.head.distrust(members, totals < below * variances.sqrt())

    def _warming_members(self) -> Tensor:
        """Every other restart begins from the vote; the rest may find what the vote would hide."""
        warming = (np.arange(self.network.members) % 2 == 0) | (self.split.held_out >= 0)
        return torch.from_numpy(warming).to(self.network.device)
