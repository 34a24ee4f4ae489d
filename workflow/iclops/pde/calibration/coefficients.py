"""All unknown coefficients of a PDE: its matrix as a function of them, and the derivatives."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from iclops.pde.calibration.unknown import Unknown, contributions, summing
from iclops.pde.equation import FLOW, Equation, Part, central_points
from iclops.pde.forms import Form, Matrix
from iclops.pde.whole_mesh import System, WholeMesh


class Coefficients:
    """The weights z of the prior's modes come first, and then those of the generic modes."""

    def __init__(self, mesh: WholeMesh, equation: Equation) -> None:
        self.mesh, self.equation, space = mesh, equation, mesh.space
        self.known: Matrix = space.full_mass if equation.time_step else 0
        self.unknowns: list[Unknown] = []
        self.parts: list[Part] = []
        for part in equation.parts:
            if part.coefficient is None:
                self.known = self.known + equation.term(part, space).form.matrix()
            elif size := equation.laws[part.coefficient].size:  # a coefficient of 0 stays so
                self.parts.append(part)
                self.unknowns.append(self._unknown(part, size))
        # The components of a flow share their weights.
        counts = {each.name: each.own for each in self.unknowns}
        starts = dict(zip(counts, np.cumsum([0, *counts.values()]), strict=False))
        self.own = self.count = sum(counts.values())
        self.columns = []
        for each in self.unknowns:
            generic = self.count + np.arange(each.modes.shape[1] - each.own)
            self.columns.append(np.r_[starts[each.name] + np.arange(each.own), generic])
            self.count += len(generic)
        self.flow = [at for at, each in enumerate(self.unknowns) if each.name in FLOW]
        self.upwinding = None
        if equation.is_stabilised and self.flow[1:]:
            self.upwinding, self.central = equation.upwinding(space), central_points(space)

    def _unknown(self, part: Part, size: float) -> Unknown:
        assert part.coefficient
        mesh, law = self.mesh.elements.domain.mesh, self.equation.laws[part.coefficient]
        term, patches = self.equation.term(part, self.mesh.space), mesh.nelements
        if law.facets is not None or self.mesh.by_differences:
            patches = len(term.form.weights if law.facets is None else law.facets)
        components = self.mesh.elements.components
        only_gradients = part.operators == "gradients" or (
            part.operators == "both"
            and all(
                min(pair) >= components and not np.ndim(f) for pair, f in part.couplings.items()
            )
        )
        is_linear = self.mesh.elements.degree == 1 and len(mesh.t) == mesh.dim() + 1
        by_patch = only_gradients and is_linear and not self.equation.is_stabilised
        return Unknown(part.coefficient, term, patches, by_patch, size * law.first.is_vector)

    def at(self, weights: np.ndarray) -> "Guess":
        """Without the generic modes' weights, those are 0."""
        pairs = zip(self.unknowns, self.columns, strict=True)
        at_points = [each.at_points(weights[c[c < len(weights)]]) for each, c in pairs]
        values = [each.at_sites(v) for each, v in zip(self.unknowns, at_points, strict=True)]
        return Guess(self, weights, at_points, values)

    @cached_property
    def typical(self) -> "Guess":
        return self.at(np.zeros(self.own))


@dataclass(frozen=True, eq=False)
class Guess:
    """One set of coefficients. Lists have an entry for each unknown."""

    of: Coefficients
    weights: np.ndarray
    at_points: list[np.ndarray]
    values: list[np.ndarray]
    """At the sites, with any correction by cell."""

    @cached_property
    def system(self) -> System:
        parts = [each.form.matrix(v) for each, v in zip(self.of.unknowns, self.values, strict=True)]
        if self.of.upwinding and (added := self.of.upwinding.tensor(self._flow)).any():
            parts.append(self._diffusing(added).matrix())
        return System(self.of.mesh, sum(parts, self.of.known))

    def sensitivities(self, state: np.ndarray) -> list[Matrix]:
        """The derivative of A·state by the value at each site, with a row for each site."""
        found = [contributions(each.form, state) for each in self.of.unknowns]
        for index, form in self._upwinding_slopes.items():
            count = len(form.weights)
            central = self.of.central.repeat(count // len(self.of.central))
            moving = sparse.csr_array((np.ones(count), (central, np.arange(count))), (count, count))
            found[index] = found[index] + moving @ contributions(form, state)
        return found

    def jacobian(self, state: np.ndarray) -> np.ndarray:
        """The derivative of A·state by the weights, with a row for each unknown of the mesh."""
        found = np.zeros((len(state), len(self.weights)))
        for rows, (slopes, modes, columns) in zip(
            self.sensitivities(state), self._chains, strict=True
        ):
            found[:, columns] += (rows if slopes is None else slopes.T @ rows).T @ modes
        return found[self.of.mesh.free]

    def changes(self, steps: np.ndarray) -> list[np.ndarray]:
        """What these steps of the weights, one a column, do to the values."""
        return [
            modes @ steps[columns] if slopes is None else slopes @ (modes @ steps[columns])
            for slopes, modes, columns in self._chains
        ]

    def responses(self, state: np.ndarray, changes: list[np.ndarray]) -> np.ndarray:
        """What these changes of the values do to a solution, to first order, one a row."""
        pairs = zip(self.sensitivities(state), changes, strict=True)
        loads: Matrix = sum(rows.T @ each for rows, each in pairs)
        return -self.system.inverse(loads[self.of.mesh.free], rough=True).T

    @cached_property
    def units(self) -> list[np.ndarray]:
        return [each.units(v) for each, v in zip(self.of.unknowns, self.values, strict=True)]

    def by_patch(self, state: np.ndarray, groups: list[np.ndarray] | None = None) -> list[Matrix]:
        """The sensitivities to a change by one unit on each patch, or on other groups of sites."""
        groups = groups or [each.patches for each in self.of.unknowns]
        each = zip(groups, self.units, self.sensitivities(state), strict=True)
        return [summing(group, units) @ rows for group, units, rows in each]

    @cached_property
    def _chains(self) -> list[tuple[Matrix | None, np.ndarray, np.ndarray]]:
        """The slopes, the modes and their weights' places. Where it pays, the first two are one."""
        found = []
        for each, values, places in zip(
            self.of.unknowns, self.at_points, self.of.columns, strict=True
        ):
            columns = places[places < len(self.weights)]
            slopes, modes = each.slopes(values), each.modes[:, : len(columns)]
            joined = slopes.shape[0] <= slopes.shape[1]
            found.append((None, slopes @ modes, columns) if joined else (slopes, modes, columns))
        return found

    @property
    def _flow(self) -> np.ndarray:
        return np.array([self.values[index][self.of.central] for index in self.of.flow])

    @cached_property
    def _upwinding_slopes(self) -> dict[int, Form]:
        upwinding, found = self.of.upwinding, dict[int, Form]()
        if not upwinding or not (added := upwinding.tensor(self._flow)).any():
            return found
        for place, index in enumerate(self.of.flow):
            moved, step = self._flow, 1e-7 * self.units[index][self.of.central]
            moved[place] += step
            found[index] = self._diffusing((upwinding.tensor(moved) - added) / step)
        return found

    def _diffusing(self, tensor: np.ndarray) -> Form:
        form = self.of.equation.stepped(self.of.mesh.space.stiffness)
        tensor = tensor.repeat(len(form.weights) // tensor.shape[2], axis=2)
        return replace(
            form, couplings={(j, k): tensor[j, k] for j, k in np.ndindex(tensor.shape[:2])}
        )
