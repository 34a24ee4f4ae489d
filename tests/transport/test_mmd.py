import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from iclops.transport.metrics import discrepancies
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


def test_the_scores_take_the_bandwidth_of_the_reference_and_of_the_pool(rng):
    x, y = torch.tensor(rng.standard_normal((2, 60, 2)))
    x = 2 * x + 1
    expected = {
        name: literal_mmd2(x, y, pdist(points, "sqeuclidean").mean()).item()
        for name, points in (("mmd2", y), ("mmd2_pooled", torch.cat([x, y])))
    }
    assert discrepancies(x.numpy(), y.numpy()) == pytest.approx(expected, rel=1e-4)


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
