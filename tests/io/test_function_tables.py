"""A table of frames reads the same however it was saved."""

import numpy as np
import pandas as pd
import pytest

from iclops.core.errors import IclopsError
from iclops.io.functions import labelled_functions, read_frames, read_functions

TIMES, PLACES = np.arange(6) / 10, np.arange(12) / 16 - 0.25
FRAMES = np.sin(8 * PLACES - 2 * TIMES[:, None] + 0.1)
NAMED = pd.DataFrame(FRAMES).add_prefix("u_")
PLACED = pd.DataFrame(FRAMES, pd.Index(TIMES, name="t"), PLACES)
LONG = PLACED.rename_axis(columns="x").stack().rename("u")
DATES = pd.date_range("2026-01-30", periods=6)


def first(name, values, table=NAMED):
    return pd.concat([pd.Series(values, name=name), table], axis=1)


def csv(table, **options):
    return lambda path: table.to_csv(path, **{"index": False} | options)


def bare(values):
    return lambda path: np.savetxt(path, values, delimiter=",")


SAVERS = {
    "bare": bare(FRAMES),
    "named": csv(NAMED),
    "pandas' defaults": csv(pd.DataFrame(FRAMES), index=True),
    **{name: csv(first(name, TIMES)) for name in ("t", "Time (s)", "time [ms]", "TIME_S")},
    **{name: csv(first(name, 10 * np.arange(6))) for name in ("step", "Frame", "iteration")},
    "step and time": csv(first("step", [0, 3, 4, 9, 11, 12], first("time", TIMES))),
    "remarks": csv(NAMED.assign(note="fine")),
    "time last": csv(NAMED.assign(time=TIMES)),
    "dates": csv(first("date", DATES)),
    **{
        form: csv(first("date", DATES.strftime(form))[::-1])
        for form in ("%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y %H:%M")
    },
    "months": csv(first("month", pd.period_range("2025-11", periods=6, freq="M"))),
    "days of a month": csv(first("date", [f"01-{day:02}" for day in range(5, 11)])),
    "lags": csv(PLACED.set_axis([f"t-{5 - n}" for n in range(6)]).T.rename_axis("x"), index=True),
    "pandas' names sorted as text": csv(
        pd.DataFrame(FRAMES).rename(columns=str).sort_index(axis=1), index=True
    ),
    "a clock": csv(first("elapsed", [f"00:01:{5 * n:02}" for n in range(6)])[::-1]),
    "numbered frames": csv(first("frame", [f"f{n + 7}" for n in range(6)])[::-1]),
    "days": csv(first("Day", range(6))),
    "letters and time": csv(NAMED.set_axis(list("abcdefghijkl"), axis=1).assign(time=TIMES)),
    "two numbers": csv(NAMED.rename(columns=lambda name: f"{name}_{name}").sort_index(axis=1)),
    "numbers of nodes": csv(NAMED.set_axis([f"n{5 * n % 12}" for n in range(12)], axis=1)),
    "x_ names": csv(PLACED.add_prefix("x_").sort_index(axis=1)),
    "value first": csv(LONG.reset_index()[["u", "x", "t"]]),
    "a temperature for each": csv(LONG.rename("T"), index=True),
    "latest first": csv(first("t", TIMES)[::-1]),
    "columns sorted as text": csv(NAMED.sort_index(axis=1)),
    "coordinates": csv(PLACED),
    "coordinates and times": csv(PLACED, index=True),
    "an empty corner": csv(PLACED.rename_axis(None), index=True),
    "a corner t\\x": csv(PLACED.rename_axis("t\\x"), index=True),
    "semicolons": csv(PLACED, index=True, sep=";", decimal=","),
    "x= names": csv(PLACED.add_prefix("x=").sort_index(axis=1), index=True),
    "whole coordinates": csv(PLACED.set_axis(range(10, 70, 5), axis=1)),
    "a frame in each column": csv(PLACED.T.rename_axis("x"), index=True),
    "named frames in columns": csv(first("x (m)", PLACES, pd.DataFrame(FRAMES.T).add_prefix("u"))),
    "a row for each value": csv(LONG, index=True),
    "bare times": bare(np.column_stack([TIMES, FRAMES])),
    "bare margins": bare(np.block([[0, PLACES], [TIMES[:, None], FRAMES]])),
}


