"""The ways to continue a prompt: its equation, a linear map of each mode, or a network.

A **part** gives an ensemble at each step, of shape (members, channels, grid…). The first member is
its forecast, and the others differ from that by what it does not know.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from iclops.core.streams import stream
from iclops.operators.forecasting.identifying import Identified
from iclops.operators.forecasting.prompt import Prompt
from iclops.operators.tasks import Predict

_MEMBERS = 9


class Part(NamedTuple):
    name: str
    regime: str
    """Its row in the calibration of the bounds."""
    held_out: float
    """The mean square error on the last frame, when it is given only those before."""
    unexplained: float
    """The root mean square of what it gets wrong in a step, beyond the noise."""
    ensemble: Callable[[Prompt | None], Iterator[np.ndarray]]
    """From the last frame, or from the input of another prompt."""
    can_restart: bool = True
    trust: float = 1.0
    """How many times another part's excess square it may have, and still be preferred."""


def _beyond_noise(prompt: Prompt, residuals: np.ndarray) -> np.ndarray:
    """The part of these residuals that would recur."""
    power = prompt.over_noise(residuals)
    power = np.where(power > 20, power, prompt.smoothed(np.minimum(power, 20)))
    return residuals * np.sqrt(np.maximum(1 - 2.2 / np.maximum(power, 1e-9), 0))


