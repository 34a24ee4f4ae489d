"""What a job checks, so that it never files a result under a key that does not describe it."""

from pathlib import Path
from typing import Any

from iclops.core.errors import IclopsError
from iclops.core.fingerprint import Fingerprint
from iclops.core.paths import MeshPath
from iclops.pipeline.cache import contents, libraries, store
from iclops.pipeline.cache.code import code_path


def check_plan(spec: dict[str, Any]) -> None:
    """The libraries, the code and the user's files must be those that were planned with."""
    for name, planned in spec["versions"].items():
        if (found := libraries.installed(name)) != planned:
            raise IclopsError(
                f"the run was planned with {name} {planned}, but this job has {found}"
            )
    check_code(spec["code"])
    contents.forget()
    for name, (expected, hidden) in spec["files"].items():
        if contents.bytes_digest(Path(name), hidden) != expected:
            raise _changed(name)


def check_code(code: dict[str, list[str]]) -> None:
    for name, digests in code.items():
        if not Fingerprint(*digests).matches(code_path(name)):
            raise _changed(code_path(name))


def check_meshes(spec: dict[str, Any]) -> None:
    """A mesh may draw on other files than the one that is named, so its bytes do not tell."""
    for name, expected in spec["meshes"].items():
        if contents.arrays_digest(MeshPath, name) != expected:
            raise _changed(name)


def sound_manifest(address: str) -> dict[str, Any]:
    """The manifest of a step whose checksums hold. Any other step is dropped from the store."""
    problem, record = store.damage(address, thorough=True), store.manifest(address)
    if problem or record is None:
        store.manifest_path(address).unlink(missing_ok=True)
        raise IclopsError(f"{problem}; run again to rebuild it")
    return record


def _changed(what: object) -> IclopsError:
    return IclopsError(f"{what} changed after this run was planned; run again")
