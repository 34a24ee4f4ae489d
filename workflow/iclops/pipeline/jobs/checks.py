"""What a job checks, so that it never files a result under a key that does not describe it."""

import sys
from pathlib import Path
from typing import Any

from iclops.core.errors import IclopsError
from iclops.core.fingerprint import Fingerprint, is_ours, module_file, packages_of
from iclops.core.paths import MeshPath
from iclops.core.workspaces import sources_run
from iclops.pipeline import contents, libraries, store
from iclops.pipeline.code import code_name, code_path


def check_plan(spec: dict[str, Any]) -> None:
    """The libraries, the code and the user's files must be those that were planned with."""
    for name, planned in spec["versions"].items():
        if (found := libraries.installed(name)) != planned:
            raise IclopsError(
                f"the run was planned with {name} {planned}, but this job has {found}"
            )
    for path, expected in _planned_code(spec).items():
        if not expected.matches(path):
            raise _changed(path)
    check_users_files(spec)


def check_users_files(spec: dict[str, Any]) -> None:
    contents.forget()
    for name, (expected, hidden) in spec["files"].items():
        if contents.bytes_digest(Path(name), hidden) != expected:
            raise _changed(name)
    ran = sources_run()
    for path, code in _planned_code(spec).items():
        if not is_ours(path) and not code.matches(path, ran.get(path)):
            raise _changed(path)


def check_meshes(spec: dict[str, Any]) -> None:
    """A mesh may draw on other files than the one that is named, so its bytes do not tell."""
    for name, expected in spec["meshes"].items():
        if contents.arrays_digest(MeshPath, name) != expected:
            raise _changed(name)


def trace(spec: dict[str, Any], sources: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """What the job has used so far that its key cannot tell. `sources` are its inputs' manifests.

    That is its inputs' contents, the user's files that ran although no import statement led to
    them, and the libraries that those files import.
    """
    planned = _planned_code(spec)
    ran = {path: text for path, text in sorted(sources_run().items()) if path not in planned}
    imported = {code_name(path): Fingerprint.of(path, text) for path, text in ran.items()}
    versions = libraries.versions(name for pair in ran.items() for name in packages_of(*pair))
    for each in sources.values():
        imported |= each["imported"]
        versions |= each["imported_versions"]
    inputs = {store.key_of(address): store.contents(each) for address, each in sources.items()}
    return {"inputs": inputs, "imported": imported, "imported_versions": versions}


def sound_manifest(address: str) -> dict[str, Any]:
    """The manifest of a step whose checksums hold. Any other step is dropped from the store."""
    problem, record = store.damage(address, thorough=True), store.manifest(address)
    if problem or record is None:
        store.manifest_path(address).unlink(missing_ok=True)
        raise IclopsError(f"{problem}; run again to rebuild it")
    return record


class ImportGuard:
    """Refuses a module that was edited after the job began, or that the plan left out."""

    def __init__(self, spec: dict[str, Any]) -> None:
        self.expected, self.unused = _planned_code(spec), spec["unused"]
        # A user's code may reach any part of iclops.
        self.strict = all(map(is_ours, self.expected))
        if self.strict:
            # The server that this job was forked from may have imported these for other jobs.
            for name in self.unused:
                if name.startswith("iclops."):
                    sys.modules.pop(name, None)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if not name.startswith("iclops.") or not (file := module_file(name)):
            return
        if file in self.expected and not self.expected[file].matches(file):
            raise _changed(file)
        if self.strict and name in self.unused:
            raise IclopsError(f"this step needs {name}, but its plan lists that as unused")


def _planned_code(spec: dict[str, Any]) -> dict[Path, Fingerprint]:
    return {code_path(name): Fingerprint(*digests) for name, digests in spec["code"].items()}


def _changed(what: object) -> IclopsError:
    return IclopsError(f"{what} changed after this run was planned; run again")
