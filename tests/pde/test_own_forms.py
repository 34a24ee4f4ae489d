"""A user's scikit-fem form gives the matrices that scikit-fem assembles from it."""

import numpy as np
import pytest
import skfem
from pydantic import ValidationError
from skfem.models.elasticity import linear_elasticity

from iclops.core.errors import IclopsError
from iclops.core.own_code import own_object
from iclops.pde import solvers
from iclops.systems.family import Systems
from support import ROOT

FORMS = """
import numpy as np
from skfem import BilinearForm, LinearForm
from skfem.helpers import dot, grad

@BilinearForm
def layered(u, v, w):
    inclusion = 1 + 9 * (np.abs(w.x[0] - 0.4) < 0.05)
    along = inclusion * w.a * u.grad[0] * v.grad[0]
    return along + w.h * dot(grad(u), grad(v)) + dot(w.b, grad(u)) * v

def squared(u, v, w):
    return w.a**2 * dot(grad(u), grad(v)) + dot(w.b, grad(u)) * v

def clipped(u, v, w):
    return np.minimum(w.a, 1.5) * dot(grad(u), grad(v)) + dot(w.b, grad(u)) * v

def averaged(u, v, w):
    return w.a.mean(axis=1, keepdims=True) * dot(grad(u), grad(v)) + dot(w.b, grad(u)) * v

def by_centroid(u, v, w):
    return (w.x[0].mean(axis=1)[:, None] > 0.4) * w.a * u * v + dot(w.b, grad(u)) * v

def spotted(u, v, w):
    spot = np.hypot(w.x[0] - 1 / 12, w.x[1] - 1 / 12) < 1e-3
    return np.where(spot, w.a**2, w.a) * dot(grad(u), grad(v)) + dot(w.b, grad(u)) * v

def turning(u, v, w):
    return w.a * (u.grad[0, 0] * v.grad[0, 0] + u.grad[1, 1] * v.grad[1, 1])

def cubic(u, v, w):
    return w.a * u**3 * v

def lazy(u, v, w):
    return w.a * u * v

def greedy(u, v, w):
    return w.c * u * v

@LinearForm
def load(v, w):
    return v
"""
COEFFICIENTS = {"a": {"field": "lognormal", "amplitude": 9}, "b": {"drift": 1, "eddies": 1}}
FIXED = {"xmin": "dirichlet", "rest": "neumann"}


@pytest.fixture
def own(tmp_path):
    (tmp_path / "forms.py").write_text(FORMS)

    def family(name, **more):
        space = {"basis": "p2", "mesh": "square", "refine": 2}
        tasks = {
            "form": f"{tmp_path}/forms.py:{name}",
            "coefficients": COEFFICIENTS,
            "space": space,
        }
        return Systems.resolve({"family": "weak_form", **tasks, **more})

    return family


def elastic(space, **more):
    tasks = {"form": f"{ROOT}/config/examples/elasticity.py:elasticity", "unknown": "vector"}
    tasks |= {"coefficients": {"shear": 8e10, "lame": 1e11}, "boundaries": FIXED}
    return Systems.resolve({"family": "weak_form", "space": space, **tasks, **more})


@pytest.mark.parametrize(
    ("name", "is_fast"),
    [
        ("layered", True),
        ("squared", False),
        ("clipped", False),
        ("averaged", False),
        ("by_centroid", True),
        ("spotted", False),
    ],
)
def test_any_form_is_assembled_as_by_scikit_fem(rng, own, notes, name, is_fast):
    family = own(name, time_step=0.5)
    draws, basis = (
        family.draw(rng, 2),
        skfem.Basis(family.domain.mesh, skfem.ElementTriP2(), intorder=5),
    )
    points = np.reshape(basis.global_coordinates(), (2, -1)).T
    a, b = (
        np.reshape(
            [part(draws[key], points)[1] for part in field.components(np.ones(2))],
            (-1, *basis.dx.shape),
        )
        for key, field in family.coefficients.items()
    )
    theirs = 0.5 * skfem.BilinearForm(own_object(family.form)).assemble(basis, a=a[0], b=b)
    theirs += skfem.BilinearForm(lambda u, v, w: u * v).assemble(basis)
    free = basis.complement_dofs(basis.get_dofs())
    np.testing.assert_allclose(
        family.assemble(draws)[1], theirs[free][:, free].toarray(), atol=1e-11
    )
    assert any("one by one" in note for note in notes) != is_fast


@pytest.mark.parametrize(
    ("space", "element"),
    [
        ({"basis": "p2", "mesh": "square", "refine": 1}, skfem.ElementTriP2),
        ({"basis": "p1", "mesh": "bracket", "refine": 0}, skfem.ElementHex1),
    ],
)
def test_the_shipped_elasticity_is_scikit_fems(rng, space, element):
    family = elastic(space)
    basis = skfem.Basis(family.domain.mesh, skfem.ElementVector(element()))
    free = basis.complement_dofs(basis.get_dofs(lambda x: x[0] == 0))
    theirs = linear_elasticity(1e11, 8e10).assemble(basis)[free][:, free].toarray()
    np.testing.assert_allclose(family.sample(rng, 1)[0], theirs, atol=1e-11 * theirs.max())


def test_the_basis_of_a_form_is_its_own_eigenfunctions(rng, monkeypatch):
    space = {"basis": "eigen", "mesh": "bracket", "refine": 1, "dim": 5}
    family = elastic(space)
    (matrix,) = family.sample(rng, 1)
    np.testing.assert_allclose(matrix, np.diag(np.sort(np.diag(matrix))), atol=1e-8 * matrix.max())
    monkeypatch.setattr(solvers, "MOST_FACTORISED", 0)
    np.testing.assert_allclose(elastic(space).sample(rng, 1)[0], matrix, atol=1e-6 * matrix.max())


def test_a_form_that_is_singular_in_its_basis_is_refused(own):
    space = {"basis": "eigen", "mesh": "square", "refine": 1, "dim": 10}
    family = own("turning", space=space, unknown="vector", coefficients={"a": 1}, boundaries=FIXED)
    with pytest.raises(IclopsError, match="singular"):
        family.check_basis()


@pytest.mark.parametrize(
    ("name", "more", "message"),
    [
        ("cubic", {}, "not linear in both u and v"),
        ("lazy", {}, "never reads w.b"),
        ("greedy", {}, "'c' not found.*has a, b, x and h"),
        ("load", {}, "must take u, v and w"),
        ("layered", {"unknown": "vector"}, "are vectors, as `unknown` says"),
        ("layered", {"boundaries": {"rest": "neumann"}}, "no fixed boundary"),
    ],
)
def test_a_bad_form_is_named(own, name, more, message):
    with pytest.raises(ValidationError, match=message):
        own(name, **more)
