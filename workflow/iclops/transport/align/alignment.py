"""The correction that the aligner makes of two samples or of many batches, in their own units."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch

from iclops.transport.align.network import Aligner
from iclops.transport.align.prompt import Prompt, summaries
from iclops.transport.pairs.prompt import as_batch
from iclops.transport.pairs.weights import Weighted

_SUMMARIES = 5
_ROWS_AT_ONCE = 1024
_DOUBT = -1  # log-odds; real clusters differ more than random ones, so a mere 50% is no evidence
_LEAST_SHARED = 0.02  # of a batch's rows, which must find a counterpart
_STRAY = 10  # times the distance from the median within which 98% of the rows lie


class Aligned(NamedTuple):
    points: np.ndarray
    matched: np.ndarray
    """Whether each row has a counterpart in the target."""


class Alignment:
    """It reads the two samples once, and can then correct any number of rows.

    The samples are summed up several times, from different starts. A row gets the median of the
    answers, so that one poor summary does no harm.
    """

    @torch.inference_mode()
    def __init__(self, network: Aligner, source: Weighted, target: Weighted) -> None:
        source, target = (_without_strays(side).ordered() for side in (source, target))
        self._offsets = target.points[0] - source.points[0]
        self._varies = (np.ptp(source.points, axis=0) > 0) | (np.ptp(target.points, axis=0) > 0)
        if not self._varies.any():
            self._varies[0] = True
        source, target = (s._replace(points=s.points[:, self._varies]) for s in (source, target))
        tasks = [summaries(source, target, (k + 0.5) / _SUMMARIES) for k in range(_SUMMARIES)]
        self._start, self._end = (side.units for side in tasks[0])
        self._field = network(Prompt.of(tasks))[0]

    @torch.inference_mode()
    def __call__(self, rows: np.ndarray) -> Aligned:
        moved, matched = rows + self._offsets, np.empty(len(rows), bool)
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(first, first + _ROWS_AT_ONCE)
            points = self._start.standard(rows[part, self._varies])
            # Beyond this, float32 would overflow, and no centroid is any nearer than another.
            near = as_batch([points.clip(-1e6, 1e6)]).expand(_SUMMARIES, -1, -1)
            moves, odds = (each.median(0).values.numpy() for each in self._field.at(near))
            moved[part, self._varies] = self._end.restore(points + moves)
            matched[part] = odds > _DOUBT
        return Aligned(moved, matched)


def _without_strays(sample: Weighted) -> Weighted:
    """A few wild rows would set the scale, and leave all the others in one spot."""
    distances = np.abs(sample.points - np.median(sample.points, axis=0)).max(axis=1)
    usual = np.quantile(distances, 0.98, weights=sample.mass, method="inverted_cdf")
    return Weighted.of(sample.points, sample.mass * (distances <= (_STRAY * usual or np.inf)))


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
