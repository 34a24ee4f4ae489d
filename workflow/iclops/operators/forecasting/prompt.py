"""A prompt's pairs of frames as modes, with what they tell of their own noise and resolution."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.fft import next_fast_len
from scipy.ndimage import uniform_filter

from iclops.operators.equations.space import Space

LEAST_NOISE = 1e-7
"""As a share of the spread. It is about the rounding of float32."""
_CLEAN = 1e-4
_ORDER = 8


@dataclass(frozen=True, eq=False)
class Prompt:
    space: Space
    inputs: np.ndarray
    """States, of shape (pairs, channels, modes…), in units of each channel's spread."""
    outputs: np.ndarray
    clock: np.ndarray
    """For each pair, how many came before it in its trajectory."""
    noise: np.ndarray
    """The variance at a point, shaped to go with a state."""

    def part(self, pairs: slice) -> Self:
        chosen = {name: getattr(self, name)[pairs] for name in ("inputs", "outputs", "clock")}
        return replace(self, **chosen)

    @property
    def is_clean(self) -> bool:
        return bool(self.noise.max() < _CLEAN**2)

    def over_noise(self, states: np.ndarray) -> np.ndarray:
        """The mean power of some states in each mode, in units of the noise's."""
        return self.space.power(states).mean(axis=0) / self.noise

    def smoothed(self, power: np.ndarray) -> np.ndarray:
        # The filter's running sum would lose the weak modes beside strong ones.
        return uniform_filter(np.minimum(power, 1e6), 5, mode="nearest", axes=self.space.axes)

    @cached_property
    def signal(self) -> np.ndarray:
        """The share of each mode's power that is not noise, as in Wiener's filter."""
        power = self.over_noise(np.concatenate([self.inputs[:1], self.outputs]))
        power = np.where(power > 4, power, np.minimum(self.smoothed(np.minimum(power, 8)), 4))
        return np.where(power > 1.6, 1 - 1 / np.maximum(power, 1), 0)

    @cached_property
    def _carried(self) -> np.ndarray:
        return self.signal.max(axis=0) > 0.75

    @property
    def band(self) -> float:
        """The greatest |k|² at which the frames have a part that matters."""
        power = self.space.power(self.outputs).mean(axis=(0, 1)) * self._carried
        return float(self.space.squares[power > 1e-5 * power.max()].max(initial=0))

    @cached_property
    def change(self) -> np.ndarray:
        """For each channel, the root mean square of the change between frames, without noise."""
        values = self.space.values(self.signal * (self.outputs - self.inputs))
        sizes = np.sqrt(np.square(values).mean(axis=(0, *self.space.axes)))
        return np.maximum(sizes, max(1e-3 * sizes.max(), LEAST_NOISE))

    def level(self, residuals: np.ndarray) -> float:
        """The variance of white noise that would hide the coefficients as these residuals do.

        That is their power in the modes where they have it, which is far above their mean square if
        they are smooth. Beyond the noise they are also alike from pair to pair.
        """
        power, pairs = self.space.power(residuals).mean(axis=0), len(residuals)
        weighted = np.square(power).sum() / (power.sum() + 1e-300) / (1 + 1 / pairs)
        noise = float(self.noise.mean())
        return max(weighted, noise) + max(weighted - 2 * noise, 0) * (pairs - 1) / 4

    @cached_property
    def drift(self) -> np.ndarray:
        """How far the frames move along each axis, by the nearest of their correlation's peaks."""
        space = self.space
        if space.has_walls:
            return np.zeros(len(space.lines))
        fine = space.with_cells([size * (1 if space.shape[1:] else 8) for size in space.shape])
        cross = (self.signal * self.outputs * self.inputs.conj()).sum(axis=(0, 1))
        correlation = fine.values(fine.taken_from(cross * (space.squares > 0))).ravel()
        each = (np.fft.fftfreq(line.points) * line.length for line in fine.lines)
        shifts = np.reshape(np.meshgrid(*each, indexing="ij"), (len(fine.lines), -1))
        return shifts[:, np.argmax(correlation * (1 - 1e-3 * np.linalg.norm(shifts, axis=0)))]

    def moving_with(self, drift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and the outputs without noise, as seen by someone who drifts along."""
        turn = np.exp(1j * np.tensordot(drift, self.space.wavenumbers, 1)) if drift.any() else 1
        return self.signal * self.inputs, self.signal * self.outputs * turn

    def coarsened(self, most_cells: int) -> Self:
        """On the fewest points that hold the frames and their products, or else on the most."""
        space, cells = self.space, []
        power = self.space.power(self.outputs).mean(axis=0)
        matters = self._carried & (power > 1e-13 * power.max()).any(axis=0)
        for line, k in zip(space.lines, space.wavenumbers, strict=True):
            waves = np.abs(k[matters]).max(initial=0) * line.length / (2 * np.pi)
            # Differences across walls gain from every point.
            needed = np.inf if line.walls else max(24, (3 if self.is_clean else 4) * waves)
            count = next_fast_len(int(min(needed, line.cells, most_cells)), real=True)
            cells.append(count if line.walls else min(count, line.cells))
        coarse = space.with_cells(cells)
        inputs, outputs = coarse.taken_from(self.inputs), coarse.taken_from(self.outputs)
        noise = self.noise * math.prod(coarse.shape) / math.prod(space.shape)  # it is averaged
        return replace(self, space=coarse, inputs=inputs, outputs=outputs, noise=noise)


def noise_of(frames: np.ndarray) -> np.ndarray:
    """For frames (count, channels, grid…), the variance of each channel's white noise.

    Differences of a high order leave little of a smooth function, and their median passes over
    shocks.
    """
    axes, rounding = range(2, frames.ndim), list(map(_rounding, frames.swapaxes(0, 1)))
    order = min(_ORDER // len(axes), min(frames.shape[2:]) // 2)
    for axis in axes:
        frames = np.diff(frames, order, axis) / math.sqrt(math.comb(2 * order, order))
    return np.maximum((np.median(np.abs(frames), axis=(0, *axes)) / 0.6745) ** 2, rounding)


def _rounding(values: np.ndarray) -> float:
    """The variance of rounding to whole steps. Differences miss it where the frames are flat."""
    gaps = np.diff(np.unique(values))
    if len(gaps) < 20 or not np.allclose(steps := gaps / gaps.min(), steps.round(), 1e-3, 0.05):
        return 0
    return gaps.min() ** 2 / 12 * (np.median(steps) < 100)


def prompt_of(space: Space, inputs: np.ndarray, outputs: np.ndarray, clock: np.ndarray) -> Prompt:
    """From frames (pairs, channels, grid…)."""
    frames = np.concatenate([inputs[:1], outputs])
    finest = space.power(space.state(frames))[:, :, space.fineness > 0.6].mean(axis=(0, 2))
    by_differences = noise_of(frames)
    # The finest modes give the steadier estimate, unless shocks or walls leave signal in them.
    noise = np.where(finest < 1.3 * by_differences, finest, by_differences)
    noise = np.maximum(noise, LEAST_NOISE**2).reshape(-1, *[1] * len(space.lines))
    return Prompt(space, space.state(inputs), space.state(outputs), clock, noise)
