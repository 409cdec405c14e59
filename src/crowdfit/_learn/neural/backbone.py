"""A user's own module: copied, measured, kept away from the global seed, and checked on loading."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from crowdfit._core.errors import InputError


def copy_backbone(backbone: Any, count: int) -> list[nn.Module]:
    """Copies to train or to load into, so that the user's own module never changes."""
    if not isinstance(backbone, nn.Module):
        raise InputError(
            f"backbone must be an instance of torch.nn.Module, or None; got {backbone!r}. "
            "It can be given only from Python."
        )
    return [deepcopy(backbone).float() for _ in range(count)]


@torch.no_grad()
def output_width(backbone: nn.Module, inputs: Tensor) -> int:
    """How many numbers the backbone gives for each row. This also builds any lazy layers."""
    try:
        outputs = backbone.to(inputs.device).eval()(inputs)
    except (RuntimeError, ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"The backbone failed on a batch of shape {tuple(inputs.shape)} ({error}). "
            "Make its first layer fit the input."
        ) from error
    if not isinstance(outputs, Tensor) or outputs.shape[:1] != inputs.shape[:1]:
        raise InputError(
            "The backbone must return one tensor with a row for each input. Wrap it in a module "
            "that picks the features out of its result."
        )
    return outputs[0].numel()


def takes_integers(backbone: Any, example: Tensor) -> bool:
    """Whether the backbone can read integers. A linear or convolutional first layer cannot."""
    with torch.random.fork_rng([]):
        (copy,) = copy_backbone(backbone, 1)
        # With an embedding, a failure has another cause, which the user should hear of.
        if any(isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in copy.modules()):
            return True
        try:
            output_width(copy, example)
        except InputError:
            return False
    return True


@contextmanager
def private_seed(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for the user's dropout and augmentation, and put its state back afterwards."""
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type if devices else "cuda"):
        torch.default_generator.manual_seed(seed)
        if devices:
            state = torch.Generator(device).manual_seed(seed).get_state()
            torch.get_device_module(device).set_rng_state(state, device)
        yield


def require_device(name: Any) -> torch.device:
    """The device called ``name``, which this machine must have."""
    device = find_device(name)
    if device is None:
        raise InputError(
            f"This machine has no device {name!r}. Use 'cpu', or 'auto' to take a GPU where there "
            "is one."
        )
    return device


def find_device(name: Any) -> torch.device | None:
    """The device called ``name``, or None if this machine lacks it. "auto" prefers a GPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError):
        return None
    return device
