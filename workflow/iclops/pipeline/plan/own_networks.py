"""The size of a user's network, which only building it can tell."""

from typing import Any

from iclops.core.own_code import is_own


def own_weights(model: Any, size: Any) -> int | None:
    """The number of its weights when it is built for this dimension or layout, or None
    for a built-in model.

    The user's file has imported torch already, and on the device `meta` weights take no memory.
    """
    if not is_own(model.architecture):
        return None
    import torch

    try:
        with torch.device("meta"):
            return sum(weight.numel() for weight in model.build(size).parameters())
    except Exception:  # it needs real numbers, or has a fault that its job will report
        return 0
