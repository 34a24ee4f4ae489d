"""Tasks as arrays. A **task** is one operator, seen through some of its pairs (input, output)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from iclops.core.artefacts import write_arrays
from iclops.core.scores import UNGROUPED
from iclops.operators.batch import KNOWN, Batch, filled
from iclops.operators.layout import Layout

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
    known: dict[str, np.ndarray] = field(default_factory=dict)
    """As in a `Batch`, with an entry for each frame or pair, or with one for all of a task's."""

    @classmethod
    def of_pairs(cls, inputs: np.ndarray, outputs: np.ndarray, **known: np.ndarray) -> Self:
        return cls(inputs, outputs, np.full(len(inputs), UNGROUPED), None, known)

    @classmethod
    def of_frames(cls, frames: np.ndarray, **known: np.ndarray) -> Self:
        return cls(frames[:, :-1], frames[:, 1:], np.full(len(frames), UNGROUPED), frames, known)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The store has them as .npy files, which are mapped, and not read whole."""
        found = {f.stem: np.asarray(np.load(f, mmap_mode="r")) for f in folder.glob("*.npy")}
        known = {name: found[name] for name in KNOWN if name in found}
        if "frames" in found:
            return cls.of_frames(found["frames"], **known)
        tasks = cls.of_pairs(found["inputs"], found["outputs"], **known)
        return replace(tasks, groups=found.get("groups", tasks.groups))

    def write(self, folder: Path) -> None:
        pairs = {"inputs": self.inputs, "outputs": self.outputs, "groups": self.groups}
        write_arrays(
            folder, (pairs if self.frames is None else {"frames": self.frames}) | self.known
        )

    def with_noise(self, rng: np.random.Generator, share: float, channels: int) -> Self:
        """Trajectories with white noise, as a share of the spread of each task and channel."""
        if not share:
            return self
        assert self.frames is not None
        frames = np.array(self.frames)
        for each in frames:
            spread = each.reshape(-1, channels).std(axis=0)
            each += share * spread * rng.standard_normal(each.shape)
        return self.of_frames(frames, **self.known)

    def windows(self, firsts: np.ndarray, count: int) -> Self:
        """So many frames of each trajectory, from a first frame of its own."""
        assert self.frames is not None
        rows, frames = np.arange(len(self))[:, None], firsts[:, None] + np.arange(count)
        known = {n: a[rows, frames] if a.shape[1] > 1 else a for n, a in self.known.items()}
        return self.of_frames(self.frames[rows, frames], **known)

    def batch(self, layout: Layout, tasks: np.ndarray, pairs: np.ndarray, length: int) -> Batch:
        """The first `length` of these pairs are the prompts, and the others are the queries.

        The numbers of the `tasks` and of their `pairs` broadcast to the shape (tasks, examples).
        """
        known = {n: each[tasks, pairs * (each.shape[1] > 1)] for n, each in self.known.items()}
        x, y = (filled(a[tasks, pairs], known.get("mask")) for a in (self.inputs, self.outputs))
        return Batch(layout, x[:, :length], y[:, :length], x[:, length:], y[:, length:], **known)

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def pairs(self) -> int:
        """The number of pairs that each task has."""
        return self.inputs.shape[1]
