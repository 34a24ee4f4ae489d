"""Follow the files that a user's code opens and the folders that it lists, which no key names.

They are known only once a job has run, so the job notes them under its step's key. If one has
changed since, planning gives the step another key, made from the first and the files as they are
now. Nothing is overwritten, and so undoing the change leads back to the earlier result.
"""

import ast
import glob
import inspect
import json
import os
import sys
import threading
import traceback
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from iclops.core.errors import IclopsError
from iclops.core.fingerprint import Fingerprint, digest, packages_of
from iclops.core.own_code import is_users
from iclops.pipeline.cache import contents, libraries, store
from iclops.pipeline.cache.code import code_name, code_path

_MISSING = "missing"
_SYSTEM = ("/dev", "/etc", "/usr/share", "/usr/lib")
# Compiled libraries open these without Python's knowledge.
_UNSEEN = (
    ".h5",
    ".hdf5",
    ".h5ad",
    ".nc",
    ".mat",
    ".mtx",
    ".parquet",
    ".feather",
    ".safetensors",
    ".db",
)
_PATTERNS = {"pathlib.Path.glob": "{}", "pathlib.Path.rglob": "**/{}"}
_EVENTS = {"open", "os.listdir", "os.scandir", "glob.glob", *_PATTERNS}
_LISTERS = {"os", "glob", "pathlib"}


class Followed(NamedTuple):
    key: str
    changed: list[str]
    """The files and libraries that have given the step this key in place of an earlier one."""


def follow(key: str) -> Followed:
    changed: list[str] = []
    while (now := {name: _state(name) for name in _noted(key)}) != (then := _noted(key)):
        changed = [name.removeprefix("./") for name in now if now[name] != then[name]]
        key = f"{store.rule_of(key)}/{digest(key + json.dumps(now))}"
    return Followed(key, changed)


def _noted(key: str) -> dict[str, str]:
    return (store.read_record(store.opened_path(key)) or {}).get("files", {})


def _state(name: str) -> str:
    """Of a file by its `code_name`, or else of a library."""
    if not name.startswith("./"):
        return libraries.planned(name)
    if (path := code_path(name)).is_dir() or "*" in name:
        pattern = str(path) if "*" in name else f"{glob.escape(str(path))}/*"
        found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
        ours = {"__pycache__", store.RESULTS.name}.difference(path.parts)
        return digest(repr(sorted(code_name(f) for f in found if ours.isdisjoint(f.parts))))
    if not path.is_file():
        return _MISSING
    if path.suffix == ".py":
        return Fingerprint.of(path, path.read_bytes()).meaning
    return contents.bytes_digest(path, False)


