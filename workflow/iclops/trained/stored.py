"""What all kinds of trained model share: their file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from iclops.common.weights import Arrays, load_weights

STAGES = {"transformer": "weights", "untrained": "start"}
"""For the trained model and its untrained self: the section of the file with their weights."""


@dataclass(frozen=True)
class StoredModel:
    """The base of the one model class in each of `systems.py`, `transport.py` and their like."""

    path: Path
    description: dict[str, Any] = field(repr=False)
    _arrays: Arrays = field(repr=False)

    @classmethod
    def open(cls, path: Path) -> Self:
        arrays, description = load_weights(path)
        return cls(path, description, arrays)
