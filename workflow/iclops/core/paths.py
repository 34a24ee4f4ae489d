"""Settings that name a user's file. The type of such a path says how it enters a step's key."""

from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from iclops.core.hints import suggestion
from iclops.core.home import without_home


class UserPath(str):
    """A file or folder that counts by all of its bytes, and not by its name."""


class DataSetPath(UserPath):
    """A data set. Its readers pass over hidden files, so those do not count."""


class ParsedPath(UserPath):
    """A file that counts by the arrays that are read from it.

    So neither an edit to its reader nor saving it another way recomputes anything, as long as the
    arrays stay the same. The reader is imported by name, which keeps its code out of the key.
    """

    reader: ClassVar[tuple[str, str]]
    """The module, and its function from a path to an array, or to several that can be iterated."""

    def read(self) -> Any:
        module, function = self.reader
        return getattr(import_module(module), function)(Path(self))


class MatricesPath(ParsedPath):
    reader = "iclops.io.matrices", "read_matrices"


class MeshPath(ParsedPath):
    reader = "iclops.io.meshes", "read_mesh"

    def read(self) -> Any:
        """A large mesh takes seconds to read, and each sweep point and shift asks for it."""
        status = Path(self).stat()
        return _remembered(self, Path.cwd(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _remembered(path: ParsedPath, *state: object) -> Any:
    return ParsedPath.read(path)


def forget() -> None:
    """Read every mesh afresh from here on, with the files that it includes."""
    _remembered.cache_clear()


def path_field(check: Callable[[str], str]) -> GetPydanticSchema:
    """A setting whose `~` is expanded for use, and is put back when the settings are written."""
    written = core_schema.plain_serializer_function_ser_schema(without_home, when_used="json")
    return GetPydanticSchema(
        lambda source, handler: core_schema.no_info_after_validator_function(
            check, handler(source), serialization=written
        )
    )


def existing(kind: type[UserPath]) -> GetPydanticSchema:
    """Validate the path of a file or folder."""

    def check(path: str) -> UserPath:
        expanded = Path(path).expanduser()
        if not path or not expanded.exists():
            raise ValueError(f"no such file or folder: {path} (looked from {Path.cwd()})")
        return kind(expanded)

    return path_field(check)


def name_or_path(kind: type[UserPath], *names: str) -> GetPydanticSchema:
    """Validate a value that is either one of the names or the path of a file."""

    def check(value: str) -> str:
        if value.lower() in names:
            return value.lower()
        if not Path(value).expanduser().is_file():
            raise ValueError(f"'{value}' is no file and no known name; {suggestion(value, names)}")
        return kind(Path(value).expanduser())

    return path_field(check)


InputPath = Annotated[str, existing(UserPath)]
"""The type of a setting that names a file or a folder, whose contents the cache then follows."""
