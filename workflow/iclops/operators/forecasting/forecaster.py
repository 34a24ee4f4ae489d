"""Choose the part that best forecasts a prompt's own last frame, and bound its error at each step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from iclops.core.scores import Errors
from iclops.operators.forecasting.ends import Ends
from iclops.operators.forecasting.identifying import MOST_CHANNELS, Identified, identified, readings
from iclops.operators.forecasting.parts import Part, equation_part, linear_parts, network_part
from iclops.operators.forecasting.prior import Prior
from iclops.operators.forecasting.prompt import Prompt, prompt_of
from iclops.operators.tasks import Predict

MOST_FRAMES = 32
"""Of more frames, the last are used."""
UNCALIBRATED = 1.0, 4.0
_FAR_OFFSET = 5  # spreads from 0, beyond which powers of the values can hardly be told apart
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Forecaster:
    prior: Prior
    calibration: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """For each regime: what takes a forecast's spread to its median error, and to its bound."""
    has_linear: bool = False
    network: Callable[[], Predict] | None = None
    """Opens a network for periodic frames of one channel in 1-D. That takes seconds."""


class Forecast(NamedTuple):
    frames: np.ndarray
    """Of shape (steps, channels, grid…)."""
    spread: np.ndarray
    """The relative error that the part expects of its worst channel, before calibration."""
    part: Part
    errors: Errors