def frames_in(path, take=slice(None)):
    return read_frames(path, 12, None, (), take).values


@pytest.mark.parametrize("name", SAVERS)
def test_a_table_of_frames_reads_the_same_however_it_was_saved(tmp_path, name):
    SAVERS[name](path := tmp_path / "u.csv")
    np.testing.assert_allclose(frames_in(path), FRAMES)
    np.testing.assert_allclose(frames_in(path, slice(-4, None, 2)), FRAMES[-4::2])


@pytest.mark.parametrize(
    "table",
    [
        PLACED[::-1],
        NAMED.set_axis(DATES),
        first("Time (s)", TIMES),
        NAMED.set_axis(DATES - DATES[0])[::-1],
    ],
)
def test_so_do_parquet_and_a_dataframe(tmp_path, table):
    table.rename(columns=str).to_parquet(tmp_path / "u.parquet")
    np.testing.assert_array_equal(frames_in(tmp_path / "u.parquet"), FRAMES)
    np.testing.assert_array_equal(labelled_functions("frames", table, 12, True).values, FRAMES)


def test_a_ramp_and_a_rising_end_are_values(tmp_path):
    frames = PLACES + TIMES[:, None] * (1 + PLACES**2)
    bare(frames)(tmp_path / "u.csv")
    np.testing.assert_array_equal(frames_in(tmp_path / "u.csv"), frames)
    np.testing.assert_array_equal(
        read_frames(tmp_path / "u.csv", 32, None, (), slice(None)).values, frames
    )


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (csv(first("t", TIMES**2)), "times: its steps range from 0.01 to 0.09"),
        (csv(first("step", [0, 1, 2, 2, 3, 4])), "frame 4 is at the time 2"),
        (csv(PLACED.set_axis(PLACES**3, axis=1), index=True), "coordinates: .*evenly spaced grid"),
        (csv(PLACED.set_axis(5 + PLACES**3, axis=1)), "coordinates: .*evenly spaced grid"),
        (csv(PLACED.set_axis(PLACES**3, axis=1).add_prefix("x_")), "evenly spaced grid"),
        (csv(first("date", [*DATES[:5].astype(str), "soon"])), "cannot tell the time 'soon'"),
        (csv(NAMED[::-1], index=True), "its index does not rise evenly"),
        (csv(NAMED.drop(index=2), index=True), "its index does not rise evenly"),
        (csv(PLACED[:2].set_axis(np.arange(12) ** 2, axis=1)), "could be a header or a row"),
        (csv(NAMED.assign(u_11=None)), "the column u_11 has no values"),
        (csv(NAMED.mask(FRAMES[0, 0] == NAMED), header=False), "line 1, column 1: .* is missing"),
        (csv(NAMED.assign(energy=1.5)), "the column energy is no point of the grid"),
    ],
)
def test_a_table_that_cannot_be_put_right_is_refused(tmp_path, save, message):
    save(tmp_path / "u.csv")
    with pytest.raises(IclopsError, match=message):
        frames_in(tmp_path / "u.csv")


def test_among_pairs_a_bare_row_of_coordinates_is_ambiguous(tmp_path):
    SAVERS["coordinates"](tmp_path / "x.csv")
    with pytest.raises(IclopsError, match=r"line 1: .* could be coordinates or a function"):
        read_functions(tmp_path / "x.csv", 12)


@pytest.mark.parametrize(("rows", "count"), [([13], "no row"), ([], "2 rows")])
def test_a_missing_or_repeated_row_of_a_long_table_is_named(tmp_path, rows, count):
    table = LONG.reset_index()
    table = table.drop(rows) if rows else pd.concat([table, table.iloc[[13]]])
    table.to_csv(tmp_path / "u.csv", index=False)
    with pytest.raises(IclopsError, match=rf"{count} for t = 0\.1 and x = -0\.1875"):
        read_frames(tmp_path / "u.csv", None, None, (), slice(None))
