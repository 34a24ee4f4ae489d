"""Find the equation that explains some frames: its ends, its form and its coefficients."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.ndimage import uniform_filter1d

from iclops.operators.equations.space import Line, Space
from iclops.operators.equations.terms import Term
from iclops.operators.forecasting.ends import likely_lines, space_of
from iclops.operators.forecasting.fitting import Effort, Fit, fitted, pair_weights, refined
from iclops.operators.forecasting.form import Form
from iclops.operators.forecasting.prior import Prior
from iclops.operators.forecasting.prompt import Prompt, prompt_of
from iclops.operators.forecasting.shocks import Shocks
from iclops.operators.forecasting.smooth import Smooth
from iclops.operators.layout import Ends

_EFFORT = 8000  # for each form and each value of a frame
_MOST_READINGS = 3


@dataclass(frozen=True, eq=False)
class Identified:
    prompt: Prompt
    """On the user's grid, without any repeated end."""
    fit: Fit
    outputs: np.ndarray

    @cached_property
    def terms(self) -> dict[Term, float]:
        """The size of each term that is in use. A flux of splines has none."""
        terms = self.fit.form.terms if isinstance(self.fit.form, Smooth) else ()
        return {t: size for t, size in zip(terms, self.fit.coefficients, strict=False) if size}

    @property
    def forcings(self) -> list[Term]:
        return [term for term in self.terms if term.form == "forcing"]

    def _errors(self, residuals: np.ndarray) -> np.ndarray:
        """The root mean square of each of the last errors, at the user's own points."""
        space, pairs = self.prompt.space, len(residuals)
        states = space.taken_from(self.fit.form.prompt.outputs[-pairs:] - residuals)
        errors = space.frames(states) - space.own_points(self.outputs[-pairs:])
        return np.sqrt(np.square(errors).reshape(pairs, -1).mean(axis=1))

    @cached_property
    def held_out(self) -> float:
        return float(self._errors(self.fit.held_out[None])[0] ** 2)

    @cached_property
    def score(self) -> float:
        """Akaike's estimate of the mean square error on further frames."""
        errors = self._errors(self.fit.residuals)
        penalty = 2 * self.fit.freedom / (len(errors) * self.outputs[0].size)
        return float(np.square(pair_weights(errors) * errors).mean() * (1 + penalty))

    def beats(self, other: "Identified | None") -> bool:
        """It must take away a good share of what is not noise, or the likelier reading stays."""
        if other is None:
            return True
        excess = max(other.score - 1.2 * other.prompt.noise.mean(), 0)
        if self.prompt is other.prompt:
            return self.score < other.score - 0.3 * excess
        return self.score < (1 - 6 / self.outputs.size) * other.score - 0.7 * excess


def readings(
    inputs: np.ndarray,
    outputs: np.ndarray,
    clock: np.ndarray,
    aspect: float,
    ends: tuple[Ends, ...],
) -> list[Prompt]:
    """The prompt under each of the likely ends. `aspect` is the step along y over that along x."""
    frames, step = np.concatenate([inputs[:1], outputs]), 2 * np.pi / inputs.shape[2]
    choices = [
        likely_lines(frames, 2 + axis, step * aspect**axis, each) for axis, each in enumerate(ends)
    ]

    def prompt(lines: tuple[Line, ...]) -> Prompt:
        own = Space(lines).own_points
        return prompt_of(space_of(own(frames), lines), own(inputs), own(outputs), clock)

    places = sorted(product(*(range(len(each)) for each in choices)), key=sum)[:_MOST_READINGS]
    return [prompt(tuple(map(list.__getitem__, choices, each))) for each in places]


