"""A network together with the change of units that lets one set of defaults suit any tasks."""

import numpy as np
import torch
from torch import Tensor, nn

from iclops.common.errors import IclopsError
from iclops.common.streams import stream
from iclops.common.weights import Arrays
from iclops.training.networks import load_state
from iclops.transport.model import TransportModel
from iclops.transport.tasks import Pools, Source

_FEW_TASKS = 100


class TransportMap(nn.Module):
    """The map T(query | source, target) of one prompt, in the units of the user's samples.

    The network works in standard units, (x − centre) / scale on each side. An optimal map stays
    optimal under that change. Model files store the buffers under these names.
    """

    source_centre: Tensor
    source_scale: Tensor
    target_centre: Tensor
    target_scale: Tensor
    follows_prompt: Tensor

    def __init__(self, model: TransportModel, dim: int) -> None:
        super().__init__()
        self.network = model.build(dim)
        for side in ("source", "target"):
            self.register_buffer(f"{side}_centre", torch.zeros(dim))
            self.register_buffer(f"{side}_scale", torch.ones(()))
        self.register_buffer("follows_prompt", torch.zeros(()))

    def standardise(self, source: Source, pools: Pools, seed: int) -> None:
        mean, covariance = source.moments
        self.source_centre[:] = torch.tensor(mean)
        self.source_scale.fill_(np.sqrt(np.diag(covariance).mean()) or 1.0)
        self.target_centre[:] = torch.tensor(pools.samples.mean(axis=0, dtype=np.float64))
        total = pools.samples.var(axis=0, dtype=np.float64).mean()
        within = np.mean([pools[task].var(axis=0, ddof=1) for task in range(len(pools))])
        # Many tasks that lie far apart for their size would have to be placed more precisely than
        # a network learns to, so each is then centred on its own prompt.
        scattered = len(pools) > _FEW_TASKS and total > 2 * within
        self.follows_prompt.fill_(float(scattered))
        self.target_scale.fill_(np.sqrt(within if scattered else total) or 1.0)
        # A network that keeps its own sample of the source, as the equivariant one does.
        if remember := getattr(self.network, "remember_source", None):
            samples = torch.tensor(source.sample(stream(seed, "anchors"), 2**14)).float()
            remember(self.from_source(samples), torch.tensor(covariance) / self.source_scale**2)

    def from_source(self, points: Tensor) -> Tensor:
        return (points - self.source_centre) / self.source_scale

    def from_target(self, points: Tensor) -> Tensor:
        return (points - self.target_centre) / self.target_scale

    def standard_map(
        self, source: Tensor, target: Tensor, query: Tensor, *prepared: Tensor
    ) -> tuple[Tensor, Tensor]:
        """In standard units: the moved queries about their task's origin, and that origin."""
        origin = self.follows_prompt * target.mean(dim=1, keepdim=True)
        return self.network(source, target - origin, query, *prepared), origin

    def forward(self, source: Tensor, target: Tensor, query: Tensor) -> Tensor:
        source, query = self.from_source(source), self.from_source(query)
        moved, origin = self.standard_map(source, self.from_target(target), query)
        return self.target_centre + self.target_scale * (origin + moved)

    @torch.inference_mode()
    def move(self, source: np.ndarray, target: np.ndarray, query: np.ndarray) -> np.ndarray:
        """One task, on arrays of shape (points, dim)."""
        source_, target_, query_ = (
            torch.tensor(points, dtype=torch.float32)[None] for points in (source, target, query)
        )
        parts = [self(source_, target_, part)[0] for part in query_.split(4096, dim=1)]
        moved = torch.cat(parts).numpy().astype(np.float64)
        if not np.isfinite(moved).all():
            raise IclopsError("the model diverged on this prompt: its output is not finite")
        return moved


def restore(model: TransportModel, weights: Arrays) -> TransportMap:
    return load_state(TransportMap(model, len(weights["source_centre"])), weights)
