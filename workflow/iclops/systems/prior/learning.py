"""The prior of one side, A or G, from the training tasks."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from iclops.systems.covariance import Whitening
from iclops.systems.prior.pairs import Pairs
from iclops.systems.prior.posterior import Posterior
from iclops.systems.prior.prior import Prior, apply

MOST_ENTRIES = 2**24
"""Of one side's training matrices in all. Tasks beyond that are not read."""
MOST_COMPONENTS = 800
_EFFECTS = 4096
"""The numbers that describe a task's effect on the answers."""
_LEAST_REMAINDER = 1e-12


class Stack(NamedTuple):
    """Matrices that are stored as a prior's are, with the entries (d, width, tasks)."""

    columns: np.ndarray
    entries: np.ndarray


def stacked(blocks: Iterable[np.ndarray]) -> Stack:
    """Keep the entries that are not zero in every matrix, until there are `MOST_ENTRIES`."""
    parts, used, count = [], np.array(False), 0
    for block in blocks:
        pattern = np.asarray(block.any(axis=0))
        parts.append((pattern, block[:, pattern]))
        used, count = used | pattern, count + len(block)
        width, dim = used.sum(axis=1).max(), len(used)
        if count * width * dim >= MOST_ENTRIES:
            break
    # Each row's used columns come first. Unused ones, which hold zeros, fill it to the width.
    order = np.argsort(~used if width < dim else np.zeros_like(used), axis=1, kind="stable")
    place = np.argsort(order, axis=1)
    entries = np.zeros((dim, width, count))
    while parts:
        pattern, values = parts.pop()
        entries[pattern.nonzero()[0], place[pattern], count - len(values) : count] = values.T
        count -= len(values)
    return Stack(order[:, :width] if width < dim else order[:1], entries)


def learn(
    stack: Stack,
    on_matrix: bool,
    operators: np.ndarray,
    whitening: Whitening,
    rng: np.random.Generator,
) -> Prior:
    """The mean and principal components. The stack is centred in place.

    `operators` are a few tasks' G. They say which sources are typical, and which errors matter.
    """
    columns, entries = stack
    dim, _, count = entries.shape
    mean = entries.mean(axis=2)
    entries -= mean[..., None]

    sources = rng.standard_normal((min(2 * dim, -(-_EFFECTS // dim)), dim)) @ whitening.root.T
    metric = to_answer = whitening.weight
    if on_matrix:
        sources = np.array([operators[i % len(operators)] @ x for i, x in enumerate(sources)])
        to_answer = whitening.weight @ operators[0]
    else:  # ‖T x‖ is then the usual norm of the solution
        metric = np.asarray(np.linalg.qr(np.vstack(list(to_answer @ operators[:4])), mode="r"))
    effects = apply(entries, columns, sources)
    usual = np.sum(apply(mean[..., None], columns, sources) ** 2, axis=(1, 2))
    by_row = np.einsum("ipt,ipt->i", effects, effects) / count + 1e-6 * usual
    effects = (to_answer @ effects.reshape(dim, -1)).reshape(-1, count)
    directions = _principal_directions(effects, rng) / np.sqrt(count)
    return Prior(
        on_matrix=np.array(on_matrix),
        columns=columns,
        mean=mean,
        components=(entries.reshape(-1, count) @ directions).reshape(*mean.shape, -1),
        metric=metric,
        remainder=_LEAST_REMAINDER * np.sqrt(by_row / np.sum((sources @ metric.T) ** 2)),
    )


def _principal_directions(effects: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The leading right singular vectors, one a column, by Halko, Martinsson and Tropp's method."""
    size = min(MOST_COMPONENTS, *effects.shape)
    basis = np.linalg.qr(effects @ rng.standard_normal((effects.shape[1], size))).Q
    _, singular_values, directions = np.linalg.svd(basis.T @ effects, full_matrices=False)
    return directions[singular_values > 1e-11 * singular_values[0]].T


def with_remainder(
    prior: Prior, operators: np.ndarray, whitening: Whitening, rng: np.random.Generator
) -> Prior:
    """Make the remainder as large as what the components miss of these validation tasks."""
    clean, growths = replace(whitening, noise=0), []
    length = min(whitening.dim, 16)
    for operator in operators[: min(16, max(3, 2**20 // whitening.dim**2))]:
        inputs = rng.standard_normal((length, whitening.dim)) @ whitening.root.T
        pairs = Pairs.of(inputs, inputs @ operator.T, length, whitening.root)
        growths.append(Posterior(prior, clean, pairs).growth)
    return replace(prior, remainder=prior.remainder * np.sqrt(max(1, np.median(growths))))
