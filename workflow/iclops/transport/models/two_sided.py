from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from iclops.transport.model import TransportModel

if TYPE_CHECKING:
    from iclops.transport.models.two_sided_network import TwoSidedNetwork


class TwoSided(TransportModel):
    """A model that reads the source as well as the target from the prompt.

    One trained model therefore [maps any sample onto any other](two-sided.md).
    """

    launch_seconds: ClassVar[float] = 0.05

    layers: Annotated[int, Field(ge=1, le=16)] = 3
    """The number of layers. Each refines the map once."""
    width: Annotated[int, Field(ge=4, le=1024)] = 48
    """The number of features that the network keeps for each point, whatever the point's
    dimension."""

    def training_defaults(self, dim: int | None) -> dict[str, Any]:
        return {
            "tasks": 10**6,
            # Short prompts are listed often, since they cost little and have the most to teach.
            "prompt_length": {"mix": [4, 16, 32, 64, 64, 64, 128, 128, 256, 256, 512, 1024]},
            "steps": 8000,
            "batch": 8,
            "queries": 64,
            "rate": 3e-3,
            "optimiser": "muon",
        }

    def build(self, dim: int | None = None) -> "TwoSidedNetwork":
        """One network serves every dimension. It takes a `Prompt` in place of the two samples."""
        from iclops.transport.models.two_sided_network import TwoSidedNetwork

        return TwoSidedNetwork(self.layers, self.width)
