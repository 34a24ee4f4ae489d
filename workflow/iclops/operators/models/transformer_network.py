"""A softmax transformer over the pairs of a prompt.

An **example** is a pair or a query. Its tokens each hold one patch of the input and, for a pair,
the same patch of the output. In every layer a token attends to the tokens of its own example, with
rotary positions, and then to those of all the pairs. Nothing marks a pair's place in the prompt, so
their order is of no account, and nothing attends to a query, so queries do not see each other.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from iclops.operators.layout import Layout
from iclops.operators.models._affine import AffinePath, affine_guess
from iclops.operators.models._patches import Patches
from iclops.operators.models._reader import Reader

_TINY = 1e-30


class TransformerNetwork(nn.Module):
    _keeps_queries_apart = True

    def __init__(self, layout: Layout, width: int, layers: int, heads: int, patch: int) -> None:
        super().__init__()
        self.layout, self.patches = layout, Patches(layout, patch)
        channels = layout.input_channels, layout.output_channels
        self.read_input, self.read_output = (Reader(self.patches, each, width) for each in channels)
        self.read_change = Reader(self.patches, channels[0], width) if layout.evolves else None
        # On a periodic grid all places start alike, and differ only if the operators do.
        self.places = nn.Parameter(torch.zeros(self.patches.count * width))
        if not layout.periodic:
            nn.init.normal_(self.places, std=0.5)
        angles = self.patches.angles(width // 2).unflatten(1, (-1, heads)).mT
        self.turns = nn.Buffer(
            torch.stack([angles.cos(), angles.sin()], -1).contiguous(), persistent=False
        )
        self.layers = nn.ModuleList(_Layer(width, heads, bool(layout.grid)) for _ in range(layers))
        self.write = nn.Linear(width, self.patches.size * layout.output_channels)
        nn.init.zeros_(self.write.weight)
        nn.init.zeros_(self.write.bias)
        # A linear system gets no such help, since there the guess would be least squares.
        has_affine = layout.grid and not layout.evolves
        self.affine = AffinePath(self.patches, *channels, width) if has_affine else None

    def calibrate(self, inputs: Tensor, outputs: Tensor) -> None:
        """Take the usual sizes of the values and their differences from training prompts."""
        inputs, outputs = self._flat(inputs, outputs)
        if self.read_change:
            self.read_change.calibrate(_scaled_change(inputs, outputs)[0])
            inputs, outputs = _standardised(inputs, outputs, inputs, outputs)
        self.read_input.calibrate(inputs)
        self.read_output.calibrate(outputs)
        if self.affine:
            x, y = self.read_input.standard(inputs), self.read_output.standard(outputs)
            self.affine.calibrate(affine_guess(x, y))

    def forward(self, inputs: Tensor, outputs: Tensor, query: Tensor) -> Tensor:
        predict = self._next_frame if self.layout.evolves else self._output
        prediction = predict(*self._flat(inputs, outputs, query))
        return prediction.reshape(*query.shape[:2], *self.layout.output_shape)

    def _flat(self, *arrays: Tensor) -> list[Tensor]:
        """Reshape each array to (tasks, examples, points, channels)."""
        points = len(self.patches.get_buffer("order"))
        return [array.flatten(2).unflatten(2, (points, -1)) for array in arrays]

    def _next_frame(self, inputs: Tensor, outputs: Tensor, query: Tensor) -> Tensor:
        """Frames are read in the units of their own prompt, and the answer is a change."""
        assert self.read_change
        change, unit = _scaled_change(inputs, outputs)
        seen, after, asked = _standardised(inputs, outputs, inputs, outputs, query)
        answers = self.read_output(after) + self.read_change(change)
        tokens = self._attend(self.read_input(seen) + answers, self.read_input(asked))
        return query + unit * self.patches.joined(self.write(tokens))

    def _output(self, inputs: Tensor, outputs: Tensor, query: Tensor) -> Tensor:
        """Other functions are read in the units of the training tasks."""
        pairs, examples = inputs.shape[1], torch.cat([inputs, query], 1)
        tokens, answers = self.read_input(examples), self.read_output(outputs)
        if self.affine:
            x, y = self.read_input.standard(examples), self.read_output.standard(outputs)
            guess = affine_guess(x, y)
            of_examples, of_pairs = self.affine.read(guess)
            tokens, answers = tokens + of_examples, answers + of_pairs
        tokens = self._attend(tokens[:, :pairs] + answers, tokens[:, pairs:])
        standard = self.patches.joined(self.write(tokens))
        if self.affine:
            standard = self.affine.blend(standard, tokens, guess)
        return self.read_output.mean + self.read_output.spread * standard

    def _attend(self, pairs: Tensor, queries: Tensor) -> Tensor:
        """Pass the tokens of the pairs and queries through all layers, and give the queries'."""
        tokens = torch.cat([pairs, queries], 1) + self.places.view(self.patches.count, -1)
        turns = torch.view_as_complex(self.turns)
        for layer in self.layers:
            tokens = layer(tokens, pairs.shape[1], turns, is_last=layer is self.layers[-1])
        return tokens


