"""What a step is given."""

from dataclasses import dataclass
from pathlib import Path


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

    def numbered(self, prefix: str) -> list[Path]:
        """The inputs called `prefix 0`, `prefix 1` and so on."""
        count = sum(name.startswith(f"{prefix} ") for name in self.inputs)
        return [self.inputs[f"{prefix} {index}"] for index in range(count)]
