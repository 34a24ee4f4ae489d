"""From load cases to a posterior, by the fit that suits their accuracy."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from iclops.core.errors import IclopsError
from iclops.pde.assembly import Matrix
from iclops.pde.calibration.cases import Cases, rms
from iclops.pde.calibration.coefficients import Coefficients
from iclops.pde.calibration.from_fields import from_fields
from iclops.pde.calibration.from_readings import from_readings
from iclops.pde.calibration.gauss_newton import Start, Widening
from iclops.pde.calibration.posterior import ROUNDING, Posterior
from iclops.pde.calibration.spread import NOISY
from iclops.pde.equation import Equation
from iclops.pde.whole_mesh import System, WholeMesh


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
        probes = self.mesh.at_unknowns if probes is None else probes
        cases = Cases(self.coefficients, loads, readings, np.ones((len(loads), 1)), probes)
        cases = cases.at(rows := cases.telling_rows())
        if not cases.are_fields:
            cases = cases.without_copied_sensors()
        start = _start(cases)
        if not cases.are_fields or (noise and noise > NOISY * rms(cases.signals)):
            return from_readings(cases, noise, start)
        errors = np.broadcast_to(np.hypot(rounding, noise or 0), readings.shape)[rows]
        return replace(from_fields(cases, noise, errors, start), exact=_determined(cases))


def _start(cases: Cases) -> Start:
    """The typical coefficients, or a multiple of them if they are far off."""
    of, first = cases.of, cases.at(slice(8))
    size = rms(first.signals)
    gain = size / (rms(first.signals - first.misfits(of.typical)) or size or 1.0)
    if not 1e-4 < gain < 1e4:
        raise IclopsError(
            f"its values are {gain:.2g} times those of the typical coefficients; check their "
            "units, and the coefficients in the config"
        )
    if abs(logarithm := np.log(gain)) < 2.5:
        return Start(of.typical, Widening())
    weights = np.zeros(of.count)
    for each, columns in zip(of.unknowns, of.columns, strict=True):
        weights[columns[each.own]] = 0 if each.speed else -logarithm / each.modes[0, each.own]
    return Start(of.at(weights), Widening(3, 3))


def _determined(cases: Cases) -> System | None:
    """More clean pairs than unknowns fix the matrix, whichever equation made them."""
    mesh, (count, size) = cases.mesh, cases.loads.shape
    if count <= size or not mesh.is_homogeneous:
        return None
    matrix, _, rank, _ = np.linalg.lstsq(cases.readings, cases.loads)
    if rank < size:
        return None
    system = System(mesh, sparse.csr_array(matrix.T) @ mesh.at_unknowns)
    misfit = mesh.relative(system.solve(cases.loads), cases.readings).max()
    return system if misfit < ROUNDING else None