def _scaled_change(inputs: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
    """The change from frame to frame over its root mean square in the prompt, and that size."""
    change = outputs - inputs
    unit = change.double().square().mean((1, 2), keepdim=True).sqrt().float()
    return change / (unit + _TINY), unit


def _standardised(inputs: Tensor, outputs: Tensor, *arrays: Tensor) -> list[Tensor]:
    """The arrays, in units in which each channel of the prompt has mean 0 and variance 1."""
    spread, mean = torch.std_mean(torch.cat([inputs, outputs], 1), (1, 2), keepdim=True)
    spread = torch.where(spread > 0, spread, 1)
    return [(array - mean) / spread for array in arrays]


class _Layer(nn.Module):
    """One layer, on tokens of shape (tasks, examples, tokens, width) with the pairs first."""

    def __init__(self, width: int, heads: int, has_grid: bool) -> None:
        super().__init__()
        self.heads = heads
        self.within = nn.Linear(width, 3 * width) if has_grid else None
        self.from_within = nn.Linear(width, width, bias=False) if has_grid else None
        self.ask, self.offer = nn.Linear(width, width), nn.Linear(width, 2 * width, bias=False)
        self.from_pairs = nn.Linear(width, width, bias=False)
        self.gate, self.widen = nn.Linear(width, 2 * width), nn.Linear(width, 2 * width)
        self.narrow = nn.Linear(2 * width, width, bias=False)
        for part in self.children():
            assert isinstance(part, nn.Linear)
            adds_to_token = part in (self.from_within, self.from_pairs, self.narrow)
            nn.init.normal_(part.weight, std=(0.3 if adds_to_token else 1) / part.in_features**0.5)

    def forward(self, tokens: Tensor, pairs: int, turns: Tensor, is_last: bool) -> Tensor:
        if self.within and self.from_within:
            asks, keys, values = self._by_head(self.within(_normed(tokens)), 3)
            mixed = _attention(_turned(asks, turns), _turned(keys, turns), values)
            tokens = tokens + self.from_within(mixed)
        normed = _normed(tokens)
        keys, values = self._by_head(self.offer(normed[:, :pairs]).flatten(1, 2), 2)
        if is_last:  # only the queries' tokens are read afterwards
            tokens, normed = tokens[:, pairs:], normed[:, pairs:]
        (asks,) = self._by_head(self.ask(normed).flatten(1, 2), 1)
        tokens = tokens + self.from_pairs(_attention(asks, keys, values)).view(tokens.shape)
        normed = _normed(tokens)
        return tokens + self.narrow(functional.silu(self.gate(normed)) * self.widen(normed))

    def _by_head(self, tokens: Tensor, parts: int) -> tuple[Tensor, ...]:
        return tokens.unflatten(-1, (parts, self.heads, -1)).unbind(-3)


def _normed(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, tokens.shape[-1:])


def _turned(vectors: Tensor, turns: Tensor) -> Tensor:
    """Rotary positions: a product of two turned vectors depends on their distance alone."""
    return torch.view_as_real(
        torch.view_as_complex(vectors.unflatten(-1, (-1, 2))) * turns
    ).flatten(-2)


def _attention(asks: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Attention on arrays (…, tokens, heads, numbers). The plain form is quicker on few tokens."""
    asks, keys, values = (each.transpose(-2, -3) for each in (asks, keys, values))
    if keys.shape[-2] <= 64:
        mixed = (asks @ keys.mT * asks.shape[-1] ** -0.5).softmax(-1) @ values
    else:
        leading = asks.shape[:-3]
        asks, keys, values = (each.flatten(0, -4) for each in (asks, keys, values))
        mixed = functional.scaled_dot_product_attention(asks, keys, values).unflatten(0, leading)
    return mixed.transpose(-2, -3).flatten(-2)
