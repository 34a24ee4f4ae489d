"""A method learns from training tasks, and then answers prompts. Models and baselines are such."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Protocol

from iclops.core.components import Component
from iclops.core.scores import Fit


class Method(ABC):
    @abstractmethod
    def fit(self, training: Any) -> Any:
        """Learn from the kind's training tasks. Nothing of a test is among them."""


class Model(Component, Method):
    """The `model` of an experiment. Its fit is a step of its own, whose weights are stored."""

    tag: ClassVar[str] = "architecture"
    full_batch: ClassVar[bool] = False
    """Whether every step sees all training tasks, so that its loss is exact."""
    _solver_label = ""
    """If it is a classical solver before training: the label of that solver."""

    @abstractmethod
    def fit(self, training: Any) -> Fit:
        """The weights before and after training."""


class Builder(Protocol):
    """A model that is a torch network, as the code that trains it sees it."""

    def build(self, size: Any, /) -> Any:
        """The network for this dimension or layout."""
