"""A softmax transformer over the pairs of a prompt.

An **example** is a pair or a query. Its tokens each hold one patch of the input and, for a pair,
the same patch of the output. In every layer a token attends to the tokens of its own example, with
rotary positions (RoPE), and then to those of all the pairs. Nothing marks a pair's place, so their
order is of no account, and nothing attends to a query, so queries do not see each other.
"""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from iclops.operators.layout import Layout
from iclops.operators.models._affine import AffinePath, affine_guess
from iclops.operators.models._attention import apply_rope, attention, layer_norm, rope_of
from iclops.operators.models._known import known_fields
from iclops.operators.models._patches import PatchEmbedding, Patches

_TINY = 1e-30


class TransformerNetwork(nn.Module):
    _hides_later_queries = True

    def __init__(
        self, layout: Layout, width: int, layers: int, heads: int, patch: int, guesses: bool
    ) -> None:
        super().__init__()
        self.layout, self.patches = layout, Patches(layout, patch)
        inputs, outputs = layout.input_channels, layout.output_channels
        self.read_input = PatchEmbedding(self.patches, inputs, width)
        self.read_output = PatchEmbedding(self.patches, outputs, width)
        self.read_change = PatchEmbedding(self.patches, inputs, width) if layout.evolves else None
        # A learned position embedding. On a periodic grid it starts at 0, so that all places start
        # alike, and differ only if the operators do.
        self.places = nn.Parameter(torch.zeros(self.patches.count * width))
        if not layout.periodic:
            nn.init.normal_(self.places, std=0.5)
        rope = rope_of(self.patches.corners, layout.grid, layout.periodic, width, heads)
        self.rope = nn.Buffer(rope, persistent=False)
        self.layers = nn.ModuleList(_Layer(width, heads, bool(layout.grid)) for _ in range(layers))
        self.write = nn.Linear(width, self.patches.size * outputs)
        nn.init.zeros_(self.write.weight)
        nn.init.zeros_(self.write.bias)
        self.affine = AffinePath(self.patches, inputs, outputs, width) if guesses else None
        self.known = known_fields(layout)
        if self.known:
            self.read_known = nn.Linear(self.patches.window * self.known.channels, width, False)

    def calibrate(self, inputs: Tensor, outputs: Tensor, conditions: Tensor | None = None) -> None:
        """Take the usual sizes of the values and their differences from training prompts."""
        if self.known:
            self.known.calibrate(conditions)
        inputs, outputs = self._flat(inputs, outputs)
        if self.read_change:
            self.read_change.calibrate(_scaled_change(inputs, outputs)[0])
            inputs, outputs = _standardised(inputs, outputs, inputs, outputs)
        self.read_input.calibrate(inputs)
        self.read_output.calibrate(outputs)
        if self.affine:
            x, y = self.read_input.standard(inputs), self.read_output.standard(outputs)
            self.affine.calibrate(affine_guess(x, y))

    def forward(
        self,
        inputs: Tensor,
        outputs: Tensor,
        query: Tensor,
        conditions: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        setting = self.places.view(self.patches.count, -1)
        if self.known:
            (fields,) = self._flat(self.known(conditions, mask))
            setting = setting + self.read_known(self.patches.windows(fields))
        predict = self._next_frame if self.layout.evolves else self._output
        x, y, asked = self._flat(inputs, outputs, query)
        prediction = predict(x, y, asked, setting)
        return prediction.reshape(*query.shape[:2], *self.layout.output_shape)

    def attention_maps(self, inputs: Tensor, outputs: Tensor, query: Tensor) -> Tensor:
        """The weights (layers, heads, pairs and queries, pairs) for one prompt without a grid.

        The last layer updates only the queries, so its other rows are NaN.
        """
        seen: list[Tensor] = []
        layers: Any = self.layers
        with ExitStack() as hooks:
            for part in (part for layer in layers for part in (layer.offer, layer.ask)):
                hooks.enter_context(part.register_forward_hook(lambda *call: seen.append(call[2])))
            self(inputs[None], outputs[None], query[None])
        maps = []
        for layer, offered, asked in zip(layers, seen[::2], seen[1::2], strict=True):
            key = layer._split_heads(offered.flatten(0, 2), 2)[0]
            (asking,) = layer._split_heads(asked.flatten(0, 2), 1)
            scores = torch.einsum("ihf,jhf->hij", asking, key) * key.shape[-1] ** -0.5
            unread = len(inputs) + len(query) - len(asking)
            maps.append(functional.pad(scores.softmax(-1), (0, 0, unread, 0), value=torch.nan))
        return torch.stack(maps)

    def _flat(self, *arrays: Tensor) -> list[Tensor]:
        """Reshape each array to (tasks, examples, points, channels)."""
        points = len(self.patches.order)
        return [array.flatten(2).unflatten(2, (points, -1)) for array in arrays]

    def _next_frame(
        self, inputs: Tensor, outputs: Tensor, query: Tensor, setting: Tensor
    ) -> Tensor:
        """Frames are read in the units of their own prompt, and the answer is a change."""
        assert self.read_change
        change, unit = _scaled_change(inputs, outputs)
        x, y, x_query = _standardised(inputs, outputs, inputs, outputs, query)
        output_tokens = self.read_output(y) + self.read_change(change)
        tokens = self._encode(self.read_input(x) + output_tokens, self.read_input(x_query), setting)
        return query + unit * self.patches.joined(self.write(tokens))

    def _output(self, inputs: Tensor, outputs: Tensor, query: Tensor, setting: Tensor) -> Tensor:
        """Other functions are read in the units of the training tasks."""
        pairs, examples = inputs.shape[1], torch.cat([inputs, query], 1)
        tokens, output_tokens = self.read_input(examples), self.read_output(outputs)
        if self.affine:
            x, y = self.read_input.standard(examples), self.read_output.standard(outputs)
            guess = affine_guess(x, y)
            of_examples, of_pairs = self.affine.read(guess)
            tokens, output_tokens = tokens + of_examples, output_tokens + of_pairs
        tokens = self._encode(tokens[:, :pairs] + output_tokens, tokens[:, pairs:], setting)
        standard = self.patches.joined(self.write(tokens))
        if self.affine:
            standard = self.affine.blend(standard, tokens, guess)
        return self.read_output.mean + self.read_output.spread * standard

    def _encode(self, pairs: Tensor, queries: Tensor, setting: Tensor) -> Tensor:
        """Give the queries' last tokens. `setting` tells each its place and conditions."""
        tokens = torch.cat([pairs, queries], 1) + setting
        for layer in self.layers:
            tokens = layer(tokens, pairs.shape[1], self.rope, is_last=layer is self.layers[-1])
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
    """Self-attention within an example, cross-attention to the pairs, and a SwiGLU block.

    Tokens have the shape (tasks, examples, tokens, width), with the pairs first. The projections'
    names are those of stored models: `ask` gives the query, and `offer` the key and the value.
    """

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
            # The projections that add to the residual stream start small.
            gain = 0.3 if part in (self.from_within, self.from_pairs, self.narrow) else 1
            nn.init.normal_(part.weight, std=gain / part.in_features**0.5)

    def forward(self, tokens: Tensor, pairs: int, rope: Tensor, is_last: bool) -> Tensor:
        if self.within and self.from_within:
            query, key, value = self._split_heads(self.within(layer_norm(tokens)), 3)
            attended = attention(apply_rope(query, rope), apply_rope(key, rope), value)
            tokens = tokens + self.from_within(attended)
        normed = layer_norm(tokens)
        key, value = self._split_heads(self.offer(normed[:, :pairs]).flatten(1, 2), 2)
        if is_last:  # only the queries' tokens are read afterwards
            tokens, normed = tokens[:, pairs:], normed[:, pairs:]
        (query,) = self._split_heads(self.ask(normed).flatten(1, 2), 1)
        tokens = tokens + self.from_pairs(attention(query, key, value)).view(tokens.shape)
        normed = layer_norm(tokens)
        return tokens + self.narrow(functional.silu(self.gate(normed)) * self.widen(normed))

    def _split_heads(self, tokens: Tensor, parts: int) -> tuple[Tensor, ...]:
        return tokens.unflatten(-1, (parts, self.heads, -1)).unbind(-3)
