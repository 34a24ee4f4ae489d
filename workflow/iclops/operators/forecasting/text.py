"""A fitted equation and its ends in words, with the names and units of the user's frames."""

import math
from collections import Counter

import numpy as np

from iclops.core.labels import Labels
from iclops.operators.equations.terms import Term
from iclops.operators.forecasting.forecaster import Conditioned
from iclops.operators.forecasting.shocks import Shocks
from iclops.operators.forecasting.smooth import Smooth

_POWERS = {1: "", 2: "²", 3: "³", 4: "⁴", 5: "⁵"}


def equation_text(read: Conditioned, labels: Labels) -> str:
    """One line for each channel. The coordinates must rise."""
    assert read.equation
    words, form = _Words(read, labels), read.equation.fit.form
    if isinstance(form, Shocks):
        return words.of_flux(form, read.equation.fit.coefficients)
    assert isinstance(form, Smooth)
    misfit = read.equation.fit.misfit / form.prompt.change.max()
    # Terms that are hardly above the misfit only mend a solver's errors.
    lines, least = [], min(2e-3, 30 * max(misfit, form.accuracy))
    for channel, name in enumerate(words.names):
        ours = {t: size for t, size in read.equation.terms.items() if t.channel == channel}
        ours = {term: size for term, size in ours.items() if abs(size) > least}
        parts = [
            words.of_term(term, size * form.units[form.terms.index(term)])
            for term, size in ours.items()
            if term.form != "forcing"
        ]
        if forcings := [term for term in ours if term.form == "forcing"]:
            varies = any(term.factors[2] for term in forcings)
            parts.append(f"+ F({', '.join([*words.axes, *['t'] * varies])})")
        lines.append(f"{name}_t = {_sum(parts)}")
    return "\n".join(lines)


def units_text(labels: Labels) -> str:
    """What t, x and y stand for, unless the frames' own coordinates say it."""
    parts = []
    for letter, axis in zip("txy", (labels.time, *labels.space), strict=False):
        if axis.values is None:
            parts.append(f"{letter} counts {'frames' if letter == 't' else 'grid steps'}")
        elif about := [axis.name] * (axis.name != letter) + [f"in {axis.units}"] * bool(axis.units):
            parts.append(f"{letter} is {', '.join(about)}")
    return "; ".join(parts) or "those of the coordinates"


def ends_text(read: Conditioned) -> str:
    walls, space, parts = {"fixed": "a fixed value", "free": "no flux"}, read.prompt.space, []
    for letter, line, points in zip("xy", space.lines, read.outputs.shape[2:], strict=False):
        if not line.walls:
            parts.append(f"{letter} is periodic" + ", with a repeated end" * (points > line.points))
        elif read.equation and isinstance(read.equation.fit.form, Shocks):
            parts.append(f"{letter} has open ends")
        elif line.walls[0] == line.walls[1]:
            parts.append(f"{letter} has walls with {walls[line.walls[0]]}")
        else:
            low, high = map(walls.get, line.walls)
            ends = f"{low} at its low end and {high} at its high end"
            parts.append(f"{letter} has walls, with {ends}")
        if "xy".index(letter) - len(space.lines) in read.guessed_axes:
            parts[-1] += " (a guess, since nothing happens there; state it with --ends)"
    return "; ".join(parts)


class _Words:
    def __init__(self, read: Conditioned, labels: Labels) -> None:
        self.names, self.axes = labels.channels, "xy"[: len(labels.space)]
        self.scales, self.centres = read.scale.ravel(), read.centre.ravel()
        self.length = abs(labels.space[0].step) / read.prompt.space.lines[0].spacing
        """The fit's unit of length, in the user's."""
        self.interval = abs(labels.time.step)

    def _value(self, channel: int) -> str:
        name, centre = self.names[channel], self.centres[channel]
        return f"({name} {'−' if centre > 0 else '+'} {abs(centre):.12g})" if centre else name

    def _product(self, factors: tuple[int, ...]) -> str:
        return " ".join(self._value(each) + _POWERS[n] for each, n in Counter(factors).items())

    def of_term(self, term: Term, coefficient: float) -> str:
        derivative, factors, is_line = term.derivative, term.factors, len(self.axes) == 1
        order = len(derivative) + derivative.count("Δ")
        last = self.names[factors[-1]] if factors else ""
        if term.form in ("slope", "mean slope"):
            text, order, factors = f"{last}_x²" if is_line else f"|∇{last}|²", 2, factors * 2
            text = text if term.form == "slope" else f"mean({text})"
        elif term.form == "vortex":
            text = f"velocity({self.names[factors[0]]})·∇{last}"
        elif term.form != "product":
            text, order = f"{self._value(factors[0])} {last}_{term.form[-1]}", 1
        elif not derivative:
            text = self._product(factors)
        elif order == 1 and len(set(factors)) == 1:  # (uⁿ)ₓ is better known as n uⁿ⁻¹ uₓ
            text = f"{self._product(factors[1:])} {last}_{derivative}"
            coefficient *= len(factors)
        else:
            inner = f"({self._product(factors)})" if factors[1:] else last
            text = f"{inner}_{derivative.replace('Δ', 'xx')}"
            text = derivative + inner if "Δ" in derivative and not is_line else text
        units = self.scales[term.channel] / math.prod(self.scales[each] for each in factors)
        return _signed(coefficient * units * self.length**order / self.interval, text.strip())

    def of_flux(self, form: Shocks, coefficients: np.ndarray) -> str:
        name, whole = self.names[0], self.length * form.prompt.space.lines[0].length
        values = np.linspace(*form.range, 7)
        speeds = form.speeds(coefficients, values) * whole / self.interval
        viscosity = form.viscosity(coefficients) * whole**2 / self.interval
        damping = f" {_signed(viscosity, f'{name}_xx')}" * bool(viscosity)
        places = _listed(self.centres[0] + self.scales[0] * values, 7 if self.centres[0] else 3)
        table = f"f′ is {_listed(speeds, 3)} at {name} = {places}"
        return f"{name}_t = −f({name})_x{damping}, where {table}"


def _signed(coefficient: float, text: str) -> str:
    return f"{'−' if coefficient < 0 else '+'} {abs(coefficient):.4g} {text}".strip()


def _sum(parts: list[str]) -> str:
    text = " ".join(parts).removeprefix("+ ") or "0"
    return "−" + text[2:] if text.startswith("− ") else text


def _listed(numbers: np.ndarray, digits: int) -> str:
    numbers = np.where(np.abs(numbers) > 1e-4 * np.abs(numbers).max(), numbers, 0)
    return ", ".join("−" * bool(number < 0) + f"{abs(number):.{digits}g}" for number in numbers)
