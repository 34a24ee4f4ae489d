"""The loss of equation 8, with one prompt and one query for each of N tasks, and its gradient.

The loss is quadratic in P, which least squares removes. Whitening only reparameterises it. Moments
are float32, and the small solves float64.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import harmonic_mean
from typing import Self

import numpy as np

from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.one_layer.gradient import LossGradient, solve_scaled
from iclops.systems.prompts import draw_moments

_BLOCK = 2**18  # matrix entries handled at once, to stay in the cache


@dataclass(frozen=True)
class TrainingPrompts:
    """The N prompts and queries, whitened and scaled so that the loss is a relative error."""

    moments: np.ndarray
    """mean(y xᵀ) of each prompt, times `balance`."""
    queries: np.ndarray
    labels: np.ndarray
    balance: np.ndarray
    """This matrix evens out the labels' scales, so that float32 suffices to solve for P."""
    length: float
    """The prompt length n. The risk is affine in 1/n, so a mix acts as its harmonic mean."""

    @classmethod
    def draw(
        cls, operators: np.ndarray, whitening: Whitening, lengths: tuple[int, ...], seed: int
    ) -> Self:
        rng, dim = stream(seed, "training prompts"), whitening.dim
        moments = np.empty(operators.shape, np.float32)
        queries = rng.standard_normal((len(operators), dim), np.float32)
        labels = np.empty(operators.shape[:2], np.float32)
        sample = whitening.whitened(operators[:64])
        scale = np.linalg.norm(sample, axis=(1, 2)).mean()
        spread = np.concatenate([*sample, whitening.noise * whitening.weight], axis=1) / scale
        axes, sizes, _ = np.linalg.svd(spread, full_matrices=False)
        balance = axes.T / np.maximum(sizes, 1e-6 * sizes[0])[:, None]
        weight = (balance @ whitening.weight / scale).astype(np.float32)
        root = whitening.root.astype(np.float32)
        stride = max(1, _BLOCK // dim**2) * len(lengths)
        for start in range(0, len(operators), stride):
            for offset, length in enumerate(lengths):
                part = slice(start + offset, start + stride, len(lengths))
                tasks = weight @ operators[part].astype(np.float32, copy=False) @ root
                if not len(tasks):
                    continue
                asked = int(not whitening.is_gaussian)
                rows, own = draw_moments(rng, operators[part], whitening, length, asked, np.float32)
                if asked:
                    queries[part] = own[:, 0]
                outputs = tasks @ rows[..., :dim].mT
                if whitening.noise:
                    outputs += whitening.noise * weight @ rows[..., dim:].mT
                moments[part] = outputs @ rows[..., :dim]
                labels[part] = (tasks @ queries[part, :, None])[..., 0]
        labels = labels @ np.linalg.inv(balance).T.astype(np.float32)
        return cls(moments, queries, labels, balance, harmonic_mean(lengths))

    def loss_gradient(self, q: np.ndarray, p: np.ndarray | None = None) -> LossGradient:
        """Without a P, the best one for this Q is taken."""
        from iclops.systems.one_layer.products import times, transposed_times

        keys, unbalance = q.T.astype(np.float32), np.linalg.inv(self.balance)
        (gram, cross, grad_p), grad_q = np.zeros((3, *unbalance.shape)), np.zeros(q.shape)
        # Given P, each block is used at once, while its moments are still in the cache.
        blocks: Iterable[tuple[slice, np.ndarray]] = (
            (part, times(self.moments[part], self.queries[part] @ keys)) for part in self._blocks
        )
        if p is None:
            blocks = list(blocks)[::-1]  # the last moments are still in the cache
            for part, attended in blocks:
                gram += attended.T @ attended
                cross += attended.T @ self.labels[part]
        balanced = solve_scaled(gram, cross, 1e-7).T if p is None else p @ unbalance
        single, loss = balanced.astype(np.float32), 0.0
        for part, attended in blocks:
            residual = attended @ single.T - self.labels[part]
            loss += _sum_of_squares(residual)
            grad_keys = transposed_times(self.moments[part], residual @ single)
            grad_q += grad_keys.T @ self.queries[part]
            if p is not None:
                grad_p += residual.T @ attended
        grad_p, grad_q = 2 * grad_p @ unbalance.T / self.total, 2 * grad_q / self.total
        return LossGradient(loss / self.total, balanced @ self.balance, grad_q, grad_p)

    @cached_property
    def total(self) -> float:
        return _sum_of_squares(self.labels)

    @cached_property
    def _blocks(self) -> list[slice]:
        count, dim = self.queries.shape
        size = max(512, _BLOCK // dim**2)
        return [slice(start, start + size) for start in range(0, count, size)]


def _sum_of_squares(rows: np.ndarray) -> float:
    return float(np.einsum("ti,ti->t", rows, rows).sum(dtype=np.float64))
