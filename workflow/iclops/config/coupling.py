"""Settings that follow another: `{of: tasks.dim, times: 4}` is four times the dimension."""

import math
from typing import Any

from iclops.config.problems import under
from iclops.config.schema import Section
from iclops.core.settings import KeyPath, Settings, refuse


class Coupling(Settings):
    """A number that [follows another setting](studies.md#compare).

    It may stand for any number under `tasks`, `covariates`, `model` or `train`, and for a
    `test.prompt_length`. Its value is `times` · `of` ^ `power` + `plus`.
    """

    of: str
    """The other setting, such as `tasks.dim`. The experiment must give it."""
    times: float = 1
    """The factor."""
    power: float = 1
    """The exponent."""
    plus: float = 0
    """The constant term."""
    rounded: bool = False
    """Whether the value is rounded to the nearest whole number."""


def has_coupling(given: Any) -> bool:
    return any(map(has_coupling, given)) if isinstance(given, list) else _is_coupling(given)


def coupled(sections: Section) -> tuple[Section, dict[KeyPath, float]]:
    """The sections with a number for each coupling, and the couplings' own numbers by their keys.

    A list where a number is needed is refused at its own keys, which makes it a sweep.
    """
    numbers: dict[KeyPath, float] = {}

    def resolved(given: Any, keys: KeyPath, waiting: tuple[KeyPath, ...] = ()) -> Any:
        if isinstance(given, list):
            items = [resolved(item, (*keys, at)) for at, item in enumerate(given)]
            # At some points of a sweep, two test lengths may coincide.
            return [v for at, v in enumerate(items) if keys[0] != "test" or v not in items[:at]]
        if not isinstance(given, dict):
            return given
        if not _is_coupling(given):
            return {key: resolved(value, (*keys, key)) for key, value in given.items()}
        if keys in waiting:
            refuse(((*keys, "of"), "this setting follows itself"))
        with under(*keys):
            coupling = Coupling.model_validate(given)
            path, other = _followed(sections, coupling.of)
        numbers.update({(*keys, key): value for key, value in coupling if type(value) is float})
        if isinstance(other := resolved(other, path, (*waiting, keys)), list):
            name = ".".join(map(str, keys))
            refuse((path, f"expected one number, since {name} follows it"))
        with under(*keys):
            return _value(coupling, other)

    return resolved(sections, ()), numbers


def _is_coupling(given: Any) -> bool:
    return isinstance(given, dict) and "of" in given


def _followed(given: Any, name: str) -> tuple[KeyPath, Any]:
    """It stops early at a list, which is a sweep of whole sections."""
    path: KeyPath = ()
    for key in name.strip().split("."):
        if isinstance(given, list):
            break
        if not isinstance(given, dict) or key not in given:
            message = f"the experiment must give '{name}' under tasks, covariates, model or train"
            refuse(("of", message))
        given, path = given[key], (*path, key)
    return path, given


def _value(coupling: Coupling, other: Any) -> float:
    try:
        value = coupling.times * math.pow(float(other), coupling.power) + coupling.plus
        is_whole = coupling.rounded or math.isclose(value, round(value), rel_tol=1e-12)
        return round(value) if is_whole else value
    except (TypeError, ValueError, OverflowError):
        message = f"{coupling.of} is {other}, which gives no finite number"
        refuse(("of", message))
