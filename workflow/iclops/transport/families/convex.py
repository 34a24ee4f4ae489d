from typing import Annotated

import numpy as np
from pydantic import Field

from iclops.core.settings import Positive
from iclops.core.weights import Arrays
from iclops.transport.family import TransportFamily


class Convex(TransportFamily):
    """Clustered targets whose optimal map is known: the gradient of a random convex potential.

    The potential is ½ xᵀDx + (r/β) log Σₖ exp(β uₖ·x + bₖ), with D diagonal from U(0.5, 1), random
    unit vectors uₖ, bₖ ~ N(0, 0.25), r = `separation` · √dim and β = `sharpness`.
    """

    sentence = (
        "the image of a standard Gaussian in d = {dim} dimensions under the gradient of a random "
        "convex function, which makes {clusters} clusters (separation {separation}, sharpness "
        "{sharpness})"
    )

    optimal = True

    clusters: Annotated[int, Field(ge=1, le=64)] = 4
    """The number of clusters, which is the number of directions uₖ."""
    separation: Positive = 1.0
    """How far the clusters are pushed apart."""
    sharpness: Positive = 4.0
    """How abruptly the map passes from one cluster to the next."""

    def draw(self, rng: np.random.Generator) -> Arrays:
        directions = rng.standard_normal((self.clusters, self.dim))
        return {
            "stretch": rng.uniform(0.5, 1, self.dim),
            "directions": directions / np.linalg.norm(directions, axis=1, keepdims=True),
            "offsets": rng.normal(0, 0.5, self.clusters),
        }

    def push(self, task: Arrays, noise: np.ndarray) -> np.ndarray:
        logits = self.sharpness * noise @ task["directions"].T + task["offsets"]
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        pull = weights @ task["directions"] / weights.sum(axis=1, keepdims=True)
        return task["stretch"] * noise + self.separation * np.sqrt(self.dim) * pull
