"""A systems model's file, as scoring and `iclops.load` both read it."""

from iclops.core.stored import StoredModel
from iclops.core.weights import section
from iclops.systems.covariance import Whitening
from iclops.systems.model import Solver, SystemArchitecture


class StoredSolver(StoredModel):
    @property
    def dim(self) -> int:
        return self.whitening.dim

    @property
    def whitening(self) -> Whitening:
        return Whitening(**section("frame", self._arrays), noise=self.description["label_noise"])

    def predictor(self, stage: str = "weights") -> Solver:
        """The trained model, or with `start` the same before training."""
        model = SystemArchitecture.stored(self.description["model"])
        return model.solver(section(stage, self._arrays), self.whitening, self.description["seed"])