class Conditioned:
    """A forecaster that has read pairs of frames (pairs, channels, grid…), in any units."""

    def __init__(
        self,
        forecaster: Forecaster,
        inputs: np.ndarray,
        outputs: np.ndarray,
        ends: tuple[Ends, ...],
        aspect: float = 1.0,
    ) -> None:
        self.forecaster = forecaster
        inputs, outputs = (
            np.asarray(each[1 - MOST_FRAMES :], np.float64) for each in (inputs, outputs)
        )
        frames, grid = np.concatenate([inputs, outputs]), tuple(range(2, inputs.ndim))
        mean, spread = (
            each(frames, axis=(0, *grid), keepdims=True)[0] for each in (np.mean, np.std)
        )
        self.scale = np.where(spread > 1e-14 * np.abs(mean), spread, 1)
        digits = 10 ** np.floor(np.log10(self.scale))
        self.centre = np.where(
            np.abs(mean) > _FAR_OFFSET * spread, digits * np.round(mean / digits), 0
        )
        self.inputs, self.outputs = (
            (each - self.centre) / self.scale for each in (inputs, outputs)
        )
        clock = [0]
        for before, after in zip(outputs, inputs[1:], strict=False):
            clock.append(clock[-1] + 1 if np.array_equal(before, after) else 0)
        with np.errstate(all="ignore"):
            prompts = readings(self.inputs, self.outputs, np.array(clock), aspect, ends)
            self.equation: Identified | None = None
            if len(mean) <= MOST_CHANNELS and not np.array_equal(inputs, outputs):
                self.equation = identified(prompts, self.outputs, forecaster.prior)
        self.prompt = self.equation.prompt if self.equation else prompts[0]

    def excess(self, square: float, noises: float = 1) -> float:
        """What a mean square has beyond this many times the noise's, and a little for chance."""
        noise = float(self.prompt.noise.mean())
        return max(square - noises * noise, 0) + noise * 4 / np.sqrt(self.outputs[0].size)

    @cached_property
    def parts(self) -> list[Part]:
        """The best first. Beside an equation that explains the frames, no other is tried."""
        found, forecaster, prompt = self.equation, self.forecaster, self.prompt
        parts = [equation_part(found)] if found else []
        if not (found and found.fit.explains) or found.forcings:
            if forecaster.has_linear or not found:
                parts += linear_parts(prompt, self.outputs)
            is_plain = (
                prompt.inputs.shape[1] == len(prompt.space.lines) == 1 and prompt.space.periodic
            )
            # No network comes near an equation that misses a hundredth of the change.
            is_near = found and found.fit.misfit < 0.01 * prompt.change.max()
            if forecaster.network and is_plain and len(prompt.clock) > 1 and not is_near:
                parts.append(network_part(forecaster.network(), prompt))

        def rank(part: Part) -> float:
            return self.excess(part.held_out) / part.trust

        return sorted((part for part in parts if np.isfinite(part.held_out)), key=rank)

    @cached_property
    def is_useful(self) -> bool:
        """Whether the best part clearly beats repeating the last frame, and the frames' mean."""
        if not self.parts:
            return False
        if self.equation and self.equation.fit.explains:
            # Under noise, a slow change shows only over all the frames.
            span = np.square(self.outputs[-1] - self.inputs[-1 - self.prompt.clock[-1]]).mean()
            return bool(
                self.equation.fit.coefficients.any() and span > 2.6 * self.prompt.noise.mean()
            )
        last = self.excess(np.square(self.outputs[-1] - self.inputs[-1]).mean(), 2)
        mean = self.excess(np.square(self.outputs[-1] - self.inputs.mean(axis=0)).mean())
        flat = self.excess(self.outputs[-1].var(axis=tuple(range(1, self.outputs.ndim - 1))).mean())
        return self.excess(self.parts[0].held_out) < 0.5 * min(last, mean, flat)

    def forecast(
        self, steps: int, start: np.ndarray | None = None, part: Part | None = None
    ) -> Forecast:
        """It holds its last trusted frame from the step at which it runs away."""
        part = part or next(
            (p for p in self.parts if p.can_restart or start is None), self._standstill()
        )
        space, grid = self.prompt.space, tuple(range(1, self.outputs.ndim - 1))
        points, last, begun = (..., *map(slice, space.shape)), self.outputs[-1], None
        if start is not None:
            last = (start - self.centre) / self.scale
            begun = prompt_of(space, last[None][points], last[None][points], np.zeros(1, int))
        frames, spreads, last = [], [], last[points]
        reach = max(np.abs(each).max() for each in (self.inputs, self.outputs, last))
        change, wrong = np.sqrt(np.square(self.outputs[-1] - self.inputs[-1]).mean()), 0.0

        def detail(frame: np.ndarray) -> float:
            """What the solver that made the frames may not have resolved."""
            return np.sqrt(
                np.square(space.values(space.state(frame) * (space.fineness > 2 / 3))).mean()
            )

        given, unseen = detail(last), 0.0
        with np.errstate(all="ignore"):
            for members in islice(part.ensemble(begun), steps):
                # What a step gets wrong adds up, in proportion to how much the forecast changes.
                wrong += part.unexplained * max(
                    np.sqrt(np.square(members[0] - last).mean()) / (change + 1e-300), 0.3
                )
                unseen = max(unseen, detail(members[0]) - 2 * given)
                # A quantile, since a member or two may have drawn an ill-posed equation.
                strays = np.nan_to_num(np.square(members - members[0]).mean(space.axes), nan=np.inf)
                spread = np.sqrt(
                    np.sort(strays, axis=0)[3 * (len(members) - 1) // 4] + wrong**2 + unseen**2
                )
                size = np.sqrt(np.square(members[0] + self.centre / self.scale).mean(grid))
                spread = np.max(spread / np.where(size > 0, size, np.inf)) + _ROUNDING
                height = np.abs(members[0]).max() / reach
                if not (height < 2 or (height < 1e6 and spread < 0.2)):
                    break
                frames.append(last := members[0])
                spreads.append(spread)
        lost = steps - len(frames)
        # A repeated end was left out, and is the first point again.
        pads = [
            (0, 0),
            (0, 0),
            *(
                (0, given - used)
                for given, used in zip(self.outputs.shape[2:], space.shape, strict=True)
            ),
        ]
        whole = self.centre + self.scale * np.pad(frames + [last] * lost, pads, "wrap")
        spread = np.array(spreads + [np.inf] * lost)
        factors = self.forecaster.calibration.get(part.regime, UNCALIBRATED)
        return Forecast(whole, spread, part, Errors(*np.multiply.outer(factors, spread)))

    def _standstill(self) -> Part:
        return Part("last frame", "none", np.inf, 0, lambda start: iter(()))
