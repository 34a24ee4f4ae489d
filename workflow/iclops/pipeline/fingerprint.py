"""Digests of the code that a step imports and of the files that it reads."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from iclops.common.errors import IclopsError
from iclops.common.walk import visible_files
from iclops.pipeline.bundle import PACKAGE


def digest(content: str | bytes) -> str:
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:20]


@cache
def numerical_versions() -> dict[str, str]:
    return {name: ".".join(version(name).split(".")[:2]) for name in ("numpy", "torch")}


class Fingerprint(NamedTuple):
    meaning: str
    """Comments, docstrings and layout do not count."""
    source: str
    """Of the very bytes. While they hold, a job need not parse the file to check it."""

    def matches(self, path: Path) -> bool:
        """The file as it is now."""
        if not path.is_file():
            return False
        now = path.read_bytes()
        return digest(now) == self.source or _analyse(path, now)[0].meaning == self.meaning


@cache
def code_closure(roots: tuple[Path, ...]) -> dict[Path, Fingerprint]:
    """Of these files and of all that they import, of iclops and of their folders."""
    found: dict[Path, Fingerprint] = {}
    waiting = [(root, root.parent) for root in roots]
    while waiting:
        path, home = waiting.pop()
        if path not in found:
            found[path], imports = _analysed(path, None if PACKAGE in path.parents else home)
            waiting += [(imported, home) for imported in imports]
    return found


def forget() -> None:
    """Look at every file afresh from here on."""
    code_closure.cache_clear()
    _analysed.cache_clear()
    content_digest.cache_clear()


def module_file(name: str, folder: Path = PACKAGE.parent) -> Path | None:
    base = folder.joinpath(*name.split("."))
    return next((p for p in (base.with_suffix(".py"), base / "__init__.py") if p.is_file()), None)


@cache
def _analysed(path: Path, home: Path | None) -> tuple[Fingerprint, list[Path]]:
    """`home` is the folder of the user's file that led here, which is on the import path."""
    fingerprint, names = _analyse(path, path.read_bytes())
    # The package's top level only hands out names, and must not tie every step to the others.
    ours = [module_file(name) for name in names if name.startswith("iclops.")]
    dotted = [name.split(".") for name in names]
    packages = {".".join(parts[: end + 1]) for parts in dotted for end in range(len(parts))}
    # A relative import starts from any folder between this file's and that one.
    folders = [f for f in path.parents if home and (f == home or home in f.parents)]
    own = [module_file(name, folder) for folder in folders for name in packages - {"iclops"}]
    return fingerprint, [file for file in ours + own if file]


def _analyse(path: Path, source: bytes) -> tuple[Fingerprint, list[str]]:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise IclopsError(f"{path}, line {error.lineno}: {error.msg}") from error
    names = list(_strip_and_list_imports(tree))
    return Fingerprint(digest(ast.unparse(tree)), digest(source)), names


def _strip_and_list_imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        module = [node.module] if node.module else []
        yield from [*module, *(".".join([*module, alias.name]) for alias in node.names)]
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if isinstance(block := getattr(node, field, None), list):
            block[:] = [statement for statement in block if not _is_inert(statement)]
            for statement in block:
                yield from _strip_and_list_imports(statement)


def _is_inert(statement: ast.AST) -> bool:
    if isinstance(statement, ast.If):
        return getattr(statement.test, "id", "") == "TYPE_CHECKING" and not statement.orelse
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


@cache
def content_digest(path: Path) -> str:
    """Of a file's bytes and ending, or of a folder's visible files and their names."""
    if path.is_dir():
        visible = visible_files(path)
        return digest(repr([(file.as_posix(), content_digest(path / file)) for file in visible]))
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20] + path.suffix.lower()
    except OSError as error:
        raise IclopsError(f"{path}: {error.strerror}") from error
