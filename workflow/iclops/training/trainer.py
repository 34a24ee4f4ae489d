"""One step of training: the loss, its gradient, clipping, and the optimiser's update."""

import logging

import torch
from torch import Tensor, nn

from iclops.training.muon import Muon
from iclops.training.objective import Batch, Loss, on_device
from iclops.training.settings import OptimiserName

log = logging.getLogger(__name__)


class Trainer(nn.Module):
    """A network with its optimisers. Its `state_dict` is all that a step changes."""

    loss_shape: tuple[int, ...] = ()

    def __init__(
        self,
        network: nn.Module,
        loss: Loss,
        optimiser: OptimiserName,
        device: torch.device,
        weight_decay: float = 0,
    ) -> None:
        super().__init__()
        self.network, self.loss, self.device = network.to(device), loss, device
        self.weights, self.weight_decay = list(network.parameters()), weight_decay
        self.optimiser = optimiser
        for_muon, for_adam = [], self.weights if optimiser == "adam" else []
        if optimiser == "muon":
            for_muon = [weight for weight in self.weights if weight.ndim >= 2]
            for_adam = [weight for weight in self.weights if weight.ndim < 2]
            log.info("Muon moves %d matrices, and Adam %d others", len(for_muon), len(for_adam))
        self.muon = Muon(for_muon)
        # Fused Adam refuses complex numbers, so it moves a real view of each complex weight.
        self.views = {w: torch.view_as_real(w.detach()) for w in for_adam if w.is_complex()}
        real = [self.views.get(weight, weight) for weight in for_adam]
        self.adam = torch.optim.Adam([{"params": real}], fused=True)
        # Adam would make its state in its first step, too late for a checkpoint to be loaded into.
        for index, weight in enumerate(real):
            state = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
            self.adam.state[weight] = state | {"step": weight.new_zeros((), dtype=torch.float32)}
            for name, tensor in self.adam.state[weight].items():
                self.register_buffer(f"{name}_{index}", tensor)

    def update(self, batch: Batch, rate: Tensor) -> Tensor:
        """Take a step with tensors that are on the device, and give the loss before it."""
        try:
            value = self._loss_of(batch)
            value.backward(torch.ones_like(value))
            self._decay(rate)
            if self.optimiser == "sgd":
                self._descend(rate)
            else:
                self._clip()
                self.muon.step(rate)
                self._step_adam(rate)
        finally:
            for weight in (*self.weights, *self.views.values()):
                weight.grad = None
        return value.detach()

    def _loss_of(self, batch: Batch) -> Tensor:
        return self.loss(self.network, batch)

    @torch.no_grad()
    def _decay(self, rate: Tensor) -> None:
        for weight in self.weights if self.weight_decay else ():
            if weight.ndim >= 2 and weight.grad is not None:
                weight.mul_(1 - self.weight_decay * rate)

    @torch.no_grad()
    def _descend(self, rate: Tensor) -> None:
        """`torch.optim.SGD` reads its rate on the CPU, which a CUDA graph cannot."""
        for weight in self.weights:
            if weight.grad is not None:
                weight.addcmul_(weight.grad, rate.to(weight.dtype), value=-1)

    def _clip(self) -> None:
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        if len({gradient.dtype for gradient in gradients}) < 2:
            nn.utils.clip_grad_norm_(self.weights, 1.0)
        else:  # torch would sum type by type, and the order of a sum decides its last digit
            norm = torch.stack([gradient.norm() for gradient in gradients]).norm()
            nn.utils.clip_grads_with_norm_(self.weights, 1.0, norm)

    def _step_adam(self, rate: Tensor) -> None:
        for weight, view in self.views.items():
            if weight.grad is not None:
                view.data = torch.view_as_real(weight.detach())  # the network may replace its data
                view.grad = torch.view_as_real(weight.grad.resolve_conj())
        (group,) = self.adam.param_groups
        group["lr"] = rate if rate.is_cpu else rate.float()  # a GPU's kernel takes no other type
        # The fused step is the same either way, but torch warns if this is set outside a capture.
        group["capturable"] = rate.is_cuda and torch.cuda.is_current_stream_capturing()
        self.adam.step()

    def step(self, batch: Batch, rate: Tensor, seed: int) -> Tensor:
        """Take an eager step with tensors that are on the CPU."""
        self.seed(seed)
        return self.update(*on_device((batch, rate), self.device))

    def seed(self, seed: int) -> None:
        """A network may draw numbers itself. `torch.manual_seed` would be far slower than this."""
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.default_generators[torch.cuda.current_device()].manual_seed(seed)
