from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from iclops.core.artefacts import read_arrays, write_arrays
from iclops.core.job import Job
from iclops.core.paths import DataSetPath, existing
from iclops.core.weights import prefixed
from iclops.io import w2_benchmark
from iclops.transport.family import Given, PairFamily
from iclops.transport.pairs.tasks import KnownPairs

DIMENSIONS = (2, 4, 8, 16, 32, 64, 128)


def _published(dim: int) -> int:
    if dim not in DIMENSIONS:
        raise ValueError(f"the benchmark has the dimensions {', '.join(map(str, DIMENSIONS))}")
    return dim


class W2Benchmark(PairFamily):
    """A source and a target from the [Wasserstein-2 benchmark](two-sided.md#results).

    This family is for testing only, so name it in a shift.
    """

    sentence = "the pair of the Wasserstein-2 benchmark (Korotin et al.) in d = {dim} dimensions"

    read_keys = "dim", "path"

    dim: Annotated[int, AfterValidator(_published)]
    """The dimension of the samples: 2, 4, 8, 16, 32, 64 or 128."""
    path: Annotated[str, existing(DataSetPath)] | None = None
    """A folder with the benchmark's files, such as `8_v1.pt`. By default they are [found or
    downloaded](transport.md#public-data-sets) as `w2-benchmark`."""

    @property
    def map_is_known(self) -> bool:
        return True

    def tasks(self, split: str, seed: int, given: Given) -> KnownPairs:
        from iclops.transport.pairs.benchmark import benchmark_pair

        assert given.folder is not None
        pair = benchmark_pair(self.dim, read_arrays(given.folder, "pairs"))
        return KnownPairs(lambda rng, dim: pair, lambda rng: self.dim, seed, split)

    def _download(self) -> tuple[str, dict[str, str]]:
        return w2_benchmark.NAME, w2_benchmark.checksums(self.dim)

    def _load(self, job: Job) -> None:
        folder = Path(self.path or job.inputs["download"])
        write_arrays(job.out, prefixed("pairs", w2_benchmark.read_potentials(folder, self.dim)))

    def _check_files(self) -> None:
        if self.path:
            w2_benchmark.verified(Path(self.path), self.dim)
