"""What all kinds of trained model share: their file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from iclops.common.weights import Arrays, load_weights


@dataclass(frozen=True)
class StoredModel:
    path: Path
    description: dict[str, Any] = field(repr=False)
    _arrays: Arrays = field(repr=False)

    @classmethod
    def open(cls, path: Path) -> Self:
        arrays, description = load_weights(path)
        return cls(path, description, arrays)
