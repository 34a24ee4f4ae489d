"""A short training of each network that iclops has, and one of any network on a toy task."""

from functools import partial

import numpy as np
import pytest
import torch

from iclops.operators.layout import Layout
from iclops.operators.models.transformer import Transformer
from iclops.operators.settings import OperatorTraining, Part, TrainingTasks
from iclops.operators.tasks import Tasks
from iclops.operators.training import train_operator
from iclops.systems import network_training
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemArchitecture, SystemTraining
from iclops.systems.pair_training import train_pair_model
from iclops.training.loop import Recipe, optimise
from iclops.training.networks import seeded
from iclops.training.objective import Objective
from iclops.transport import training
from iclops.transport.autoencoders import pretraining
from iclops.transport.autoencoders.settings import AutoencoderSettings
from iclops.transport.model import TransportModel
from iclops.transport.pairs import training as pair_training
from iclops.transport.settings import TransportTraining
from iclops.transport.tasks import Pools, Source
from scoring import mixtures

STEPS = 16
_SMALL = {"architecture": "transformer", "width": 8, "layers": 2}


def transport(architecture, session, width=None, **changes):
    model = TransportModel.resolve(
        {"architecture": architecture} | ({"width": width} if width else {})
    )
    small = {"steps": STEPS, "prompt_length": {"mix": [6, 8]}, "queries": 8, "batch": 2}
    pools = Pools.of(list(np.random.default_rng(0).standard_normal((3, 20, 2))))
    settings = TransportTraining(**model.training_defaults(2) | small | changes)
    return training.train(model, settings, Source(2), pools, 0, session)


def two_sided(session, family=None, **changes):
    model = TransportModel.resolve({"architecture": "two_sided", "layers": 2, "width": 8})
    small = {"steps": STEPS, "prompt_length": {"mix": [6, 8]}, "batch": 2, "loss": "map_error"}
    settings = TransportTraining(**model.training_defaults(None) | small | changes)
    pairs = mixtures(**family or {"dim": 3})
    return pair_training.train(model, settings, pairs, 0, session)


def systems(architecture, session, **changes):
    """Its two prompt lengths give tensors of the same sizes."""
    model = SystemArchitecture.resolve({"architecture": architecture})
    small = {"steps": STEPS, "batch": 4, "prompt_length": {"mix": [5, 9]}, "optimiser": "adam"}
    operators = np.random.default_rng(0).standard_normal((3, 2, 2))
    whitening, settings = Whitening(np.eye(2), np.eye(2), 0.1), SystemTraining(**small | changes)
    if isinstance(model, Transformer):
        return train_pair_model(Transformer(**_SMALL), settings, operators, whitening, 0, session)
    return network_training.train_network(model, settings, operators, whitening, 0, session)


def operators(evolves, session, slides=False, **changes):
    values = np.random.default_rng(0).standard_normal((2, 4, 7, 10), np.float32)
    tasks = Tasks.of_frames(values[0]) if evolves else Tasks.of_pairs(*values)
    small = {"steps": STEPS, "batch": 2, "prompt_length": {"mix": [1, 3]}, "optimiser": "adam"}
    model, settings = Transformer(**_SMALL, slides=slides), OperatorTraining(**small | changes)
    layout = Layout((10,), periodic=True, evolves=evolves)
    training = TrainingTasks([Part(tasks, layout, ("shift",))], layout, settings, 0, None)
    return train_operator(model, training, session)


def autoencoder(shape, session, **changes):
    samples = np.random.default_rng(0).random((10, *shape), np.float32)
    small = {"steps": STEPS, "batch": 4, "ssim": 0.25, "channels": (4, 4, 4)}
    return pretraining.pretrain(samples, 2, AutoencoderSettings(**small | changes), session)


TRAININGS = {
    **{name: partial(transport, name) for name in TransportModel.names()},
    "two_sided": two_sided,
    **{name: partial(systems, name) for name in ("deep", "full_layer", "transformer")},
    "free": partial(systems, "linear_attention", optimiser="sgd", snapshots=4),
    "frames": partial(operators, True),
    "window": partial(operators, True, slides=True, weight_decay=0.1, snapshots=4),
    "pairs": partial(operators, False),
    "images": partial(autoencoder, (9, 14, 3)),
    "clouds": partial(autoencoder, (16, 3)),
}
every_training = pytest.mark.parametrize("train", TRAININGS.values(), ids=TRAININGS)


def trainings_but(*left_out):
    kept = {name: train for name, train in TRAININGS.items() if name not in left_out}
    return pytest.mark.parametrize("train", kept.values(), ids=kept)


def regression(build, session, steps=STEPS, validation_slope=None):
    """Fit y = 2x. The validation tasks, if any, have another slope."""

    def sample(slope, rng):
        inputs = torch.tensor(rng.standard_normal((8, 1)), dtype=torch.float32)
        return inputs, slope * inputs

    objective = Objective(
        partial(sample, 2),
        lambda network, batch: (network(batch[0]) - batch[1]).square().mean(),
        validation_slope and partial(sample, validation_slope),
    )
    return optimise(seeded(build, 0), objective, Recipe(steps, 0.05, "adam", 0), session)


class Line(torch.nn.Module):
    """x ↦ slope · x, with `twist` applied to the result."""

    def __init__(self, twist=lambda values: values):
        super().__init__()
        self.slope, self.twist = torch.nn.Parameter(torch.zeros(())), twist

    def forward(self, inputs):
        return self.twist(self.slope * inputs)


class Counting(Line):
    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.zeros(()))

    def forward(self, inputs):
        self.steps = self.steps + self.training
        return super().forward(inputs)


def interrupt(train, session, monkeypatch, at=STEPS // 2):
    """Run the training until it is about to take this step."""
    rate_at = Recipe.rate_at

    def stop(recipe, step):
        if step == at:
            raise KeyboardInterrupt
        return rate_at(recipe, step)

    with monkeypatch.context() as patch:
        patch.setattr(Recipe, "rate_at", stop)
        with pytest.raises(KeyboardInterrupt):
            train(session)


def assert_same(first, second):
    np.testing.assert_equal(vars(first), vars(second))
