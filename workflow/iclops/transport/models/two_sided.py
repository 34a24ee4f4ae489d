from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from iclops.core.resources import Resources, network
from iclops.core.scores import Fit
from iclops.core.weights import prefixed
from iclops.transport.model import TransportModel
from iclops.transport.settings import TransportTraining
from iclops.transport.training_tasks import TrainingTasks

if TYPE_CHECKING:
    from iclops.transport.models.two_sided_network import TwoSidedNetwork


class TwoSided(TransportModel):
    """A model that reads the source as well as the target from the prompt.

    One trained model therefore [maps any sample onto any other](two-sided.md). It also holds an
    aligner, which [removes batch effects](align.md).
    """

    sentence = (
        "It starts from the map between two Gaussians, and refines that in {layers} layers. Each "
        "matches the two samples by Sinkhorn steps, and corrects each point by a sum of vectors "
        "whose weights a network of width {width} reads from their lengths and angles. Untrained, "
        "it is those steps alone"
    )
    _solver_label = "Sinkhorn steps alone"

    reads_source: ClassVar[bool] = True

    layers: Annotated[int, Field(ge=1, le=16)] = 3
    """The number of layers. Each refines the map once."""
    width: Annotated[int, Field(ge=4, le=1024)] = 48
    """The number of features that the network keeps for each point, whatever the point's
    dimension."""
    align_steps: Annotated[int, Field(ge=0, le=10**8)] | None = None
    """The number of steps in which [the aligner](align.md#method-and-limits) trains, on random
    batches of its own. By default it is a quarter of `train.steps`. With 0, there is none."""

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
        steps = train.step_count(train.tasks) + 2 * self._align_steps(train)
        return network(max(self.layers * layer / 2, 1e8), steps, large=False)

    def _align_steps(self, train: TransportTraining) -> int:
        usual = -(-train.step_count(train.tasks) // 4)
        return usual if self.align_steps is None else self.align_steps

    def fit(self, training: TrainingTasks) -> Fit:
        from iclops.training.session import session
        from iclops.transport.align.training import train_aligner
        from iclops.transport.pairs.training import train

        pairs = training.tasks(training.family.scored_on)
        fit = train(self, training.settings, pairs, training.seed, session(training.job))
        if not (steps := self._align_steps(training.settings)):
            return fit
        aligner = train_aligner(steps, training.seed, session(training.job, "aligner"))
        arrays = prefixed("weights", aligner.weights) | prefixed("start", aligner.start)
        return replace(fit, arrays=fit.arrays | prefixed("aligner", arrays))

    def build(self, dim: int | None = None) -> "TwoSidedNetwork":
        """One network serves every dimension. It takes a `Prompt` in place of the two samples."""
        from iclops.transport.models.two_sided_network import TwoSidedNetwork

        return TwoSidedNetwork(self.layers, self.width)
