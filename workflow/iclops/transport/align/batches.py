"""Align each batch of one table to a reference batch."""

from collections.abc import Mapping

import numpy as np

from iclops.transport.align.alignment import Aligned, Alignment
from iclops.transport.align.network import Aligner
from iclops.transport.pairs.weights import Weighted

_LEAST_SHARED = 0.02


def has_counterparts(matched: np.ndarray, weights: np.ndarray | None) -> bool:
    return bool(np.average(matched, weights=weights) >= _LEAST_SHARED)


def align_batches(
    network: Aligner,
    points: np.ndarray,
    weights: np.ndarray,
    batches: Mapping[str, np.ndarray],
    reference: str,
) -> tuple[Aligned, list[str]]:
    """`batches` holds the numbers of each one's rows. Also name those with nothing in common.

    The nearest batches go first, and their unmatched rows join the reference. So a cluster that the
    reference lacks is still aligned between the others.
    """
    moved, matched = points.copy(), np.ones(len(points), bool)
    samples = {name: Weighted.of(points[rows], weights[rows]) for name, rows in batches.items()}
    pool, centre = batches[reference], samples.pop(reference).mean
    waiting = sorted(samples, key=lambda name: np.hypot.reduce(samples[name].mean - centre))
    while True:
        refused: list[str] = []
        tried_on = None
        for name in waiting:
            rows, target = batches[name], Weighted.of(moved[pool], weights[pool])
            moved[rows], matched[rows] = Alignment(network, samples[name], target)(points[rows])
            if has_counterparts(matched[rows], weights[rows]):
                pool = np.concatenate([pool, rows[~matched[rows]]])
            else:
                refused, tried_on = [*refused, name], tried_on or len(pool)
        if tried_on in (None, len(pool)):
            return Aligned(moved, matched), refused
        waiting = refused
