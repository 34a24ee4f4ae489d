"""Our optimisers, beside torch's."""

from copy import deepcopy

import pytest
import torch

from iclops.training.loop import Recipe, Session, optimise
from iclops.training.muon import Muon
from iclops.training.objective import Objective
from iclops.training.trainer import Trainer

RATE = torch.tensor(0.1, dtype=torch.float64)


@pytest.mark.parametrize(
    "dtypes", [(torch.float32,) * 2, (torch.complex64, torch.float32), (torch.complex128,) * 2]
)
def test_adam_takes_the_clipped_steps_of_torchs_plain_one(dtypes):
    def loss(weights, batch):
        first, second = weights
        value = (first - torch.tensor([1j, 2, 3 - 1j])).abs().square().sum()
        # The second weight is left out of some steps.
        return value + second.exp().real.sum() if batch[0] % 2 else value

    ours, theirs = (
        torch.nn.ParameterList(torch.zeros(3, dtype=dtype) for dtype in dtypes) for _ in range(2)
    )
    trainer = Trainer(ours, loss, "adam", torch.device("cpu"))
    reference = torch.optim.Adam(theirs, 0.1)
    for step in range(7):
        ours[0].data = ours[0].data.clone()  # as a network that constrains its weights may do
        trainer.update((step,), RATE)
        reference.zero_grad()
        loss(theirs, (step,)).backward()
        torch.nn.utils.clip_grad_norm_(theirs, 1.0)
        reference.step()
    torch.testing.assert_close(list(ours), list(theirs))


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


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muons_complex_step_is_near_the_unitary_factor_of_the_gradient(shape, rng):
    weight = torch.nn.Parameter(torch.zeros(shape, dtype=torch.complex64))
    weight.grad = torch.tensor(rng.standard_normal((*shape, 2)) @ [1, 1j], dtype=weight.dtype)
    Muon([weight]).step(RATE)
    left, _, right = torch.linalg.svd(weight.grad, full_matrices=False)
    factors = left.mH @ weight.detach() @ right.mH / (-0.1 * 0.2 * 20**0.5)
    assert torch.linalg.matrix_norm(factors - torch.eye(6), 2) < 0.35


def test_sgd_takes_the_steps_of_torchs_at_a_constant_rate():
    """The gradients are far longer than 1, so clipping would show."""

    def sample(rng):
        return (torch.full((1, 1), 3.0),)

    def loss(network, batch):
        return (network(batch[0]) - 20).square().sum()

    ours = torch.nn.Linear(1, 1)
    theirs = deepcopy(ours)
    optimise(ours, Objective(sample, loss), Recipe(5, 0.01, "sgd", 0), Session())
    reference = torch.optim.SGD(theirs.parameters(), 0.01)
    for _ in range(5):
        reference.zero_grad()
        loss(theirs, sample(None)).backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
