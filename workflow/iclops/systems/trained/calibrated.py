"""A learned prior that has inferred a PDE's coefficients from one prompt."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, listed
from iclops.core.scores import Errors
from iclops.core.stored import Answer
from iclops.io.columns import Table, lined_up
from iclops.io.in_memory import as_array, as_table
from iclops.pde.calibration.coefficients import Guess
from iclops.pde.calibration.design import best_load, best_sensor
from iclops.pde.calibration.posterior import Inferred, Posterior
from iclops.pde.forms import Matrix
from iclops.pde.sensors import probes
from iclops.systems.trained.given_prompt import GivenPrompt, mesh_or_refuse, read_inputs
from iclops.systems.trained.prompted import LARGE_ERROR, Prompted
from iclops.systems.trained.rounding import rounding_steps
from iclops.systems.trained.stored_mesh import StoredMesh

_FAR, _FEWEST_READINGS = 10, 8
_MOST_SENSORS = 10_000


class Calibrated(Prompted):
    """What `condition` returns on a mesh. Its errors are in the H¹ norm."""

    def __init__(
        self, model: Any, prompt: GivenPrompt, probes: Matrix | None, noise: float | None
    ) -> None:
        """With `probes`, the prompt's outputs are their readings."""
        if noise is not None and not (isinstance(noise, Real) and 0 <= noise < np.inf):
            raise IclopsError(f"noise must be one standard deviation, of at least 0, not {noise!r}")
        self._mesh, self._usual, self._prompt = mesh_or_refuse(model), model.usual_loads, prompt
        self._has_sensors, x, y = probes is not None, prompt.x, prompt.y
        # Coordinates of eigenfunctions are readings too.
        self._basis = None if prompt.nodal else self._mesh.basis
        readings = y.values if self._has_sensors else prompt.solutions
        if self._basis and not self._has_sensors:
            probes = sparse.csr_array(self._mesh.whole.padded(self._basis.duals.T))
        loads = self._whole(prompt.loads(x.values))
        noise = (model.whitening.noise or None) if noise is None else float(noise)
        try:
            with np.errstate(all="ignore"):
                rounding = rounding_steps(readings) / np.sqrt(12)
                found = self._mesh.calibrator.condition(loads, readings, probes, noise, rounding)
        except IclopsError as error:
            raise IclopsError(f"{y.where}, for the loads of {x.where}: {error}") from error
        self._posterior = found
        _check(found, prompt, loads, readings, probes)

    @property
    def noise(self) -> float:
        """The standard deviation of a reading's noise, as it was stated or estimated."""
        return self._posterior.noise

    def coefficients(self) -> dict[str, Inferred]:
        """Each coefficient's `value` and its `std`, with a row for each of the model's `cells`.

        A Robin coefficient is called `robin_` and its tag, and is NaN away from its boundary.
        """
        return self._posterior.coefficients()

    def flux(self, query: Any) -> np.ndarray:
        """Each answer's flux −a∇u, as (count, cells, axes). For a vector u it is the stress."""
        return self._flux(self._prompt.read_loads("query", query))

    def next_sensor(self, candidates: Any = None) -> int:
        """The row of coordinates, counted from 0, at which a further sensor would teach most.

        By default the candidates are the model's `nodes`.
        """
        if not self._has_sensors:
            raise IclopsError("the prompt has whole solutions, so a sensor would teach nothing")
        if candidates is None:
            probes = sparse.csr_array(self._mesh.nodes.to_nodes @ self._mesh.whole.at_unknowns)
        else:
            probes = _read_sensors(self._mesh, "candidates", candidates)[0]
        return best_sensor(self._posterior, self._usual, probes)

    def _flux(self, loads: np.ndarray) -> np.ndarray:
        fluxes = self._posterior.fluxes(self._solutions(loads))
        return -fluxes[:, :, 0] if fluxes.shape[2] == 1 else fluxes

    def _whole(self, loads: np.ndarray) -> np.ndarray:
        return loads @ self._basis.duals.T if self._basis else loads

    def _solutions(self, loads: np.ndarray) -> np.ndarray:
        """At all unknowns of the mesh, whatever the basis of the loads."""
        return self._posterior.solve(self._whole(loads))

    def _answer(self, loads: np.ndarray) -> Answer:
        if not self._has_sensors:
            return super()._answer(loads)
        return Answer(self._mesh.nodes.functions(self._solutions(loads)), is_nodal=True)

    def _solve(self, loads: np.ndarray) -> np.ndarray:
        solutions = self._solutions(loads)
        return solutions @ self._basis.duals if self._basis else solutions

    def _errors(self, loads: np.ndarray) -> Errors:
        with np.errstate(all="ignore"):
            errors = self._posterior.errors(self._solutions(loads))
        if not np.isfinite(errors).all():
            raise IclopsError("the error bound is too large for float64; scale the query down")
        return errors

    def _best_load(self, loads: np.ndarray, where: str) -> int:
        return best_load(self._posterior, self._usual, self._whole(loads))


