"""Continue each mode by a linear map of its own, fitted to the prompt."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from iclops.core.streams import stream
from iclops.operators.forecasting.parts import MEMBERS, Part, beyond_noise, members
from iclops.operators.forecasting.prompt import Prompt


class _Recurrence(NamedTuple):
    """A mode's next state is its last few, side by side, times a matrix. Modes come first."""

    matrices: np.ndarray
    roots: np.ndarray
    """Of the covariances of the matrices' columns."""
    may_grow: np.ndarray
    """Only a mode that is fitted closely may."""

    def stable(self, draws: np.ndarray | None = None) -> np.ndarray:
        """The matrices, or those that these standard normal numbers draw, with growth taken out."""
        matrices = self.matrices if draws is None else self.matrices + self.roots @ draws
        size, channels = matrices.shape[-2:]
        shift = np.eye(size, size - channels)
        older = np.broadcast_to(shift, (*matrices.shape[:-2], *shift.shape))
        radii = np.abs(np.linalg.eigvals(np.concatenate([matrices, older], -1))).max(axis=-1)
        radii = np.where(self.may_grow, 1, np.maximum(radii, 1)[..., None, None])
        return matrices / radii ** (1 + np.arange(size) // channels)[:, None]


def _recurrence(prompt: Prompt, lags: int) -> _Recurrence:
    """By ridge regression, with a standard normal prior on each entry."""
    pairs = np.flatnonzero(prompt.clock >= lags - 1)
    given = np.concatenate([_by_mode(prompt.inputs[pairs - lag]) for lag in range(lags)], axis=2)
    sought, gram = _by_mode(prompt.outputs[pairs]), given.conj().mT @ given
    variance = prompt.noise.mean() / prompt.space.power(np.ones(1))
    for _ in range(2):
        ridge = variance + 1e-13 * np.abs(gram).max(axis=(1, 2), keepdims=True)
        inverse = np.linalg.inv(gram + ridge * np.eye(given.shape[2]))
        matrices = inverse @ given.conj().mT @ sought
        left = np.square(np.abs(given @ matrices - sought)).mean(axis=(1, 2), keepdims=True)
        variance = np.maximum(left, variance)
    is_close = left < 1e-7 * np.square(np.abs(sought)).mean(axis=(1, 2), keepdims=True)
    sizes, directions = np.linalg.eigh(ridge * inverse)
    roots = directions * np.sqrt(np.abs(sizes))[:, None]
    return _Recurrence(matrices, roots, is_close & (len(pairs) > given.shape[2] + 1))


def _by_mode(states: np.ndarray) -> np.ndarray:
    """(count, channels, modes…) → (modes, count, channels)."""
    return np.moveaxis(states.reshape(*states.shape[:2], -1), -1, 0)


def linear_parts(prompt: Prompt, outputs: np.ndarray) -> Iterator[Part]:
    """From the last frame, and from the last two, which a wave equation needs."""
    channels, space = prompt.inputs.shape[1], prompt.space
    for lags in (1, 2):
        usable = prompt.clock >= lags - 1
        if not usable[-1] or usable[:-1].sum() < lags * channels:
            return
        earlier = _recurrence(prompt.part(slice(-1)), lags).stable()
        recent = _by_mode(prompt.inputs[: -lags - 1 : -1]).reshape(len(earlier), 1, -1)
        forecast = (recent @ earlier)[:, 0].T.reshape(prompt.outputs.shape[1:])
        missed = space.frames(forecast) - space.own_points(outputs[-1])
        unexplained = space.size(beyond_noise(prompt, prompt.outputs[-1:] - forecast))
        # A map that mimics a nonlinear equation on one trajectory says nothing of another.
        anew = 0.01 if lags == 1 else 0
        held_out, ensemble = np.square(missed).mean(), partial(_ensemble, prompt, lags)
        yield Part("linear", "linear", held_out, unexplained, ensemble, trust_anew=anew)


def _ensemble(prompt: Prompt, lags: int, start: Prompt | None) -> Iterator[np.ndarray]:
    rng, whole, given = stream(0, "ensemble"), _recurrence(prompt, lags), start or prompt
    draws = rng.standard_normal((MEMBERS, *whole.matrices.shape))
    draws[0] = 0
    matrices, channels = whole.stable(draws), prompt.inputs.shape[1]
    last = [given.outputs[-1], given.inputs[-1]][:lags]
    states = [members(rng, given, given.signal * each, given.signal) for each in last]
    recent = np.concatenate(list(map(_by_mode, states)), axis=-1).swapaxes(0, 1)[:, :, None]
    while True:
        recent = np.concatenate([recent @ matrices, recent], axis=-1)[..., : lags * channels]
        yield prompt.space.frames(recent[:, :, 0, :channels].mT.reshape(states[0].shape))
