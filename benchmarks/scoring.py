"""The scores of 1,000 generated points against 1,000 real ones, in two dimensions."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist, pdist
from sklearn.svm import SVC

from benchmarks.timing import Row, beside
from iclops.transport.measures import c2st, discrepancy


def plain_discrepancies(x: np.ndarray, y: np.ndarray) -> list[float]:
    own, other, cross = pdist(x, "sqeuclidean"), pdist(y, "sqeuclidean"), cdist(x, y, "sqeuclidean")

    def mmd2(base: float) -> float:
        widths = base * 2.0 ** np.arange(-2, 3)
        means = [
            np.mean([np.exp(-each / w).mean() for w in widths]) for each in (own, other, cross)
        ]
        return float(np.dot(means, [1, 1, -2]))

    return [mmd2(2 * points.var(axis=0, ddof=1).sum()) for points in (y, np.vstack([x, y]))]


def plain_c2st(x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> float:
    both = (np.vstack([rng.permutation(x), rng.permutation(y)]) - y.mean(axis=0)) / y.std(axis=0)
    labels, even = np.repeat([0, 1], len(x)), np.arange(len(both)) % 2 == 0
    fits = [(SVC(C=10).fit(both[half], labels[half]), ~half) for half in (even, ~even)]
    return float(np.mean([svm.score(both[rest], labels[rest]) for svm, rest in fits]))


def run() -> Iterator[Row]:
    x, y = np.random.default_rng(0).standard_normal((2, 1000, 2))
    x += 0.2

    def our_mmd() -> list[float]:
        return [discrepancy(x, y), discrepancy(x, y, pooled=True)]

    np.testing.assert_allclose(our_mmd(), plain_discrepancies(x, y), atol=1e-6)
    yield beside("scoring: mmd2", "SciPy", our_mmd, lambda: plain_discrepancies(x, y))

    ours, theirs = (lambda f=f: f(x, y, np.random.default_rng(0)) for f in (c2st, plain_c2st))
    np.testing.assert_allclose(ours(), theirs(), atol=0.005)
    yield beside("scoring: c2st", "scikit-learn", ours, theirs)
