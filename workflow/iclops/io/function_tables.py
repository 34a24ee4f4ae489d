"""A table of functions on a 1-D grid: which of its cells are times, places and values.

Coordinates stand in the table's **margins**: a first column runs down it, and a header across.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.grids import direction_of, frames_in_order, is_even, is_monotonic
from iclops.core.labels import Axis
from iclops.core.notes import counted, listed, log
from iclops.io.axes import coordinate_role, counter_role, name_and_units
from iclops.io.columns import proper_names
from iclops.io.layout import is_number
from iclops.io.numbering import numbered
from iclops.io.sheet import Sheet, is_text
from iclops.io.times import DATE, times_and_units
from iclops.io.variables import axis_at, axis_of

_INDEX = re.compile(r"|#|n|id|idx|index|unnamed: 0|__index_level_\d+__", re.I)
_COORDINATE = re.compile(r"#( ?[a-zµ]{1,2})?|.*[=@] ?#.*")
_NO_AXIS = Axis("")


@dataclass(frozen=True)
class FunctionTable:
    where: str
    values: np.ndarray
    """One function a row, with the points in the table's order."""
    names: list[str] | None = None
    """The names of the points."""
    time: Axis = _NO_AXIS
    space: Axis = _NO_AXIS
    ids: np.ndarray | None = None
    """The numbers of the functions, if the table has an index."""
    quantity: str = ""
    """The name of the values, if they are in one column."""

    def in_time(self, take: slice) -> np.ndarray:
        """The frames that `take` picks, counting from the earliest."""
        return self.values[self.rows(take)]

    def rows(self, take: slice) -> range:
        if self.time.values is None:
            return range(len(self.values))[take]
        return frames_in_order(self.time.values, f"{self.where}, times", take)

    def in_space(self) -> tuple[np.ndarray, int]:
        """The columns in the grid's order, and the direction of their coordinates, or else 0."""
        given = np.arange(self.values.shape[1])
        if (places := self.space.values) is not None:
            order = given if is_monotonic(places) else np.argsort(places)
            return order, direction_of(places[order], f"{self.where}, coordinates")
        numbers = numbered(self.names or [])[1]
        if len(numbers) < len(given) or not is_even(np.array(list(numbers.values()))):
            return given, 0
        # The numbers may be those of nodes or sensors, in a table that has the grid's order.
        by_number = np.array(list(numbers))
        rough, as_given = (
            np.abs(np.diff(self.values[:, each])).sum() for each in (by_number, given)
        )
        return given if rough > 2 * as_given else by_number, 0


def function_table(
    sheet: Sheet, points: int | None, are_frames: bool, is_transposed: bool | None = None
) -> FunctionTable:
    """`points` is the number of values that a function is expected to have, if that is known.

    If `is_transposed`, each function is a column. By default that is so if the first column is x.
    """
    sheet, where = _with_index(_with_header(sheet)), str(sheet.path)
    margins, kept = _columns(sheet, points)
    values = sheet.numbers(kept)
    names = proper_names(sheet.names and [sheet.names[column] for column in kept])
    clock = next((margins[role] for role in ("time", "step", "index") if role in margins), None)
    if "x" in margins and clock is not None and len(kept) == 1:
        time, space = _margin(sheet, clock), _margin(sheet, margins["x"])
        return _pivoted(where, time, space, values[:, 0], sheet.name(kept[0]))
    if is_transposed is None:
        is_transposed = "x" in margins
    edge = margins.get("x", clock) if is_transposed else clock if are_frames else None
    down = _NO_AXIS if edge is None else _margin(sheet, edge)
    if are_frames and down.values is None and not is_transposed:
        _check_index(sheet)
    if sheet.names is None:
        values, down, across = _without_margins(sheet, values, points, are_frames, is_transposed)
    else:
        across = _header(names, is_transposed) if names else _NO_AXIS
    if is_transposed:
        order = slice(None) if across.values is None else np.argsort(across.values, kind="stable")
        table = FunctionTable(where, values.T[order], None, axis_at(across, order), down)
    else:
        index = margins.get("index")
        has_ids = index is not None and not is_text(sheet.columns[index])
        ids = _margin(sheet, margins["index"]).values if has_ids else sheet.row_numbers
        table = FunctionTable(where, values, names, down, across, ids)
    count, width = table.values.shape
    log.info(
        "%s: %s of %s%s%s",
        *(where, counted(count, "frame" if are_frames else "function"), counted(width, "value")),
        ", one a column" * is_transposed + ", with their times" * (table.time.values is not None),
        "; the points' coordinates are given" * (table.space.values is not None),
    )
    return table


