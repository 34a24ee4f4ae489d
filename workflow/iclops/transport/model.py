"""What a transport model provides, and the settings of its training."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from iclops.common.components import Component
from iclops.common.settings import Count, Mix, Positive, Settings, TaskCount, refuse
from iclops.training.settings import LAUNCH_SECONDS, OptimiserName, ValidationShare

if TYPE_CHECKING:
    from torch import nn

MAX_TRANSPORT_PROMPT = 20_000
PENALTY_PER_COST = 200


def derived_penalty(dim: int) -> float:
    """λ must scale with the cost. In the tasks' own standard units that is of the order of dim."""
    return PENALTY_PER_COST * dim


class TransportModel(Component):
    """The `model` of a transport experiment."""

    package: ClassVar[str] = "iclops.transport.models"
    tag: ClassVar[str] = "architecture"

    standardised: ClassVar[bool] = True
    """Whether the network sees points centred and scaled by the training tasks."""
    is_equivariant: ClassVar[bool] = False
    """Whether shifting and scaling the target does just that to the answer."""
    gains_from_gpu: ClassVar[bool] = True
    launch_seconds: ClassVar[float] = LAUNCH_SECONDS
    """The time that Python takes to launch the kernels of one training step on a GPU."""

    architecture: str
    """A built-in model, or `file.py:Class`."""

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str:
        return "cross_attention"

    @abstractmethod
    def build(self, dim: int) -> "nn.Module":
        """A network (source, target, query) → moved query, each (tasks, points, dim)."""

    def training_defaults(self, dim: int | None) -> dict[str, Any]:
        """The `train` settings that suit this model. `dim` is None for a data set."""
        if dim is None:
            return {"prompt_length": {"mix": [16, 32, 64]}, "batch": 8, "steps": 3000}
        # Each further dimension is more to read from the prompt.
        return {"steps": 1500 if dim <= 2 else min(6000, 500 * dim + 500)}

    def hidden_width(self, dim: int) -> int:
        """The floats that one token occupies in a layer, for the estimate of memory and time."""
        return 64

    def step_flops(self, dim: int, train: "TransportTraining") -> float:
        """The arithmetic of a training step at the longest prompt, by default a transformer's."""
        width, tokens = self.hidden_width(dim), 2 * train.prompt_length.longest + train.queries
        attention = 12 * tokens**2 * width if self.standardised else 0
        return train.batch * (50 * tokens * width**2 + attention)


AnyTransportModel = Annotated[
    SerializeAsAny[TransportModel], BeforeValidator(TransportModel.resolve)
]


class TransportTraining(Settings):
    """The `train` of a transport experiment."""

    tasks: TaskCount = 5000
    """Number of training tasks. A data set has one for each class instead."""
    prompt_length: Mix = Mix(mix=(32, 64, 128))
    """Source and target samples in a prompt: a number or `{mix: [...]}`."""
    steps: Annotated[int, Field(ge=1, le=10**8)] = 1500
    """Training steps."""
    epochs: Count | None = None
    """Passes over the tasks. Replaces `steps`."""
    batch: Count = 6
    """Tasks in a step. `two_sided` takes fewer, in proportion, for prompts longer than 64."""
    queries: Annotated[int, Field(ge=2, le=MAX_TRANSPORT_PROMPT)] = 128
    """Points moved, and compared with as many target samples, for each task of a step."""
    rate: Positive = 2e-3
    """Peak learning rate."""
    optimiser: OptimiserName = "adam"
    """`adam` or [`muon`](training.md#optimisers)."""
    validation: ValidationShare = 0
    """The share of the tasks, or of each class's samples, that is set aside to [choose the best
    weights](training.md#validation)."""
    loss: Literal["mmd", "quadratic", "map_error"] = "mmd"
    """Five Gaussian kernels, or the kernel ⟨x, y⟩² of the paper's section 2.3. `two_sided` takes
    `map_error`, the distance from the optimal map, wherever that map is known."""
    penalty: Positive | None = None
    """λ in cost / λ + MMD². Derived from the tasks when left out."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.prompt_length.longest > MAX_TRANSPORT_PROMPT:
            refuse(("prompt_length", f"at most {MAX_TRANSPORT_PROMPT} for transport"))
        return self

    def step_count(self, tasks: int) -> int:
        return -(-self.epochs * tasks // self.batch) if self.epochs else self.steps

    def references(self, prompt_length: int) -> int:
        """The target samples that the loss compares with, apart from the prompt."""
        return prompt_length if self.loss == "quadratic" else self.queries

    @property
    def pool_size(self) -> int:
        """The samples kept of each synthetic training task."""
        longest = self.prompt_length.longest
        return max(256, longest + self.references(longest))
