"""Choose the part that best forecasts a prompt's own last frame, and forecast with it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from iclops.core.scores import Errors
from iclops.operators.bounds import ROUNDING, UNCALIBRATED, accumulated, relative, sizes_of
from iclops.operators.forecasting import doubts
from iclops.operators.forecasting.identifying import identified, readings
from iclops.operators.forecasting.linear import linear_parts
from iclops.operators.forecasting.parts import Network, Part, equation_part, network_part
from iclops.operators.forecasting.prior import Prior
from iclops.operators.forecasting.prompt import prompt_of
from iclops.operators.layout import Ends

MOST_FRAMES = 32
"""Of more frames, the last are used."""
_LEAST = 0.25, 2.0  # of a calibration, since frames from the training's own solver flatter the fit
_FAR_OFFSET = 5  # spreads from 0, beyond which powers of the values can hardly be told apart


@dataclass(frozen=True)
class Forecaster:
    prior: Prior
    calibration: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """For each regime: what takes a forecast's spread to its median error, and to its bound."""
    network: Callable[[], Network] | None = None
    """Opens a network for periodic frames of one channel in 1-D. That takes seconds. Without one,
    only an equation is tried, and no linear map either."""


class Forecast(NamedTuple):
    frames: np.ndarray
    """Of shape (steps, channels, grid…)."""
    errors: Errors
    spread: np.ndarray
    part: Part
    breaks_ends: bool
    """Whether its start does not fit the prompt's ends."""


