"""2,000 P1 matrices, from the fields' random numbers to dense arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import skfem
from skfem.helpers import dot, grad

from benchmarks.timing import Row, beside
from iclops.pde.field import draw_fields
from iclops.systems.families.elliptic import Elliptic

COUNT = 2000
FIELD = {"field": "lognormal"}


def run() -> Iterator[Row]:
    yield _compare("1-D, 31 unknowns", {"dim": 31})
    yield _compare("2-D, 49 unknowns", {"mesh": "square", "refine": 3})


def _compare(note: str, space: dict[str, Any]) -> Row:
    settings = {"family": "elliptic", "space": {"basis": "p1", **space}, "diffusion": FIELD}
    family = Elliptic.model_validate(settings)
    rng = np.random.default_rng(0)
    draws = draw_fields(family.diffusion, family.potential, family.space.axes, rng, COUNT)
    mesh, built = family.space.triangulation(), family.space.built
    # The same Gauss points as ours.
    order = 2 * len(built.mass.weights) // mesh.nelements - 1 if mesh.dim() == 1 else 2
    basis, interior = skfem.Basis(mesh, mesh.elem(), intorder=order), mesh.interior_nodes()
    form = skfem.BilinearForm(lambda u, v, w: w.a * dot(grad(u), grad(v)) + w.V * u * v)

    def theirs() -> np.ndarray:
        a, v = (values.reshape(COUNT, *basis.dx.shape) for _, values in family.terms(built, draws))
        matrices = (form.assemble(basis, a=a[task], V=v[task]) for task in range(COUNT))
        return np.array([matrix.toarray()[np.ix_(interior, interior)] for matrix in matrices])

    np.testing.assert_allclose(family.assemble(draws), theirs(), atol=1e-10)
    return beside("assembly", "scikit-fem", lambda: family.assemble(draws), theirs, note)
