"""Rewrite an Abaqus file in the part of its language that meshio reads, or refuse it."""

import re
from pathlib import Path

from iclops.core.errors import IclopsError
from iclops.io.text import read_text

# Plane-stress, plane-strain, axisymmetric and heat elements, of which meshio knows a few. Only the
# number of nodes matters here, so each is renamed to an element that it does know.
_PLANE_ELEMENT = re.compile(
    r"(?im)^(\*element\b.*\btype *= *)(?:CPS|CPEG?|CAX|DC2D|DCAX|AC2D|M3D)([3468])"
    r"(?:[RIM]?H?|R?T|P|E)\b"
)
_KNOWN_ELEMENT = {"3": "CPS3", "4": "CPS4", "6": "CPE6", "8": "S8R"}
# The keywords that make or move nodes and cells, and that meshio passes over.
_UNREAD = re.compile(
    r"(?im)^\*(node *,.*system *= *[cs]|(?:system|ngen|nfill|ncopy|nmap|elgen|elcopy)\b)"
)


def plain_abaqus(path: Path) -> str:
    text = _spliced(path)
    # meshio keeps only the last of several lists of nodes, and joins all cells to those.
    for keyword in ("NODE", "INSTANCE"):
        if (count := len(re.findall(rf"(?im)^\*{keyword} *(?:,.*)?$", text))) > 1:
            raise IclopsError(
                f"{path}: it has {count} *{keyword} sections; write the mesh as one part"
            )
    if unread := _UNREAD.search(text):
        raise IclopsError(
            f"{path}: meshio does not read {unread[0]}; list every node, in x and y, and every cell"
        )
    return _PLANE_ELEMENT.sub(lambda found: found[1] + _KNOWN_ELEMENT[found[2]], text)


def _spliced(path: Path) -> str:
    """The text with the files that it includes. Comments go, since meshio ends a list at one."""

    def included(line: re.Match[str]) -> str:
        file = Path(line[1].strip())
        return _spliced(file if file.exists() else path.parent / file)

    text = re.sub(r"(?m)^\*\*.*\n?", "", read_text(path))
    return re.sub(r"(?im)^\*include *,.*=(.*)", included, text)
