"""The settings of a training on explicit pairs, and the tasks that it is given."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from iclops.core.job import Job
from iclops.core.loading import shipped_file
from iclops.core.own_code import own_function
from iclops.core.paths import UserPath, path_field
from iclops.core.settings import Count, Mix, NonNegative, Positive, Settings, TaskCount, refuse
from iclops.core.weights import Arrays
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.tasks import Tasks
from iclops.training.settings import OptimiserName, SnapshotSteps, ValidationShare, check_snapshots

MOST_PAIRS = 256
_CALIBRATION_VALUES = 2**21


def starting_point(name: str) -> str:
    """What `train.init` names: a model's file as a `UserPath`, or else an earlier experiment."""
    if name == "forecast":
        return UserPath(shipped_file(name))
    if Path(name).name == name and not (name.endswith(".safetensors") or Path(name).is_file()):
        return name
    path = Path(name).expanduser()
    files = sorted(path.glob("models/*.safetensors")) if path.is_dir() else [path]
    if not (files and files[0].is_file()):
        raise ValueError(f"no such model: {name} (looked from {Path.cwd()})")
    if files[1:]:
        raise ValueError(f"{name} has {len(files)} models; name one, such as {files[0]}")
    return UserPath(files[0])


class OperatorTraining(Settings):
    """The `train` of an operators experiment."""

    tasks: TaskCount = 20000
    """The number N of training tasks. For `family: recorded`, at most this many are used. Each part
    of a mix has this many."""
    prompt_length: Mix = Mix(mix=(1, 2, 3, 4, 5, 5, 5))
    """The number n of pairs in a training prompt, or `{mix: [...]}` to train on several lengths. A
    length that is listed more often is drawn more often, but a sliding transformer trains on all
    from the least to the greatest at once."""
    queries: Annotated[int, Field(ge=1, le=64)] = 5
    """The number of queries that the model answers for each training prompt. If its window
    slides, this only sets how long a drawn trajectory is."""
    optimiser: OptimiserName = "muon"
    """The optimiser: `adam`, [`muon` or `sgd`](training.md)."""
    steps: Annotated[int, Field(ge=1, le=10**8)] = 14000
    """The number of training steps."""
    rate: Positive = 4e-3
    """The peak learning rate."""
    batch: Count = 8
    """The number of tasks in a step."""
    validation: ValidationShare = 0
    """The share of the tasks that is set aside to [choose the best
    weights](training.md)."""
    weight_decay: NonNegative = 0
    """Each step shrinks the weight matrices by this share of its learning rate, as AdamW does."""
    rollout: Annotated[int, Field(ge=1, le=32)] = 1
    """For trajectories: the loss is the mean over a rollout of this many steps, with gradients
    through all of them."""
    loss: Annotated[str, AfterValidator(own_function)] | None = None
    """[Your own loss](training.md#for-operators) as `file.py:function`, in place of the relative
    error."""
    init: Annotated[str, path_field(starting_point)] | None = None
    """The model to [continue or fine-tune](training.md#for-operators): the path of its file, the
    name of an earlier experiment, or `forecast` for the network that ships with iclops."""
    processes: Annotated[int, Field(ge=1, le=1024)] = 1
    """The number of [processes that share each batch](training.md#for-operators), each with a
    core or a GPU of its own. It must divide `batch`."""
    snapshots: SnapshotSteps = ()
    """The steps whose weights are [kept and scored](training.md) besides the last."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.batch % self.processes:
            refuse(("processes", f"it must divide the batch of {self.batch}"))
        check_snapshots(self.snapshots, self.steps, self.validation)
        return self

    @property
    def pairs(self) -> int:
        """The pairs that are drawn for each task. The spare ones let its prompts differ."""
        return self.prompt_length.longest + self.queries + self.rollout + 1

    def calibration_tasks(self, layout: Layout) -> int:
        """How many prompts a network's `calibrate` sees. Large functions need fewer."""
        values = self.prompt_length.longest * (prod(layout.input_shape) + prod(layout.output_shape))
        return min(128, max(self.batch, _CALIBRATION_VALUES // values))


class Part(NamedTuple):
    """The training tasks of one family. A mix has several."""

    tasks: Tasks
    layout: Layout
    symmetries: tuple[Symmetry, ...] = ()
    weight: float = 1


@dataclass(frozen=True)
class TrainingTasks:
    parts: list[Part]
    layout: Layout
    """The one that the network is built for."""
    settings: OperatorTraining
    seed: int
    job: Job
    sees_pairs: bool = True
    """Without them, the baseline `no_prompt` is trained, on the very same queries."""
    start: Arrays | None = None
    """The weights of `train.init`."""
