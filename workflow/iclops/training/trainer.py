"""One step of training: the loss, its gradient, clipping, and the optimiser's update."""

import logging

import torch
from torch import Tensor, nn

from iclops.training.adam import Adam
from iclops.training.muon import Muon
from iclops.training.objective import Batch, Loss, on_device
from iclops.training.settings import OptimiserName

log = logging.getLogger(__name__)


class Trainer(nn.Module):
    """A network with its optimisers. Its `state_dict` is all that a step changes."""

    def __init__(
        self, network: nn.Module, loss: Loss, optimiser: OptimiserName, device: torch.device
    ) -> None:
        super().__init__()
        self.network, self.loss, self.device = network.to(device), loss, device
        self.weights = list(network.parameters())
        for_muon = [weight for weight in self.weights if optimiser == "muon" and weight.ndim >= 2]
        for_adam = [weight for weight in self.weights if optimiser != "muon" or weight.ndim < 2]
        self.muon, self.adam = Muon(for_muon), Adam(for_adam)
        if optimiser == "muon":
            log.info("Muon moves %d matrices, and Adam %d others", len(for_muon), len(for_adam))

    def update(self, batch: Batch, rate: Tensor) -> Tensor:
        """Take a step with tensors that are on the device, and give the loss before it."""
        try:
            value = self.loss(self.network, batch)
            value.backward()
            _clip([weight.grad for weight in self.weights if weight.grad is not None])
            self.muon.step(rate)
            self.adam.step(rate)
        finally:
            for weight in self.weights:
                weight.grad = None
        return value.detach()

    def step(self, batch: Batch, rate: Tensor, seed: int) -> Tensor:
        """Take an eager step with tensors that are on the CPU."""
        self.seed(seed)
        return self.update(*on_device((batch, rate), self.device))

    def seed(self, seed: int) -> None:
        """A network may draw numbers itself. `torch.manual_seed` would be far slower than this."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[torch.cuda.current_device()].manual_seed(seed)


def _clip(gradients: list[Tensor]) -> None:
    """`clip_grad_norm_` to a norm of 1, without its checks, which a small network would notice."""
    if gradients:
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        torch._foreach_mul_(gradients, (1 / (norm + 1e-6)).clamp_(max=1))