def _check(
    found: Posterior,
    prompt: GivenPrompt,
    loads: np.ndarray,
    readings: np.ndarray,
    probes: Matrix | None,
) -> None:
    """Refuse a prompt that the coefficients explain poorly, or warn of it."""
    x, y, notes = prompt.x.where, prompt.y.where, []

    def predicted(guess: Guess) -> np.ndarray:
        solutions = guess.system.solve(loads)
        return solutions if probes is None else (probes @ found.system.mesh.states(solutions).T).T

    # Odd coefficients may half explain kelvins beside boundary values in degrees Celsius.
    if probes is not None and (found.is_unexplained or found.usual_error > LARGE_ERROR):
        typical = predicted(found.guess.of.typical)
        offset, scatter = np.mean(readings - typical), np.std(readings - typical)
        if len(np.unique(typical)) >= _FEWEST_READINGS and abs(offset) > _FAR * scatter:
            side = "above" if offset > 0 else "below"
            raise IclopsError(
                f"{y}: all readings lie about {abs(offset):.3g} {side} what this PDE gives. Check "
                "their units against the config's boundary values"
            )
    if found.is_unexplained:
        squares = (readings - predicted(found.guess)) ** 2
        worst = f"row {squares.sum(axis=1).argmax() + 1}"
        worst += "" if probes is None else f" and at sensor {squares.sum(axis=0).argmax() + 1}"
        left = f"The best leave an error of {found.misfit:.0%}, which is greatest in {worst}"
        if found.misfit > LARGE_ERROR and not found.exact:
            raise IclopsError(
                f"no coefficients of this model's PDE take {x} to {y}. {left}. Check the order of "
                "the rows and of the nodes or sensors, the boundaries, and whether the inputs are "
                "sources or --loads"
            )
        notes.append(
            f"no coefficients of this model's PDE fit {y} well. {left}. The data may be from "
            "another mesh or equation, or be faulty. The bounds include this misfit"
        )
    elif found.usual_error > LARGE_ERROR:
        notes.append(f"the estimated error is {found.usual_error:.0%}: the prompt says too little")
    if not 1 / _FAR < found.factor < _FAR:
        notes.append(
            f"the inferred coefficients are {found.factor:.2g} times the typical ones. Check the "
            f"units of {x}, of {y} and of the config"
        )
    if found.cases.is_scale_free:
        notes.append(
            "Dirichlet values alone drive these cases, so they cannot tell the coefficients' "
            "common factor, and the prior's is kept. Add a case with a load"
        )
    for note in notes:
        warnings.warn(note, stacklevel=5)


def calibrated(
    model: Any, inputs: Any, outputs: Any, loads: bool, sensors: Any, noise: float | None
) -> Calibrated:
    if sensors is None:
        return Calibrated(model, GivenPrompt.read(model, inputs, outputs, loads), None, noise)
    mesh = mesh_or_refuse(model)
    probes, names = _read_sensors(mesh, "sensors", sensors)
    x, nodal = read_inputs(model, "inputs", inputs)
    width, components = probes.shape[0], mesh.nodes.components
    if isinstance(outputs, list | np.ndarray) or hasattr(outputs, "numpy"):
        outputs = as_array("outputs", outputs)
        if outputs.shape[1:] == (width // components, components):
            outputs = outputs.reshape(-1, width)
    y = lined_up(as_table("outputs", outputs, width), names if components == 1 else None, width)
    return Calibrated(model, GivenPrompt(x, y, mesh, nodal, loads), probes, noise)


def _read_sensors(mesh: StoredMesh, name: str, given: Any) -> tuple[Matrix, list[str] | None]:
    """The matrix from a state to their readings, and their names if they have any."""
    points, axes = mesh.nodes.points, mesh.axes
    if not isinstance(given, Table) and not hasattr(given, "iloc"):
        given = as_array(name, given)
        given = given.reshape(-1, 1) if len(axes) == 1 and given.ndim < 2 else np.atleast_2d(given)
    table = as_table(name, given, given.width if isinstance(given, Table) else given.shape[-1])
    if table.length > _MOST_SENSORS:
        raise IclopsError(
            f"{table.where} has {table.length:,} rows, over the limit of {_MOST_SENSORS:,}"
        )
    letters = [each.strip().casefold()[:2].rstrip(" _([") for each in table.names or ()]
    if all(letters.count("xyz"[axis]) == 1 for axis in axes):
        given_axes = [axis for axis in range(3) if "xyz"[axis] in letters]
        columns = [letters.index("xyz"[axis]) for axis in given_axes]
    elif table.width in (len(axes), 3) and not {"x", "y", "z"} & set(letters):
        given_axes, columns = axes if table.width < 3 else [0, 1, 2], list(range(table.width))
    else:
        has = listed(table.names) if table.names else counted(table.width, "column")
        raise IclopsError(
            f"{table.where} has {has}; give one sensor a row, with the columns "
            + listed("xyz"[axis] for axis in axes)
        )
    values, level = table.numbers(columns), points[mesh.cells[0][1][0, 0]]
    for column, axis in enumerate(given_axes):
        is_off = np.abs(values[:, column] - level[axis]) > 1e-3 * np.ptp(points, axis=0).max()
        if axis not in axes and is_off.any():
            raise IclopsError(
                f"{table.where}, row {is_off.argmax() + 1}: the sensor is outside the mesh, which "
                f"has {'xyz'[axis]} = {level[axis]:g}"
            )
    inside = values[:, [given_axes.index(axis) for axis in axes]]
    found = probes(mesh.whole.elements, inside, lambda row: f"{table.where}, row {row + 1}")
    return found, table.row_names()
