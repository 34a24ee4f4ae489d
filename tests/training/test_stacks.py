from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from iclops.training.loop import Recipe, Session, optimise
from iclops.training.networks import seeded
from iclops.training.objective import Objective
from iclops.training.stacks import Linear, Member, optimise_together


def network(seed):
    return seeded(lambda: nn.Sequential(Linear(2, 5), nn.Tanh(), Linear(5, 1)), seed)


def sample(size, rng):
    points = torch.tensor(rng.standard_normal((3, 7, 2)), dtype=torch.float32)
    return points, size * points.prod(-1, keepdim=True)


def task_losses(network, batch):
    return (network(batch[0]) - batch[1]).square().mean((1, 2))


def test_each_member_learns_as_in_the_ordinary_loop():
    """Only the second member's gradient is great enough to be clipped at every step."""
    samplers = {seed: partial(sample, size) for seed, size in enumerate([0.1, 100, 1])}
    members = [Member(network(seed), draw, seed) for seed, draw in samplers.items()]
    fits = optimise_together(members, task_losses, Recipe(60, 0.03, "adam", 0), Session())
    for (seed, draw), fit in zip(samplers.items(), fits, strict=True):
        objective = Objective(draw, lambda *both: task_losses(*both).mean())
        alone = optimise(network(seed), objective, Recipe(60, 0.03, "adam", seed), Session())
        np.testing.assert_allclose(fit.history, alone.history, rtol=1e-4)
        for name, weight in alone.weights.items():
            np.testing.assert_allclose(fit.weights[name], weight, atol=1e-4)
            np.testing.assert_array_equal(fit.start[name], alone.start[name])


def test_a_stack_of_one_resumes_where_it_stopped(tmp_path):
    drawn = []

    def fit(session, most=None):
        def draw(rng):
            if len(drawn) == most:
                raise KeyboardInterrupt
            drawn.append(True)
            return sample(1, rng)

        member = Member(network(0), draw, 0)
        return optimise_together([member], task_losses, Recipe(20, 0.03, "adam", 0), session)[0]

    session = Session(checkpoint=tmp_path / "checkpoint.safetensors", checkpoint_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        fit(session, most=12)
    resumed = fit(session)
    assert len(drawn) == 20
    np.testing.assert_array_equal(resumed.history, fit(Session()).history)
