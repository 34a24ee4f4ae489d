"""The map that a two-sided network makes of two samples of any size, in the samples' own units."""

import numpy as np
import torch
from tqdm import trange

from iclops.core.errors import IclopsError
from iclops.transport.models.two_sided_network import TwoSidedNetwork
from iclops.transport.pairs.prompt import Prompt, Sides, as_batch
from iclops.transport.pairs.weights import Weighted

MOST_PARTS = 8
_QUERIES_AT_ONCE = 1024


class FittedMap:
    """It reads the two samples once, and can then move any number of queries.

    The network reads `longest` points of a side at a time. A larger sample is dealt into parts of
    that size, at most `MOST_PARTS`, and the maps of the parts are averaged.
    """

    @torch.inference_mode()
    def __init__(
        self, network: TwoSidedNetwork, source: Weighted, target: Weighted, longest: int
    ) -> None:
        self._network = network
        parts = min(MOST_PARTS, -(-max(len(source.mass), len(target.mass)) // longest))
        sources, targets = (dealt(side, parts, longest) for side in (source, target))
        self._sides = [Sides(*part) for part in zip(sources, targets, strict=True)]
        self._encodings = [network.read(Prompt.of([sides])) for sides in self._sides]
        self._first = target.points[0].copy()
        self._constant = (target.points == self._first).all(axis=0)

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


def dealt(sample: Weighted, parts: int, size: int) -> list[Weighted]:
    """Each part has `size` points, evenly spaced in the order of their distance from the mean."""
    if len(sample.points) <= size:
        return [sample] * parts
    ordered = sample.ordered()
    return [ordered.thinned(size, (part + 0.5) / parts) for part in range(parts)]
