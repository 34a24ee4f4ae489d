"""The moments of 500 prompts at d = 32 and n = 10,000."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import stats

from benchmarks.timing import Row, beside
from iclops.systems.prompts import wishart_rows

COUNT, DIM, LENGTH = 500, 32, 10_000


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)

    def ours() -> np.ndarray:
        rows = wishart_rows(rng, COUNT, DIM, LENGTH, np.float32)
        return rows.mT @ rows

    def sampled() -> np.ndarray:
        batches = (torch.randn(10, LENGTH, DIM) for _ in range(COUNT // 10))
        return torch.cat([x.mT @ x / LENGTH for x in batches]).numpy()

    def scipys() -> np.ndarray:
        return stats.wishart(LENGTH, np.eye(DIM) / LENGTH).rvs(COUNT, rng)

    for name, peer in (("torch samples", sampled), ("scipy.stats.wishart", scipys)):
        distances = [((draw() - np.eye(DIM)) ** 2).sum(axis=(1, 2)) for draw in (ours, peer)]
        assert stats.ks_2samp(*distances).pvalue > 1e-3, "the laws differ"
        yield beside("prompts", name, ours, peer)