def _with_header(sheet: Sheet) -> Sheet:
    """A first line such as `t,0.0,0.1` is mostly numbers, and was read as a row of them."""
    if sheet.names or sheet.lines is None or len(sheet) < 2:
        return sheet
    first, below = sheet.first_row(), sheet.under_first_row()
    if is_number(first[0]) or not _role(first[0]):
        return sheet
    # An empty corner may also be a value that is missing, so both margins must look like such.
    if not first[0]:
        down = below.numbers([0])[:, 0]
        across = np.array(list(numbered(first)[1]))  # the columns, in the order of their numbers
        if not (is_monotonic(down) and len(across) == len(first) - 1 and is_monotonic(across)):
            return sheet
    return below


def _with_index(sheet: Sheet) -> Sheet:
    levels = {name: level for name, level in sheet.index.items() if _role(name)}
    if not (levels and sheet.names):
        return sheet
    return replace(sheet, names=[*levels, *sheet.names], columns=[*levels.values(), *sheet.columns])


def _check_index(sheet: Sheet) -> None:
    """Rows may have been dropped, and a reversed index may be that of rows put into order."""
    numbers = sheet.row_numbers
    if numbers is not None and not (is_even(numbers) and (np.diff(numbers) > 0).all()):
        raise IclopsError(
            f"{sheet.path}: its index does not rise evenly. Name it t if it holds the times, or "
            "drop it if the rows are consecutive frames"
        )


def _role(name: str) -> str | None:
    """What a column holds, if it is no point of the grid."""
    if role := coordinate_role(name):
        return {"time": "time", "x": "x"}.get(role)
    if role := counter_role(name):
        return {"time": "step", "task": "index"}.get(role)
    return "index" if _INDEX.fullmatch(name.strip()) else None


def _columns(sheet: Sheet, points: int | None) -> tuple[dict[str, int], list[int]]:
    """The columns of the margin by their roles, and the columns of values."""
    names, width = sheet.names or [], len(sheet.columns)
    numbers = numbered(names)[1]
    if is_regular := len(numbers) > max(2, width / 2):
        odd = [column for column in range(width) if column not in numbers]
    elif width <= 4 and "x" in map(_role, names):  # a last column T is a temperature
        odd = list(range(width - (names[-1] == "T")))
    else:  # among names such as a, b, c, …, only the first and whole words can be told from points
        others = (at for at, name in enumerate(names) if not _role(name))
        first = 0 if width == points else next(others, 0)
        odd = [at for at, name in enumerate(names) if at < first or (name[2:] and _role(name))]
    roles = {
        column: role
        for column in odd
        if (names[column] or not column) and (role := _role(names[column]))
    }
    roles |= {
        column: "text" for column in odd if column not in roles and is_text(sheet.columns[column])
    }
    kept = [column for column in range(width) if column not in roles]
    if empty := [name for name in sheet.empty if 0 in numbered([name, *names])[1]]:
        raise IclopsError(f"{sheet.path}: the column {listed(empty)} has no values")
    if is_regular and len(kept) not in (len(numbers), points):
        unknown = listed(names[column] for column in odd if column not in roles)
        raise IclopsError(f"{sheet.path}: the column {unknown} is no point of the grid; remove it")
    return {role: column for column, role in reversed(roles.items())}, kept


def _header(names: list[str], are_times: bool) -> Axis:
    """The coordinates in names such as `x=0.5 mm`. Numbers that only count points are none."""
    form, numbers = numbered(names)
    are_places = _COORDINATE.fullmatch(form) or any(number % 1 for number in numbers.values())
    if len(numbers) < len(names) or not (are_times or are_places):
        return _NO_AXIS
    values = np.array([numbers[column] for column in range(len(names))])
    name, units = re.search(r"(\w+) ?= ?#", form), re.search(r"# ?([^\W\d_]\w*)\W*$", form)
    return axis_of(
        name[1] if name and _role(name[1]) else "", values, {"units": units and units[1]}
    )


def _margin(sheet: Sheet, column: int) -> Axis:
    """Its numbers or times. Text that only names the rows has no values."""
    cells, heading = sheet.columns[column], sheet.name(column)
    heading = heading if _role(heading) in ("time", "step", "x") else ""
    name, units = name_and_units(heading)
    is_dated = not isinstance(cells, np.ndarray) and DATE.match(cells[0].as_py())
    if not (is_dated or is_text(cells)):
        return axis_of(name, sheet.numbers([column])[:, 0], {"units": units}, heading)
    is_clock = re.search(r"\d:\d\d", cells[0].as_py())
    if is_dated or is_clock or _role(sheet.name(column)) in ("time", "step"):
        where = f"{sheet.path}, column {sheet.name(column)}"
        times, found = times_and_units(cells.to_pylist(), where)
        return axis_of(name, times, {"units": found or units}, heading)
    return _NO_AXIS


