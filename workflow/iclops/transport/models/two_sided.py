from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from iclops.core.resources import Resources, network
from iclops.core.scores import Fit
from iclops.transport.model import TransportModel
from iclops.transport.settings import TransportTraining
from iclops.transport.training_tasks import TrainingTasks

if TYPE_CHECKING:
    from iclops.transport.models.two_sided_network import TwoSidedNetwork


class TwoSided(TransportModel):
    """A model that reads the source as well as the target from the prompt.

    One trained model therefore [maps any sample onto any other](two-sided.md).
    """

    sentence = (
        "It starts from the map between two Gaussians, and refines that in {layers} layers. Each "
        "matches the two samples by Sinkhorn steps, and corrects each point by a sum of vectors "
        "whose weights a network of width {width} reads from their lengths and angles"
    )

    reads_source: ClassVar[bool] = True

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

    def resources(self, dim: int, train: TransportTraining) -> Resources:
        """Measured at the default settings: the vectors of each point, and the pairs of points."""
        length = train.prompt_length.longest
        layer = 3000 * train.batch * 64 * dim + 40 * length**2 + 400 * length * dim
        return network(self.layers * layer / 2, train.step_count(train.tasks), large=False)

    def fit(self, training: TrainingTasks) -> Fit:
        from iclops.training.session import session
        from iclops.transport.pairs.training import train

        pairs = training.tasks(training.family.scored_on)
        return train(self, training.settings, pairs, training.seed, session(training.job))

    def build(self, dim: int | None = None) -> "TwoSidedNetwork":
        """One network serves every dimension. It takes a `Prompt` in place of the two samples."""
        from iclops.transport.models.two_sided_network import TwoSidedNetwork

        return TwoSidedNetwork(self.layers, self.width)
