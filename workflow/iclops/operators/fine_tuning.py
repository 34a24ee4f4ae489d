"""Fine-tune a network on one prompt, before it answers."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from iclops.operators.batch import Batch
from iclops.operators.losses import OperatorLoss, lesson_of
from iclops.operators.predicting import NetworkPredictor, as_tensors
from iclops.operators.stored import StoredOperator
from iclops.training.trainer import Trainer

_STEPS = 16
_RATES = 3e-5, 3e-4, 3e-3


@dataclass(frozen=True)
class FineTuned:
    """Each of its steps of Adam predicts one of the prompt's pairs from the others.

    Along a trajectory those are the earlier ones. A lone pair teaches nothing.
    """

    model: StoredOperator
    network: NetworkPredictor
    average_views: bool
    rate: float = _RATES[0]

    def tuned(self, batch: Batch) -> Self:
        """With the rate that answers these prompts of training tasks best."""

        def error(method: FineTuned) -> float:
            return float(np.nan_to_num(np.abs(method(batch) - batch.truth).mean(), nan=np.inf))

        return min((replace(self, rate=rate) for rate in _RATES), key=error)

    def __call__(self, batch: Batch) -> np.ndarray:
        tasks = (batch.of_tasks(slice(task, task + 1)) for task in range(len(batch.query)))
        return np.concatenate(
            [self.model.applied(self._fitted(task), self.average_views)(task) for task in tasks]
        )

    def _fitted(self, task: Batch) -> NetworkPredictor:
        if task.pairs < 2:
            return self.network
        prompt = as_tensors(self.model.on_own_grid(task._replace(truth=None))[0])
        pairs, evolves, lessons = range(prompt.pairs), prompt.layout.evolves, []
        for at in reversed(pairs[evolves:]):
            others = [n for n in pairs if n < at or (n > at and not evolves)]
            lessons.append(lesson_of(prompt.within_prompt(others, [at])))
        network, device = deepcopy(self.network.network), torch.device(self.network.device)
        trainer = Trainer(network, OperatorLoss(self.model.layout), "adam", device)
        for step in range(_STEPS):
            rate = torch.scalar_tensor(self.rate * (1 - step / _STEPS), dtype=torch.float64)
            trainer.step(lessons[step % len(lessons)], rate, step)
        return replace(self.network, network=network)
