"""A discretisation of −∇·(a∇u) + Vu = f with u = 0 on the boundary, assembled for many tasks.

The right-hand side x is the load vector (∫ f φᵢ), and the solution y holds the coefficients of φᵢ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from iclops.pde.assembly import Form, Matrix, dense


@dataclass(frozen=True)
class Space:
    stiffness: Form
    mass: Form
    gram: Matrix
    """The H¹ inner product of the basis functions."""
    at: Callable[[np.ndarray], Matrix]
    """The basis functions at points (q, axes), as (q, d)."""
    nodes: np.ndarray
    cells: np.ndarray
    on_nodes: Matrix
    """The basis functions at the nodes."""

    @property
    def size(self) -> int:
        return self.gram.shape[0]

    def assemble(self, diffusion: np.ndarray, potential: np.ndarray, out: np.ndarray) -> None:
        """Fill zeroed matrices (tasks, d, d), from coefficients (tasks, q): one product a form."""
        flat = out.reshape(len(out), -1)
        if isinstance(self.gram, np.ndarray):
            self.stiffness.add_to(flat, diffusion)
            self.mass.add_to(flat, potential)
        else:
            entries, stiffness, mass = self._sparse_products
            values = (stiffness @ diffusion.T + mass @ potential.T).T
            for start in range(0, len(flat), 64):  # a few matrices at a time stay in the cache
                flat[start : start + 64, entries] = values[start : start + 64]

    @cached_property
    def _sparse_products(self) -> tuple[np.ndarray, Matrix, Matrix]:
        operators = self.stiffness.operators + self.mass.operators
        pattern: Matrix = sum(abs(operator).T @ abs(operator) for operator in operators)
        at = pattern.nonzero()
        return at[0] * self.size + at[1], self.stiffness.products(*at), self.mass.products(*at)

    def in_unit_box(self, points: np.ndarray) -> np.ndarray:
        return (points - self.nodes.min(axis=0)) / np.ptp(self.nodes, axis=0)

    def load(self, values: Matrix) -> np.ndarray:
        """The load vectors of functions given at the mass form's points, one a column."""
        return dense(self.mass.operators[0].T @ (values * self.mass.weights[:, None]))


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
        gram=np.diag(1 + waves**2),
        at=at,
        nodes=nodes,
        cells=np.arange(len(nodes) - 1)[:, None] + np.arange(2),
        on_nodes=at(nodes),
    )


def converted(operators: np.ndarray, given: Space, wanted: Space) -> np.ndarray:
    """Solution operators of one space, in the coordinates of another of the same size.

    Sources and solutions pass between the two by L² projection.
    """
    mass = dense(wanted.mass.matrix())
    projection = np.linalg.solve(mass, wanted.load(given.at(wanted.mass.points)))
    return projection @ operators @ dense(given.mass.matrix()) @ np.linalg.inv(mass @ projection)
