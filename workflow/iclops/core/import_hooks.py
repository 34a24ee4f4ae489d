"""Notice the ways by which a user's code can run a file without an `import` statement.

Each hook first looks for a user's code on the stack. For any other caller it changes nothing.
"""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import cache, wraps
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from iclops.core.workspaces import Workspace

MARK = "__iclops_workspace__"
"""A user's code is known by this entry among its builtins, which holds its workspace."""

_MACHINERY = (__name__, "iclops.core.workspaces")


@cache
def watch_imports() -> None:
    exec_module, get_code = SourceFileLoader.exec_module, SourceFileLoader.get_code

    def exec_users_module(loader: SourceFileLoader, module: ModuleType) -> None:
        if workspace := _owner(loader.path):
            workspace.load_helper(module, Path(loader.path).resolve())
        else:
            exec_module(loader, module)

    def get_users_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        workspace = _owner(loader.path)  # `runpy.run_module` comes this way
        return (
            workspace.compiled(Path(loader.path).resolve()) if workspace else get_code(loader, name)
        )

    SourceFileLoader.exec_module = exec_users_module  # type: ignore[assignment]
    SourceFileLoader.get_code = get_users_code  # type: ignore[assignment]
    importlib.import_module = _in_callers_workspace(importlib.import_module)
    importlib.util.find_spec = _in_callers_workspace(importlib.util.find_spec)
    sys.addaudithook(_note_opened_file)


def _in_callers_workspace(look_up: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function that finds a module by its name."""

    @wraps(look_up)
    def wrapped(name: str, package: str | None = None) -> Any:
        workspace, direct = _caller()
        if not (workspace and direct):
            return look_up(name, package)
        with workspace.importing((package or "") if name.startswith(".") else name):
            return look_up(name, package)

    return wrapped


def _note_opened_file(event: str, arguments: tuple[Any, ...]) -> None:
    """A Python file that a user's code reads is meant for `exec` or `runpy.run_path`."""
    if event != "open" or isinstance(arguments[0], int):
        return
    name, mode = os.fsdecode(arguments[0]), arguments[1] or ""
    if name.endswith(".py") and "r" in mode and (workspace := _owner(name)):
        path = Path(name).resolve()
        if path not in workspace.sources and path.is_file():
            workspace.sources[path] = b""  # since noting it opens it again
            workspace.note(path)


def _owner(file: str) -> "Workspace | None":
    """The workspace whose code is loading this file, if the file is the user's own."""
    workspace, direct = _caller()
    if workspace is None:
        return None
    path = Path(file).resolve()
    # A library may load a user's file for them, but also temporary files of its own.
    plausible = direct or path.is_relative_to(workspace.folder)
    return workspace if plausible and workspace.is_users(path) else None


def _caller() -> "tuple[Workspace | None, bool]":
    """The nearest user's code on the stack, and whether no library stands between it and us."""
    frame: FrameType | None = sys._getframe()
    direct = True
    while frame and MARK not in frame.f_builtins:
        name = frame.f_globals.get("__name__") or ""
        direct = direct and (
            name in _MACHINERY or name.partition(".")[0] in sys.stdlib_module_names
        )
        frame = frame.f_back
    return frame.f_builtins[MARK] if frame else None, direct
