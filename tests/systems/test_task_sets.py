import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from iclops.core.errors import IclopsError
from iclops.core.streams import stream
from iclops.pde.assembly import DenseAssembly
from iclops.systems.definite_inverse import definite_inverses
from iclops.systems.family import Systems, inverses, is_compiled


def definite(rng, count, size):
    factors = rng.standard_normal((count, size, size + 2))
    return factors @ factors.mT


@given(st.integers(1, 140), st.integers(1, 40))
def test_the_compiled_inverses_are_lapacks_in_any_units(count, size):
    rng = np.random.default_rng(count)
    plain, units = definite(rng, count, size), 2.0 ** rng.integers(-60, 60, size)
    scales = np.outer(units, units)
    found = definite_inverses(plain * scales) * scales
    np.testing.assert_allclose(found, np.linalg.inv(plain), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("fault", ["asymmetric", "indefinite", "nearly singular"])
def test_one_matrix_of_another_sort_leaves_them_all_to_lapack(rng, fault):
    matrices = definite(rng, 5000, 8)
    assert is_compiled(5000, 8)
    if fault == "asymmetric":
        matrices[4321, 1, 5] += 1e-9
    else:
        axes = np.linalg.qr(matrices[0]).Q
        odd = axes * np.r_[-1 if fault == "indefinite" else 1e-11, np.ones(7)] @ axes.T
        matrices[4321] = (odd + odd.T) / 2
    assert definite_inverses(matrices) is None
    np.testing.assert_array_equal(inverses(matrices, "here"), np.linalg.inv(matrices))


@pytest.mark.parametrize(
    ("value", "message"), [(0, "is singular"), (np.nan, "not finite"), (np.inf, "not finite")]
)
def test_a_matrix_without_an_inverse_is_named(rng, value, message):
    matrices = definite(rng, 5000, 8)
    matrices[70] = np.diag([1, 1, value, 1, 1, 1, 1, 1])
    with pytest.raises(IclopsError, match=f"here: matrix 171.* {message}"):
        inverses(matrices, "here", before=100)


@pytest.mark.parametrize("family", ["rotated", "elliptic"])
def test_the_operators_invert_the_familys_own_sample(family):
    tasks = Systems.resolve({"family": family})
    matrices = tasks.sample(stream(3, "test tasks"), 3000)
    found = tasks.tasks("test", 3, 3000)
    assert np.abs(found @ matrices - np.eye(tasks.size)).max() < 1e-12


@pytest.mark.parametrize("size", [1, 2, 13])
@pytest.mark.parametrize(
    "more",
    [{}, {"time_step": 0.3, "velocity": {"mean": [2]}}, {"potential": {"field": "piecewise"}}],
)
def test_sines_assemble_by_their_cosine_series_as_by_quadrature(rng, size, more):
    settings = {"family": "elliptic", "space": {"dim": size}, "diffusion": {"field": "lognormal"}}
    tasks = Systems.resolve(settings | more)
    draws = tasks.draw(rng, 5)
    expected = DenseAssembly(tasks.equation.terms(tasks.built), None)(draws)
    np.testing.assert_allclose(tasks.assemble(draws), expected, atol=1e-13 * expected.max())