def identified(prompts: list[Prompt], outputs: np.ndarray, prior: Prior) -> Identified | None:
    """Further ends and forms are tried only as long as none explains the frames."""
    search, first = _Search(outputs), prompts[0]
    is_scalar = (is_line := outputs.ndim == 3) and outputs.shape[1] == 1
    has_shocks, smooth = is_scalar and _is_rough(first), dict[Prompt, Fit | None]()
    for prompt in prompts:
        share = 1 if prompt is first else 0.25
        if has_shocks and search.is_open:
            search.attempt(prompt, Shocks(_thinned(prompt)), 1.5 * share)
        # A sum of terms says more than a spline, so it gets its chance even if that will do.
        # And under noise, the wrong walls may seem to explain the frames.
        if search.is_open or prompt is first or (is_line and not prompt.is_clean):
            share /= 1 + has_shocks
            smooth[prompt] = search.attempt(prompt, Smooth(_working(prompt), prior), share)
    prompt = search.best.prompt if search.best else first
    if fit := smooth.get(prompt):
        search.vary(prompt, fit)
    # Under noise, high powers of u may explain the frames, but a spline continues them better.
    terms = search.best.terms if search.best and not prompt.is_clean else {}
    is_bent = any(term.carries and term.factors[2:] for term in terms)
    if is_scalar and not has_shocks and (search.is_open or is_bent):
        search.attempt(prompt, Shocks(_thinned(prompt)), 0.5)
    return search.best


@dataclass
class _Search:
    outputs: np.ndarray
    best: Identified | None = None

    @property
    def is_open(self) -> bool:
        return not (self.best and self.best.fit.explains)

    def attempt(
        self, prompt: Prompt, form: Form, share: float, start: np.ndarray | None = None
    ) -> Fit | None:
        values, is_plane = self.outputs[0].size, self.outputs.ndim > 3
        values = 2 * min(values, 2**13) if is_plane else min(max(values, 256), 1024)
        effort = Effort(share * _EFFORT * values)
        fit = fitted(form, effort) if start is None else refined(form, start, effort)
        if fit and (found := Identified(prompt, fit, self.outputs)).beats(self.best):
            self.best = found
        return fit

    def vary(self, prompt: Prompt, fit: Fit) -> None:
        """Try a sum of terms with another solver, and with a forcing."""
        form = fit.form
        assert isinstance(form, Smooth)
        # Recorded data carry their solver's error, and this is the coarsest solver in common use.
        if self.is_open and prompt.noise.max() < 1e-6 and not prompt.space.has_walls:
            coarse = Smooth(prompt.part(slice(-len(fit.residuals), None)), form.prior, order=2)
            start = fit.coefficients * form.units / np.where(coarse.units, coarse.units, 1)
            self.attempt(prompt, coarse, 0.25, start)
        # A forcing will not close the gap to a form that fits far better.
        is_near = self.best is not None and fit.misfit < 10 * self.best.fit.misfit
        for may_vary in (False, True):
            if self.is_open and is_near:
                forced = self.attempt(prompt, form.forced(fit.residuals, may_vary), 0.5)
                is_near = forced is not None and forced.misfit < 0.9 * fit.misfit


def _is_rough(prompt: Prompt) -> bool:
    """Whether the frames have fronts of a few cells. Those make their slopes' tails heavy."""
    slopes = np.diff(prompt.space.frames(prompt.signal * prompt.outputs))
    return bool(np.abs(slopes).max() > max(0.25, 8 * np.median(np.abs(slopes))))


def _working(prompt: Prompt) -> Prompt:
    """With no more points and pairs than a fit needs."""
    is_line = len(prompt.space.lines) == 1
    prompt = prompt.coarsened(1024 if is_line and prompt.space.periodic else 256)
    values = prompt.inputs.shape[1] * math.prod(prompt.space.shape)
    return prompt.part(slice(-max(2**15 // values, 3 if prompt.is_clean else 5), None))


def _thinned(prompt: Prompt) -> Prompt:
    """A fit's time grows with the square of the points. Means over cells keep a shock's place."""
    whole = prompt.space
    if (stride := -(-whole.lines[0].cells // 512)) == 1:
        return prompt
    space = whole.with_cells([whole.lines[0].cells // stride])

    def means(states: np.ndarray) -> np.ndarray:
        ends = "nearest" if whole.has_walls else "wrap"
        smoothed = uniform_filter1d(whole.frames(states), stride, mode=ends)
        return space.state(space.sampled(whole.state(smoothed), whole))

    noise = prompt.noise / stride
    return Prompt(space, means(prompt.inputs), means(prompt.outputs), prompt.clock, noise)
