"""The two networks in the file of a two-sided model."""

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.stored import StoredModel
from iclops.core.weights import section
from iclops.training.networks import load_state
from iclops.transport.align.alignment import Alignment
from iclops.transport.align.network import Aligner
from iclops.transport.align.random_batches import MOST_COLUMNS
from iclops.transport.classical import Map
from iclops.transport.models.two_sided import TwoSided
from iclops.transport.models.two_sided_network import TwoSidedNetwork
from iclops.transport.pairs.coordinates import Coordinates
from iclops.transport.pairs.fitted_map import FittedMap
from iclops.transport.pairs.weights import Weighted


class TwoSidedNetworks(StoredModel):
    """A `stage` is `weights` for a trained network, and `start` for the same before training."""

    @property
    def longest(self) -> int:
        """The most points of a side that the map was trained to read at once."""
        return max(self.description["train"]["prompt_length"]["mix"])

    def network(self, stage: str = "weights") -> TwoSidedNetwork:
        network = TwoSided.model_validate(self.description["model"]).build()
        return load_state(network, section(stage, self._arrays))

    def aligner(self, stage: str = "weights") -> Aligner:
        if not (weights := section(f"aligner.{stage}", self._arrays)):
            raise IclopsError(
                f"{self.path} was trained without an aligner; name no model, or use "
                'iclops.pretrained("transport")'
            )
        return load_state(Aligner(), weights)

    def map_function(self, stage: str = "weights") -> Map:
        """The bare map, for scoring: it checks nothing and rescales no column."""
        network = self.network(stage)

        def moved(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
            return FittedMap(network, Weighted.of(source), Weighted.of(target), self.longest)(query)

        return moved

    def align_function(self, stage: str = "weights") -> Map:
        """The same for the batch correction."""
        aligner = self.aligner(stage)

        def moved(source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
            sides = Weighted.of(source), Weighted.of(target)
            seen = Coordinates().reduced(*sides, MOST_COLUMNS)
            alignment = Alignment(aligner, *map(seen.sample, sides))
            return seen.restored(query, alignment(seen.of(query)).points)

        return moved
