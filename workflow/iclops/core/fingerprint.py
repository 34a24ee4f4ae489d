"""Digests of what Python files mean, and the files that they import.

Comments, docstrings and layout mean nothing. In iclops' own files, neither do the messages of
errors and logs, the sentences for the report, nor an import that only those need.
"""

import ast
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from iclops.core.errors import IclopsError

PACKAGE = Path(__file__).resolve().parents[1]

_MESSAGE_CALLS = {"refuse", "log.info", "log.warning", "warnings.warn", "blamed"}
_WORDS = {
    "message", "sentence", "suggestion", "shift_fault", "space_fault", "_fault", "_solver_label",
    "_layout_in_words",
}  # fmt: skip
"""The variables and functions that only ever word a message."""


def digest(content: str | bytes) -> str:
    data = content.encode() if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:20]


class Fingerprint(NamedTuple):
    meaning: str
    """Digest of the file's syntax tree, without the parts that mean nothing."""
    source: str
    """Digest of the file's bytes. If it is unchanged, a check skips parsing the file."""

    @staticmethod
    def of(path: Path, source: bytes) -> "Fingerprint":
        return _analyse(path, source).fingerprint

    def matches(self, path: Path) -> bool:
        """Whether the file, as it is now, still means the same."""
        try:
            source = path.read_bytes()
            return digest(source) == self.source or self.of(path, source).meaning == self.meaning
        except (OSError, IclopsError):
            return False


@dataclass(frozen=True)
class Closure:
    """Some files, with all that they import directly or indirectly."""

    files: dict[Path, Fingerprint]
    packages: set[str]
    """The top-level names of the other modules that these files import."""


@cache
def closure(roots: tuple[Path, ...]) -> Closure:
    """Follow the import statements to iclops' files, and to those beside a user's file."""
    found = Closure({}, set())
    waiting, seen = [(root, root.parent) for root in roots], set()
    while waiting:
        path, home = waiting.pop()
        ours = is_ours(path)
        if (visit := (path, None if ours else home)) in seen:
            continue
        seen.add(visit)
        found.files[path], names = _analysed(path)
        for name in names:
            if name.startswith("iclops."):
                files = [module_file(name)]
            else:
                files = [] if ours else _neighbours(name, path, home)
                if not any(files):
                    found.packages.add(name.partition(".")[0])
            waiting += [(file, home) for file in files if file]
    return found


def packages_of(path: Path, source: bytes) -> set[str]:
    """The top-level names that one file imports."""
    return {name.partition(".")[0] for name in _analyse(path, source).imports}


def forget() -> None:
    """Look at every file afresh from here on."""
    for cached in (closure, _analysed, module_file):
        cached.cache_clear()


@cache
def is_ours(path: Path) -> bool:
    return path.is_relative_to(PACKAGE) and not path.is_relative_to(PACKAGE / "bundled")


@cache
def module_file(name: str, folder: Path = PACKAGE.parent) -> Path | None:
    base = folder.joinpath(*name.split("."))
    return next((p for p in (base.with_suffix(".py"), base / "__init__.py") if p.is_file()), None)


def _neighbours(name: str, path: Path, home: Path) -> list[Path | None]:
    """The files that a user's import may mean. `home` is the folder on the import path."""
    parts = name.split(".")
    # The top level of iclops only hands out names, and must not tie every step to the others.
    packages = [".".join(parts[: end + 1]) for end in range(len(parts)) if parts[0] != "iclops"]
    # A relative import starts from any folder between this file's and that one.
    folders = [folder for folder in path.parents if folder.is_relative_to(home)]
    files = [module_file(package, folder) for folder in folders for package in packages]
    return [file and file.resolve() for file in files]


class _Analysis(NamedTuple):
    fingerprint: Fingerprint
    imports: list[str]


@cache
def _analysed(path: Path) -> _Analysis:
    return _analyse(path, path.read_bytes())


@lru_cache(1024)  # by the bytes, so that a second plan parses only the files that have changed
def _analyse(path: Path, source: bytes) -> _Analysis:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise IclopsError(f"{path}, line {error.lineno}: {error.msg}") from error
    ours = is_ours(path)
    imports = list(_strip(tree, ours))
    if ours:
        # The imports at the top count only for the names that the rest still uses.
        heading = [node for node in tree.body if isinstance(node, ast.ImportFrom)]
        tree.body = [node for node in tree.body if node not in heading]
        text = ast.unparse(tree)
        used = set(re.findall(r"\w+", text))
        for node in heading:
            node.names = [alias for alias in node.names if (alias.asname or alias.name) in used]
        text += "".join(f"\n{ast.unparse(node)}" for node in heading if node.names)
    else:
        text = ast.unparse(tree)
    names = [name for node in imports for name in _imported_names(node)]
    return _Analysis(Fingerprint(digest(text), digest(source)), names)


def _imported_names(node: ast.Import | ast.ImportFrom) -> list[str]:
    names = [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom) and node.module and names:
        return [node.module, *(f"{node.module}.{name}" for name in names)]
    return names


def _strip(node: ast.AST, messages: bool) -> Iterator[ast.Import | ast.ImportFrom]:
    """Remove what means nothing from these statements, and give the imports among them."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    elif messages and isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in _WORDS:
        node.value = ast.Constant("")
    elif messages and isinstance(node, ast.FunctionDef) and node.name in _WORDS:
        node.body = []
    elif messages and (call := _message_call(node)):
        call.args, call.keywords = [], []
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if isinstance(block := getattr(node, field, None), list):
            block[:] = [statement for statement in block if not _is_inert(statement)]
            for statement in block:
                yield from _strip(statement, messages)


def _message_call(statement: ast.AST) -> ast.Call | None:
    match statement:
        case ast.Raise(exc=ast.Call() as call):
            return call
        case ast.Expr(ast.Call() as call) | ast.With([ast.withitem(ast.Call() as call)]):
            return call if ast.unparse(call.func) in _MESSAGE_CALLS else None
    return None


def _is_inert(statement: ast.AST) -> bool:
    match statement:
        case ast.If(test=ast.Name("TYPE_CHECKING"), orelse=[]) | ast.Expr(ast.Constant()):
            return True
    return False
