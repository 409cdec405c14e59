"""One RCDNN from stock PyTorch parts: the reference for the batched program's result and speed."""

import math

import torch
from torch import nn


class PlainRCDNN(nn.Module):
    """The paper's layers, with nothing stacked."""

    def __init__(self, n_features, first, second, n_classes, n_annotators, dropout):
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(n_features, first),
            nn.BatchNorm1d(first, eps=1e-3),
            nn.AlphaDropout(dropout),
            nn.Linear(first, second),
            nn.Tanh(),
            nn.BatchNorm1d(second, eps=1e-3),
            nn.AlphaDropout(dropout),
        )
        self.classes = nn.Linear(second, n_classes)
        self.reliability = nn.Linear(second, n_annotators)
        self.dense = [self.body[0], self.body[3], self.classes, self.reliability]

    def objective(self, features, labels, penalty):
        """Eq. 7 plus the penalty. ``labels`` is (item, annotator), with -1 for none."""
        hidden = self.body(features)
        log_proba = self.classes(hidden).log_softmax(dim=1)
        trust = self.reliability(hidden).sigmoid()
        costs = (1 - trust) * math.log(log_proba.shape[1])
        costs = costs - trust * log_proba.gather(1, labels.clamp(min=0))
        size = sum(layer.weight.abs().sum() + layer.weight.square().sum() for layer in self.dense)
        return (costs * (labels >= 0)).sum() + penalty * size

    def fit(self, features, labels, batches, penalty, learning_rate):
        """Take one step of RMSprop on each batch of row numbers."""
        optimizer = torch.optim.RMSprop(self.parameters(), alpha=0.9, eps=1e-7)
        for step, rows in enumerate(batches):
            optimizer.param_groups[0]["lr"] = learning_rate / 1.3 ** (15 * step / len(batches))
            optimizer.zero_grad()
            self.objective(features[rows], labels[rows], penalty).backward()
            optimizer.step()
        return self


def wide_labels(y):
    """``Annotations`` as an (item, annotator) tensor, with -1 for no label."""
    labels = torch.full((len(y), len(y.annotators)), -1)
    labels[y.item_codes, y.annotator_codes.tolist()] = torch.tensor(y.label_codes).long()
    return labels
