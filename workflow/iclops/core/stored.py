"""What all kinds of trained model share: their file, and the form of their answers.

Each kind's `trained/` has its subclass of `StoredModel`, whose methods are what users call.
Functions beside it do the work, and give a whole `Answer`. The commands call those, since they
also write the names of its columns and print its error.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.weights import Arrays, load_weights, prefixed, section, snapshot_stage


@dataclass(frozen=True)
class StoredModel:
    """What every trained model has."""

    commands: ClassVar[str]
    """The module whose functions `solve`, `rollout` or `transport` are its commands."""
    path: Path
    description: dict[str, Any] = field(repr=False)
    _arrays: Arrays = field(repr=False)
    tables: tuple[Path, ...] = field(default=(), repr=False)
    """The files of its study that were read with it."""
    device: str = "cpu"

    @classmethod
    def open(cls, path: Path) -> Self:
        arrays, description = load_weights(path)
        return cls(path, description, arrays)

    def on(self, device: str) -> Self:
        """The same model, with its network on another of torch's devices."""
        if device != "cpu":
            raise IclopsError(f"{self.path} runs on the CPU only")
        return self

    def at_step(self, step: int) -> Self:
        """The same model, with the weights that it had after one of its `train.snapshots`, or 0."""
        train = self.description["train"]
        kept = [*train["snapshots"], train["steps"]] if train.get("snapshots") else []
        if step not in (steps := sorted({0, *kept})):
            raise IclopsError(
                f"{self.path} has no snapshot of step {step}; it has {', '.join(map(str, steps))}"
            )
        stage = snapshot_stage(step) if step else "start"  # the last step has no section of its own
        return replace(
            self, _arrays=self._arrays | prefixed("weights", section(stage, self._arrays))
        )

    def losses(self) -> Any:
        """A DataFrame of the `training` loss at each `step`, and of any `validation` loss."""
        import pandas as pd

        history = self._arrays["history"]
        steps, values = self._arrays.get("validation", np.empty((0, 2))).T
        found = pd.DataFrame({"step": np.arange(len(history)) + 1, "training": history})
        return found.assign(validation=found.step.map(dict(zip(steps, values, strict=True))))


class Answer(NamedTuple):
    values: np.ndarray
    names: list[str] | None = None
    """The names of its columns, if the user's tables had any."""
    estimated_error: float | None = None
    """Its relative error as far as the prompt can tell, if the model estimates that."""
    is_nodal: bool = False
    """Whether its rows are functions at the nodes of the model's mesh."""
