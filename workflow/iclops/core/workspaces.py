"""Run users' Python files, and know exactly which of their files ran.

Python has one table of modules, so `A/helper.py` and `B/helper.py` would be the same `helper`. Each
folder of users' files therefore has a workspace: its own helpers, and its own additions to
`sys.path`. Whenever a user's code imports, its workspace takes the place of the last one.

Users' files are compiled from their source. Python's `.pyc` files know a source only by its size
and its time to the second, so they can miss an edit.
"""

import builtins
import importlib
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar

from iclops.core.fingerprint import digest, is_ours
from iclops.core.import_hooks import MARK, watch_imports


class Workspace:
    by_folder: ClassVar[dict[Path, "Workspace"]] = {}
    listeners: ClassVar[list[Callable[[], None]]] = []
    """Each is called when one more of the user's files is about to run."""
    _entered: ClassVar["Workspace | None"] = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.roots: dict[Path, ModuleType] = {}
        """The files that a config or a stored model names."""
        self.sources: dict[Path, bytes] = {}
        """Every file of the user's that has run here, as it was then."""
        self._helpers: dict[str, ModuleType] = {}
        self._outside = list(sys.path)
        # The folder comes last, so that it shadows no installed package.
        self._path = [] if str(folder) in sys.path else [(sys.maxsize, str(folder))]
        self._builtins = vars(builtins) | {"__import__": self._import, MARK: self}
        self._has_rival = cache(self._finds_rival)
        self._borrowed: set[str] = set()

    @classmethod
    def of(cls, folder: Path) -> "Workspace":
        """The folder's workspace, entered. It starts afresh if one of its files was edited."""
        watch_imports()
        known = cls.by_folder.get(folder)
        if known is None or not all(_holds(*pair) for pair in known.sources.items()):
            cls._leave()
            importlib.invalidate_caches()
            cls.by_folder[folder] = cls(folder)
        cls.by_folder[folder]._enter()
        return cls.by_folder[folder]

    @classmethod
    def forget_all(cls) -> None:
        cls._leave()
        cls.by_folder.clear()
        cls.listeners.clear()

    def load(self, path: Path) -> ModuleType:
        if path not in self.roots:
            module = ModuleType(f"iclops_own_{digest(str(path))}")
            module.__file__ = str(path)
            sys.modules[module.__name__] = module
            self._run(module, path)
            self.roots[path] = module
        return self.roots[path]

    def load_helper(self, module: ModuleType, path: Path) -> None:
        self._run(module, path)
        name = module.__name__
        if sys.modules.get(name) is module:  # a file that is loaded by its path has no such entry
            self._helpers[name] = module
        # A folder without `__init__.py` is a package that runs no file, and it is ours too.
        while (name := name.rpartition(".")[0]) in sys.modules:
            if getattr(sys.modules[name], "__file__", None) is None:
                self._helpers[name] = sys.modules[name]

    def note(self, path: Path) -> bytes:
        """Record that a file runs, and give its source."""
        self.sources[path] = source = path.read_bytes()
        for listener in self.listeners:
            listener()
        return source

    def compiled(self, path: Path) -> CodeType:
        return compile(self.note(path), str(path), "exec")

    def is_users(self, path: Path) -> bool:
        """Whether a file is the user's own, and not Python's or an installed package's."""
        if is_ours(path) or {"site-packages", "dist-packages"} & set(path.parts):
            return False
        libraries = [root for root in map(_library_root, sys.path) if root]
        return not any(
            path.is_relative_to(root) and not self.folder.is_relative_to(root) for root in libraries
        )

    @contextmanager
    def importing(self, name: str) -> Iterator[None]:
        """Arrange Python's tables for an import by this workspace's code.

        The working directory or the calling script may have a rival module of a helper's name. The
        helper then borrows that name for the import alone, and both sides keep their own.
        """
        self._enter()
        top = name.partition(".")[0]
        if top in self._borrowed or not self._has_rival(top):
            yield
            return
        rivals = {key: sys.modules.pop(key) for key in _under(top, sys.modules)}
        sys.modules.update({key: self._helpers[key] for key in _under(top, self._helpers)})
        first_outside = next(i for i, entry in enumerate(sys.path) if entry in self._outside)
        sys.path.insert(first_outside, ahead := f"{self.folder}/")
        self._outside.append(ahead)
        self._borrowed.add(top)
        try:
            yield
        finally:
            self._borrowed.remove(top)
            sys.path.remove(ahead)
            for key in _under(top, sys.modules):
                del sys.modules[key]
            sys.modules.update(rivals)

    def _finds_rival(self, name: str) -> bool:
        """Whether this folder has a module of the name, and Python would take another user's."""
        if not name or name in sys.builtin_module_names:
            return False
        ours = _origin(name, [str(self.folder)])
        theirs = ours and _origin(name, self._outside)
        return bool(theirs and theirs != ours and self.is_users(theirs))

    def _import(
        self,
        name: str,
        globals: dict[str, Any] | None = None,
        locals: dict[str, Any] | None = None,
        fromlist: tuple[str, ...] = (),
        level: int = 0,
    ) -> ModuleType:
        with self.importing(((globals or {}).get("__package__") or "") if level else name):
            return builtins.__import__(name, globals, locals, fromlist, level)

    def _run(self, module: ModuleType, path: Path) -> None:
        self._enter()
        vars(module)["__builtins__"] = self._builtins
        try:
            exec(self.compiled(path), vars(module))
        finally:
            self._path = [pair for pair in enumerate(sys.path) if pair[1] not in self._outside]

    def _enter(self) -> None:
        if Workspace._entered is not self:
            Workspace._leave()
            for index, entry in self._path:
                sys.path.insert(index, entry)
            sys.modules.update({name: self._helpers[name] for name in self._unrivalled()})
            Workspace._entered = self

    @classmethod
    def _leave(cls) -> None:
        if left := cls._entered:
            added = {entry for _, entry in left._path}
            sys.path[:] = [entry for entry in sys.path if entry not in added]
            for name in left._unrivalled():
                sys.modules.pop(name, None)
        cls._entered = None

    def _unrivalled(self) -> list[str]:
        return [name for name in self._helpers if not self._has_rival(name.partition(".")[0])]


def sources_run() -> dict[Path, bytes]:
    """Every file of the user's that has run in this process, as it was then."""
    workspaces = Workspace.by_folder.values()
    return {path: source for each in workspaces for path, source in each.sources.items()}


def _under(package: str, modules: dict[str, ModuleType]) -> list[str]:
    return [name for name in list(modules) if name.partition(".")[0] == package]


def _origin(name: str, entries: list[str]) -> Path | None:
    spec = PathFinder.find_spec(name, entries)
    return Path(spec.origin).resolve() if spec and spec.origin else None


def _holds(path: Path, source: bytes) -> bool:
    return path.is_file() and path.read_bytes() == source


@cache
def _library_root(entry: str) -> Path | None:
    """The folder, if this entry of `sys.path` holds the standard library or installed packages."""
    root = Path(entry).resolve()
    standard = root == Path(sysconfig.get_path("stdlib")).resolve()
    return root if standard or any(root.glob("*.dist-info")) else None
