"""The base class of the systems models that are torch networks and read a prompt's moments."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Any

from iclops.core.resources import Resources, network
from iclops.core.scores import Fit
from iclops.core.weights import Arrays
from iclops.systems.covariance import Whitening
from iclops.systems.model import Solver, SystemArchitecture, SystemTraining, TrainingTasks

if TYPE_CHECKING:
    from torch import nn

_GPU_SIZE = 128  # smaller matrices gain nothing from a GPU


class SystemModel(SystemArchitecture):
    """A torch network, trained on the logarithm of its mean squared error."""

    refused_keys = "start", "start_scale"
    optimisers = "adam", "muon", "sgd"

    @abstractmethod
    def build(self, dim: int) -> "nn.Module":
        """A network (moments, query) → prediction, the last two of shape (tasks, queries, dim).

        `moments` has `xx`, `yx` and `yy`, each (tasks, dim, dim), and the prompt's `length`.
        Coordinates are those in which the training covariates are standard and the norm Euclidean.
        For maps that are not square, add a parameter `outputs`, which is the size of y.
        """

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"optimiser": "adam", "steps": 600, "rate": 3e-2}

    def resources(self, size: int, train: SystemTraining) -> Resources:
        found = network(200 * train.batch * size**2, train.steps, large=False)
        found = found if size >= _GPU_SIZE else found._replace(gpu="cannot")
        return found.plus(28 * train.tasks * size**2)

    def fit(self, training: TrainingTasks) -> Fit:
        from iclops.systems.network_training import train_network
        from iclops.training.session import session

        tasks = training.operators(), training.whitening, training.seed
        return train_network(self, training.settings, *tasks, session(training.job))

    def solver(self, weights: Arrays, whitening: Whitening, seed: int) -> Solver:
        from iclops.systems.network_training import NetworkSolver

        return NetworkSolver.restore(self, weights, whitening)
