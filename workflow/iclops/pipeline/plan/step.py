"""A step of the pipeline, addressed by the hash of everything that decides its result."""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from iclops.common.own_code import OwnName, own_file
from iclops.common.settings import UserPath
from iclops.pipeline import store
from iclops.pipeline.bundle import PACKAGE
from iclops.pipeline.fingerprint import (
    Fingerprint,
    code_closure,
    content_digest,
    digest,
    module_file,
    numerical_versions,
)


class ModuleName(str):
    """A setting that names a module for the step to import. Its code enters the step's key."""


@dataclass(frozen=True)
class Needs:
    mem_mb: int = 1000
    runtime: int = 5
    """Minutes."""
    threads: int = 1
    gpu: int = 0


@dataclass(frozen=True, eq=False)
class Step:
    rule: str
    entry: str
    """The full name of the module whose `run` does the work."""
    settings: dict[str, Any]
    """The arguments of that `run`."""
    inputs: dict[str, "Step"] = field(default_factory=dict)
    needs: Needs = Needs()
    incidental: dict[str, Any] = field(default_factory=dict)
    """More arguments, which cannot change the result and so are not hashed."""
    preflight: Callable[[], None] | None = None
    """A check made before any job starts, unless the step is cached."""

    @cached_property
    def _uses(self) -> tuple[dict[str, Fingerprint], dict[str, str]]:
        """The digests of its code and of the user's files, by path."""
        roots: list[Any]
        roots, files = [module_file(self.entry)], {}
        for value in _walk(self.settings):
            if isinstance(value, UserPath):
                files[str(value)] = content_digest(Path(value))
            elif isinstance(value, ModuleName):
                roots.append(module_file(value))
            elif isinstance(value, OwnName):
                roots.append(own_file(value).resolve())
            elif isinstance(value, BaseModel):
                roots += _defining_files(type(value))
        return {_portable(path): code for path, code in code_closure(tuple(roots)).items()}, files

    @cached_property
    def address(self) -> str:
        code, files = self._uses
        identity = {
            "settings": _plain(self.settings, files),
            "inputs": {name: step.address for name, step in self.inputs.items()},
            "code": sorted(each.meaning for each in code.values()),
            "versions": numerical_versions(),
        }
        return f"{self.rule}/{digest(json.dumps(identity, sort_keys=True))}"

    @property
    def cached(self) -> bool:
        return store.manifest_path(self.address).exists()

    def spec(self, device: str) -> dict[str, Any]:
        """All that a job needs. It never reads the config, which may have changed meanwhile."""
        code, files = self._uses
        return {
            "entry": self.entry,
            "arguments": _plain(self.settings | self.incidental, {}),
            "inputs": {name: step.address for name, step in self.inputs.items()},
            "code": dict(sorted(code.items())),
            "files": files,
            "versions": numerical_versions(),
            "device": device if self.needs.gpu else "cpu",
            "needs": asdict(self.needs) | ({"gpu": 0} if device == "cpu" else {}),
        }


def numbered(prefix: str, steps: list[Step]) -> dict[str, Step]:
    return {f"{prefix} {index}": step for index, step in enumerate(steps)}


def with_ancestors(steps: list[Step]) -> dict[str, Step]:
    """By address, each after its inputs."""
    found: dict[str, Step] = {}

    def visit(step: Step) -> None:
        if step.address not in found:
            for before in step.inputs.values():
                visit(before)
            found[step.address] = step

    for step in steps:
        visit(step)
    return found


@cache
def _defining_files(kind: type) -> list[Path]:
    modules = [base.__module__ for base in kind.__mro__ if issubclass(base, BaseModel)]
    files = [Path(sys.modules[name].__file__ or "") for name in modules if "pydantic" not in name]
    return [file.resolve() for file in files]


@cache
def _portable(path: Path) -> str:
    return path.relative_to(PACKAGE).as_posix() if PACKAGE in path.parents else str(path)


def _children(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields}
    return value if isinstance(value, dict) else None


def _walk(value: Any) -> Iterator[Any]:
    yield value
    children = _children(value)
    for child in value if isinstance(value, list | tuple) else (children or {}).values():
        yield from _walk(child)


def _plain(value: Any, files: dict[str, str]) -> Any:
    """As JSON, with each of the files replaced by its digest."""
    if (children := _children(value)) is not None:
        return {name: _plain(child, files) for name, child in children.items()}
    if isinstance(value, list | tuple):
        return [_plain(child, files) for child in value]
    return files.get(value, value) if isinstance(value, UserPath) else value
