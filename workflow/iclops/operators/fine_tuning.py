"""Fine-tune a network on one prompt, before it answers."""

from copy import deepcopy
from dataclasses import replace

import torch

from iclops.operators.batch import Batch
from iclops.operators.losses import OperatorLoss, minibatch_of
from iclops.operators.predicting import NetworkPredictor, as_tensors
from iclops.operators.stored import StoredOperator
from iclops.training.trainer import Trainer

_STEPS = 16


def fine_tuned(
    model: StoredOperator, network: NetworkPredictor, task: Batch, rate: float
) -> NetworkPredictor:
    """Each step of Adam predicts one of the task's pairs from the others.

    Along a trajectory those are the earlier ones. A lone pair teaches nothing.
    """
    if task.pairs < 2:
        return network
    prompt = as_tensors(model.on_own_grid(task._replace(truth=None))[0])
    pairs, evolves, minibatches = range(prompt.pairs), prompt.layout.evolves, []
    for at in reversed(pairs[evolves:]):
        others = [n for n in pairs if n < at or (n > at and not evolves)]
        minibatches.append(minibatch_of(prompt.within_prompt(others, [at])))
    module = deepcopy(network.network)
    trainer = Trainer(module, OperatorLoss(model.layout), "adam", torch.device(network.device))
    for step in range(_STEPS):
        now = torch.scalar_tensor(rate * (1 - step / _STEPS), dtype=torch.float64)
        trainer.step(minibatches[step % len(minibatches)], now, step)
    return replace(network, network=module)
