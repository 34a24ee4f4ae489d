"""The pairs of a two-sided experiment, from a family and the artefact of its `load`, if any."""

import json
from pathlib import Path

from iclops.core.artefacts import read_arrays
from iclops.core.groups import GroupedRows
from iclops.transport.data_files import read_columns
from iclops.transport.families.groups import Groups
from iclops.transport.families.mixtures import Mixtures
from iclops.transport.families.w2_benchmark import W2Benchmark
from iclops.transport.family import Targets, TransportFamily
from iclops.transport.pairs.benchmark import benchmark_pair
from iclops.transport.pairs.tasks import GroupPairs, KnownPairs, OneSourcePairs, Pairs
from iclops.transport.tasks import Source


def open_pairs(family: Targets, loaded: Path | None, seed: int) -> Pairs:
    if isinstance(family, Mixtures):
        return KnownPairs(family, seed, family.scored_on)
    if isinstance(family, TransportFamily):
        return OneSourcePairs(family, Source(family.dim, family.source), seed, family.scored_on)
    assert loaded is not None
    arrays = read_arrays(loaded, "pairs")
    if isinstance(family, W2Benchmark):
        return KnownPairs(benchmark_pair(family.dim, arrays), seed, family.scored_on)
    assert isinstance(family, Groups)
    names = json.loads((loaded / "groups.json").read_text())
    rows = GroupedRows(**arrays, names=names, columns=read_columns(loaded))
    return GroupPairs(family, rows, seed, family.scored_on)
