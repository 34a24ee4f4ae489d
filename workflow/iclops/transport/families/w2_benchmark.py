from typing import Annotated

from pydantic import AfterValidator

from iclops.core.paths import DataSetPath, existing
from iclops.transport.family import PairFamily

DIMENSIONS = (2, 4, 8, 16, 32, 64, 128)


def _published(dim: int) -> int:
    if dim not in DIMENSIONS:
        raise ValueError(f"the benchmark has the dimensions {', '.join(map(str, DIMENSIONS))}")
    return dim


class W2Benchmark(PairFamily):
    """A source and a target from the [Wasserstein-2 benchmark](two-sided.md#the-benchmark).

    This family is for testing only, so name it in a shift.
    """

    dim: Annotated[int, AfterValidator(_published)]
    """The dimension of the samples: 2, 4, 8, 16, 32, 64 or 128."""
    path: Annotated[str, existing(DataSetPath)] | None = None
    """A folder with the benchmark's files, such as `8_v1.pt`. By default they are [found or
    downloaded](data.md) as `w2-benchmark`."""

    @property
    def map_is_known(self) -> bool:
        return True
