"""Functions on a grid, for `iclops solve` and `iclops rollout`."""

from pathlib import Path

import numpy as np

from iclops.common.columns import lined_up
from iclops.common.errors import IclopsError
from iclops.common.notes import log
from iclops.files.array_files import ENDINGS, is_matlab, reading, shapes_of
from iclops.files.axes import Axes
from iclops.files.recordings import open_recording
from iclops.files.tables import open_table


def read_frames(path: Path, names: list[str] | None, axes: Axes) -> np.ndarray:
    """MATLAB's trajectories have time last as often as first, so theirs must be told."""
    return _one_task(path, names, axes) if is_matlab(path) else read_functions(path, names, axes)


def read_functions(path: Path, names: list[str] | None = None, axes: Axes = ()) -> np.ndarray:
    """One function a row. A file's only array is taken as it is, unless its axes are named."""
    if path.suffix.lower() not in ENDINGS:
        if names or (axes and set(axes) != {"time", "x"}):
            raise IclopsError(f"{path} is a table, which has no named arrays and just two axes")
        return _table(path).T if axes[:1] == ("x",) else _table(path)
    shapes = shapes_of(path)
    if len(shapes) == 1 and not (names or axes):
        ((name, shape),) = shapes.items()
        with reading(path) as read:
            return np.array(read(name, (slice(None),) * len(shape)))
    return _one_task(path, names, axes)


def _table(path: Path) -> np.ndarray:
    """A first column of times or places would pass for one more point, and be resampled."""
    table = open_table(path)
    values = lined_up(table, None, table.width).values
    if table.names and table.names[0].lower() in ("t", "time", "x"):
        log.warning("%s: passed over the column %s", path, table.names[0])
        return values[:, 1:]
    return values


def _one_task(path: Path, names: list[str] | None, axes: Axes) -> np.ndarray:
    recording = open_recording(path, [names] if names else [], axes, every=1, stride=1)
    if recording.tasks > 1 or recording.channels[1:]:
        raise IclopsError(
            f"{path} holds {'pairs' if recording.channels[1:] else f'{recording.tasks} tasks'}, "
            "and one task's functions are needed; save those alone, or name their axes"
        )
    ((values,),) = recording.read([0])
    return values if values.shape[-1] > 1 else values[..., 0]
