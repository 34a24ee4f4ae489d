"""What all readers do alike: choose among a folder's files, and name a file that is damaged."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from iclops.core.errors import IclopsError
from iclops.core.notes import listed, log


def known_files(
    folder: Path, is_known: Callable[[Path], bool], endings: Sequence[str]
) -> list[Path]:
    """In the order of their names. No other visible file is passed over unsaid."""
    visible = sorted(folder.glob("[!.]*"))
    if others := [file.name for file in visible if not is_known(file)]:
        log.warning("%s: passed over %s, of no known format", folder, listed(others))
    if not (files := list(filter(is_known, visible))):
        raise IclopsError(f"{folder} holds no file that ends in {', '.join(endings)}")
    return files


@contextmanager
def blamed(where: object, kind: str = "", fault: str = "") -> Iterator[None]:
    """Around a library's parser, which raises whatever it runs into in a damaged file."""
    try:
        yield
    except IclopsError:
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        message = fault or f"not a whole {kind or 'file of plain arrays'}"
        raise IclopsError(f"{where}: {message} ({cause})") from error
