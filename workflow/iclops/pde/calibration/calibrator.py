"""From load cases to a posterior, by the fit that suits their accuracy."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from iclops.core.errors import IclopsError
from iclops.core.streams import stream
from iclops.pde.assembly import Matrix
from iclops.pde.calibration.cells import corrected
from iclops.pde.calibration.coefficients import Coefficients, Guess
from iclops.pde.calibration.from_fields import Residual
from iclops.pde.calibration.from_readings import Cases, Readings
from iclops.pde.calibration.gauss_newton import Laplace, Widening, fit
from iclops.pde.calibration.posterior import ROUNDING, Posterior
from iclops.pde.equation import Equation
from iclops.pde.solvers import is_factorised
from iclops.pde.whole_mesh import System, WholeMesh

MOST_CASES = 8
"""More are reduced to this many mixtures, or on a small mesh to four times as many."""
_EXACT, _GOOD, _NOISY = 1e-6, 1e-2, 1e-3
"""Relative errors that need no further fit, and that need no other; noise that rules out cells."""
_SCALE = 0.5
"""The doubt in the logarithm of a scale that the data cannot tell, beyond the prior's."""
_UNLIKE = 2
"""A task that is unlike the prior may be more so than it shows. Its errors get this factor."""
_DETAIL = 0.3
"""What the generic modes leave out, for their own size."""


