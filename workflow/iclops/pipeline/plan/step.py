"""A step of the pipeline, whose key is a hash of everything that decides its result."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from iclops.core.components import Component
from iclops.core.fingerprint import digest
from iclops.core.own_code import OwnName, is_own, own_file
from iclops.core.paths import DataSetPath, MeshPath, ParsedPath, UserPath
from iclops.pipeline import contents
from iclops.pipeline.code import Code, gather_code
from iclops.pipeline.plan.needs import Needs
from iclops.pipeline.store import RESULTS

_SCALARS = frozenset({str, int, float, bool, type(None)})


class ModuleName(str):
    """A setting that names a module for the step to import. Its code enters the step's key."""


class Reading(NamedTuple):
    """What an earlier reader loaded, which the present one is known to load too."""

    key: str
    contents: str


@dataclass(frozen=True, eq=False)
class Step:
    rule: str
    entry: str
    """The full name of the module whose `run` does the work."""
    settings: dict[str, Any]
    """The arguments of that `run`."""
    inputs: dict[str, "Step"] = field(default_factory=dict)
    """The steps that it reads. A name's first word is the name of an input of the rule."""
    needs: Needs = field(default_factory=Needs)
    incidental: dict[str, Any] = field(default_factory=dict)
    """More arguments, which cannot change the result and so are not hashed."""
    preflight: Callable[[], None] | None = None
    """A check made before any job starts, unless the step is cached."""
    unused: frozenset[str] = frozenset()
    """Modules that its code imports only for other settings than these. They are not hashed."""
    data_packages: tuple[str, ...] = ()
    """Packages whose files it reads without importing them."""
    code_counts: bool = True
    """False if the settings alone decide the result, as a download's checksums do."""
    same_as: Reading | None = None
    """For a load: the earlier one whose key it keeps. See `readings.py`."""

    @cached_property
    def key(self) -> str:
        if self.same_as:
            return self.same_as.key
        return (
            f"{self.rule}/{digest(self.origin + (self.code.meaning if self.code_counts else ''))}"
        )

    @cached_property
    def origin(self) -> str:
        """Digest of the settings, the user's files and the inputs: all of the key but the code."""
        inputs = {name: step.key for name, step in self.inputs.items()}
        identity = [self.entry, _plain(self.settings, self.files), inputs]
        return digest(json.dumps(identity, sort_keys=True))

    @cached_property
    def files(self) -> dict[str, str]:
        """The digest by which each of the user's files enters the key."""
        return {
            str(path): contents.arrays_digest(type(path), str(path))
            if isinstance(path, ParsedPath)
            else of_bytes
            for path, (of_bytes, _) in self._bytes.items()
        }

    @cached_property
    def code(self) -> Code:
        modules, own = [self.entry], []
        for value in self._values:
            if isinstance(value, ModuleName):
                modules.append(value)
            elif isinstance(value, OwnName):
                own.append(own_file(value))
            elif isinstance(value, BaseModel):
                modules += _defining_modules(type(value))
                if isinstance(value, Component) and is_own(name := getattr(value, value.tag)):
                    own.append(own_file(name))
        readers = {path.reader[0] for path in self._bytes if isinstance(path, ParsedPath)}
        return gather_code(
            frozenset(modules), frozenset(own), frozenset(readers), self.unused, self.data_packages
        )

    def spec(self, addresses: dict[str, str]) -> dict[str, Any]:
        """All that a job needs. It never reads the config, which may have changed meanwhile."""
        return {
            "entry": self.entry,
            "arguments": _plain(self.settings | self.incidental, {}),
            "inputs": {name: addresses[step.key] for name, step in self.inputs.items()},
            "code": self.code.readers | self.code.files,
            "unused": sorted(self.unused),
            "files": self._bytes,
            "meshes": {
                path: self.files[path] for path in self._bytes if isinstance(path, MeshPath)
            },
            "versions": self.code.versions,
            "origin": self.origin,
            "expected_contents": self.same_as and self.same_as.contents,
            "device": "cpu",
            "needs": asdict(self.needs),
        }

    @cached_property
    def _values(self) -> list[Any]:
        return list(_walk(self.settings))

    @cached_property
    def _bytes(self) -> dict[UserPath, tuple[str, bool]]:
        """The digest of each of the user's files, and whether that covers hidden files."""
        found = {}
        for path in self._values:
            if isinstance(path, UserPath):
                hidden = not isinstance(path, DataSetPath | ParsedPath)
                found[path] = contents.bytes_digest(Path(path), hidden), hidden
        return found


def settings_digest(value: Any) -> str:
    """Of some settings, in which a user's file counts by its contents, as it does in a key."""
    return Step("", "", {"value": value}).origin


def numbered(prefix: str, steps: list[Step]) -> dict[str, Step]:
    return {f"{prefix} {index}": step for index, step in enumerate(steps)}


def with_ancestors(steps: list[Step]) -> dict[str, Step]:
    """The steps and all that they need, by key, each after its inputs."""
    found: dict[str, Step] = {}

    def visit(step: Step) -> None:
        if step.key not in found:
            for before in step.inputs.values():
                visit(before)
            found[step.key] = step

    for step in steps:
        visit(step)
    return found


@cache
def _defining_modules(kind: type) -> list[str]:
    return [base.__module__ for base in kind.__mro__ if base.__module__.startswith("iclops.")]


def _children(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).__pydantic_fields__}
    return value if isinstance(value, dict) else None


def _followed(value: Any) -> Any:
    """A user's setting of type `Path` counts by its contents, unless those include the results."""
    if not isinstance(value, PurePath):
        return value
    path = Path(value)
    holds_results = RESULTS.resolve().is_relative_to(path.resolve())
    return UserPath(path) if path.exists() and not holds_results else str(path)


def _walk(value: Any) -> Iterator[Any]:
    """The value and all within it, except for plain numbers and text."""
    if type(value) in _SCALARS:
        return
    yield _followed(value)
    children = _children(value)
    for child in value if isinstance(value, list | tuple) else (children or {}).values():
        yield from _walk(child)


def _plain(value: Any, files: dict[str, str]) -> Any:
    """The value as JSON, with each of these files replaced by its digest."""
    if type(value) in _SCALARS:
        return value
    if (children := _children(value)) is not None:
        return {name: _plain(child, files) for name, child in children.items()}
    if isinstance(value, list | tuple):
        return [_plain(child, files) for child in value]
    if isinstance(value, set | frozenset):
        return sorted((_plain(child, files) for child in value), key=repr)
    if isinstance(value := _followed(value), UserPath):
        return files.get(value, value)
    return value if isinstance(value, str | float) else to_jsonable_python(value)
