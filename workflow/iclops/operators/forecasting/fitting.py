"""Fit an equation's coefficients to a prompt, by Gauss-Newton steps through its solver.

The residuals are the errors of forecasts one frame ahead. Noisy frames are poor starts for those,
so each start blends a frame with its own forecast, mode by mode, as in a Kalman filter.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iclops.operators.forecasting.form import Form
from iclops.operators.forecasting.prompt import Prompt

_MOST_ITERATIONS, _TRIES = 16, 3
_EXACT = 1e-4  # a misfit, as a share of the change between frames, that needs no other form
_BLOCK = 2**15  # values that are advanced at once, which keeps them in the CPU's cache


@dataclass
class Effort:
    """What a fit may still compute, in values times steps. A clock would make it irreproducible."""

    left: float


@dataclass(frozen=True, eq=False)
class Fit:
    form: Form
    coefficients: np.ndarray
    root: np.ndarray
    """The covariance of the coefficients is root · rootᵀ."""
    open_root: np.ndarray
    """The same if every term were allowed. It is wide where others would do as well."""
    residuals: np.ndarray
    """The outputs less their forecasts, as states."""
    state: np.ndarray
    """The best estimate of the last frame."""
    variance: np.ndarray
    """That of each of its modes, in units of the noise's."""
    held_out: np.ndarray
    """The last residual, had the coefficients been fitted without the last pair."""
    freedom: float
    """The effective number of coefficients."""

    @cached_property
    def misfit(self) -> float:
        return self.form.prompt.space.size(self.residuals)

    @cached_property
    def explains(self) -> bool:
        """Whether nothing but noise or rounding is left."""
        prompt, least = self.form.prompt, max(_EXACT, self.form.accuracy)
        is_noise = prompt.level(self.residuals) < 3 * prompt.noise.mean()
        return bool(is_noise or self.misfit < least * prompt.change.max())


