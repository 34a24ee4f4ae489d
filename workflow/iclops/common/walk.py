"""List a folder."""

import os
from pathlib import Path


def visible_files(folder: Path) -> list[Path]:
    """The sorted, relative paths of the files that are not hidden. Links are followed."""
    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {step.resolve() for step in (here, *here.parents)}  # a link to one would loop
        folders[:] = [f for f in folders if f[0] != "." and (here / f).resolve() not in above]
        found += [(here / file).relative_to(folder) for file in files if file[0] != "."]
    return sorted(found)
