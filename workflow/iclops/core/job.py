"""What a step is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Team(NamedTuple):
    """One of the processes that train a network together."""

    rank: int
    """The process of rank 0 is the job's own, and the only one whose files count."""
    size: int
    meeting: str
    """A file by which they find each other."""
    backend: str


@dataclass(frozen=True)
class Job:
    inputs: dict[str, Path]
    """The folders of the steps that it depends on."""
    out: Path
    scratch: Path
    """This folder outlives a killed job, and holds the state to resume from."""
    device: str
    checkpoint_seconds: float
    cuda_graphs: bool = False
    deterministic: bool = True
    contents: dict[str, str] = field(default_factory=dict)
    """A digest of each input's files."""
    reuse: Callable[[str], bool] = lambda name: False
    """Copies the file of this name to `out`, if another step of the same rule has stored it."""
    board: Path | None = None
    """The folder for TensorBoard's events, if the study wants them."""
    team: Team | None = None

    def numbered(self, prefix: str) -> list[Path]:
        """The inputs called `prefix 0`, `prefix 1` and so on."""
        count = sum(name.rpartition(" ")[0] == prefix for name in self.inputs)
        return [self.inputs[f"{prefix} {index}"] for index in range(count)]

    def inputs_of(self, model: int) -> dict[str, Path]:
        """In an evaluation: the inputs that belong to one model, such as `model` and `tasks`."""
        named = ((name.partition(" of "), folder) for name, folder in self.inputs.items())
        return {role: folder for (role, _, owner), folder in named if owner == str(model)}
