"""Where a model's tokens attend."""

from typing import Any

import numpy as np

from iclops.core.streams import stream
from iclops.systems.covariance import Whitening
from iclops.systems.prompts import Prompts, draw_samples

_MOST_DRAWN = 32


def attention_maps(
    solver: Any, law: Whitening, inputs: np.ndarray, outputs: np.ndarray, query: np.ndarray
) -> np.ndarray:
    """The weights (layers, heads, pairs and queries, pairs) on one prompt, with a vector a row."""
    return solver.attention(inputs @ law.whitener.T, outputs @ law.weight.T, query @ law.whitener.T)


def example_maps(
    solver: Any, law: Whitening, operator: np.ndarray, length: int, seed: int
) -> np.ndarray:
    """On a short prompt of this task. Independent pairs are sorted by x · query, once whitened."""
    length, rng = min(length, _MOST_DRAWN), stream(seed, "attention")
    rows, (query,) = draw_samples(rng, operator[None], law, length, 1)
    if not law.is_trajectory:
        rows = rows[:, np.argsort(rows[0, :, : law.dim] @ query[0])]
    prompt = Prompts.from_rows(rows * np.sqrt(length), operator, law, length)
    return attention_maps(solver, law, prompt.inputs[0], prompt.outputs[0], query @ law.root.T)
