"""Our optimisers, beside torch's."""

import pytest
import torch

from iclops.training.adam import Adam
from iclops.training.muon import Muon

RATE = torch.tensor(0.1, dtype=torch.float64)


def twins(*shapes, dtype=None):
    return [[torch.nn.Parameter(torch.zeros(s, dtype=dtype)) for s in shapes] for _ in range(2)]


def test_adam_takes_the_steps_of_torchs():
    ours, theirs = twins(3, 3)
    optimiser, reference = Adam(ours), torch.optim.Adam(theirs, 0.1)
    for step in range(7):
        for first, second in (ours, theirs):
            first.grad = second.grad = None
            # The second parameter is left out of some steps.
            (first.sin() * torch.arange(3) + (second.exp() if step % 2 else 0)).sum().backward()
        optimiser.step(RATE)
        reference.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
@pytest.mark.parametrize("shape", [(6, 20), (20, 6), (6, 5, 2, 2)])
def test_muon_takes_the_steps_of_torchs(shape, rng):
    """Torch's takes matrices only, and its bfloat16 is good to a percent or two."""
    ours = torch.nn.Parameter(torch.zeros(shape))
    theirs = torch.nn.Parameter(torch.zeros(shape).flatten(1))
    optimiser = Muon([ours])
    reference = torch.optim.Muon([theirs], 0.1, weight_decay=0, adjust_lr_fn="match_rms_adamw")
    for _ in range(7):
        ours.grad = torch.tensor(rng.standard_normal(shape), dtype=torch.float32)
        theirs.grad = ours.grad.flatten(1).clone()
        optimiser.step(RATE)
        reference.step()
    assert torch.dist(ours.flatten(1), theirs) < 0.02 * theirs.norm()


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
def test_adam_moves_complex_weights_as_torchs_does(dtype):
    ours, theirs = twins(3, dtype=dtype)
    optimiser, reference = Adam(ours), torch.optim.Adam(theirs, 0.1)
    for _ in range(7):
        for (weight,) in (ours, theirs):
            weight.grad = None
            (weight - torch.tensor([1j, 2, 3 - 1j])).abs().square().sum().backward()
        optimiser.step(RATE)
        reference.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muons_complex_step_is_near_the_unitary_factor_of_the_gradient(shape, rng):
    weight = torch.nn.Parameter(torch.zeros(shape, dtype=torch.complex64))
    weight.grad = torch.tensor(rng.standard_normal((*shape, 2)) @ [1, 1j], dtype=weight.dtype)
    Muon([weight]).step(RATE)
    left, _, right = torch.linalg.svd(weight.grad, full_matrices=False)
    factors = left.mH @ weight.detach() @ right.mH / (-0.1 * 0.2 * 20**0.5)
    assert torch.linalg.matrix_norm(factors - torch.eye(6), 2) < 0.35
