"""The settings of a training on explicit pairs, and the tasks that it is given."""

from dataclasses import dataclass
from math import prod
from typing import Annotated

from pydantic import Field

from iclops.core.job import Job
from iclops.core.settings import Count, Mix, Positive, Settings, TaskCount
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.tasks import Tasks
from iclops.training.settings import OptimiserName, ValidationShare

MOST_PAIRS = 256
_CALIBRATION_VALUES = 2**21


class OperatorTraining(Settings):
    """The `train` of an operators experiment."""

    tasks: TaskCount = 20000
    """The number N of training tasks. For `family: recorded`, at most this many are used."""
    prompt_length: Mix = Mix(mix=(1, 2, 3, 4, 5, 5, 5))
    """The number n of pairs in a training prompt, or `{mix: [...]}` to train on several lengths. A
    length that is listed more often is drawn more often."""
    queries: Annotated[int, Field(ge=1, le=64)] = 5
    """The number of queries that the model answers for each training prompt."""
    optimiser: OptimiserName = "muon"
    """The optimiser: `adam` or [`muon`](training.md#optimisers)."""
    steps: Annotated[int, Field(ge=1, le=10**8)] = 14000
    """The number of training steps."""
    rate: Positive = 4e-3
    """The peak learning rate."""
    batch: Count = 8
    """The number of tasks in a step."""
    validation: ValidationShare = 0
    """The share of the tasks that is set aside to [choose the best
    weights](training.md#validation)."""

    @property
    def pairs(self) -> int:
        """The pairs that are drawn for each task. The spare ones let its prompts differ."""
        return self.prompt_length.longest + self.queries + 2

    def calibration_tasks(self, layout: Layout) -> int:
        """How many prompts a network's `calibrate` sees. Large functions need fewer."""
        values = self.prompt_length.longest * (prod(layout.input_shape) + prod(layout.output_shape))
        return min(128, max(self.batch, _CALIBRATION_VALUES // values))


@dataclass(frozen=True)
class TrainingTasks:
    tasks: Tasks
    layout: Layout
    symmetries: tuple[Symmetry, ...]
    settings: OperatorTraining
    seed: int
    job: Job
    sees_pairs: bool
    """Without them, the baseline `no_prompt` is trained, on the very same queries."""