class Filter:
    """Forecasts each of a prompt's outputs from what came before it."""

    def __init__(self, form: Form, effort: Effort) -> None:
        self.form, self.prompt, self.effort = form, form.prompt, effort
        self.gains: np.ndarray | None = None

    def tune(self, residuals: np.ndarray) -> None:
        """Trust the forecasts in those modes where they have been as good as the noise allows."""
        prompt = self.prompt
        if prompt.is_clean:
            return
        wrong = np.maximum(prompt.smoothed(prompt.over_noise(residuals)) - 2, 0)
        gains, variance = [], prompt.signal
        for clock in prompt.clock:
            variance = (variance if clock else prompt.signal) + 0.03 * prompt.signal + wrong
            gains.append(variance := variance / (variance + 1))
        self.gains = np.array(gains)

    def residuals(self, coefficients: np.ndarray, substeps: int) -> np.ndarray:
        """Of shape (equations, pairs, channels, modes…)."""
        at_once = self.prompt.inputs if self.gains is None else self.prompt.inputs[:1]
        values = len(at_once) * at_once.shape[1] * math.prod(self.prompt.space.shape)
        parts = np.array_split(coefficients, -(-len(coefficients) // max(1, _BLOCK // values)))
        calls = len(self.prompt.inputs) // len(at_once)
        self.effort.left -= sum(calls * self.form.cost(p, substeps, len(p) * values) for p in parts)
        return np.concatenate([self._residuals(part, substeps) for part in parts])

    def _residuals(self, coefficients: np.ndarray, substeps: int) -> np.ndarray:
        prompt, step = self.prompt, self.form.step(coefficients, substeps)
        starts = prompt.inputs if prompt.is_clean else prompt.signal * prompt.inputs
        starts = np.broadcast_to(starts, (len(coefficients), *starts.shape))
        if self.gains is None:
            return prompt.outputs - step(starts, prompt.clock)
        residuals, state = np.empty_like(starts, order="C"), starts[:, :1]
        for pair, clock in enumerate(prompt.clock):
            forecast = step(state if clock else starts[:, pair, None], clock[None])
            residuals[:, pair] = prompt.outputs[pair] - forecast[:, 0]
            state = forecast + self.gains[pair] * residuals[:, pair, None]
        return residuals

    def last(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last state, and its variance."""
        gain = np.ones(residuals.shape[1:]) if self.gains is None else self.gains[-1]
        return self.prompt.outputs[-1] - (1 - gain) * residuals[-1], gain


def fitted(form: Form, effort: Effort) -> Fit | None:
    """From the starts that forecast best, until one fit is good."""
    starts, filtered, best = np.unique(list(form.starts()), axis=0), Filter(form, effort), None
    change = form.prompt.change.max()
    errors = [
        form.prompt.space.size(filtered.residuals(each[None], form.substeps(each, change, 1)[0])[0])
        for each in starts
    ]
    for start in starts[np.argsort(errors)][:_TRIES]:
        if (fit := refined(form, start, effort)) and (not best or fit.misfit < best.misfit):
            best = fit
        if best and (best.explains or effort.left < 0 or best.misfit < 0.02 * change):
            break
    return best


def refined(form: Form, now: np.ndarray, effort: Effort) -> Fit | None:
    """From these coefficients, or None if their equation blows up.

    A **wide** step may bring in any term. Between those, cheaper steps move only the terms in use.
    """
    prompt, filtered, space = form.prompt, Filter(form, effort), form.prompt.space
    misfit, fine, is_wide, caution, fit = float(prompt.change.max()), 1, not now.any(), 0.01, None
    noise = prompt.noise.mean()
    exact = max(3 * np.sqrt(noise) * prompt.is_clean, 0.01 * _EXACT * misfit)
    for _ in range(_MOST_ITERATIONS):
        rough, fine = form.substeps(now, (0.02 if fit else 0.05) * max(misfit, exact), fine)
        residuals = filtered.residuals(now[None], fine)[0]
        if not space.size(residuals) < 1e3:
            break
        if not prompt.is_clean:
            filtered.tune(residuals)
            residuals = filtered.residuals(now[None], fine)[0]
        weights = pair_weights(np.array([space.size(each) for each in residuals]))
        weights = weights.reshape(-1, *[1] * (residuals.ndim - 1))
        columns = np.flatnonzero((now != 0) | is_wide)
        nudged = now + form.nudge * np.eye(len(now) + 1, len(now), -1)[[0, *(columns + 1)]]
        changes = space.values(weights * filtered.residuals(nudged, rough)).reshape(len(nudged), -1)
        if not np.isfinite(matrix := (changes[0] - changes[1:]).T / form.nudge).all():
            break
        values = space.values(weights * residuals).ravel() + matrix @ now[columns]
        # A step is linear, so it cannot be trusted to remove nearly all of the residual.
        least = caution * prompt.level(weights * residuals)
        found, variance = form.solved(matrix, values, now, columns, least)
        places = np.eye(len(now))[:, columns]
        goal, root = places @ found.mean, places @ found.root
        if len(columns) == len(now) or fit is None:
            open_root = root if found.open_root is None else places @ found.open_root

        before = misfit = space.size(weights * residuals)
        is_same, chance = np.array_equal(goal != 0, now != 0), variance / len(values)
        # Dropping a term may cost as much as the odds against it are worth.
        allowed = before**2 + chance * (4 + 12 * np.sum((now != 0) & (goal == 0)))
        for trial in (goal, (now + goal) / 2, (4 * now + goal) / 5):
            after = filtered.residuals(trial[None], fine)[0]
            if (size := space.size(weights * after)) ** 2 <= allowed:
                now, residuals, misfit = trial, after, size
                break
        else:
            caution, is_same = 30 * caution, is_same or caution > 0.1
        # The hat matrix is reach · reachᵀ. The root's further columns are of unused terms.
        reach = matrix @ found.root[:, : np.count_nonzero(found.mean)] / np.sqrt(variance)
        held_out, freedom = _held_out(prompt, reach, residuals[-1]), np.square(reach).sum()
        fit = Fit(
            form, now, root, open_root, residuals, *filtered.last(residuals), held_out, freedom
        )

        gain = before**2 - misfit**2
        is_done = gain < max(0.05 * (before**2 - noise), 3 * chance) or misfit < exact
        if effort.left < 0 or (is_done and is_same and len(columns) == len(now)):
            break
        is_wide = is_done or not now.any() or (not is_wide and gain < 0.75 * before**2)
    return fit


def pair_weights(errors: np.ndarray) -> np.ndarray:
    """A pair that is fitted far worse than most, as when a shock has just formed, counts less."""
    return np.minimum(1, 2 * (np.median(errors) + 1e-300) / (errors + 1e-300))


def _held_out(prompt: Prompt, reach: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """By the leave-out formula of least squares, (I − H)⁻¹ r, with the last pair's block of H."""
    last = prompt.space.values(residual)
    reach = reach[-last.size :]
    sizes, directions = np.linalg.eigh(reach.T @ reach)
    weights = directions @ (directions.T @ (reach.T @ last.ravel()) / np.maximum(1 - sizes, 0.01))
    return prompt.space.modes(last + (reach @ weights).reshape(last.shape))
