"""The parts of networks whose weights see only lengths and angles, and so suit any dimension."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm


class InvariantBlock(nn.Module):
    """Updates a point's features from its vectors' lengths and angles, and gives weights."""

    def __init__(self, width: int, vectors: int, numbers: int, weights: int) -> None:
        super().__init__()
        self.embed = nn.Linear(vectors * (vectors + 1) // 2 + numbers, width)
        self.embed_context = nn.Linear(width, width)
        self.mix = mlp(width, width, width)
        self.weights = zero_init(nn.Linear(width, weights))
        self.pairs = nn.Buffer(torch.triu_indices(vectors, vectors, 1), persistent=False)

    def forward(
        self, features: Tensor, context: Tensor, vectors: Tensor, numbers: Tensor
    ) -> tuple[Tensor, Tensor]:
        products = vectors @ vectors.mT
        lengths = products.diagonal(dim1=2, dim2=3) + 1e-4
        cosines = products * (lengths[..., None] * lengths[..., None, :]).rsqrt()
        first, second = self.pairs
        cosines = cosines.flatten(2).index_select(2, first * vectors.shape[2] + second)
        invariants = torch.cat([lengths.log() / 3 + 0.5, cosines, numbers], dim=2)
        features = features + self.embed(invariants) + self.embed_context(context)[:, None]
        features = features + self.mix(normed(features))
        return features, self.weights(normed(features))


def softmax(logits: Tensor) -> Tensor:
    """The floor keeps weights from underflowing into slow subnormal numbers."""
    return torch.threshold(logits.softmax(dim=2), 1e-18, 0)


def factor(logit: Tensor, most: float = 3) -> Tensor:
    """A learned factor from e^−most to e^most, which starts at 1."""
    return (most * (logit / 2).tanh()).exp()


def squares(points: Tensor) -> Tensor:
    return points.square().sum(dim=2, keepdim=True)


def squared_distances(first: Tensor, second: Tensor) -> Tensor:
    return torch.baddbmm(squares(first) + squares(second).mT, first, second.mT, alpha=-2).relu()


def normed(features: Tensor) -> Tensor:
    return layer_norm(features, features.shape[-1:])


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


def zero_init(module: nn.Linear | nn.Sequential) -> nn.Module:
    """Make its output start at zero, so that the untrained network is a classical estimator."""
    last = module[-1] if isinstance(module, nn.Sequential) else module
    for weight in last.parameters():
        nn.init.zeros_(weight)
    return module
