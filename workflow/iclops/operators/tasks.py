"""Tasks as arrays. A **task** is one operator, seen through some of its pairs (input, output)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from iclops.core.scores import UNGROUPED

Predict = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""(inputs, outputs, query) → prediction, each of shape (tasks, pairs, points…)."""
Map = Callable[[np.ndarray], np.ndarray]
Learner = Callable[[np.ndarray, np.ndarray], Map]
"""A predictor in two stages, (inputs, outputs) → query → prediction, so a rollout fits once."""


@dataclass(frozen=True)
class Tasks:
    inputs: np.ndarray
    """The inputs, of shape (tasks, pairs, points…). They may be mapped from a very large file."""
    outputs: np.ndarray
    groups: np.ndarray
    """The name of each task's group. Scores are given for each group, and for all together."""
    frames: np.ndarray | None = None
    """For trajectories: the array that the inputs and the outputs are both views of."""

    @classmethod
    def of_pairs(cls, inputs: np.ndarray, outputs: np.ndarray) -> Self:
        return cls(inputs, outputs, np.full(len(inputs), UNGROUPED))

    @classmethod
    def of_frames(cls, frames: np.ndarray) -> Self:
        return cls(frames[:, :-1], frames[:, 1:], np.full(len(frames), UNGROUPED), frames)

    def with_noise(self, rng: np.random.Generator, share: float, channels: int) -> Self:
        """Trajectories with white noise, as a share of the spread of each task and channel."""
        if not share:
            return self
        assert self.frames is not None
        frames = np.array(self.frames)
        for each in frames:
            spread = each.reshape(-1, channels).std(axis=0)
            each += share * spread * rng.standard_normal(each.shape)
        return self.of_frames(frames)

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def pairs(self) -> int:
        """The number of pairs that each task has."""
        return self.inputs.shape[1]
