from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from iclops.core.settings import as_list, distinct, refuse
from iclops.operators.equations.icon import POINTS, types_pairs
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
    """The 14 types of [ODE and PDE problem](operators.md#icons-problems) from the ICON paper.

    The metrics give each type's scores under its own `group`.
    """

    sentence = (
        "an operator is one of the ODE and PDE problems of ICON's types {types}, with random "
        "coefficients, on a grid of 50 points. The types held out of training are: {held_out}"
    )

    types: Annotated[_Types, Field(min_length=1)] = tuple(range(1, 15))
    """The types of problem to train on and to score, by number."""
    held_out: _Types = ()
    """The types of problem that are scored but never trained on, by number."""

    @model_validator(mode="after")
    def _trains_on_some(self) -> Self:
        if set(self.types) <= set(self.held_out):
            refuse(("held_out", "no type is left to train on"))
        return self

    @property
    def layout(self) -> Layout:
        return Layout((POINTS,), input_channels=2)

    def _draw(self, rng: np.random.Generator, count: int, pairs: int, scored: bool) -> Tasks:
        listed, held_out = set(self.types), set(self.held_out)
        numbers = np.resize(sorted(listed | held_out if scored else listed - held_out), count)
        inputs = np.empty((count, pairs, POINTS, 2), np.float32)
        outputs = np.empty((count, pairs, POINTS), np.float32)
        for number in np.unique(numbers):
            places = np.flatnonzero(numbers == number)
            for block in np.split(places, range(_BLOCK, len(places), _BLOCK)):
                inputs[block], outputs[block] = types_pairs(rng, number, len(block), pairs)
        return Tasks(inputs, outputs, np.array([f"type-{number:02}" for number in numbers]))

    def _informed_fit(self, group: str) -> Learner | None:
        from iclops.operators.equations.icon_fitting import TypeFit

        return TypeFit(int(group.removeprefix("type-")))
