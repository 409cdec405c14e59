"""Networks to and from plain values, as model files hold them.

A design is a dict: the arguments of ``Network``, with ``n_annotators``, ``head`` (a name in
``_HEADS``), ``head_settings``, ``has_backbone`` and ``penalty`` (one for all, or a list by member).
Its keys, and the names of the weights, are part of the file format.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._learn.neural.backbone import copy_backbone
from crowdfit._learn.neural.confusion import ConfusionMatrices, ConfusionNetwork, CrowdMaps
from crowdfit._learn.neural.layers import Dense
from crowdfit._learn.neural.network import AnnotatorHead, Network
from crowdfit._learn.neural.number_heads import NoiseHead, NumberMaps
from crowdfit._learn.neural.reliability import ReliabilityHead

Design = dict[str, Any]

_HEADS: dict[str, Callable[..., AnnotatorHead]] = {
    "reliability": ReliabilityHead,
    "crowd maps": CrowdMaps,
    "confusion matrices": ConfusionMatrices,
    "confusion network": ConfusionNetwork,
    "noise": NoiseHead,
    "number maps": NumberMaps,
}
_BACKBONES = "backbones."


def plain_layers(n_inputs: int, widths: list[int], activation: str, dropout: list[float]) -> Design:
    """The part of a design for layers of dense, normalisation, activation and ordinary dropout."""
    layers = [
        {
            "n_inputs": inputs,
            "width": width,
            "activation": activation,
            "normalize_first": True,
            "dropout": rate,
            "alpha": False,
        }
        for inputs, width, rate in zip([n_inputs, *widths], widths, dropout, strict=False)
    ]
    return {"input_dropout": 0.0, "layers": layers, "passes": 0, "penalty": 0.0}


def build_network(design: Design, backbones: Sequence[nn.Module]) -> Network:
    """A network whose own weights are yet to be set."""
    members, layers = design["members"], design["layers"]
    width = layers[-1]["width"] if layers else design["n_inputs"]
    head = _HEADS[design["head"]](
        members, width, design["n_classes"], design["n_annotators"], **design["head_settings"]
    )
    shape = ("members", "n_inputs", "n_classes", "input_dropout", "layers", "passes")
    return Network(head, backbones, **{key: design[key] for key in shape})


def penalties(design: Design, network: Network) -> dict[nn.Parameter, Tensor]:
    """The l1 + l2 strength of each dense weight matrix, by member."""
    strength = torch.tensor(design["penalty"], device=network.device).view(-1, 1, 1)
    dense = [part for part in network.modules() if isinstance(part, Dense)]
    return {part.weight: strength for part in dense} if strength.any() else {}


def network_weights(network: Network, members: Array) -> dict[str, Array]:
    """The weights and statistics of the chosen members."""
    weights = {
        name: _to_array(values)[members]
        for name, values in network.state_dict().items()
        if not name.startswith(_BACKBONES)
    }
    for position, member in enumerate(members.tolist() if network.backbones else []):
        state = network.backbones[member].state_dict(prefix=f"{_BACKBONES}{position}.")
        weights |= {name: _to_array(values) for name, values in state.items()}
    return weights


def load_network(
    design: Design, weights: dict[str, Array], backbone: Any, device: torch.device
) -> Network:
    """The network ready to predict.

    Its own layers run in double precision, where rounding cannot tell one batch from another.
    """
    state = {name: torch.from_numpy(np.array(values)) for name, values in weights.items()}
    network = build_network(design, [])
    network.load_state_dict({k: v for k, v in state.items() if not k.startswith(_BACKBONES)})
    network.to(torch.float32 if device.type == "mps" else torch.float64)
    if design["has_backbone"]:
        if backbone is None:
            raise InputError(
                "This model was trained on your own backbone, and the file holds only its "
                "weights. In Python, call crowdfit.load(path, backbone=module) with a module of "
                "the same architecture."
            )
        for member, copy in enumerate(copy_backbone(backbone, design["members"])):
            prefix = f"{_BACKBONES}{member}."
            own = {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}
            network.backbones.append(_load_backbone(copy, own))
    return network.to(device).eval()


def _load_backbone(backbone: nn.Module, saved: dict[str, Tensor]) -> nn.Module:
    expected = backbone.state_dict()
    misfits = sorted(saved.keys() ^ expected.keys()) or [
        name
        for name, values in expected.items()
        if not nn.parameter.is_lazy(values) and values.shape != saved[name].shape
    ]
    if misfits:
        raise InputError(
            f"The backbone does not fit the saved weights: they differ in {show_some(misfits)}. "
            "Give a module of the architecture that the model was trained with."
        )
    backbone.load_state_dict(saved)
    return backbone


def _to_array(values: Tensor) -> Array:
    return (values.float() if values.is_floating_point() else values).cpu().numpy()