def _pivoted(
    where: str, time: Axis, space: Axis, values: np.ndarray, quantity: str
) -> FunctionTable:
    """A table with a row for each time and place."""
    if time.values is None or space.values is None:
        raise IclopsError(f"{where}: its times and places must be numbers")
    times, rows = np.unique(time.values, return_inverse=True)
    places, columns = np.unique(space.values, return_inverse=True)
    cells = rows * len(places) + columns
    # In order, the cells of a whole table count up from 0 to the number of its rows.
    ordered = np.append(np.sort(cells), len(times) * len(places))
    if len(wrong := np.flatnonzero(ordered != np.arange(len(ordered)))):
        row, column = divmod(cell := min(wrong[0], ordered[wrong[0]]), len(places))
        count = np.count_nonzero(cells == cell)
        raise IclopsError(
            f"{where} has {f'{count} rows' if count else 'no row'} for t = {times[row]:.9g} and "
            f"x = {places[column]:.9g}; it must have one for each time and each x"
        )
    log.info("%s: %s of %s", where, counted(len(times), "frame"), counted(len(places), "value"))
    values = values[np.argsort(cells)].reshape(len(times), -1)
    time, space = time._replace(values=times), space._replace(values=places)
    return FunctionTable(where, values, None, time, space, quantity=quantity)


def _without_margins(
    sheet: Sheet, values: np.ndarray, points: int | None, are_frames: bool, is_transposed: bool
) -> tuple[np.ndarray, Axis, Axis]:
    """The values of a table without names, and any coordinates down it and across it."""
    down = across = None
    has_header = len(values) > 1 and _is_a_margin(values[:, 1:], are_frames)
    if has_header and not (are_frames or is_transposed):
        raise IclopsError(
            f"{sheet.place(0)}: these evenly spaced numbers could be coordinates or a function; "
            "name the columns with words, as in x=0.1 or u1"
        )
    body = values[int(has_header) :]
    size = len(body) if is_transposed else body.shape[1]
    has_spare_column = not is_transposed and size - 1 == points and is_even(body[:, 0])
    is_closed = np.allclose(body[:, 0], body[:, -1])
    may_have_margin = (is_transposed or size != points) and not is_closed and len(body) > 1
    if points is None and not is_transposed:
        has_margin = may_have_margin and _starts_with_times(sheet, body)
    else:
        has_margin = may_have_margin and (has_spare_column or _is_a_margin(body.T, True))
    if has_margin:
        down, values = body[:, 0], values[:, 1:]
    if has_header:
        across, values = values[0], values[1:]
    return values, Axis("", down), Axis("", across)


def _starts_with_times(sheet: Sheet, rows: np.ndarray) -> bool:
    """With no size to go by, times must stand out, since a slow frame's points rise evenly too."""
    kinks = np.linalg.norm(np.diff(rows, 2, axis=1), axis=0)
    for end, beside, word in ((0, 1, "first"), (-1, -2, "last")) if len(kinks) > 2 else ():
        is_lone_ramp = is_even(rows[:, end]) and not is_even(rows[:, beside])
        limit = (2 if is_lone_ramp else 3) * np.delete(kinks, end).max()
        stands_out = is_monotonic(rows[:, end]) and kinks[end] > limit
        if stands_out and not end:
            return True
        if is_lone_ramp or (stands_out and is_even(rows[:, end])):
            raise IclopsError(
                f"{sheet.path}: its {word} column could be the times or a point of the grid; add a "
                "header, as in t,u1,u2 or u1,u2,u3"
            )
    return False


def _is_a_margin(lines: np.ndarray, follow_each_other: bool) -> bool:
    """Whether the first line holds coordinates: it rises or falls, and is unlike the next line."""
    first = lines[0]
    if len(first) < 3 or len(lines) < 2 or not is_monotonic(first):
        return False
    if not follow_each_other:
        return is_even(first) and len(first) > 3 and not is_even(lines[1])
    jump, *others = np.linalg.norm(np.diff(lines, axis=0), axis=1)
    if jump > 3 * max(others, default=np.inf):
        return True
    is_alike = np.std(lines[1] - first) <= 0.5 * np.std(lines[1])
    return len(first) > 3 and is_even(first) and not is_alike