def _members(
    rng: np.random.Generator, prompt: Prompt, state: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    noise = prompt.space.modes(rng.standard_normal((_MEMBERS, len(state), *prompt.space.shape)))
    noise[0] = 0
    return state + np.sqrt(variance * prompt.noise) * noise


def equation_part(found: Identified) -> Part:
    """Members draw the coefficients and the state, and repeat a residual at every step."""
    fit, prompt, grid = found.fit, found.fit.form.prompt, found.prompt.space
    missed = _beyond_noise(prompt, np.concatenate([fit.residuals, fit.held_out[None]]))
    pushes = np.stack([0 * missed[0], *(sign * missed[-n] for n in (1, 2) for sign in (1, -1) * 2)])
    unexplained = prompt.space.size(missed[-1])
    tolerance = np.clip(max(0.03 * unexplained, 0.01 * np.sqrt(prompt.noise.max())), 1e-6, 3e-4)

    def ensemble(start: Prompt | None) -> Iterator[np.ndarray]:
        rng, space, began = stream(0, "ensemble"), prompt.space, prompt.clock[-1] + 1
        draws = rng.standard_normal((_MEMBERS // 2, fit.root.shape[1])) @ fit.root.T
        coefficients = fit.coefficients + np.vstack([0 * draws[:1], draws, -draws])
        if start is None:
            states = _members(rng, prompt, fit.state, fit.variance)
        else:
            start = start if fit.form.needs_whole_grid else start.coarsened(max(grid.shape))
            space, began = start.space, 0
            states = _members(rng, start, start.signal * start.inputs[0], start.signal)
        run, states = fit.form.runner(coefficients, grid, tolerance), states[:, None]
        for time in count(began):
            states, space = run(states, space, time)
            states = states + space.taken_from(pushes)[:, None]
            yield grid.sampled(states[:, 0], space)

    regime = "inexact" if not fit.explains else "exact" if prompt.is_clean else "noisy"
    # An equation extrapolates best, unless a forcing that varies has soaked up its errors.
    functions = 1 + max((term.factors[2] for term in found.forcings), default=0)
    trust = 2.0 if functions == 1 else 1.0 if len(fit.residuals) > functions + 2 else 0.1
    return Part("equation", regime, found.held_out, unexplained, ensemble, trust=trust)


@dataclass(frozen=True)
class _Recurrence:
    """For each mode, the next state is a matrix times the last few. Modes are on the first axis."""

    matrices: np.ndarray
    roots: np.ndarray
    may_grow: np.ndarray

    @classmethod
    def fitted(cls, prompt: Prompt, lags: int) -> "_Recurrence":
        """By ridge regression, with a standard normal prior on each entry."""
        pairs = np.flatnonzero(prompt.clock >= lags - 1)
        given = np.concatenate([_by_mode(prompt.inputs[pairs - lag]) for lag in range(lags)], 2)
        sought, unit = _by_mode(prompt.outputs[pairs]), prompt.space.power(np.ones(1))
        variance = np.full((len(given), 1, 1), prompt.noise.mean() / unit)
        for _ in range(2):
            gram = given.conj().mT @ given
            ridge = variance + 1e-13 * np.abs(gram).max(axis=(1, 2), keepdims=True)
            inverse = np.linalg.inv(gram + ridge * np.eye(given.shape[2]))
            matrices = inverse @ given.conj().mT @ sought
            left = np.square(np.abs(given @ matrices - sought)).mean(axis=(1, 2), keepdims=True)
            variance = np.maximum(left, variance)
        is_tight = left < 1e-7 * np.square(np.abs(sought)).mean(axis=(1, 2), keepdims=True)
        sizes, directions = np.linalg.eigh(ridge * inverse)
        roots = directions * np.sqrt(np.abs(sizes))[:, None]
        return cls(matrices, roots, is_tight & (len(pairs) > given.shape[2] + 1)).stable()

    def stable(self) -> "_Recurrence":
        """Only a mode that is fitted closely may grow."""
        size, channels = self.matrices.shape[-2:]
        older = np.broadcast_to(
            np.eye(size, size - channels), (*self.matrices.shape[:-1], size - channels)
        )
        radii = np.abs(np.linalg.eigvals(np.concatenate([self.matrices, older], -1))).max(axis=-1)
        radii = np.where(self.may_grow, 1, np.maximum(radii, 1)[..., None, None])
        return replace(
            self, matrices=self.matrices / radii ** (1 + np.arange(size) // channels)[:, None]
        )


def _by_mode(states: np.ndarray) -> np.ndarray:
    """(count, channels, modes…) → (modes, count, channels)."""
    return np.moveaxis(states.reshape(*states.shape[:2], -1), -1, 0)


def linear_parts(prompt: Prompt, outputs: np.ndarray) -> Iterator[Part]:
    """From the last frame, and from the last two, which a wave equation needs."""
    channels, space = prompt.inputs.shape[1], prompt.space
    for lags in (1, 2):
        if (
            np.count_nonzero(prompt.clock[:-1] >= lags - 1) < lags * channels
            or prompt.clock[-1] < lags - 1
        ):
            return
        earlier = _Recurrence.fitted(prompt.part(slice(-1)), lags).matrices
        recent = _by_mode(prompt.inputs[: -lags - 1 : -1]).reshape(len(earlier), 1, -1)
        forecast = (recent @ earlier)[:, 0].T.reshape(prompt.outputs.shape[1:])
        held_out = np.square(
            space.frames(forecast) - outputs[-1, :, *map(slice, space.shape)]
        ).mean()
        unexplained = prompt.space.size(
            _beyond_noise(prompt, (prompt.outputs[-1] - forecast)[None])
        )

        def ensemble(start: Prompt | None, lags: int = lags) -> Iterator[np.ndarray]:
            rng, whole = stream(0, "ensemble"), _Recurrence.fitted(prompt, lags)
            draws = rng.standard_normal((_MEMBERS, *whole.matrices.shape))
            draws[0] = 0
            matrices = (
                replace(whole, matrices=whole.matrices + whole.roots @ draws).stable().matrices
            )
            given, last = start or prompt, [prompt.outputs[-1], prompt.inputs[-1]][:lags]
            states = [
                _members(rng, given, given.signal * each, given.signal)
                for each in (start.inputs if start else last)
            ]
            recent = np.concatenate([_by_mode(each) for each in states], -1).swapaxes(0, 1)[
                :, :, None
            ]
            while True:
                recent = np.concatenate([recent @ matrices, recent], -1)[..., : lags * channels]
                yield space.frames(recent[:, :, 0, :channels].mT.reshape(states[0].shape))

        yield Part("linear", "linear", float(held_out), unexplained, ensemble, lags == 1)


def network_part(predict: Predict, prompt: Prompt) -> Part:
    """`predict` takes frames of the prompt's grid, with their channels first."""
    space = prompt.space
    inputs, outputs = (space.frames(each)[None] for each in (prompt.inputs, prompt.outputs))
    missed = outputs[0, -1] - predict(inputs[:, :-1], outputs[:, :-1], inputs[:, -1:])[0, 0]
    unexplained = prompt.space.size(_beyond_noise(prompt, space.modes(missed)[None]))

    def ensemble(start: Prompt | None) -> Iterator[np.ndarray]:
        given = start or prompt
        frame = space.frames(given.signal * given.outputs[-1:])[None]
        while True:
            yield (frame := predict(inputs, outputs, frame))[0]

    return Part("network", "network", float(np.square(missed).mean()), unexplained, ensemble)
