from typing import TYPE_CHECKING, Any

from iclops.systems.network_model import SystemModel

if TYPE_CHECKING:
    from torch import nn


class FullLayer(SystemModel):
    """The linear attention layer of the linear-systems paper's equation 2.

    Unlike `one_layer`, it learns its two 2d × 2d weight matrices with no block fixed at zero.
    """

    sentence = (
        "One linear attention layer on the tokens (x, y), with all entries of its 2d × 2d "
        "matrices P and Q learned. Of their d × d blocks, the usual layer keeps P₂₂ and Q₁₁"
    )

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"optimiser": "adam", "steps": 2000, "rate": 1e-2}

    def build(self, dim: int) -> "nn.Module":
        from iclops.systems.models.full_layer_network import FullLayerNetwork

        return FullLayerNetwork(dim)