class Conditioned:
    """A forecaster that has read pairs of frames (pairs, channels, grid…), in any units.

    `aspect` is the grid's step along y over that along x.
    """

    def __init__(
        self,
        forecaster: Forecaster,
        inputs: np.ndarray,
        outputs: np.ndarray,
        ends: tuple[Ends, ...],
        aspect: float = 1.0,
    ) -> None:
        self.forecaster, self.ends = forecaster, ends
        pairs = np.array([inputs[1 - MOST_FRAMES :], outputs[1 - MOST_FRAMES :]], np.float64)
        others = (0, 1, *range(3, pairs.ndim))
        mean = pairs.mean(others, keepdims=True)[0, 0]
        peak = np.abs(pairs - mean).max(others, keepdims=True)[0, 0] + 1e-300
        spread = peak * ((pairs - mean) / peak).std(others, keepdims=True)[0, 0]  # free of overflow
        self.scale = np.where(spread > 1e-14 * np.abs(mean), spread, np.abs(mean) + (mean == 0))
        digit = 10 ** np.floor(np.log10(self.scale))
        is_far = np.abs(mean) > _FAR_OFFSET * spread
        self.centre = is_far * digit * np.round(mean / digit)
        self.inputs, self.outputs = (pairs - self.centre) / self.scale
        clock = [0]
        for before, after in zip(pairs[1], pairs[0, 1:], strict=False):
            clock.append(clock[-1] + 1 if np.array_equal(before, after) else 0)
        self.changes = not np.array_equal(*pairs)
        with np.errstate(all="ignore"):
            prompts = readings(self.inputs, self.outputs, np.array(clock), aspect, ends)
            found = identified(prompts, self.outputs, forecaster.prior) if self.changes else None
        self.equation, self.prompt = found, found.prompt if found else prompts[0]

    def excess(self, square: float, noises: float = 1) -> float:
        """What a mean square has beyond this many times the noise's, and a little for chance."""
        noise = float(self.prompt.noise.mean())
        return max(square - noises * noise, 0) + noise * 4 / np.sqrt(self.outputs[0].size)

    @cached_property
    def parts(self) -> list[Part]:
        """Beside an unforced equation that explains the frames, no other is tried."""
        found, network, prompt = self.equation, self.forecaster.network, self.prompt
        parts = [equation_part(found)] if found else []
        if not self.changes or (found and found.fit.explains and not found.forcings):
            return parts
        if network:
            with np.errstate(all="ignore"):
                parts += linear_parts(prompt, self.outputs)
                is_plain = self.outputs.shape[1:-1] == (1,) and not prompt.space.has_walls
                # No network comes near a part that misses under a hundredth of the change.
                is_near = any(part.unexplained < 0.01 * prompt.change.max() for part in parts)
                if is_plain and len(prompt.clock) > 1 and not is_near:
                    parts.append(network_part(network(), prompt))
        return [part for part in parts if np.isfinite(part.held_out)]

    def best(self, restarts: bool = False) -> Part:
        negligible = (1e-3 * self.prompt.change.max()) ** 2

        def rank(part: Part) -> float:
            trust = part.trust_anew if restarts else part.trust
            return (self.excess(part.held_out) + negligible) / trust if trust else np.inf

        standstill = Part("last frame", "none", np.inf, 0, lambda start: iter(()))
        return min([standstill, *self.parts], key=rank)

    @cached_property
    def given(self) -> np.ndarray:
        """The frames of the prompt's last trajectory, without noise or a repeated end."""
        prompt = self.prompt.part(slice(-1 - self.prompt.clock[-1], None))
        states = np.concatenate([prompt.inputs[:1], prompt.outputs])
        return prompt.space.frames(prompt.signal * states)

    @cached_property
    def guessed_axes(self) -> list[int]:
        """Those whose ends were not stated, and are too quiet to be told."""
        each = zip(self.prompt.space.axes, self.ends, strict=True)
        untold = (axis for axis, ends in each if ends in ("auto", "walls"))
        return [axis for axis in untold if doubts.has_quiet_ends(self.given, axis)]

    def failure(self, restarts: bool = False) -> str | None:
        """Why no part clearly beats the last frame and the frames' mean, if none does."""
        noise, last, part = self.prompt.noise.mean(), self.outputs[-1], self.best(restarts)
        variance = last.var(axis=tuple(range(1, last.ndim))).mean()
        change = np.square(last - self.inputs[-1]).mean()
        if not self.changes:
            return "still"
        if noise > 0.5 * variance > 1e-12:
            return "noise"
        # Under noise, a slow change shows only over all the frames.
        if np.square(last - self.inputs[-1 - self.prompt.clock[-1]]).mean() < 2.6 * noise:
            return "slow"
        if self.equation and self.equation.fit.explains and self.equation.fit.coefficients.any():
            return None
        # If two frames tell the next one exactly and one frame does not, a field is hidden.
        missed, least = (self.excess(each.held_out) for each in (part, self.best()))
        if restarts and missed > max(1e3 * least, 1e-4 * change):
            return "no start"
        from_mean = np.square(last - self.inputs.mean(axis=0)).mean()
        trivial = min(
            self.excess(change, 2), self.excess(from_mean), self.excess(variance or np.inf)
        )
        if missed < 0.5 * trivial:
            return None
        return "far apart" if change > 0.5 * variance else "unknown"

    def forecast(self, steps: int, start: np.ndarray | None = None) -> Forecast:
        """From the step at which it runs away, it holds the frame before, and has no bound."""
        part, space = self.best(start is not None), self.prompt.space
        first = self.outputs[-1] if start is None else (start - self.centre) / self.scale
        first = space.own_points(first[None])
        reach = max(np.abs(each).max() for each in (self.inputs, self.outputs, first))
        is_exact = part.unexplained < 1e-3 * self.prompt.change.max()
        frames, strays = [first[0]], [np.zeros(len(self.scale))]
        with np.errstate(all="ignore"):
            begun = None if start is None else prompt_of(space, first, first, np.zeros(1, int))
            for members in islice(part.ensemble(begun), steps):
                frame, stray = members[0], _stray(members)
                # Growth far beyond the prompt must be gradual, and beyond doubt.
                is_sure = is_exact or stray.max() < 0.3 * sizes_of(members[:1]).max()
                before = min(np.abs(frames[-1]).max(), 1e9 * reach) * is_sure
                if not np.abs(frame).max() < 3 * max(reach, before):
                    break
                frames.append(frame)
                strays.append(stray)
            spread = self._spread(part, np.array(frames), np.array(strays)[1:])
            breaks_ends = bool(begun) and doubts.breaks_ends(space, self.given, first)
        # Frames that are all noise leave no residual beyond it, which must not pass for accuracy.
        spread = np.minimum(spread + 0.25 * breaks_ends + (self.failure() == "noise"), 2)
        spread = np.append(spread, [np.inf] * (lost := steps - len(spread)))
        factors = np.maximum(self.forecaster.calibration.get(part.regime, UNCALIBRATED), _LEAST)
        # A repeated end was left out, and is the first point again.
        pads = [(0, n) for n in (0, 0, *np.subtract(self.outputs.shape[2:], space.shape))]
        whole = self.centre + self.scale * np.pad(frames[1:] + frames[-1:] * lost, pads, "wrap")
        errors = Errors(*np.multiply.outer(factors, spread))
        return Forecast(whole, errors, spread, part, breaks_ends)

    def _spread(self, part: Part, frames: np.ndarray, strays: np.ndarray) -> np.ndarray:
        """`frames` begin with the start, and `strays` say how far the ensemble is from the rest."""
        if len(frames) == 1:
            return np.empty(0)
        change = sizes_of(self.outputs[-1:] - self.inputs[-1:])
        sources = [strays, accumulated(part.unexplained, change, frames)]
        sources.append(doubts.lost_detail(self.prompt.space, frames))
        sources += [doubts.at_untried_ends(self.given, frames, axis) for axis in self.guessed_axes]
        errors = np.linalg.norm(np.broadcast_arrays(*sources), axis=0)
        return relative(errors, frames[1:] + self.centre / self.scale) + ROUNDING


def _stray(members: np.ndarray) -> np.ndarray:
    """How far the others are from the first. Three may have drawn an equation that blows up."""
    sizes = np.nan_to_num(np.sort(sizes_of(members - members[0]), axis=0), nan=np.inf)
    lower, upper = sizes[max(len(sizes) - 4, 0)], sizes[max(len(sizes) - 3, 0)]
    return upper if upper.max() < 2 * sizes_of(members[:1]).max() else lower
