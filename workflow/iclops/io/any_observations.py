"""Open a user's rows, in whichever form they come."""

from pathlib import Path
from typing import Any

from iclops.core.errors import IclopsError
from iclops.io.fcs import Events
from iclops.io.h5ad import Annotated, Slot, read_h5ad
from iclops.io.observations import Observations, TableFile, in_memory


def observations(name: str, given: Any, slot: Slot, width: int | None = None) -> Observations:
    """A file's path, an AnnData, or anything like an array. `name` is the argument's."""
    if isinstance(given, Observations):
        return given
    given = Path(given) if isinstance(given, str) else given
    suffix = given.suffix.lower() if isinstance(given, Path) else None
    if suffix == ".h5ad":
        return read_h5ad(given, slot)
    if hasattr(given, "obsm"):
        return Annotated(name, given.to_memory() if given.isbacked else given, slot)
    if slot != Slot():
        raise IclopsError(
            f"{given if suffix else name} is no AnnData, so it has no layer or embedding"
        )
    if suffix == ".fcs":
        return Events(given)
    return TableFile(given, width) if isinstance(given, Path) else in_memory(name, given, width)
