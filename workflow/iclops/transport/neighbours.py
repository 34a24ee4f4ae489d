"""The class of a generated sample, by its neighbours among the real ones."""

from collections.abc import Callable

import numpy as np


def neighbour_vote(samples: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A classifier by the five nearest samples. A sample has no vote on a copy of itself."""
    from scipy.spatial import KDTree

    count = min(6, np.unique(labels, return_counts=True)[1].min() + 1, len(samples))
    tree, same = KDTree(samples, leafsize=64), 1e-4 * samples.std()

    def classify(points: np.ndarray) -> np.ndarray:
        distances, nearest = tree.query(points, count)
        voters = np.where(distances[:, :1] < same, nearest[:, 1:], nearest[:, :-1])
        votes = labels[voters]
        # Of equally common classes, the nearest voter's wins.
        support = (votes[:, :, None] == votes[:, None]).sum(axis=2)
        return votes[np.arange(len(votes)), support.argmax(axis=1)]

    return classify
