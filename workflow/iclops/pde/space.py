"""The functions that a PDE is solved in.

The right-hand side x is the load vector (∫ f φᵢ), and the solution y holds the coefficients of φᵢ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from iclops.pde.elements import Elements
from iclops.pde.forms import Form, Matrix, dense

_BLOCK = 2**22


@dataclass(frozen=True, eq=False)
class Space:
    stiffness: Form
    """Its operators give the derivatives of u's first component, then of its second, and so on."""
    mass: Form
    """Its operators give the components of u."""
    at: Callable[[np.ndarray], Matrix]
    """The functions of a scalar space at points (q, axes), as (q, d)."""
    nodes: np.ndarray
    on_nodes: Matrix
    """The functions at the nodes, with the components of a node together."""
    elements: Elements | None = None
    """Sines have none."""
    modes: np.ndarray | None = None
    """For a reduced basis: its functions, one a column, as combinations of those above."""
    interpolants: "Space | None" = None
    """For finite differences: the P1 elements on the same nodes."""

    @property
    def components(self) -> int:
        return len(self.mass.operators)

    @property
    def size(self) -> int:
        return (self.on_nodes if self.modes is None else self.modes).shape[1]

    @cached_property
    def full_mass(self) -> Matrix:
        return self.mass.matrix()

    @cached_property
    def full_gram(self) -> Matrix:
        """The H¹ inner product. With finite differences, it is that of the P1 interpolants."""
        exact = self.interpolants or self
        return exact.stiffness.matrix() + exact.mass.matrix()

    def reduced(self, matrix: Matrix) -> np.ndarray:
        """A bilinear form's matrix in the basis."""
        return dense(matrix) if self.modes is None else self.modes.T @ (matrix @ self.modes)

    def in_basis(self, operator: Matrix) -> Matrix:
        """An operator such as `on_nodes`, for the coefficients of the basis."""
        return operator if self.modes is None else operator @ self.modes

    @property
    def extent(self) -> np.ndarray:
        return np.ptp(self.nodes, axis=0)

    def in_unit_box(self, points: np.ndarray) -> np.ndarray:
        return (points - self.nodes.min(axis=0)) / self.extent

    def load(self, functions: Callable[[np.ndarray], Matrix], count: int) -> np.ndarray:
        """The load vectors, one a column, of `count` functions that are given as (points, count).

        For a vector unknown, the functions act in the first component, then in the second, and so
        on, so there are more columns.
        """
        loads = np.zeros((self.components, self.size, count))
        step = max(1, _BLOCK // max(count, 64))
        for rows in (slice(at, at + step) for at in range(0, len(self.mass.weights), step)):
            weighted = functions(self.mass.points[rows]) * self.mass.weights[rows, None]
            for total, operator in zip(loads, self.mass.operators, strict=True):
                total += dense(self.in_basis(operator[rows]).T @ weighted)
        return np.hstack(list(loads))


def sine_space(size: int) -> Space:
    """√2 sin(kπx) for k = 1 … size, on [0, 1]."""
    panels = 60  # a multiple of 1 to 6, so that piecewise fields jump between panels
    abscissae, weights = np.polynomial.legendre.leggauss(max(6, size // 5))
    points = ((np.arange(panels)[:, None] + (abscissae + 1) / 2) / panels).reshape(-1, 1)
    weights = np.tile(weights / (2 * panels), panels)
    waves = np.pi * np.arange(1, size + 1)

    def at(x: np.ndarray) -> np.ndarray:
        return np.sqrt(2) * np.sin(x * waves)

    nodes = np.linspace(0, 1, max(257, 4 * size + 1))[:, None]
    return Space(
        stiffness=Form(points, weights, [np.sqrt(2) * waves * np.cos(points * waves)]),
        mass=Form(points, weights, [at(points)]),
        at=at,
        nodes=nodes,
        on_nodes=at(nodes),
    )


def element_space(elements: Elements) -> Space:
    size = elements.components * elements.numbering.N
    on_nodes = sparse.eye_array(size, format="csc")[:, elements.free].tocsr()
    return Space(*elements.stiffness_and_mass(), elements.at, elements.nodes, on_nodes, elements)


def difference_space(elements: Elements) -> Space:
    """The three- or five-point scheme on a regular grid, times the cell volume.

    That factor makes the right-hand side a load vector. Errors are those of the P1 interpolant.
    """
    space, mesh = element_space(elements), elements.domain.mesh
    start, end = mesh.t if mesh.dim() == 1 else mesh.facets
    along_axis = np.count_nonzero(space.nodes[end] - space.nodes[start], axis=1) == 1
    start, end = start[along_axis], end[along_axis]
    spacing = np.linalg.norm(space.nodes[end[0]] - space.nodes[start[0]])
    volume = spacing ** mesh.dim()
    midpoints = (space.nodes[start] + space.nodes[end]) / 2
    difference = (space.on_nodes[end] - space.on_nodes[start]) / spacing
    interior = elements.free_nodes
    return replace(
        space,
        stiffness=Form(midpoints, np.full(len(start), volume), [difference]),
        mass=Form(space.nodes[interior], np.full(space.size, volume), [space.on_nodes[interior]]),
        interpolants=space,
    )


def convert(operators: np.ndarray, given: Space, wanted: Space) -> None:
    """Change solution operators of one space, in place, to the coordinates of another as large.

    Sources and solutions pass between the two by L² projection.
    """
    mixed = wanted.load(lambda points: given.in_basis(given.at(points)), given.size)
    projection = np.linalg.solve(wanted.reduced(wanted.full_mass), mixed)
    mass, unmixing = given.reduced(given.full_mass), np.linalg.inv(mixed)
    for operator in operators:
        operator[:] = projection @ operator @ mass @ unmixing
