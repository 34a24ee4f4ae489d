"""A PDE given its load cases: the answers, their errors, and the inferred coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammaincinv

from iclops.core.scores import Errors
from iclops.core.streams import stream
from iclops.pde.calibration.cases import Cases, rms, row_sizes
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.calibration.gauss_newton import Laplace
from iclops.pde.solvers import is_factorised
from iclops.pde.whole_mesh import System

ROUNDING = 1e-10
NOISY = 1e-3
"""Data with less noise than this share are accurate."""
_UNLIKE = 2
"""A task that is unlike the prior may be more so than it shows. Its errors get this factor."""
_DETAIL = 0.3
"""What the generic modes leave out, for their own size."""
_SCALE = 0.5
"""The doubt in the logarithm of a scale that the data cannot tell, beyond the prior's."""


class Inferred(NamedTuple):
    """A coefficient, with a row for each cell. A flow has a column for each axis."""

    value: np.ndarray
    std: np.ndarray
    """The standard deviation of that value, given the prompt."""


@dataclass(frozen=True, eq=False)
class Posterior:
    guess: Guess
    draws: list[np.ndarray]
    """Of the errors in each unknown's values, one a column."""
    misfit: float
    """What the coefficients leave of the prompt besides its noise, as a share. Bounds add it."""
    cases: Cases
    noise: float = 0.0
    """Of a reading."""
    root: np.ndarray | None = None
    """Of the covariance of the modes' weights, if that is all that the noise leaves open."""
    exact: System | None = None
    """The matrix itself, if the pairs are enough to fix it."""

    @property
    def system(self) -> System:
        return self.exact or self.guess.system

    @property
    def factor(self) -> float:
        """The positive coefficients' geometric mean, over that of the typical ones."""
        of = self.guess.of
        each = zip(of.unknowns, self.guess.values, of.typical.values, strict=True)
        means = [np.log(v[t > 0] / t[t > 0]).mean() for u, v, t in each if not u.speed]
        return float(np.exp(np.mean(means or [0])))

    @property
    def is_unexplained(self) -> bool:
        return self.misfit > 0.05

    def solve(self, loads: np.ndarray) -> np.ndarray:
        return self.system.solve(loads)

    def errors(self, solutions: np.ndarray) -> Errors:
        """Of these answers. The squared error is given the gamma law that has its two moments."""
        if self.exact:
            return Errors(*np.outer([ROUNDING, 2 * ROUNDING], np.ones(len(solutions))))
        mesh, found = self.system.mesh, []
        for state, size in zip(mesh.states(solutions), mesh.squared_sizes(solutions), strict=True):
            squares = np.zeros(2)
            if size:
                squares = mesh.squared_norms(self.guess.responses(state, self.draws)) / size
            mean = squares.mean()
            shape = np.clip(mean**2 / (squares.var(ddof=1) + 1e-300), 0.5, 1e3)
            own = mean / shape * gammaincinv(shape, [0.5, 0.9])
            # Other loads than the prompt's may well be off by twice as much.
            found.append(np.sqrt(own + (self.misfit * np.array([1, 2]) * bool(size)) ** 2))
        return Errors(*np.transpose(found))

    @cached_property
    def usual_error(self) -> float:
        """The estimate for the prompt's first loads."""
        return float(self.errors(self.solve(self.cases.loads[:2])).estimate.mean())

    def coefficients(self) -> dict[str, Inferred]:
        """A Robin coefficient stands in the cells at its boundary, and is NaN in the others."""
        mesh, unknowns = self.system.mesh.elements.domain.mesh, self.guess.of.unknowns
        found: dict[str, list[np.ndarray]] = {}
        for index, (each, values) in enumerate(zip(unknowns, self.guess.values, strict=True)):
            variance = (self.misfit * (each.to_patches @ self.guess.units[index])) ** 2
            variance += np.mean((each.to_patches @ self.draws[index]) ** 2, axis=1)
            pair = np.array([each.to_patches @ values, np.sqrt(variance)])
            if (facets := self.guess.of.equation.laws[each.name].facets) is not None:
                pair, on_facets = np.full((2, mesh.nelements), np.nan), pair
                pair[:, mesh.f2t[0, facets]] = on_facets
            elif self.system.mesh.by_differences:
                pair = pair[:, KDTree(each.centres).query(mesh.p.T[mesh.t].mean(axis=0))[1]]
            found.setdefault(each.name, []).append(pair)
        is_flow = {each.name: each.speed for each in unknowns}
        return {
            name: Inferred(*(np.stack(parts, axis=-1) if is_flow[name] else parts[0]))
            for name, parts in found.items()
        }

    def fluxes(self, solutions: np.ndarray) -> np.ndarray:
        """Each cell's mean of what multiplies ∇v in the form: (count, cells, components, axes)."""
        whole, of = self.system.mesh, self.guess.of
        space, cells = whole.space.interpolants or whole.space, whole.elements.domain.mesh.nelements
        weights = space.mass.weights.reshape(cells, -1)
        found = np.zeros((len(solutions), len(space.stiffness.operators), cells))
        for part in of.equation.parts:
            if part.operators == "values" or (part.coefficient and part not in of.parts):
                continue
            values = np.ones((1, 1))
            if part.coefficient and whole.by_differences:
                values = self.coefficients()[part.coefficient].value[:, None]
            elif part.coefficient:
                values = self.guess.values[of.parts.index(part)].reshape(cells, -1)
            form = of.equation.form(part, space)
            first = space.components if part.operators == "both" else 0  # the first derivative
            for total, state in zip(found, whole.states(solutions), strict=True):
                for j, each in form.conjugates(state).items():
                    if j >= first:
                        total[j - first] += np.average(values * each.reshape(cells, -1), 1, weights)
        return found.mT.reshape(len(solutions), cells, space.components, -1)


