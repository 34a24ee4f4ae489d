from typing import Annotated

from pydantic import Field

from iclops.core.settings import Dimension
from iclops.transport.family import PairFamily


class Mixtures(PairFamily):
    """For a `two_sided` model: [random pairs of distributions](two-sided.md#training) whose optimal
    map is known."""

    dim: Dimension | None = None
    """The dimension of the samples. By default it is drawn for each task, from 1 to 160."""
    modes: Annotated[int, Field(ge=1, le=64)] | None = None
    """The number of modes of the random mixture. By default it is drawn for each task, from 1 to
    12."""
    nonlinearity: Annotated[float, Field(ge=0, le=1)] | None = None
    """The weight of the optimal map's nonlinear part, from 0 (a linear map) to 1. By default it is
    drawn for each task."""

    @property
    def map_is_known(self) -> bool:
        return True
