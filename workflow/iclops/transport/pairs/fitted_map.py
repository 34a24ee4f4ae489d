"""The map that a two-sided network makes of two samples of any size, in the samples' own units."""

import numpy as np
import torch
from tqdm import trange

from iclops.core.errors import IclopsError
from iclops.transport.models.two_sided_network import TwoSidedNetwork
from iclops.transport.pairs.prompt import Prompt, Sides, as_batch

MOST_PARTS = 8
_QUERIES_AT_ONCE = 1024


class FittedMap:
    """It reads the two samples once, and can then move any number of queries.

    The network reads `longest` points of a side at a time. A larger sample is dealt into parts of
    that size, at most `MOST_PARTS`, and the maps of the parts are averaged.
    """

    @torch.inference_mode()
    def __init__(
        self, network: TwoSidedNetwork, source: np.ndarray, target: np.ndarray, longest: int
    ) -> None:
        self._network = network
        parts = min(MOST_PARTS, -(-max(len(source), len(target)) // longest))
        sources, targets = (_dealt(side, parts, longest) for side in (source, target))
        self._sides = [Sides(*part) for part in zip(sources, targets, strict=True)]
        self._encodings = [network.read(Prompt.of([sides])) for sides in self._sides]
        self._constant, self._first = (target == target[0]).all(axis=0), target[0].copy()

    @torch.inference_mode()
    def __call__(self, query: np.ndarray) -> np.ndarray:
        moved = np.zeros(query.shape)
        for start in trange(0, len(query), _QUERIES_AT_ONCE, delay=5, mininterval=5, leave=False):
            rows = slice(start, start + _QUERIES_AT_ONCE)
            for sides, encoding in zip(self._sides, self._encodings, strict=True):
                points = as_batch([sides.source_units.standard(query[rows])])
                answer = self._network.move(encoding, points)[0].double().numpy()
                moved[rows] += sides.target_units.restore(answer) / len(self._sides)
        moved[:, self._constant] = self._first[self._constant]
        if not (finite := np.isfinite(moved).all(axis=1)).all():
            raise IclopsError(
                f"the answer for point {finite.argmin() + 1} is not finite; "
                "it lies too far from the source"
            )
        return moved


def _dealt(points: np.ndarray, parts: int, size: int) -> list[np.ndarray]:
    """Each part has `size` points, evenly spaced in the order of their distance from the mean.

    That order changes neither with the order of the rows nor under a rotation, shift or scaling.
    Only points at equal distances are ordered by a fixed direction, which a rotation does change.
    """
    if len(points) <= size:
        return [points] * parts
    centred = points - points.mean(axis=0)
    centred /= np.abs(centred).max() or 1.0
    distances = np.einsum("ij,ij->i", centred, centred)
    ties = centred @ np.sqrt(np.arange(2, points.shape[1] + 2))
    order = np.lexsort([ties, distances.astype(np.float32)])
    places = (np.arange(size * parts) + 0.5) * len(points) / (size * parts)
    return [points[order[places[part::parts].astype(int)]] for part in range(parts)]
