"""Read a YAML file as people write it, and remember the line of every key."""

import json
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from iclops.core.errors import IclopsError
from iclops.core.settings import KeyPath
from iclops.io.text import read_text

_MOST_VALUES = 100_000


class _Constructor(SafeConstructor):
    """Dates, `.nan` and `.inf` stay text: a name may look like a date, and numbers are finite."""

    def finite_float(self, node: Node) -> float | str:
        return number if isfinite(number := self.construct_yaml_float(node)) else node.value


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)
_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.finite_float)


@dataclass(frozen=True)
class Document:
    path: Path
    data: dict[str, Any]
    lines: dict[KeyPath, int]

    def describe(self, keys: KeyPath, message: str) -> str:
        """`file, line: key.path: message`, with experiments called by their names."""
        known = (keys[:size] for size in range(len(keys), 0, -1) if self.lines.get(keys[:size]))
        line = next((f", line {self.lines[prefix]}" for prefix in known), "")
        text = ""
        for position, key in enumerate(keys):
            if isinstance(key, int):
                item = (
                    self.data[str(keys[0])][key] if position == 1 and keys[:2] in self.lines else 0
                )
                text += f"[{item.get('name', key) if isinstance(item, dict) else key}]"
            else:
                text += f".{key}" if text else key
        return f"{self.path}{line}: {text + ': ' if text else ''}{message}"


def read_document(path: Path) -> Document:
    return _parse(path, read_text(path))


def as_document(path: Path, loaded: dict[str, Any]) -> Document:
    """A config that Snakemake has loaded, perhaps from this file. Its lines are not known.

    It is written out and read again, since in Snakemake's YAML 1.1, `1e-3` is text.
    """
    plain = json.loads(json.dumps(loaded, default=str))
    document = _parse(path, yaml.safe_dump(plain, sort_keys=False))
    return Document(path, document.data, dict.fromkeys(document.lines, 0))


def _parse(path: Path, text: str) -> Document:
    loader = YAML(typ="safe", pure=True)
    loader.Constructor = _Constructor
    try:
        root = loader.compose(text)
        if not isinstance(root, MappingNode):
            raise IclopsError(f"{path}: expected keys and values, such as `experiments:`")
        lines: dict[KeyPath, int] = {}
        _index(path, root, (), lines)
        return Document(path, _without_blanks(loader.constructor.construct_document(root)), lines)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = f", line {mark.line + 1}" if mark else ""
        hint = "; indent with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
        raise IclopsError(f"{path}{line}: not valid YAML: {error.problem}{hint}") from error
    except (YAMLError, ValueError) as error:
        raise IclopsError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from error


def _index(path: Path, node: Node, keys: KeyPath, lines: dict[KeyPath, int]) -> None:
    if len(lines) > _MOST_VALUES or len(keys) > 32:
        raise IclopsError(f"{path}: too large or too deeply nested; does an alias contain itself?")
    children: list[tuple[str | int, Node, Node]] = []
    if isinstance(node, MappingNode):
        children = [(str(key.value), key, value) for key, value in node.value]
    elif isinstance(node, SequenceNode):
        children = [(index, item, item) for index, item in enumerate(node.value)]
    for key, marked, child in children:
        line = marked.start_mark.line + 1
        if first := lines.get((*keys, key)):
            raise IclopsError(
                f"{path}, line {line}: '{key}' is repeated; it is on line {first} too"
            )
        lines[*keys, key] = line
        _index(path, child, (*keys, key), lines)


def _without_blanks(value: Any) -> Any:
    """Keys become text. A section whose lines are all commented out is as good as absent."""
    sections = {"covariates", "model", "train", "test", "shifts", "figures"}
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if item is not None or key not in sections}
        return {str(key): _without_blanks(item) for key, item in kept.items()}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value
