"""Scores of generated samples and of maps."""

import numpy as np
from scipy.optimize import brentq
from sklearn import config_context
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from iclops.core.units import spread
from iclops.transport.distances import gaussian_kernel, kernel_sum, to_nearest


def discrepancy(generated: np.ndarray, reference: np.ndarray, pooled: bool = False) -> float:
    """MMD² at the reference's bandwidth, or at that of both samples `pooled`. See `mmd.py`."""
    y, x = _by_coordinate(reference, generated)
    n, m, points = len(generated), len(reference), np.hstack([x, y]) if pooled else y
    width = 4 * max(2 * points.var(axis=1, ddof=1, dtype=np.float64).sum(), 1e-12)
    own, other = kernel_sum(x, x, width, True), kernel_sum(y, y, width, True)
    cross = kernel_sum(x, y, width, False)
    return own / (n * (n - 1)) + other / (m * (m - 1)) - 2 * cross / (n * m)


def _by_coordinate(reference: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """The samples as `distances.py` takes them, moved and scaled so that float32 holds them."""
    columns = [np.ascontiguousarray(points.T) for points in (reference, *others)]
    centre = columns[0].mean(axis=1, keepdims=True)
    # Dividing by a power of two rounds nothing.
    unit = 2.0 ** np.frexp(spread(columns[0].T).max())[1]
    return [((points - centre) / unit).astype(np.float32) for points in columns]


def c2st(generated: np.ndarray, reference: np.ndarray, rng: np.random.Generator) -> float:
    """Held-out accuracy of an RBF support vector machine at telling the samples apart.

    Coordinates are standardised by the reference, the classes are balanced, and each half of the
    points is scored by a classifier fitted to the other.
    """
    count = min(len(generated), len(reference))
    both = np.concatenate([rng.permutation(points)[:count] for points in (generated, reference)])
    spreads = spread(reference)
    both = (both - reference.mean(axis=0)) / np.where(spreads > 0, spreads, spreads.max() or 1.0)
    labels, half = np.repeat([0, 1], count), np.tile(np.arange(count) % 2 == 0, 2)
    hits = [_svm(both[part], labels[part], both[~part]) == labels[~part] for part in (half, ~half)]
    return float(np.mean([each.mean() for each in hits]))


def _svm(known: np.ndarray, labels: np.ndarray, points: np.ndarray) -> np.ndarray:
    """What `SVC(C=10)` predicts. It would form the kernel pair by pair, which is far slower."""
    gamma = 1 / (known.shape[1] * known.var() or 1.0)

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        left, right = (np.ascontiguousarray(each.T, np.float32) for each in (x, y))
        return gaussian_kernel(left, right, gamma)

    # The checks and the unused γ would each take a pass over the kernel.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svm = SVC(C=10, kernel="precomputed", gamma=1).fit(kernel(known, known), labels)
    return kernel(points, known[svm.support_]) @ svm.dual_coef_[0] + svm.intercept_ >= 0


def label_accuracy(
    moved: np.ndarray, target: np.ndarray, target_labels: np.ndarray, labels: np.ndarray
) -> float:
    """The share of the moved points whose five nearest targets vote for their own label."""
    voters = KNeighborsClassifier(min(5, len(target))).fit(target, target_labels)
    return float(voters.score(moved, labels))


def class_gap(
    moved: np.ndarray, target: np.ndarray, target_labels: np.ndarray, labels: np.ndarray
) -> float | None:
    """The mean distance between a class's two means, over the target's total spread.

    A class counts if each side has five points of it.
    """
    sides = [(labels == label, target_labels == label) for label in np.unique(labels)]
    gaps = [
        np.linalg.norm(moved[ours].mean(axis=0) - target[theirs].mean(axis=0))
        for ours, theirs in sides
        if min(ours.sum(), theirs.sum()) >= 5
    ]
    total = np.linalg.norm(spread(target))
    return float(np.mean(gaps) / total) if gaps and total else None


def novelty(generated: np.ndarray, reference: np.ndarray, prompt: np.ndarray) -> float:
    """The median distance to the nearest prompt point, over that of real points. Copies give 0."""
    *samples, prompted = _by_coordinate(reference, generated, prompt)
    real, ours = (np.median(to_nearest(points, prompted)) for points in samples)
    return float(ours / real) if real else 1.0


def excess_loss(matrix: np.ndarray, covariance: np.ndarray, penalty: float) -> float:
    """The loss ‖A − I‖² + λ‖AᵀA − Σ‖² of a linear map, over that of the best map for a known Σ."""

    def least(variance: float) -> float:
        root = np.sqrt(variance)
        ends = min(1, root) - 1e-9, max(1, root) + 1e-9
        best = brentq(lambda a: a - 1 + 2 * penalty * a * (a * a - variance), *ends)
        return (best - 1) ** 2 + penalty * (best**2 - variance) ** 2

    cost = np.sum((matrix - np.eye(len(matrix))) ** 2)
    loss = cost + penalty * np.sum((matrix.T @ matrix - covariance) ** 2)
    return float(loss - sum(map(least, np.linalg.eigvalsh(covariance))))
