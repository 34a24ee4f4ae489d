"""Which of a file's arrays are the frames, or the inputs and the outputs.

A name such as `*/data` stands for an array in each group of an HDF5 file.
"""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from math import prod
from pathlib import Path

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.notes import listed, log
from iclops.io.array_files import Arrays
from iclops.io.coordinates import is_times
from iclops.io.hdf5 import WELL_FIELDS

Names = Sequence[Sequence[str]]
"""For each field, the names of its arrays."""

_FLUID_FIELDS = {"density", "pressure", "Vx", "Vy"}  # PDEBench's, which are one state together


def matching(file: Path, arrays: Arrays, name: str) -> list[str]:
    wanted = name.removeprefix("/")
    found = [wanted] if wanted in arrays else sorted(n for n in arrays if fnmatchcase(n, wanted))
    if not found:
        raise IclopsError(f"{file} has no array '{name}'; {suggestion(name, _patterns(arrays))}")
    return found


def _patterns(arrays: Arrays) -> Arrays:
    """The names, with a star for the number of a group."""
    return {re.sub(r"^[^/]*\d/", "*/", name): array for name, array in arrays.items()}


def likely_names(file: Path, arrays: Arrays) -> Names:
    found = {
        name: array
        for name, array in _patterns(arrays).items()
        if prod(array.shape) > max(array.shape, default=1)
        and not (array.is_coordinate or is_times(name, array))
    }
    lower = {name.lower().rpartition("/")[2]: name for name in found}
    most = max((len(array.shape) for array in found.values()), default=0)
    widest = [name for name, array in found.items() if len(array.shape) == most]
    if well := [name for name in found if name.startswith(WELL_FIELDS) and found[name].dims]:
        names = [well]
    elif {"inputs", "outputs"} <= lower.keys():
        names = [[lower["inputs"]], [lower["outputs"]]]
    elif found and set(found) <= _FLUID_FIELDS:
        names = [sorted(found, key=str.lower)]
    elif "frames" in lower:
        names = [[lower["frames"]]]
    elif len(found) == 1 or (len(widest) == 1 and most == 3):
        names = [widest]  # beside it, an array of two axes holds starts or parameters
    elif found:
        held = listed(f"{name} {array.shape}" for name, array in found.items())
        raise IclopsError(
            f"{file} holds {held}; say which are the frames, or the inputs and outputs"
        )
    else:
        raise IclopsError(
            f"{file} holds no array of two axes or more. Tasks of unequal shapes are ragged, and "
            "must be cut to one shape"
        )
    if others := [name for name in found if not any(name in field for field in names)]:
        log.warning("%s: passed over %s", file, listed(others))
    return names