@dataclass(frozen=True, eq=False)
class Calibrator:
    mesh: WholeMesh
    equation: Equation

    @cached_property
    def coefficients(self) -> Coefficients:
        return Coefficients(self.mesh, self.equation)

    def condition(
        self,
        loads: np.ndarray,
        readings: np.ndarray,
        probes: Matrix | None = None,
        noise: float | None = None,
        rounding: np.ndarray | float = 0.0,
    ) -> Posterior:
        """Without `probes` the readings are solutions, whose `rounding` errors have this size."""
        are_fields = probes is None
        probes = self.mesh.at_unknowns if probes is None else probes
        errors = np.broadcast_to(np.hypot(rounding, noise or 0), readings.shape)
        # A copy would pass for a measurement without noise, and a case without a load says nothing.
        rows = _distinct(np.hstack([loads, readings]))
        rows = rows[loads[rows].any(axis=1) | (not self.mesh.is_homogeneous)]
        if not len(rows):
            raise IclopsError("the prompt is empty, since no load acts on a node that is free")
        loads, readings, errors = loads[rows], readings[rows], errors[rows]
        if not are_fields:
            places = probes @ stream(0, "places").standard_normal(probes.shape[1])
            columns = _distinct(np.column_stack([places, readings.T]))
            probes, readings = probes[columns], readings[:, columns]
        elif (blank := loads.any(axis=1) & ~readings.any(axis=1)).any():
            raise IclopsError(f"row {rows[blank.argmax()] + 1} is zero, but its load is not")
        cases = Cases(loads, readings, np.ones((len(loads), 1)), probes)
        if not are_fields or (noise and noise > _NOISY * _rms(cases.signals(self.mesh))):
            return self._from_readings(cases, noise)
        posterior = self._from_fields(cases, noise, errors)
        return replace(posterior, exact=self._determined(cases))

    def _from_fields(self, given: Cases, noise: float | None, errors: np.ndarray) -> Posterior:
        # A clean pair says the same at any scale.
        scaling = 1 / _sizes(given.signals(self.mesh))
        mixing, of = _some(len(scaling), self._most_cases) * scaling, self.coefficients
        cases, start = given.mixed(mixing), self._start(given)
        enough = -(-max(3 * of.own, 3 * of.count // 2) // len(self.mesh.free))
        if is_scale_free := self._is_scale_free(cases):  # the residual would fall with the scale
            laplace = self._fit_readings(cases, noise, start)[0]
        else:
            few = cases.mixed(_some(len(mixing), enough))
            laplace = fit(self._equations(start[0], few), *start)
        misfits = cases.misfits(laplace.guess)
        misfit = self._relative(misfits, cases)
        if misfit < _EXACT:
            return self._posterior(laplace.guess, self._drawn(laplace), misfit, cases, misfit)
        if misfit < _GOOD:
            start = laplace.guess, laplace.widening
        # White noise has gradients as large as if each node stood alone.
        columns, stiffness = self.mesh.padded(misfits).T, self._stiffness
        if np.sum(columns * (stiffness @ columns)) > np.sum(stiffness.diagonal() @ columns**2) / 2:
            return self._from_readings(given, noise, start)

        equations = self._equations(start[0], cases)
        variances = start[0].system.matrix.power(2) @ (mixing**2 @ errors**2).T
        level = _rms(equations.scales * np.sqrt(variances.T))
        if _rms(equations.residuals(laplace.guess)) < 3 * level:
            return self._from_readings(given, noise, start)
        guess, draws = corrected(start[0], equations, level, self._draws, is_scale_free)
        if misfit < _GOOD and len(mixing) < self.mesh.space.nodes.shape[1]:
            # With fewer cases than axes, the cells hide the modes' errors without removing them.
            draws = [sum(each) for each in zip(draws, self._drawn(laplace), strict=True)]
        misfit = self._relative(cases.misfits(guess), cases)
        by_cell = self._posterior(guess, draws, misfit, cases, misfit)
        if by_cell.usual_error < _GOOD:
            return by_cell
        return min(by_cell, self._from_readings(given, noise, start), key=lambda p: p.usual_error)

    def _from_readings(
        self, given: Cases, noise: float | None, start: tuple[Guess, Widening] | None = None
    ) -> Posterior:
        mesh, start = self.mesh, start or self._start(given)
        laplace, cases, found = self._fit_readings(given, noise, start)
        sizes = _sizes(given.signals(mesh))
        if noise is None and sizes.max() > 2 * sizes.min():
            # The noise may be a share of each case's readings.
            first = given.first(64)
            left, weights = _sizes(first.misfits(laplace.guess)), 1 / sizes[:64]
            if _rms(left * weights) < _rms(left) * np.exp(np.log(weights).mean()):
                given = given.mixed(sparse.diags_array(1 / sizes))
                start = laplace.guess, laplace.widening
                laplace, cases, found = self._fit_readings(given, noise, start)
        first = given.first(self._most_cases)
        misfits, share = first.misfits(laplace.guess), found / _rms(given.signals(mesh))
        # Noise of over a tenth that nobody stated is taken for a fault of the equation.
        misfit = np.sqrt(max(0, share**2 - (noise / found * share if noise else 0.1) ** 2))
        if given.probes is self.mesh.at_unknowns:
            structured = np.sqrt(self._structured(misfits)) * self._relative(misfits, first)
            misfit = max(misfit, structured)
        posterior = self._posterior(laplace.guess, self._drawn(laplace), misfit, cases, share)
        return replace(posterior, noise=found, root=laplace.root)

    def _fit_readings(
        self, given: Cases, noise: float | None, start: tuple[Guess, Widening]
    ) -> tuple[Laplace, Cases, float]:
        """The fit, the cases as they were reduced for it, and their noise."""
        cases = given.averaged(self.mesh, 128 if is_factorised(self.mesh.elements) else 48)
        if len(cases.loads) > self._most_cases:
            # The strongest mixtures of the predictions, since those of the readings favour noise.
            loads = cases.loads + cases.shares * start[0].system.boundary_load
            mixing = np.linalg.svd(loads @ cases.adjoints(start[0]).T, full_matrices=False).U
            cases = cases.mixed(mixing.T[: self._most_cases])
        readings = Readings(cases, _rms(cases.signals(self.mesh)) or 1.0, noise)
        laplace = fit(readings, *start)
        return laplace, cases, laplace.noise * readings.unit

    def _start(self, cases: Cases) -> tuple[Guess, Widening]:
        """The typical coefficients, or a multiple if they are far off, with its widening."""
        of, first = self.coefficients, cases.first(MOST_CASES)
        signals = first.signals(self.mesh)
        gain = _rms(signals) / (_rms(signals - first.misfits(of.typical)) or _rms(signals) or 1.0)
        if not 1e-4 < gain < 1e4:
            raise IclopsError(
                f"its values are {gain:.2g} times those of the typical coefficients; check their "
                "units, and the coefficients in the config"
            )
        if abs(logarithm := np.log(gain)) < 2.5:
            return of.typical, Widening()
        weights = np.zeros(of.count)
        for each, columns in zip(of.unknowns, of.columns, strict=True):
            weights[columns[each.own]] = 0 if each.speed else -logarithm / each.modes[0, each.own]
        return of.at(weights), Widening(3, 3)

    def _equations(self, guess: Guess, cases: Cases) -> Residual:
        states = self.mesh.padded(cases.readings) + cases.shares * self.mesh.fixed_values
        return Residual(guess, cases.loads + cases.shares * self.mesh.flux, states)

    def _is_scale_free(self, cases: Cases) -> bool:
        """Whether Dirichlet values alone drive the cases, so that any multiple of A fits too."""
        if not self.mesh.fixed_values.any() or sparse.issparse(self.coefficients.known):
            return False
        loads = cases.loads + cases.shares * self.mesh.flux
        responses = self.coefficients.typical.system.inverse(loads.T, rough=True)
        return _rms(responses) < _EXACT * _rms(cases.signals(self.mesh))

    def _determined(self, cases: Cases) -> System | None:
        """More clean pairs than unknowns fix the matrix, whichever equation made them."""
        mesh, (count, size) = self.mesh, cases.loads.shape
        if count <= size or not mesh.is_homogeneous:
            return None
        matrix, _, rank, _ = np.linalg.lstsq(cases.readings, cases.loads)
        if rank < size:
            return None
        system = System(mesh, sparse.csr_array(matrix.T) @ mesh.at_unknowns)
        misfit = mesh.relative(system.solve(cases.loads), cases.readings).max()
        return system if misfit < ROUNDING else None

    def _drawn(self, laplace: Laplace) -> list[np.ndarray]:
        guess, rng = laplace.guess, stream(0, "posterior draws")
        normal = rng.standard_normal((len(laplace.root), self._draws))
        # Along the posterior's own axes, each with exactly its variance.
        axes, sizes, _ = np.linalg.svd(laplace.root)
        draws = guess.changes(
            (axes * sizes / _sizes(normal)) @ normal * (_UNLIKE if any(laplace.widening) else 1)
        )
        for each, units, errors in zip(guess.of.unknowns, guess.units, draws, strict=True):
            detail = np.hypot(each.detail, _DETAIL * laplace.widening.generic)
            if detail := min(detail, max(10 * laplace.noise, 0.1 * (not laplace.is_checked)), 1):
                by_patch = rng.standard_normal((len(each.centres), self._draws))
                errors += detail * units[:, None] * by_patch[each.patches]
        return draws

    def _posterior(
        self, guess: Guess, draws: list[np.ndarray], misfit: float, cases: Cases, noise: float
    ) -> Posterior:
        """Where no case strains the mesh, accurate data say nothing, however well they fit."""
        if noise < _NOISY:
            rng, least = stream(0, "unexplored"), 10 * max(noise, ROUNDING)
            by_case = [guess.by_patch(state) for state in cases.states(guess)]
            for index, (each, errors) in enumerate(zip(guess.of.unknowns, draws, strict=True)):
                seen = np.sqrt(sum(rows[index].power(2).sum(axis=1) for rows in by_case))
                unseen = 1 / np.hypot(1, seen / (least * _rms(seen) or 1.0))
                sizes = unseen[each.patches] * guess.units[index]
                errors += np.outer(sizes, rng.standard_normal(self._draws))
        if is_scale_free := self._is_scale_free(cases):
            factors = _SCALE * stream(0, "scale").standard_normal(self._draws)
            draws = [d + np.outer(v, factors) for d, v in zip(draws, guess.values, strict=True)]
        return Posterior(guess, draws, misfit + ROUNDING, cases, is_scale_free)

    def _relative(self, misfits: np.ndarray, cases: Cases) -> float:
        """In H¹, for cases that are whole solutions."""
        states = self.mesh.padded(cases.readings)
        states += cases.shares * (self.mesh.fixed_values - self.mesh.level)
        sizes = np.sum(states.T * (self.mesh.space.full_gram @ states.T), axis=0)
        return float(np.sqrt(self.mesh.squared_norms(misfits).sum() / sizes.sum()))

    def _structured(self, misfits: np.ndarray) -> float:
        """The share of a misfit that is not white noise, from its products at nearby nodes."""
        squares, near = misfits.T**2, self._neighbours
        products = abs(np.sum(misfits.T * (near @ misfits.T)))
        by_chance = 4 * np.sqrt(2 * np.sum(squares * (near @ squares)))
        return float(np.clip(4 * (products - by_chance) / (np.sum(near @ squares) or 1), 0, 1))

    @cached_property
    def _stiffness(self) -> Matrix:
        return self.mesh.space.stiffness.matrix()

    @cached_property
    def _neighbours(self) -> Matrix:
        pairs = sparse.triu(self.mesh.space.full_gram[self.mesh.free][:, self.mesh.free], 1) != 0
        return (pairs + pairs.T).astype(float)

    @property
    def _most_cases(self) -> int:
        return MOST_CASES * (4 if len(self.mesh.free) < 256 else 1)

    @property
    def _draws(self) -> int:
        return 24 if is_factorised(self.mesh.elements) else 8


def _some(count: int, most: int) -> np.ndarray:
    """The matrix that keeps so many rows, or else makes random mixtures of them."""
    if count <= most:
        return np.eye(count)
    return stream(0, "mixtures").standard_normal((most, count)) / np.sqrt(count)


def _distinct(rows: np.ndarray) -> np.ndarray:
    return np.array(sorted({row.tobytes(): at for at, row in enumerate(rows)}.values()))


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _sizes(rows: np.ndarray) -> np.ndarray:
    """Each row's root mean square. A row of zeros gets the greatest."""
    sizes = np.sqrt(np.mean(rows**2, axis=1))
    return np.where(sizes > 0, sizes, sizes.max(initial=0) or 1.0)
