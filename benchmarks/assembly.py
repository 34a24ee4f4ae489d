"""Many P1 matrices, from the fields' random numbers to dense arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import skfem
from skfem.helpers import dot, grad

from benchmarks.timing import Row, beside
from iclops.core.bundle import ROOT
from iclops.core.own_code import own_object
from iclops.systems.families._pde import Pde
from iclops.systems.family import Systems

FIELD = {"field": "lognormal"}
ELASTICITY = f"{ROOT}/config/examples/elasticity.py:elasticity"


@skfem.BilinearForm
def _elliptic(u: Any, v: Any, w: Any) -> Any:
    return w.diffusion * dot(grad(u), grad(v)) + w.potential * u * v


def run() -> Iterator[Row]:
    elliptic = {"family": "elliptic", "diffusion": FIELD}
    elastic = {"family": "weak_form", "form": ELASTICITY, "unknown": "vector"}
    elastic_fields = elastic | {"coefficients": {"shear": FIELD, "lame": FIELD}}
    yield _compare("1-D", elliptic, {"dim": 31}, 2000)
    yield _compare("2-D", elliptic, {"mesh": "square", "refine": 3}, 2000)
    yield _compare("3-D", elliptic, {"mesh": "cube", "refine": 2}, 2000)
    yield _compare("3-D", elliptic, {"mesh": "cube", "refine": 3}, 500)
    yield _compare("3-D hexahedra", elliptic, {"mesh": "bracket", "refine": 1}, 500)
    yield _compare("3-D elasticity", elastic_fields, {"mesh": "cube", "refine": 2}, 100)


def _compare(note: str, tasks: dict[str, Any], space: dict[str, Any], count: int) -> Row:
    family: Pde = Systems.resolve(tasks | {"space": {"basis": "p1", **space}})
    draws, built = family.draw(np.random.default_rng(0), count), family.built
    form = own_object(tasks["form"]) if "form" in tasks else _elliptic
    basis, free = family.elements.basis(family.components > 1), family.elements.free

    def theirs() -> np.ndarray:
        """With the same Gauss points, and our values of the fields."""
        fields = {
            name: family.equation.coefficient(name, built, built.mass.points).values(draws)
            for name in family.named_fields()
        }
        matrices = np.empty((count, family.size, family.size))
        for task in range(count):
            values = {name: each[task].reshape(basis.dx.shape) for name, each in fields.items()}
            whole = form.assemble(basis, **values)
            if basis.N < 400:  # the quicker way to drop the fixed nodes
                matrices[task] = whole.toarray()[np.ix_(free, free)]
            else:
                matrices[task] = whole[free][:, free].toarray()
        return matrices

    np.testing.assert_allclose(family.assemble(draws), theirs(), atol=1e-10)
    note = f"{note}, {count:,} of {family.size} unknowns"
    return beside("assembly", "scikit-fem", lambda: family.assemble(draws), theirs, note)