class Recorder:
    """Notes each file as it is opened, so that a killed job's checkpoint is covered too."""

    def __init__(self, key: str, planned: Collection[Path]) -> None:
        """The `planned` data files and folders are in the key already."""
        self.key, self.files, self._planned = key, _noted(key), planned
        self._written: set[str] = set()
        self._named: set[str] = set()
        self._is_listening, self._noting, self._is_busy = False, threading.RLock(), False

    def start(self, own_files: Collection[Path], settings: Any) -> None:
        for path in own_files:
            self._note_named_files(path, settings)
        self._is_listening = True
        sys.addaudithook(self._hear)

    def inherit(self, key: str) -> bool:
        """Take on another step's files, with a result of that step. False if one has changed."""
        if is_current := follow(key).key == key:
            self._update(_noted(key))
        return is_current

    def stop(self) -> None:
        """The files must have held still, unless they were temporary."""
        self._is_listening = False
        for name, was in list(self.files.items()):
            if (now := _state(name)) == _MISSING != was:
                self._forget(name)
            elif now != was and name.startswith("./"):
                raise IclopsError(f"{name[2:]} changed while this job read it; run again")

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        # A descriptor's file was heard as it was opened.
        if event not in _EVENTS or not self._is_listening or isinstance(arguments[0], int):
            return
        with self._noting:
            if not self._is_busy:  # noting a file opens it again
                self._is_busy = True
                try:
                    self._consider(event, Path(os.fsdecode(arguments[0] or ".")), arguments[1:])
                finally:
                    self._is_busy = False

    def _consider(self, event: str, path: Path, more: tuple[Any, ...]) -> None:
        path = (path / _PATTERNS[event].format(*more) if event in _PATTERNS else path).resolve()
        if not _may_be_users(path, path.name in self._named):
            return
        if (called := _modules_called_by_user()) is None:
            return
        if event != "open":
            # An import lists folders too, to no effect.
            if called <= _LISTERS:
                self._note(path)
        elif more[1] & (os.O_WRONLY | os.O_CREAT):
            patterns = [name for name in self.files if fnmatch(code_name(path), name)]
            for name in (*map(code_name, (path, path.parent)), *patterns):
                self._written.add(name)
                self._forget(name)
        elif path.suffix == ".pyc":
            # It knows its source only by size and time, so the source is read in its place.
            raise FileNotFoundError(path)
        elif not path.is_dir():
            self._note(path)

    def _note(self, path: Path) -> None:
        name = code_name(path)
        if name in self.files or name in self._written:
            return
        if not any(map(path.is_relative_to, self._planned)):
            self._update({name: _state(name)})
            if path.suffix == ".py" and path.is_file():
                self._update(libraries.versions(packages_of(path, path.read_bytes())))
                self._note_named_files(path, None)

    def _note_named_files(self, source: Path, settings: Any) -> None:
        """Those of the unseen formats whose paths this source and the settings could spell.

        A path may be in pieces, as in `HERE / "data" / f"run{k}.h5"`.
        """
        nodes = ast.walk(ast.parse(source.read_bytes()))
        texts = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
        texts += json.dumps(settings, ensure_ascii=False).split('"')
        texts = [text for text in texts if text.isprintable() and len(text.encode()) < 256]
        pieces = {Path(text.replace("~/", f"{Path.home()}/", 1)) for text in texts}
        self._named |= {piece.name for piece in pieces}
        endings = tuple(p.name.lstrip("*") for p in pieces if p.name.lower().endswith(_UNSEEN))
        folders = {Path(), *pieces, *(piece.parent for piece in pieces)} if endings else ()
        for folder in {base / each for each in folders for base in (Path(), source.parent)}:
            for path in folder.glob("*") if os.access(folder, os.R_OK) else ():
                if path.name.endswith(endings) and path.is_file():
                    self._note(path.resolve())

    def _update(self, found: dict[str, str]) -> None:
        if found:
            self.files |= found
            store.write_json(store.opened_path(self.key), {"files": self.files})

    def _forget(self, name: str) -> None:
        if self.files.pop(name, None):
            store.write_json(store.opened_path(self.key), {"files": self.files})


def _may_be_users(path: Path, is_named: bool) -> bool:
    """Libraries keep their caches in the home's hidden folders, where only named files count."""
    home = Path.home().resolve()
    is_hidden = path.is_relative_to(home) and path.relative_to(home).as_posix().startswith(".")
    is_system = (is_hidden or any(map(path.is_relative_to, _SYSTEM))) and not is_named
    is_system |= any(map(path.is_relative_to, ("/proc", "/sys")))
    is_elsewhere = is_system and not path.is_relative_to(Path.cwd())
    return is_users(path) and not is_elsewhere and not path.is_relative_to(store.STORE.resolve())


def _modules_called_by_user() -> set[str] | None:
    """Those between the user's code and this hook, or None if no such code is running."""
    between: set[str] = set()
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if (file := Path(frame.f_code.co_filename)).is_absolute() and is_users(file):
            return between - {"iclops"}
        between.add(frame.f_globals.get("__name__", "").partition(".")[0])
    # Another thread works for whoever started it, which its frames do not show.
    return None if threading.current_thread() is threading.main_thread() else between
