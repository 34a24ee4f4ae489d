"""List a folder."""

import os
from pathlib import Path


def files_in(folder: Path, hidden: bool = False) -> list[Path]:
    """List a folder's files by relative path, and hidden ones if asked. Links are followed."""

    def wanted(name: str) -> bool:
        return name != "__pycache__" and (hidden or not name.startswith("."))

    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {step.resolve() for step in (here, *here.parents)}  # a link to one would loop
        folders[:] = [f for f in filter(wanted, folders) if (here / f).resolve() not in above]
        found += [(here / file).relative_to(folder) for file in filter(wanted, files)]
    return sorted(found)
