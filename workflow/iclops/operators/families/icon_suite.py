from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from iclops.core.settings import as_list, distinct, refuse
from iclops.operators.equations.icon import POINTS, TIMES, scattered_pairs, types_pairs
from iclops.operators.family import DrawnOperators
from iclops.operators.layout import Layout
from iclops.operators.tasks import Learner, Tasks

_Types = Annotated[
    tuple[Annotated[int, Field(ge=1, le=14)], ...],
    BeforeValidator(as_list),
    AfterValidator(distinct),
]
_BLOCK = 1024


class IconSuite(DrawnOperators):
    """The 14 types of [ODE and PDE problem](problems.md#icons-problems) from the ICON paper.

    The metrics give each type's scores under its own `group`.
    """

    sentence = (
        "an operator is one of the ODE and PDE problems of ICON's types {types}, with random "
        "coefficients, at 50 points of a grid, or if scattered ({scattered}) at 41 to 50 random "
        "ones. The types held out of training are: {held_out}"
    )
    # The suite's functions are smooth, and each of its types needs many tasks.
    _training_defaults: ClassVar[dict[str, Any]] = {"tasks": 56000, "batch": 32, "steps": 18000}

    types: Annotated[_Types, Field(min_length=1)] = tuple(range(1, 15))
    """The types of problem to train on and to score, by number."""
    held_out: _Types = ()
    """The types of problem that are scored but never trained on, by number."""
    scattered: bool = False
    """Whether each pair or query is known at 41 to 50 random points of its own, as in the paper."""

    @model_validator(mode="after")
    def _trains_on_some(self) -> Self:
        if set(self.types) <= set(self.held_out):
            refuse(("held_out", "no type is left to train on"))
        return self

    @property
    def layout(self) -> Layout:
        box = ((0.0, float(TIMES[-1])),) if self.scattered else ()
        return Layout((POINTS,), input_channels=2, masked=self.scattered, box=box)

    def _draw(self, rng: np.random.Generator, count: int, pairs: int, scored: bool) -> Tasks:
        listed, held_out = set(self.types), set(self.held_out)
        numbers = np.resize(sorted(listed | held_out if scored else listed - held_out), count)
        inputs = np.empty((count, pairs, POINTS, 2), np.float32)
        outputs = np.empty((count, pairs, POINTS), np.float32)
        shape, known = (count, pairs, POINTS), dict[str, np.ndarray]()
        if self.scattered:
            known["coordinates"] = np.empty((*shape, 1), np.float32)
            known["mask"] = np.empty(shape, bool)
        draw = scattered_pairs if self.scattered else types_pairs
        for number in np.unique(numbers):
            places = np.flatnonzero(numbers == number)
            for block in np.split(places, range(_BLOCK, len(places), _BLOCK)):
                drawn = draw(rng, number, len(block), pairs)
                for whole, part in zip((inputs, outputs, *known.values()), drawn, strict=True):
                    whole[block] = part
        groups = np.array([f"type-{number:02}" for number in numbers])
        return Tasks(inputs, outputs, groups, known=known)

    def _informed_fit(self, group: str) -> Learner | None:
        from iclops.operators.equations.icon_fitting import fit_type

        return partial(fit_type, int(group.removeprefix("type-")))
