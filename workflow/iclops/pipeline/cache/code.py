"""The code that a step runs, and the versions of the libraries that it uses."""

import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from iclops.core.fingerprint import PACKAGE, Fingerprint, closure, digest, is_ours, module_file
from iclops.core.home import from_here
from iclops.pipeline.cache import libraries


@dataclass(frozen=True)
class Code:
    files: dict[str, Fingerprint]
    """The files in the key. Each goes by its `code_name`."""
    readers: dict[str, Fingerprint]
    """The readers of its `ParsedPath` settings. They are outside the key, but must hold still."""
    versions: dict[str, str]

    @cached_property
    def meanings(self) -> dict[str, str]:
        return {name: each.meaning for name, each in self.files.items()}

    @property
    def has_own(self) -> bool:
        return any(name.startswith("./") for name in self.files)

    @cached_property
    def meaning(self) -> str:
        return digest(json.dumps([self.meanings, self.versions]))


@cache
def gather_code(modules: frozenset[str], own: frozenset[Path], readers: frozenset[str]) -> Code:
    """Follow the imports of our `modules` and of the user's files. Others count by version."""
    hashed = closure((*_files_of(modules), *(path.resolve() for path in own)))
    reading = closure(_files_of(readers))
    named = {module.partition(".")[0] for module in modules}
    versions = libraries.versions(hashed.packages | reading.packages | named)
    return Code(_named(hashed.files), _named(reading.files), versions)


def _files_of(modules: frozenset[str]) -> tuple[Path, ...]:
    return tuple(filter(None, map(module_file, sorted(modules))))


def _named(files: dict[Path, Fingerprint]) -> dict[str, Fingerprint]:
    return dict(sorted((code_name(path), each) for path, each in files.items()))


def code_name(path: Path) -> str:
    """A file's name in keys and records, which holds wherever iclops and the project are moved."""
    if is_ours(path):
        return path.relative_to(PACKAGE.parent).as_posix()
    return f"./{from_here(path)}"


def code_path(name: str) -> Path:
    if name.startswith("./"):
        return Path(name.removeprefix("./")).expanduser().resolve()
    return PACKAGE.parent / name
