"""Expand sweeps and apply shifts.

The schema itself tells a sweep from a setting that takes a list: a list is a sweep where
validation refuses one.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import getitem
from typing import Any, TypeVar

from pydantic import ValidationError

from iclops.config.problems import problems_of
from iclops.config.schema import Section
from iclops.core.settings import KeyPath, Settings, refuse

MAX_SWEEP = 200
_TAGS = ("family", "field", "basis", "condition")
# These are never sweeps, and nor are some keys of a family.
_LISTS = ("mix", "held_out", "feature_columns", "sources", "targets", "channel_names")
_LISTS_OF = {"mix": ("parts", "weights", "part_names"), "recorded": ("coordinates",)}

Schema = TypeVar("Schema", bound=Settings)
Result = TypeVar("Result")


def expand(
    validate: Callable[[Section], Result], given: Section, swept: tuple[KeyPath, ...] = ()
) -> Iterator[tuple[Result, tuple[KeyPath, ...]]]:
    """Each point of the sweep: what `validate` makes of it, and the swept keys."""
    try:
        point = validate(given)
    except ValidationError as error:
        known = (keys for keys, text in problems_of(error) if not text.startswith("unknown key"))
        keys = next(filter(None, (_list_on(given, each) for each in known)), None)
        if keys is None or keys in swept or keys[-1] in _LISTS:
            raise
        if keys[-1] in _LISTS_OF.get(str(_at(given, keys[:-1]).get("family")).lower(), ()):
            raise
    else:
        yield point, swept
        return
    values = _at(given, keys)
    if not values or any(value in values[:index] for index, value in enumerate(values)):
        refuse((keys, "a sweep needs at least one value, and none twice"))
    for value in values:
        yield from expand(validate, _replaced(given, keys, value), (*swept, keys))


def _list_on(given: Any, location: KeyPath) -> KeyPath | None:
    """The keys of a list on the way to an error, unless the error lies within one of its items."""
    for depth, key in enumerate([*location, None]):
        if isinstance(given, list):
            return None if isinstance(key, int) else location[:depth]
        if not isinstance(given, dict) or key not in given:
            return None
        given = given[key]
    return None


def _at(given: Any, keys: KeyPath) -> Any:
    return reduce(getitem, keys, given)


def _replaced(given: Any, keys: KeyPath, value: Any) -> Any:
    return {**given, keys[0]: _replaced(given[keys[0]], keys[1:], value)} if keys else value


def shifted(schema: type[Schema], point: Settings, changes: Section) -> Schema:
    """The point with the changes. If they name another family, keys that it lacks are dropped."""
    merged = _merged(point.model_dump(mode="json", include=set(schema.model_fields)), changes)
    while True:
        try:
            return schema.model_validate(merged)
        except ValidationError as error:
            unknown = [e["loc"] for e in error.errors() if e["type"] == "unknown"]
            inherited = [keys for keys in unknown if _only_inherited(changes, keys)]
            if not inherited:
                raise
        for *parent, key in inherited:
            rest = {k: v for k, v in _at(merged, tuple(parent)).items() if k != key}
            merged = _replaced(merged, tuple(parent), rest)


def _only_inherited(changes: Section, keys: KeyPath) -> bool:
    try:
        section = _at(changes, keys[:-1])
    except KeyError:
        return False
    return keys[-1] not in section and any(tag in section for tag in _TAGS)


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    # A mesh's tag may be written as a number, and is text in the base.
    return base | {str(key): _merged(base.get(str(key)), value) for key, value in changes.items()}
