"""The settings of a transport model's training."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from iclops.core.settings import Count, Mix, Positive, Settings, TaskCount, refuse
from iclops.training.settings import OptimiserName, SnapshotSteps, ValidationShare, check_snapshots

MAX_TRANSPORT_PROMPT = 20_000


def derived_penalty(dim: int) -> float:
    """λ must scale with the cost. In the tasks' own standard units that is of the order of dim."""
    return 200 * dim


class TransportTraining(Settings):
    """The `train` of a transport experiment."""

    tasks: TaskCount = 5000
    """The number N of training tasks. Leave it out for a data set, which has one task for each
    class."""
    prompt_length: Mix = Mix(mix=(32, 64, 128))
    """The number n of source samples, and of target samples, in a training prompt. Give
    `{mix: [...]}` to train on several lengths."""
    steps: Annotated[int, Field(ge=1, le=10**8)] = 1500
    """The number of training steps."""
    epochs: Count | None = None
    """The number of passes over the training tasks. It takes the place of `steps`."""
    batch: Count = 6
    """The number of tasks in a step. For prompts longer than 64, `two_sided` reduces it in
    proportion."""
    queries: Annotated[int, Field(ge=2, le=MAX_TRANSPORT_PROMPT)] = 128
    """The number of source points that are moved for each task in a step. The `mmd` loss compares
    them with as many target samples."""
    rate: Positive = 2e-3
    """The peak learning rate."""
    optimiser: OptimiserName = "adam"
    """The optimiser: `adam`, [`muon` or `sgd`](training.md)."""
    validation: ValidationShare = 0
    """The share of the tasks, or of each class's samples, that is set aside to [choose the best
    weights](training.md)."""
    loss: Literal["mmd", "quadratic", "map_error"] = "mmd"
    """`mmd` compares the moved points with the target by [MMD²](metrics.md#transport).
    `quadratic`, for `linear_attention` only, uses the kernel ⟨x, y⟩² in that comparison.
    `map_error`, for `two_sided` only, is the distance from the optimal map, and is that model's
    default if the map is known."""
    penalty: Positive | None = None
    """The weight λ in the loss, transport cost / λ + MMD². A larger λ favours matching the target
    over moving points little. The default is 200 times the dimension of the samples."""
    snapshots: SnapshotSteps = ()
    """The steps whose weights are [kept and scored](training.md) besides the last."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.prompt_length.longest > MAX_TRANSPORT_PROMPT:
            refuse(("prompt_length", f"at most {MAX_TRANSPORT_PROMPT} for transport"))
        if self.snapshots and self.epochs:
            refuse(("snapshots", "they count steps, so give `steps` in place of `epochs`"))
        check_snapshots(self.snapshots, self.steps, self.validation)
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
