"""The one record in which prompts reach a method, in training and afterwards."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from iclops.operators.layout import Layout

KNOWN = "conditions", "mask", "coordinates"
"""What may be known of an example besides its values. An **example** is a pair or a query."""


class Batch(NamedTuple):
    """Prompts of one length with their queries, as NumPy's arrays or as tensors.

    Values have the shape (tasks, pairs or queries, points…), with any channels last. What is known
    has an entry for each pair, and then for each query or each step of a rollout.
    """

    layout: Layout
    """It has the names of the channels and of the conditions."""
    inputs: Any
    outputs: Any
    query: Any
    truth: Any = None
    conditions: Any = None
    """(tasks, examples, points…, conditions). A parameter is the same at every point."""
    mask: Any = None
    """(tasks, examples, points…), which is true where a point is left out."""
    coordinates: Any = None
    """(tasks, examples, points, directions), if the points are scattered."""
    steps: int = 0
    """If not 0, the one query starts a rollout of so many frames."""

    @property
    def pairs(self) -> int:
        return self.inputs.shape[1]

    @property
    def known(self) -> dict[str, Any]:
        return {name: each for name in KNOWN if (each := getattr(self, name)) is not None}

    @property
    def mask_of_answers(self) -> Any:
        """A trajectory's mask stays as it is, and so one entry stands for all its steps."""
        asked = slice(self.pairs, self.pairs + (1 if self.layout.evolves else self.query.shape[1]))
        return None if self.mask is None else self.mask[:, asked]

    def with_values(self, change: Callable[[Any], Any]) -> Self:
        values = {n: getattr(self, n) for n in ("inputs", "outputs", "query", "truth")}
        return self._replace(**{n: change(v) for n, v in values.items() if v is not None})

    def with_known(self, change: Callable[[Any], Any]) -> Self:
        return self._replace(**{name: change(each) for name, each in self.known.items()})

    def with_all(self, change: Callable[[Any], Any]) -> Self:
        return self.with_values(change).with_known(change)

    def of_tasks(self, chosen: Any) -> Self:
        return self.with_all(lambda each: each[chosen])

    def of_queries(self, start: int, stop: int) -> Self:
        """Some of the queries, as a question of one step."""
        query, pairs = self.query[:, start:stop], self.pairs
        asked = slice(pairs + start, pairs + start + query.shape[1])
        found = self._replace(query=query, truth=None, steps=0)
        return found.with_known(lambda each: joined(each[:, :pairs], each[:, asked]))

    def within_prompt(self, pairs: list[int], asked: list[int]) -> Self:
        """Some of the prompt's pairs as a prompt, and others as its queries."""
        x, y = self.inputs, self.outputs
        found = self._replace(inputs=x[:, pairs], outputs=y[:, pairs], steps=0)
        found = found._replace(query=x[:, asked], truth=y[:, asked])
        return found.with_known(lambda each: each[:, pairs + asked])

    def advanced(self, prediction: Any, slides: bool) -> Self:
        """One step on in a rollout. If the window `slides`, that step replaces the oldest pair."""
        found, gone = self._replace(query=prediction), 0 if slides else self.pairs
        if slides:
            found = found._replace(
                inputs=joined(self.inputs[:, 1:], self.query),
                outputs=joined(self.outputs[:, 1:], prediction),
            )
        return found.with_known(lambda each: joined(each[:, :gone], each[:, gone + 1 :]))


Predict = Callable[[Batch], np.ndarray]
"""Gives an answer for each query, or for each step of a rollout."""


def joined(first: Any, second: Any) -> Any:
    """Along the axis of the examples."""
    if isinstance(first, np.ndarray):
        return np.concatenate([first, second], 1)
    import torch

    return torch.cat([first, second], 1)


def over_channels(mask: Any, functions: Any) -> Any:
    """The mask with one more axis if the functions have channels, so that the two broadcast."""
    return mask[..., None] if functions.ndim > mask.ndim else mask


def filled(functions: Any, mask: Any) -> Any:
    """With each function's own mean at its masked points, so that nothing there has any effect.

    The functions have the axes of the mask and then any channels.
    """
    if mask is None:
        return functions
    values = functions.reshape(*functions.shape[:2], -1, *functions.shape[mask.ndim :])
    hidden = mask.reshape(*mask.shape[:2], -1, *[1] * (functions.ndim - mask.ndim))
    if isinstance(values, np.ndarray):
        found = np.where(hidden, values.mean(2, keepdims=True, where=~hidden), values)
    else:
        mean = values.where(~hidden, 0).sum(2, keepdim=True) / (~hidden).sum(2, keepdim=True)
        found = values.where(~hidden, mean)
    return found.reshape(functions.shape)


def stacked(batches: Sequence[Batch]) -> Batch:
    """The tasks of several batches of NumPy's arrays, which are alike in all else."""
    arrays = [name for name, each in batches[0]._asdict().items() if isinstance(each, np.ndarray)]
    whole: dict[str, Any] = {n: np.concatenate([getattr(b, n) for b in batches]) for n in arrays}
    return batches[0]._replace(**whole)


def taken_by(function: Callable[..., Any], known: dict[str, Any]) -> dict[str, Any]:
    """What is known of a batch goes only to a function that has parameters of those names."""
    parameters = inspect.signature(function).parameters if known else {}
    takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    return {name: each for name, each in known.items() if takes_all or name in parameters}
