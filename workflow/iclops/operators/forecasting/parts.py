"""Ways to continue a prompt: its equation, or a network. `linear.py` has the third.

A **part** gives an ensemble at each step, of shape (members, channels, grid…). The first member is
its forecast, and the others differ from that by what it does not know.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from iclops.core.streams import stream
from iclops.operators.forecasting.identifying import Identified
from iclops.operators.forecasting.prompt import Prompt

MEMBERS = 9

Network = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""(inputs, outputs, query) → prediction, each of shape (tasks, count, channels, grid…)."""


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
    trust: float = 1.0
    """How many times another part's excess square it may have, and still be preferred."""
    trust_anew: float = 1.0
    """The same for a forecast from a new start. It is 0 if it cannot make one."""


def beyond_noise(prompt: Prompt, residuals: np.ndarray) -> np.ndarray:
    """The part of these residuals that would recur."""
    power = prompt.over_noise(residuals)
    power = np.where(power > 20, power, prompt.smoothed(np.minimum(power, 20)))
    return residuals * np.sqrt(np.maximum(1 - 2.2 / np.maximum(power, 1e-9), 0))


def members(
    rng: np.random.Generator, prompt: Prompt, state: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    noise = prompt.space.modes(rng.standard_normal((MEMBERS, len(state), *prompt.space.shape)))
    noise[0] = 0
    return state + np.sqrt(variance * prompt.noise) * noise


def equation_part(found: Identified) -> Part:
    """Members draw the coefficients and the state, and repeat a residual at every step."""
    fit, prompt, grid = found.fit, found.fit.form.prompt, found.prompt.space
    missed = beyond_noise(prompt, np.concatenate([fit.residuals, fit.held_out[None]]))
    pushes = np.stack([0 * missed[0], *(sign * missed[-n] for n in (1, 2) for sign in (1, -1) * 2)])
    last, usual = map(prompt.space.size, (missed[-1], missed))
    unexplained = max(last, usual / 2, fit.form.accuracy * prompt.change.max() / 3)
    tolerance = np.clip(max(0.03 * unexplained, 0.01 * np.sqrt(prompt.noise.max())), 1e-6, 3e-4)

    def ensemble(start: Prompt | None) -> Iterator[np.ndarray]:
        rng, space, began = stream(0, "ensemble"), prompt.space, prompt.clock[-1] + 1
        likely, others = (
            rng.standard_normal((MEMBERS // 4, root.shape[1])) @ root.T
            for root in (fit.root, fit.open_root if start or prompt.is_clean else fit.root)
        )
        if not start and prompt.is_clean:
            # Along one trajectory, terms that could stand in for each other go on doing so. What
            # may come to matter is those that are too small to be seen, should the frames grow.
            sizes = np.abs(others).max(axis=1, keepdims=True) + 1e-300
            others *= np.minimum(1, max(1e-3, np.abs(likely).max()) / sizes)
        draws = np.vstack([likely, others])
        coefficients = fit.coefficients + np.vstack([0 * draws[:1], draws, -draws])
        if start is None:
            states = members(rng, prompt, fit.state, fit.variance)
        else:
            start = start if fit.form.needs_whole_grid else start.coarsened(max(grid.shape))
            space, began = start.space, 0
            states = members(rng, start, start.signal * start.inputs[0], start.signal)
        run, states = fit.form.runner(coefficients, grid, tolerance), states[:, None]
        for time in count(began):
            states, space = run(states, space, time)
            states = states + space.taken_from(pushes)[:, None]
            yield grid.sampled(states[:, 0], space)

    regime = "inexact" if not fit.explains else "exact" if prompt.is_clean else "noisy"
    # An equation extrapolates best, unless a forcing that varies has soaked up its errors.
    functions = 1 + max((term.factors[2] for term in found.forcings), default=0)
    trust = 2.0 if functions == 1 else 1.0 if len(fit.residuals) > functions + 2 else 0.1
    return Part("equation", regime, found.held_out, unexplained, ensemble, trust, trust_anew=2)


def network_part(predict: Network, prompt: Prompt) -> Part:
    """`predict` takes frames of the prompt's grid, with their channels first."""
    space = prompt.space
    inputs, outputs = (space.frames(each)[None] for each in (prompt.inputs, prompt.outputs))
    missed = outputs[0, -1] - predict(inputs[:, :-1], outputs[:, :-1], inputs[:, -1:])[0, 0]
    unexplained = prompt.space.size(beyond_noise(prompt, space.modes(missed)[None]))

    def ensemble(start: Prompt | None) -> Iterator[np.ndarray]:
        given = start or prompt
        frame = space.frames(given.signal * given.outputs[-1:])[None]
        while True:
            yield (frame := predict(inputs, outputs, frame))[0]

    # A network's skill at one step carries less far than that of the other parts.
    held_out = float(np.square(missed).mean())
    return Part("network", "network", held_out, unexplained, ensemble, trust=0.5, trust_anew=0.5)
