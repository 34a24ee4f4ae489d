import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from iclops.transport.distances import gaussian_kernel, to_nearest
from iclops.transport.measures import discrepancy
from iclops.transport.mmd import bandwidth, mmd2


def literal_mmd2(x, y, base):
    def kernel(a, b):
        distances = (a[:, None] - b).square().sum(-1)
        return sum(torch.exp(-distances / (base * 2.0 ** (level - 3))) for level in range(1, 6)) / 5

    def within(a):
        return kernel(a, a)[~torch.eye(len(a), dtype=torch.bool)].mean()

    return within(x) + within(y) - 2 * kernel(x, y).mean()


@given(st.integers(2, 400), st.integers(2, 400), st.integers(1, 5), st.floats(0, 20))
def test_value_and_gradient_equal_the_papers_formula(n, m, dim, shift):
    rng = np.random.default_rng(n)
    x = torch.tensor(rng.standard_normal((n, dim)) + shift, requires_grad=True)
    y = torch.tensor(rng.standard_normal((m, dim)))
    base = pdist(torch.cat([x, y]).detach(), "sqeuclidean").mean()
    ours, theirs = mmd2(x, y), literal_mmd2(x, y, base)
    assert ours.item() == pytest.approx(theirs.item(), abs=1e-8)
    torch.testing.assert_close(
        *(torch.autograd.grad(v, x)[0] for v in (ours, theirs)), atol=1e-8, rtol=1e-6
    )


@given(st.integers(2, 200), st.integers(2, 200), st.integers(1, 20), st.floats(0, 20))
def test_the_compiled_float32_form_agrees_with_the_formula(n, m, dim, shift):
    rng = np.random.default_rng(n)
    x = torch.tensor(rng.standard_normal((2, n, dim)) + shift, requires_grad=True)
    y, base = torch.tensor(rng.standard_normal((2, m, dim))), torch.tensor([1.0, 4.0]) * dim
    ours = mmd2(x.float(), y.float(), base).double()
    theirs = torch.stack(list(map(literal_mmd2, x, y, base)))
    torch.testing.assert_close(ours, theirs, atol=2e-6, rtol=1e-5)
    torch.testing.assert_close(
        *(torch.autograd.grad(v.sum(), x)[0] for v in (ours, theirs)), atol=1e-6, rtol=1e-4
    )


def test_the_compiled_kernel_and_nearest_points_are_scipys(rng):
    x, y = (3 * rng.standard_normal((3, count), np.float32) for count in (37, 101))
    lengths = cdist(x.T, y.T)
    expected = np.exp(-0.3 * lengths**2)
    np.testing.assert_allclose(gaussian_kernel(x, y, 0.3), expected, rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(to_nearest(x, y), lengths.min(axis=1), rtol=1e-6)


def test_a_point_that_is_not_finite_shows_in_the_loss():
    x = torch.tensor([[0.0], [torch.nan], [1.0]])
    assert mmd2(x, torch.tensor([[0.0], [1.0]]), torch.tensor(1.0)).isnan()


def test_the_scores_take_the_bandwidth_of_the_reference_and_of_the_pool(rng):
    x, y = torch.tensor(rng.standard_normal((2, 60, 2)))
    x = 2 * x + 1
    expected = {
        name: literal_mmd2(x, y, pdist(points, "sqeuclidean").mean()).item()
        for name, points in (("mmd2", y), ("mmd2_pooled", torch.cat([x, y])))
    }
    found = {name: discrepancy(x.numpy(), y.numpy(), name == "mmd2_pooled") for name in expected}
    assert found == pytest.approx(expected, rel=1e-4)


def test_it_is_unbiased_for_the_closed_form(rng):
    """Between N(0, 1) and N(1, 1), E exp(−z²/σ) is known."""
    x, y = torch.tensor(rng.standard_normal((2, 4000, 8, 1)))
    values = mmd2(x + 1, y, torch.full((4000,), 2.0))
    widths = 2.0 * 2.0 ** np.arange(-2, 3)
    exact = np.mean(2 * np.sqrt(widths / (widths + 4)) * (1 - np.exp(-1 / (widths + 4))))
    assert abs(values.mean() - exact) < 4 * values.std() / 4000**0.5


def test_identical_points_stay_finite():
    x = torch.ones(5, 3, requires_grad=True)
    value = mmd2(x, torch.ones(7, 3))
    assert value.item() == pytest.approx(0, abs=1e-6)
    assert torch.autograd.grad(value, x)[0].isfinite().all()


def test_only_the_pooled_bandwidth_rewards_an_outlier(rng):
    x, y = torch.tensor(rng.standard_normal((2, 500, 2)))
    x = x + 0.5
    spoilt = torch.cat([x, torch.tensor([[300.0, 0]])])
    assert mmd2(spoilt, y) < mmd2(x, y) / 5
    assert mmd2(spoilt, y, bandwidth(y)) > 0.95 * mmd2(x, y, bandwidth(y))
