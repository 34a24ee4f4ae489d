"""Paths as they are published. The path of a home folder tells whose it is, so `~` stands in."""

import os
import re
from pathlib import Path
from typing import Any


def without_home(value: Any) -> Any:
    """Text, or JSON with text in it, with `~` at the start of each path in the home folder."""
    if isinstance(value, dict):
        return {without_home(key): without_home(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(without_home, value))
    is_path = isinstance(value, str) and os.sep in value
    if is_path and (home := str(Path.home())) in value and home != os.sep:
        return re.sub(rf"(?<![\w./~-]){re.escape(home)}(?=/|$)", "~", value)
    return value


def with_home(value: Any) -> Any:
    """The inverse of `without_home`, for a setting that a user's own code may open."""
    if isinstance(value, dict):
        return {key: with_home(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(with_home, value))
    return f"{Path.home()}{value[1:]}" if isinstance(value, str) and value[:2] == "~/" else value


def from_here(path: Path) -> str:
    """A resolved path from the working directory, or from `~` if the way leads through the home."""
    home = Path.home().resolve()
    if path.is_relative_to(home) and not Path.cwd().is_relative_to(home):
        return f"~/{path.relative_to(home)}"
    return os.path.relpath(path)
