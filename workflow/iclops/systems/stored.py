"""A systems model's file, as scoring and `iclops.load` both read it."""

import numpy as np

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
        frame = section("frame", self._arrays)
        return Whitening(frame["root"], frame["weight"], self.description["label_noise"])

    @property
    def has_bounds(self) -> bool:
        return self.description["model"]["architecture"] == "learned_prior"

    @property
    def is_calibrating(self) -> bool:
        """Whether it is a learned prior that infers a PDE's coefficients."""
        return "equation" in self.description

    @property
    def usual_loads(self) -> np.ndarray:
        """A few like those of its training, if it is calibrating."""
        return self._arrays["weights.usual_loads"]

    def predictor(self, stage: str = "weights") -> Solver:
        """The trained model, or with `start` the same before training."""
        model = SystemArchitecture.stored(self.description["model"])
        return model.solver(section(stage, self._arrays), self.whitening, self.description["seed"])
