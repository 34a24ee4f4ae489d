"""A list under `model`: several models, each with settings of its own."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from iclops.config.problems import problems_of
from iclops.config.schema import Section
from iclops.core.home import without_home
from iclops.core.settings import KeyPath, refuse


@dataclass(frozen=True)
class Variant:
    model: Section
    train: Section = field(default_factory=dict)
    """This model's changes to the experiment's `train`."""
    name: str | None = None
    index: int | None = None
    """This model's place in the list. It is None if `model` is no list."""

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Problems with this variant's keys are reported at its place in the list."""
        try:
            yield
        except ValidationError as error:
            refuse(*((self.place(keys), text) for keys, text in problems_of(error)))

    def place(self, keys: KeyPath) -> KeyPath:
        if self.index is not None and keys[:1] == ("model",):
            return "model", self.index, *keys[1:]
        if self.index is not None and keys[:2] in [("train", key) for key in self.train]:
            return "model", self.index, *keys
        return keys


def variants_of(entries: list[Any]) -> list[Variant]:
    if not entries:
        refuse(("model", "the list is empty"))
    found = []
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict) or not isinstance(entry.get("train", {}), dict):
            message = "expected keys and values, such as {architecture: deep, train: {steps: 100}}"
            refuse((("model", index), message))
        if not isinstance(name := entry.get("name", ""), str | int | float):
            refuse((("model", index, "name"), "expected a word"))
        model = {key: value for key, value in entry.items() if key not in ("name", "train")}
        found.append(Variant(model, entry.get("train", {}), str(name) or None, index))
    return found


def names_of(variants: list[Variant], architectures: list[str]) -> list[str]:
    """A variant without a name is called after its architecture, and numbered if that repeats."""
    unnamed = Counter(a for v, a in zip(variants, architectures, strict=True) if not v.name)
    names: list[str] = []
    for index, (variant, architecture) in enumerate(zip(variants, architectures, strict=True)):
        number = f"-{index + 1}" if unnamed[architecture] > 1 else ""
        if (name := variant.name or without_home(architecture) + number) in names:
            refuse((("model", index, "name"), f"the name '{name}' is repeated"))
        names.append(name)
    return names
