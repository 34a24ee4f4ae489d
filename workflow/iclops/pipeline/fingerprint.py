"""Digests of the code that a step imports and of the files that it reads."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from iclops.common.errors import IclopsError
from iclops.pipeline.bundle import PACKAGE


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


@cache
def numerical_versions() -> dict[str, str]:
    return {name: ".".join(version(name).split(".")[:2]) for name in ("numpy", "torch")}


def code_digest(path: Path) -> str:
    """Of the file as it is now. Comments, docstrings and layout do not count."""
    return _analyse(path, path.read_bytes())[0]


def code_closure(roots: Iterable[Path]) -> dict[Path, str]:
    """The digests of these files and of all that they import, of iclops and of their folders."""
    found: dict[Path, str] = {}
    waiting = list(roots)
    while waiting:
        if (path := waiting.pop()) not in found:
            found[path], imports = _analysed(path)
            waiting += imports
    return found


def forget() -> None:
    """Look at every file afresh from here on."""
    _analysed.cache_clear()
    content_digest.cache_clear()


def module_file(name: str, folder: Path = PACKAGE.parent) -> Path | None:
    base = folder.joinpath(*name.split("."))
    return next((p for p in (base.with_suffix(".py"), base / "__init__.py") if p.is_file()), None)


@cache
def _analysed(path: Path) -> tuple[str, list[Path]]:
    fingerprint, names = _analyse(path, path.read_bytes())
    # The package's top level only hands out names, and must not tie every step to the others.
    ours = [module_file(name) for name in names if name.startswith("iclops.")]
    own = [] if PACKAGE in path.parents else [module_file(name, path.parent) for name in names]
    return fingerprint, [file for file in ours + own if file]


def _analyse(path: Path, source: bytes) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise IclopsError(f"{path}, line {error.lineno}: {error.msg}") from error
    names = list(_strip_and_list_imports(tree))
    return digest(ast.unparse(tree)), names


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
        files = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
        visible = [file for file in files if not any(part[0] == "." for part in file.parts)]
        return digest(repr([(file.as_posix(), content_digest(path / file)) for file in visible]))
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20] + path.suffix.lower()
    except OSError as error:
        raise IclopsError(f"{path}: {error.strerror}") from error
