"""What the neural estimators share: input, the ensemble, prediction in chunks, and saving."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import numpy as np
import polars as pl
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn
from torch.utils.data import Dataset

from crowdfit._columns.encode import is_frame
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._features.join import as_table
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._learn.as_given import as_given, columns_to_read
from crowdfit._learn.learner import CrowdLearner
from crowdfit._learn.neural.backbone import (
    copy_backbone,
    find_device,
    output_width,
    private_seed,
    require_device,
    takes_integers,
)
from crowdfit._learn.neural.batches import Split
from crowdfit._learn.neural.design import (
    Design,
    build_network,
    load_network,
    network_weights,
    penalties,
)
from crowdfit._learn.neural.inputs import (
    Integers,
    count_rows,
    holds_integers,
    integer_rows,
    is_raw,
    read_rows,
)
from crowdfit._learn.neural.layers import reset_all
from crowdfit._learn.neural.network import Network
from crowdfit._learn.neural.optimizer import Descent
from crowdfit._learn.neural.trainer import Schedule, Trainer

# Prediction holds about this many numbers in one activation, which also keeps it in the cache.
_CHUNK_CELLS = 2**19
_BACKBONE_BATCH = 64
# The automatic number of steps grows with the square root of the items beyond this many.
_SMALL_TABLE = 700
_FEWEST_EPOCHS = 5
_NORM_EPSILON = 1e-3

Plan = Callable[[int, Annotations], Design]


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralLearner(CrowdLearner):
    """An average of networks that were trained as one batched program."""

    _state_fields: ClassVar[tuple[str, ...]] = (
        *("n_epochs_", "_design", "_losses"),
        *("_raw_shape", "_keeps_integers"),
    )
    # The automatic schedule on a small table, and the automatic number of members.
    _steps: ClassVar[int]
    _batch_rows: ClassVar[int]
    _n_init: ClassVar[int]
    _descent: ClassVar[Descent]
    _trainer: ClassVar[type[Trainer]] = Trainer
    # The shape of one input that goes to the backbone unprepared; None for a table.
    _raw_shape = cast("tuple[int, ...] | None", None)
    # Whether integers reach the backbone as they are; for a frame, the columns that hold them.
    _keeps_integers = cast("bool | list[str]", False)

    backbone: nn.Module | None = None
    dropout: float
    n_init: int | str = "auto"
    epochs: int | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: float
    backbone_learning_rate: float = 0.001
    device: str = "cpu"
    random_state: Seed = None

    def _plan(self, n_inputs: int, y: Annotations) -> Design:
        """The architecture, for ``n_inputs`` features or outputs of the backbone."""
        raise NotImplementedError

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_number("dropout", self.dropout, 0, 0.95)
        check_number("epochs", self.epochs, 1, integer=True, also=["auto"])
        check_number("batch_size", self.batch_size, 2, integer=True, also=["auto"])
        check_number("learning_rate", self.learning_rate, above=True)
        check_number("backbone_learning_rate", self.backbone_learning_rate)
        check_number("n_init", self.n_init, 1, integer=True, also=["auto"])

    def _n_members(self) -> int:
        if self.n_init != "auto":
            return int(self.n_init)
        return self._n_init if self.backbone is None else 1

    def _schedule(self, y: Annotations) -> Schedule:
        n_items = int(np.count_nonzero(has_evidence(y)))
        rows = self._batch_rows if self.backbone is None else _BACKBONE_BATCH
        steps = self._steps * math.sqrt(max(n_items / _SMALL_TABLE, 1))
        epochs = max(steps / math.ceil(n_items / rows), _FEWEST_EPOCHS)
        if self.batch_size != "auto":
            rows = int(self.batch_size)
        elif self.backbone is None:
            # A step updates every annotator's weights, so it should read as many labels.
            rows = max(rows, n_items * len(y.annotators) // max(y.n_labels, len(y.annotators)))
            epochs = max(epochs, self._steps / 2 / math.ceil(n_items / rows))
        epochs = math.ceil(epochs) if self.epochs == "auto" else int(self.epochs)
        rates = self.learning_rate, self.backbone_learning_rate
        return Schedule(epochs, rows, self._descent, *rates)

    def _train(
        self, features: Any, y: Annotations, split: Split, plan: Plan | None = None
    ) -> tuple[Trainer, Design, Array]:
        """Train a fresh network; return its trainer, its design and the (member, epoch) losses."""
        device = require_device(self.device)
        rng, members = make_rng(self.random_state), len(split.held_out)
        seed = int(rng.integers(2**31))
        seeded = nullcontext() if self.backbone is None else private_seed(seed, device)
        with seeded, torch.enable_grad():
            backbones, n_inputs = [], 0 if self.backbone is not None else features.shape[1]
            if self.backbone is not None:
                backbones = copy_backbone(self.backbone, members)
                example = read_rows(features, np.zeros(2, dtype=int), device)
                (n_inputs,) = {output_width(copy, example) for copy in backbones}
                for copy in backbones if self.backbone_learning_rate == 0 else []:
                    copy.requires_grad_(False)
            design = self._complete((plan or self._plan)(n_inputs, y), n_inputs, y, members)
            network = build_network(design, backbones)
            reset_all(network, rng)
            trainer = self._trainer(network.to(device), features, y, split, self._schedule(y), rng)
            return trainer, design, trainer.run(penalties(design, network))

    def _n_outputs(self, y: Annotations) -> int:
        """The width of the last layer."""
        raise NotImplementedError

    def _complete(self, plan: Design, n_inputs: int, y: Annotations, members: int) -> Design:
        return plan | {
            "layers": [layer | {"epsilon": _NORM_EPSILON} for layer in plan["layers"]],
            "members": members,
            "n_inputs": n_inputs,
            "n_classes": self._n_outputs(y),
            "n_annotators": len(y.annotators),
            "has_backbone": self.backbone is not None,
        }

    def _train_folds(
        self, features: Any, y: Annotations, folds: Array, n_members: int, plan: Plan | None = None
    ) -> None:
        """Become the average of members who each leave out the fold of their own number."""
        members = np.arange(n_members)
        trainer, design, losses = self._train(features, y, Split(folds, members), plan)
        self._keep(trainer.network, design, losses, members)

    def _keep(self, network: Network, design: Design, losses: Array, members: Array) -> None:
        """Become the average of the given members."""
        self.n_epochs_ = losses.shape[1]
        self._losses = losses[members].mean(axis=0)
        self._design = design | {"members": len(members)}
        self._load_network(network_weights(network, members))

    def _load_network(self, weights: dict[str, Array]) -> None:
        # A model that was trained on a GPU still predicts on a machine without one.
        device = find_device(self.device) or torch.device("cpu")
        self._network = load_network(self._design, weights, self.backbone, device)

    @torch.no_grad()
    def _map_rows(
        self, features: Any, summarize: Callable[[Tensor, Tensor], Tensor], width: int = 0
    ) -> Array:
        """Apply ``summarize`` to chunks of rows, and return its results with the rows first.

        It takes (member, unit, pass, row) hidden units and (member, output, pass, row)
        outputs, keeps the rows last, and needs ``width`` numbers a member, pass and row.
        """
        network = self._network
        passes, n_rows = max(network.passes, 1), len(features)
        size = max(_CHUNK_CELLS // (network.members * passes * max(network.widest, width)), 1)
        size = min(size, _BACKBONE_BATCH) if network.backbones else size
        results = None
        for start in range(0, n_rows, size):
            rows = np.arange(start, min(start + size, n_rows))
            embedded = network.embed(read_rows(features, rows, network.device))
            hidden, outputs = network(embedded, sample=network.passes > 0)
            by_pass = (part.unflatten(2, (passes, -1)) for part in (hidden, outputs))
            result = summarize(*by_pass).movedim(-1, 0).cpu().numpy()
            if results is None:
                results = np.empty((n_rows, *result.shape[1:]))
            results[rows] = result
        if results is None:
            raise InputError("There are no rows to predict. Give at least one.")
        return results

    def _training_curves(self) -> dict[str, list[float]]:
        return {"loss per label": self._losses.tolist()}

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {
            "convergence": {"epochs": self.n_epochs_, "loss_per_label": float(self._losses[-1])},
            "networks": self._design["members"],
        }

    def _align(self, X: Any, y: Annotations) -> Any:
        if not is_raw(X):
            return super()._align(X, y)
        if count_rows(X) != len(y):
            raise InputError(
                f"The input has {len(X):,} rows and the labels have {len(y):,} items. Give one "
                "row for each of y.items, in that order."
            )
        return X

    def _choose_input(
        self, table: Any, y: Annotations, text: str | None, embed: str | None
    ) -> None:
        self._keeps_integers = False
        if self.backbone is None:
            return
        columns = columns_to_read(table, None) if is_frame(table) else []
        values = integer_rows(table[columns]) if columns else table
        if holds_integers(values) and takes_integers(
            self.backbone, Integers(values)[np.zeros(2, dtype=int)]
        ):
            self._keeps_integers = list(columns) or True

    def _integers(self, X: Any) -> Integers:
        table, columns = X if isinstance(X, Tensor) else as_table(X), self._keeps_integers
        if isinstance(table, pl.DataFrame):
            table = integer_rows(as_given(table, columns if isinstance(columns, list) else []))
        if not holds_integers(table):
            raise InputError(
                "The model was fitted on a frame or an array of integers, which its backbone reads "
                "as they are. Give one like it, with a row for each item and no gaps."
            )
        return Integers(table)

    def _fit_features(
        self, table: Any, text: str | None, embed: str | None, image: str | None
    ) -> Any:
        self._raw_shape, table = None, self._integers(table) if self._keeps_integers else table
        if not is_raw(table):
            return super()._fit_features(table, text, embed, image)
        if self.backbone is None or text is not None or embed is not None:
            raise InputError(
                "A Dataset, or an array with more than two axes, needs backbone=your_module to "
                "read it, and takes neither text nor embed. Otherwise give a table of features."
            )
        for name in ("_featurizer", "n_features_in_"):
            self.__dict__.pop(name, None)
        self._raw_shape = _row_shape(table)
        return table

    def _features(self, X: Any) -> Any:
        check_is_fitted(self)
        if self._keeps_integers and not isinstance(X, Dataset):
            X = self._integers(X)
        if self._raw_shape is None and not is_raw(X):
            return super()._features(X)
        if self._raw_shape is None:
            raise InputError("The model was fitted on a table. Give a table with its columns.")
        if not is_raw(X) or (count_rows(X) and _row_shape(X) != self._raw_shape):
            raise InputError(
                f"The model was fitted on inputs of shape {self._raw_shape}. From Python, give a "
                "Dataset or an array of such inputs."
            )
        return X

    def _get_settings(self) -> dict[str, Any]:
        return super()._get_settings() | {"backbone": None, "device": str(self.device)}

    def _get_state(self) -> dict[str, Any]:
        members = np.arange(self._network.members)
        return super()._get_state() | {"weights": network_weights(self._network, members)}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        self._load_network(state["weights"])


def _row_shape(features: Any) -> tuple[int, ...]:
    with torch.random.fork_rng([]):
        return tuple(read_rows(features, np.zeros(1, dtype=int), torch.device("cpu")).shape[1:])
