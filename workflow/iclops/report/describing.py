"""Fill sentences with settings, where a swept setting stands for all its values.

A **template** is a sentence about one component, such as a family or a model. It is found by the
component's name, and `{low}` in it stands for the setting `low`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from iclops.core.errors import IclopsError
from iclops.report.numbers import number
from iclops.report.wording import Words

Settings = dict[str, Any]
UNSET = "not set"
_TAGS = ("family", "architecture", "field", "basis")


def name_of(component: Settings) -> str | None:
    return next((component[tag] for tag in _TAGS if tag in component), None)


def sections(points: list[Settings], name: str) -> list[Settings]:
    """One section, such as `train`, of each of the sweep's points."""
    return [point[name] for point in points]


def validation_in_words(train: Mapping[str, str]) -> str:
    """A sentence to append on the `merged` training's validation tasks, if it has any."""
    if train["validation"] == "0":
        return ""
    return f" A share of {train['validation']} of the tasks chooses the step that is kept."


def in_words(components: Iterable[Settings], templates: Mapping[str, str]) -> str:
    """One sentence for each component among these. One without a template lists its settings."""
    groups: dict[str | None, list[Settings]] = {}
    for component in components:
        groups.setdefault(name_of(component), []).append(component)
    sentences = []
    for name, group in groups.items():
        values = merged(group, templates)
        if name and name in templates:
            try:
                sentences.append(templates[name].format_map(values))
            except KeyError as key:
                raise IclopsError(f"the sentence of {name} names {key}, which is no key") from None
        else:
            listed = (
                f"{k} = {v}" for k, v in values.items() if k not in (*_TAGS, "scored_on", "scored")
            )
            sentences.append(f"{name}, with {', '.join(listed) or 'no settings'}")
    return "; or ".join(sentences)


def merged(group: list[Settings], templates: Mapping[str, str] = {}) -> dict[str, str]:
    """Each setting's values in words, as in `500, 900 or 5,000`."""
    found = {}
    for key in group[0]:
        values = [each.get(key) for each in group]
        if all(isinstance(value, dict) and name_of(value) for value in values):
            found[key] = in_words(values, templates)  # type: ignore[arg-type]
        elif key == "parts" and name_of(group[0]) == "mix":
            found[key] = either(
                "; and ".join(f"({n}) {in_words([p], templates)}" for n, p in enumerate(parts, 1))
                for parts in (each[key] for each in group)
            )
        else:
            found[key] = either(value_in_words(key, value) for value in values)
    return found


def either(texts: Iterable[str], word: str = "or") -> str:
    *others, last = dict.fromkeys(texts)
    return f"{', '.join(others)} {word} {last}" if others else last


def value_in_words(key: str, value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"low", "high"}:
        low, high = (number(value[end], 6) for end in ("low", "high"))
        return low if low == high else f"U({low}, {high})"
    if isinstance(value, dict) and value.keys() == {"mix"}:
        return f"{'a mix of ' if value['mix'][1:] else ''}{value_in_words(key, value['mix'])}"
    if isinstance(value, dict):
        return f"({', '.join(f'{k} = {value_in_words(k, v)}' for k, v in value.items())})"
    if isinstance(value, list):
        return either((value_in_words(key, each) for each in value), "and") if value else "none"
    if key in ("start", "optimiser"):
        return Words().value(f"train_{key}", value)
    return (
        value if isinstance(value, str) else Words().value(key, UNSET if value is None else value)
    )
