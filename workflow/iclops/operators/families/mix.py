import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from iclops.core.scores import UNGROUPED
from iclops.core.settings import Positive, distinct, refuse
from iclops.operators.family import AnyOperators, Operators
from iclops.operators.layout import Layout, Symmetry, common_layout


def _plain(name: str) -> str:
    """It becomes a `group` of the metrics."""
    if not re.fullmatch(r"[\w.+-]{1,60}", name) or re.match(r"all$|channel-|type-", name):
        raise ValueError(f"'{name}' cannot name a part; use letters, digits, '-' or '_'")
    return name


class Mixed(Operators):
    """[Several families for one model](operators.md#several-data-sets), which is scored on each.

    They may differ in their grids, their channels and their conditions.
    """

    sentence = "the tasks are a mix with the weights {weights} of these parts: {parts}"

    parts: Annotated[tuple[AnyOperators, ...], Field(min_length=1, max_length=64)]
    """The list of families, each written as `tasks` would be."""
    weights: tuple[Positive, ...] = ()
    """For each part, how often a training step takes it, relative to the others. By default they
    are equal."""
    part_names: Annotated[
        tuple[Annotated[str, AfterValidator(_plain)], ...], AfterValidator(distinct)
    ] = ()
    """For each part, its `group` in the metrics. By default it is the family's name, or a recorded
    file's."""

    @model_validator(mode="after")
    def _alike(self) -> Self:
        for key in ("weights", "part_names"):
            if len(getattr(self, key)) not in (0, len(self.parts)):
                refuse((key, f"expected one for each of the {len(self.parts)} parts, or []"))
        if any(isinstance(part, Mixed) for part in self.parts):
            refuse(("parts", "a mix cannot be a part of another"))
        return self

    @property
    def _parts(self) -> dict[str, Operators]:
        usual = [
            re.sub(r"[^\w.+-]|(?<=^type)-|(?<=^channel)-", "_", p._short_name) for p in self.parts
        ]
        names = self.part_names or usual
        scored_on = {"scored_on": self.scored_on}
        is_clear = [names.count(name) == 1 and name != UNGROUPED for name in names]
        return {
            name if is_clear[n] else f"{name}_{n + 1}": part.model_copy(update=scored_on)
            for n, (name, part) in enumerate(zip(names, self.parts, strict=True))
        }

    @property
    def _weights(self) -> tuple[float, ...]:
        return self.weights or (1,) * len(self.parts)

    @property
    def layout(self) -> Layout:
        return common_layout([part.layout for part in self.parts])

    @property
    def _symmetries(self) -> tuple[Symmetry, ...]:
        first, *others = (part._symmetries for part in self.parts)
        return tuple(each for each in first if all(each in other for other in others))

    @property
    def _directions(self) -> tuple[int, ...]:
        each = zip(*(part._directions for part in self.parts), strict=True)
        return tuple(ways[0] if len(set(ways)) == 1 else 0 for ways in each)

    def tasks(self, split: str, seed: int, *sizes: Any, **options: Any) -> Any:
        """Those of each part. The pipeline stores them apart, so that experiments share them."""
        return [part.tasks(split, seed, *sizes, **options) for part in self._parts.values()]
