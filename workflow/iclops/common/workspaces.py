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
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, ClassVar

from iclops.common.fingerprint import digest, is_ours

_MARK = "__iclops_workspace__"


class Workspace:
    by_folder: ClassVar[dict[Path, "Workspace"]] = {}
    _entered: ClassVar["Workspace | None"] = None

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.roots: dict[Path, ModuleType] = {}
        """The files that a config or a stored model names."""
        self.sources: dict[Path, bytes] = {}
        """Every file of the user's that has run here, as it was then."""
        self._helpers: dict[str, ModuleType] = {}
        self._outside = set(sys.path)
        # The folder comes last, so that it shadows no installed package.
        self._path = [] if str(folder) in sys.path else [(sys.maxsize, str(folder))]
        self._builtins = vars(builtins) | {"__import__": self._import, _MARK: self}

    @classmethod
    def of(cls, folder: Path) -> "Workspace":
        """The folder's workspace, entered. It starts afresh if one of its files was edited."""
        _watch_imports()
        known = cls.by_folder.get(folder)
        if known is None or not all(_holds(*pair) for pair in known.sources.items()):
            cls._leave()
            importlib.invalidate_caches()
            cls.by_folder[folder] = cls(folder)
        cls.by_folder[folder].enter()
        return cls.by_folder[folder]

    @classmethod
    def forget_all(cls) -> None:
        cls._leave()
        cls.by_folder.clear()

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

    def enter(self) -> None:
        if Workspace._entered is not self:
            Workspace._leave()
            for index, entry in self._path:
                sys.path.insert(index, entry)
            sys.modules.update(self._helpers)
            Workspace._entered = self

    @classmethod
    def _leave(cls) -> None:
        if left := cls._entered:
            added = {entry for _, entry in left._path}
            sys.path[:] = [entry for entry in sys.path if entry not in added]
            for name in left._helpers:
                sys.modules.pop(name, None)
        cls._entered = None

    def _import(self, *arguments: Any, **keywords: Any) -> ModuleType:
        self.enter()
        return builtins.__import__(*arguments, **keywords)

    def _run(self, module: ModuleType, path: Path) -> None:
        self.enter()
        self.sources[path] = path.read_bytes()
        vars(module)["__builtins__"] = self._builtins
        try:
            exec(compile(self.sources[path], str(path), "exec"), vars(module))
        finally:
            self._path = [pair for pair in enumerate(sys.path) if pair[1] not in self._outside]

    def is_users(self, path: Path, imported_by_user: bool) -> bool:
        """Whether a file is the user's own, and not Python's or an installed package's."""
        # A library may import a user's file for them, but also temporary files of its own.
        if not (imported_by_user or path.is_relative_to(self.folder)):
            return False
        if is_ours(path) or {"site-packages", "dist-packages"} & set(path.parts):
            return False
        libraries = [root for root in map(_library_root, sys.path) if root]
        return not any(
            path.is_relative_to(root) and not self.folder.is_relative_to(root) for root in libraries
        )


def sources_run() -> dict[Path, bytes]:
    """Every file of the user's that has run in this process, as it was then."""
    workspaces = Workspace.by_folder.values()
    return {path: source for each in workspaces for path, source in each.sources.items()}


def _holds(path: Path, source: bytes) -> bool:
    return path.is_file() and path.read_bytes() == source


@cache
def _library_root(entry: str) -> Path | None:
    """The folder, if this entry of `sys.path` holds the standard library or installed packages."""
    root = Path(entry).resolve()
    standard = root == Path(sysconfig.get_path("stdlib")).resolve()
    return root if standard or any(root.glob("*.dist-info")) else None


def _calling_workspace() -> tuple[Workspace | None, bool]:
    """The workspace of the nearest user's code on the stack, and whether that is the importer."""
    frame: FrameType | None = sys._getframe()
    direct = True
    while frame and _MARK not in frame.f_builtins:
        name = frame.f_globals.get("__name__") or ""
        direct = direct and (name == __name__ or "importlib" in name)
        frame = frame.f_back
    return frame.f_builtins[_MARK] if frame else None, direct


@cache
def _watch_imports() -> None:
    """Catch the two ways around an import statement. For other callers, nothing changes."""
    exec_module, import_module = SourceFileLoader.exec_module, importlib.import_module

    def exec_users_module(loader: SourceFileLoader, module: ModuleType) -> None:
        workspace, direct = _calling_workspace()
        if workspace and workspace.is_users(path := Path(loader.path).resolve(), direct):
            workspace.load_helper(module, path)
        else:
            exec_module(loader, module)

    def import_users_module(name: str, package: str | None = None) -> ModuleType:
        if workspace := _calling_workspace()[0]:
            workspace.enter()
        return import_module(name, package)

    SourceFileLoader.exec_module = exec_users_module  # type: ignore[assignment]
    importlib.import_module = import_users_module
