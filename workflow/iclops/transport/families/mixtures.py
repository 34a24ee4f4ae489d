from typing import Annotated

from pydantic import Field

from iclops.common.settings import Dimension
from iclops.transport.family import PairFamily


class Mixtures(PairFamily):
    """[Random pairs](two-sided.md#training) whose optimal map is known, for `two_sided` models."""

    dim: Dimension | None = None
    """Dimension of the samples. By default each pair has its own, from 1 to 160."""
    modes: Annotated[int, Field(ge=1, le=64)] | None = None
    """Modes of the random mixture. By default each pair has its own number, from 1 to 12."""
    nonlinearity: Annotated[float, Field(ge=0, le=1)] | None = None
    """The weight of the map's curved part: 0 gives a linear map. By default each pair has its
    own."""

    @property
    def map_is_known(self) -> bool:
        return True
