"""Turn functions of shape (…, points, channels) into tokens."""

import torch
from torch import Tensor, nn

from iclops.operators.models._patches import Patches

_DIFFERENCES = 0.3  # their weight beside the values, which a token must carry most exactly


class PatchEmbedding(nn.Module):
    """Embeds values and their differences. Shocks make differences huge, so asinh damps them."""

    def __init__(self, patches: Patches, channels: int, width: int) -> None:
        super().__init__()
        self.patches, differences = patches, 2 * len(patches.grid) * channels
        self.mean, self.spread = nn.Buffer(torch.zeros(channels)), nn.Buffer(torch.ones(channels))
        self.usual_difference = nn.Buffer(torch.ones(differences))
        self.embed = nn.Linear(patches.window * (channels + differences), width)

    def calibrate(self, functions: Tensor) -> None:
        spread, mean = torch.std_mean(functions.flatten(0, -2), 0, correction=0)
        self.mean.copy_(mean)
        self.spread.copy_(torch.where(spread > 0, spread, 1))
        if self.patches.grid:
            sizes = self.patches.differences(self.standard(functions)).abs()
            usual = sizes.flatten(0, -2).median(0).values.maximum(sizes.mean((0, 1, 2)) / 10)
            self.usual_difference.copy_(torch.where(usual > 0, 2 * usual, 1))

    def standard(self, functions: Tensor) -> Tensor:
        return (functions - self.mean) / self.spread

    def forward(self, functions: Tensor) -> Tensor:
        values = self.standard(functions)
        differences = (self.patches.differences(values) / self.usual_difference).asinh()
        return self.embed(self.patches.windows(torch.cat([values, _DIFFERENCES * differences], -1)))