def draw_count(guess: Guess) -> int:
    return 24 if is_factorised(guess.of.mesh.elements) else 8


def drawn(laplace: Laplace) -> list[np.ndarray]:
    """From the modes' posterior, and from what the modes leave out."""
    guess, rng, count = laplace.guess, stream(0, "posterior draws"), draw_count(laplace.guess)
    normal = rng.standard_normal((len(laplace.root), count))
    # Along the posterior's own axes, each with exactly its variance.
    axes, sizes, _ = np.linalg.svd(laplace.root)
    sizes *= (_UNLIKE if any(laplace.widening) else 1) / row_sizes(normal)
    draws = guess.changes((axes * sizes) @ normal)
    unseen = min(1, max(10 * laplace.noise, 0.1 * (not laplace.is_checked)))
    for each, units, errors in zip(guess.of.unknowns, guess.units, draws, strict=True):
        if detail := min(np.hypot(each.detail, _DETAIL * laplace.widening.generic), unseen):
            by_patch = rng.standard_normal((len(each.centres), count))
            errors += detail * units[:, None] * by_patch[each.patches]
    return draws


def posterior_of(
    guess: Guess, draws: list[np.ndarray], misfit: float, cases: Cases, noise: float
) -> Posterior:
    """With what no fit can know: the parts that no case strains, and perhaps the scale.

    `noise` is a share of the data. Where it is large, the modes' posterior is wide there already.
    """
    if noise < NOISY:
        rng, least = stream(0, "unexplored"), 10 * max(noise, ROUNDING)
        by_case = [guess.by_patch(state) for state in cases.states(guess)]
        for index, (each, errors) in enumerate(zip(guess.of.unknowns, draws, strict=True)):
            seen = np.sqrt(sum(rows[index].power(2).sum(axis=1) for rows in by_case))
            unseen = 1 / np.hypot(1, seen / (least * rms(seen) or 1.0))
            sizes = unseen[each.patches] * guess.units[index]
            errors += np.outer(sizes, rng.standard_normal(draw_count(guess)))
    if cases.is_scale_free:
        factors = _SCALE * stream(0, "scale").standard_normal(draw_count(guess))
        draws = [d + np.outer(v, factors) for d, v in zip(draws, guess.values, strict=True)]
    return Posterior(guess, draws, misfit + ROUNDING, cases)
