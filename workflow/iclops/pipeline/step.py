"""A step of the pipeline, whose key is a hash of everything that decides its result."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path, PurePath
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from iclops.core.components import Component
from iclops.core.fingerprint import digest
from iclops.core.own_code import OwnName, is_own, own_file
from iclops.core.paths import DataSetPath, MeshPath, ParsedPath, UserPath
from iclops.core.resources import Resources
from iclops.pipeline.cache import contents, opened
from iclops.pipeline.cache.code import Code, gather_code
from iclops.pipeline.cache.store import RESULTS

_SCALARS = frozenset({str, int, float, bool, type(None)})


@dataclass(frozen=True, eq=False)
class Step:
    package: str
    """The folder of iclops whose `steps/<rule>.py` does the work, in its function `run`."""
    rule: str
    settings: dict[str, Any]
    """The arguments of that `run`."""
    inputs: dict[str, "Step"] = field(default_factory=dict)
    """The steps that it reads."""
    resources: Resources = field(default_factory=Resources)
    also: tuple[str, ...] = ()
    """What it uses without importing it: our modules, other packages, or `file.py:function`."""
    incidental: dict[str, Any] = field(default_factory=dict)
    """More arguments, which cannot change the result and so are not hashed."""
    preflight: Callable[[], None] | None = None
    """A check made before any job starts, unless the step is cached."""
    code_counts: bool = True
    """False if the settings alone decide the result, as a download's checksums do."""
    shape: Hashable = None
    """Short steps of one shape are computed at once, by their module's `run_together`."""

    @property
    def module(self) -> str:
        return f"iclops.{self.package}.steps.{self.rule}"

    @property
    def key(self) -> str:
        return self.followed.key

    @cached_property
    def followed(self) -> opened.Followed:
        inputs = {name: step.key for name, step in self.inputs.items()}
        code = self.code.meaning if self.code_counts else ""
        identity = [self.module, _plain(self.settings, self.files), inputs, code]
        return opened.follow(f"{self.rule}/{digest(json.dumps(identity, sort_keys=True))}")

    @cached_property
    def files(self) -> dict[str, str]:
        """The digest by which each of the user's files enters the key."""
        return _file_digests(self._bytes)

    @cached_property
    def code(self) -> Code:
        names = [self.module, *self.also]
        for value in self._values:
            if isinstance(value, OwnName):
                names.append(value)
            elif isinstance(value, BaseModel):
                names += _defining_modules(type(value))
                if isinstance(value, Component) and is_own(name := getattr(value, value.tag)):
                    names.append(name)
        modules = frozenset(name for name in names if not is_own(name))
        own = frozenset(own_file(name) for name in names if is_own(name))
        readers = frozenset(path.reader[0] for path in self._bytes if isinstance(path, ParsedPath))
        return gather_code(modules, own, readers)

    @property
    def runs_own_code(self) -> bool:
        """A model's class runs again when the model is scored."""
        models = self.inputs.values() if self.rule == "evaluate" else ()
        return any(each.code.has_own for each in (self, *models))

    def spec(self, addresses: dict[str, str]) -> dict[str, Any]:
        """All that a job needs. It never reads the config, which may have changed meanwhile."""
        return {
            "package": self.package,
            "arguments": _plain(self.settings | self.incidental, {}),
            "inputs": {name: addresses[step.key] for name, step in self.inputs.items()},
            "code": self.code.readers | self.code.files,
            "runs_own_code": self.runs_own_code,
            "files": self._bytes,
            "meshes": {
                path: self.files[path] for path in self._bytes if isinstance(path, MeshPath)
            },
            "versions": self.code.versions,
            "mem_mb": self.resources.mem_mb,
            "threads": 4 if self.resources.large else 1,
            "processes": self.resources.processes,
            "device": "cpu",
        }

    @cached_property
    def _values(self) -> list[Any]:
        return list(_walk(self.settings))

    @cached_property
    def _bytes(self) -> dict[UserPath, tuple[str, bool]]:
        return _bytes_of(self._values)


def settings_digest(value: Any) -> str:
    """Of some settings, in which a user's file counts by its contents and not by its name."""
    return digest(json.dumps(_plain(value, _file_digests(_bytes_of(_walk(value)))), sort_keys=True))


def _bytes_of(values: Iterable[Any]) -> dict[UserPath, tuple[str, bool]]:
    """The digest of each of the user's files among these, and whether that covers hidden files."""
    paths = [path for path in values if isinstance(path, UserPath)]
    hidden = {path: not isinstance(path, DataSetPath | ParsedPath) for path in paths}
    return {path: (contents.bytes_digest(Path(path), hidden[path]), hidden[path]) for path in paths}


def _file_digests(files: dict[UserPath, tuple[str, bool]]) -> dict[str, str]:
    parsed = {
        p: contents.arrays_digest(type(p), str(p)) for p in files if isinstance(p, ParsedPath)
    }
    return {str(path): of_bytes for path, (of_bytes, _) in files.items()} | parsed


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
