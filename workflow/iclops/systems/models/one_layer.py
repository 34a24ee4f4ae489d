from typing import Annotated, Any, Literal

from pydantic import Field

from iclops.core.resources import Resources
from iclops.core.scores import Fit
from iclops.core.weights import Arrays
from iclops.systems.covariance import Whitening
from iclops.systems.model import Solver, SystemArchitecture, SystemTraining, TrainingTasks
from iclops.systems.one_layer.fitting import fit_one_layer
from iclops.systems.one_layer.layer import OneLayer


class PaperLayer(SystemArchitecture):
    """The model of the linear-systems paper: one linear attention layer.

    It answers a query x with P · mean(y xᵀ) · Q x, where the mean is over the prompt's pairs and
    the matrices P and Q are learned.
    """

    sentence = (
        "One linear attention layer, ŷ = P · mean(y xᵀ) · Q x, where the mean is over the prompt,"
        " and the matrices P and Q are learned"
    )

    full_batch = True
    refused_keys = "batch", "validation"
    optimisers = "lbfgs", "adam", "sgd"

    layers: Annotated[int, Field(ge=1, le=1)] = 1
    """The number of layers. If you give more than 1 and no `architecture`, the model is `deep`."""
    normalize: Literal[False] = False
    """If you give `true` and no `architecture`, the model is `deep`, which has this setting."""

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"steps": 200} if str(given.get("optimiser")).lower() in ("adam", "sgd") else {}

    def resources(self, size: int, train: SystemTraining) -> Resources:
        held, by_torch = (12 * train.tasks + 24 * 1024) * size**2, train.optimiser != "lbfgs"
        passes = train.steps if by_torch else min(train.steps, 200)
        return Resources(held, by_torch, seconds=passes * (5e-4 + 5e-10 * train.tasks * size**2))

    def fit(self, training: TrainingTasks) -> Fit:
        operators = training.operators()
        return fit_one_layer(operators, training.whitening, training.settings, training.seed)

    def solver(self, weights: Arrays, whitening: Whitening, seed: int) -> Solver:
        return OneLayer(**weights)
