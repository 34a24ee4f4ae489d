from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from iclops.transport.model import TransportModel

if TYPE_CHECKING:
    from torch import nn


class Equivariant(TransportModel):
    """A model whose attention layers are Sinkhorn iterations on the whitened prompt.

    It also works on [distributions unlike those of training](transport.md#which-model).
    """

    sentence = (
        "{layers} Sinkhorn steps, written as attention layers on the whitened prompt. It learns "
        "their temperatures, a blend with the identity and a shrinkage of the covariance. "
        "Untrained, it is those steps alone"
    )
    _solver_label = "Sinkhorn steps alone"

    is_equivariant: ClassVar[bool] = True

    layers: Annotated[int, Field(ge=1, le=64)] = 6
    """The number of layers. Each is one Sinkhorn iteration."""

    def training_defaults(self, dim: int | None) -> dict[str, Any]:
        classes = dim is None
        return {
            "prompt_length": {"mix": [64, 256] if classes else [16, 64, 256]},
            # Real classes need the sharp maps that a heavier cost would smooth away.
            **({"penalty": 1e5} if classes else {"tasks": 1000}),
            "steps": 500,
            "batch": 4,
            "queries": 256,
            "rate": 3e-2,
        }

    def hidden_width(self, dim: int) -> int:
        return 64 * self.layers

    def build(self, dim: int) -> "nn.Module":
        from iclops.transport.models.equivariant_network import EquivariantNetwork

        return EquivariantNetwork(dim, self.layers)
