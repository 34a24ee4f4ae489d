"""The diversity certificate of a user's own matrices."""

from os import PathLike
from pathlib import Path
from typing import Any

from iclops.io.in_memory import as_array
from iclops.io.matrices import checked_stack, read_matrices
from iclops.systems.diversity import Certificate, certify


def diversity(matrices: Any) -> Certificate:
    """The certificate of matrices A, given as a stack (count, d, d) or as the path of their file.

    It has `diverse`, `centraliser_dimension`, `gap` and `gap_is_bound`.
    """
    if isinstance(matrices, str | PathLike):
        stack = read_matrices(Path(matrices))
    else:
        stack = checked_stack("matrices", [("matrices", as_array("matrices", matrices))])
    return certify(stack, most=len(stack))
