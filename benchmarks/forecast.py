"""Forecasts of unknown equations from a few frames, beside rivals and published figures.

    python -m benchmarks.forecast [--split validation] [--methods iclops,dmd] [SET or glob…]

Errors are relative L², in percent. A set's score leaves out the cases that diverged, while its
median counts them as infinite. To make the sets and run the rivals:

    pip install apebench==0.1.1 py-pde pydmd pysindy

Put Raissi's KdV.mat and burgers_shock.mat, and PySINDy's pysindy_burgers.mat and pysindy_ks.mat,
in $ICLOPS_DATA/trajectories.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import iclops
from benchmarks.forecast_rivals import Forecast, dmd, last_frame, sindy
from benchmarks.forecast_sets import SETS, SPLITS, Cases, UnavailableError, advice, load
from benchmarks.timing import Row
from iclops.core.memory import peak_mb

_RIVALS: dict[str, Forecast] = {"dmd": dmd, "sindy": sindy, "last_frame": last_frame}
METHODS = ("iclops", *_RIVALS)


def _norms(frames: np.ndarray) -> np.ndarray:
    return np.linalg.norm(frames.reshape(len(frames), -1), axis=1)


def _case(method: str, cases: Cases, case: int) -> dict[str, Any] | None:
    frames, truth = cases.frames[case], cases.truth[case].astype(float)
    start, steps, told = None if cases.start is None else cases.start[case], len(truth), {}
    model: Any = iclops.pretrained("forecast") if method == "iclops" else None
    started = time.perf_counter()
    if model is not None:
        prompted = model.condition(frames=frames)
        found = prompted.rollout(steps, start=start, force=True)
        estimate, bound = np.asarray(prompted.errors(steps, start=start), float)
        told = {"estimate": estimate, "bound": bound}
        told |= {"part": prompted.method, "refused": not prompted.is_useful}
    elif (found := _RIVALS[method](frames, steps, start)) is None:
        return None
    seconds = time.perf_counter() - started
    misses, sizes = _norms(np.asarray(found) - truth), _norms(truth)
    return told | {
        "case": case,
        "label": str(cases.labels[case]),
        "errors": misses / sizes,
        "together": np.linalg.norm(misses) / np.linalg.norm(sizes),
        "diverged": not np.isfinite(misses).all(),
        "seconds": seconds,
    }


def _scores(name: str, rows: pd.DataFrame) -> tuple[str, str]:
    """The set's score, and the same with the median over cases in place of the mean."""
    kind, lost = SETS[name].score, rows.diverged.to_numpy(bool)
    errors = rows[["together"]].to_numpy() if kind == "together" else np.stack(rows.errors)

    def shown(by_step: np.ndarray) -> str:
        figures = by_step[[0, -1]] if kind == "steps" else [np.exp(np.log(by_step).mean())]
        return " / ".join(f"{100 * figure:.3g}" for figure in figures)

    median = np.median(np.where(lost[:, None], np.inf, errors), axis=0)
    return "none" if lost.all() else shown(errors[~lost].mean(0)), shown(median)


def _summary(name: str, rows: pd.DataFrame) -> str:
    score, median = _scores(name, rows)
    line = (
        f"{score:>19}  median {median:<19} {rows.diverged.sum():>2} of {len(rows):<2} diverged  "
        f"{rows.seconds.median():.2f} s, at most {rows.seconds.max():.2f}"
    )
    if "bound" in rows:
        errors, bounds = np.nan_to_num(np.stack(rows.errors), nan=np.inf), np.stack(rows.bound)
        parts = ", ".join(f"{part} {count}" for part, count in rows.part.value_counts().items())
        line += (
            f"\n{'':12} bound holds {np.mean(errors <= bounds):.1%}, median bound / error "
            f"{np.nanmedian(bounds / errors):.3g}; won: {parts}; refuses {rows.refused.sum()}"
        )
    return line


def _save(split: str, rows: pd.DataFrame) -> None:
    path = Path(f"results/forecast-{split}.parquet")
    if path.exists():
        old = pd.read_parquet(path)
        kept = old[(old["set"] != rows["set"][0]) | (old.method != rows.method[0])]
        rows = pd.concat([kept, rows])
    rows.to_parquet(path, index=False)


def measure(
    names: Sequence[str], methods: Sequence[str], split: str, most: int | None = None
) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Print and save each set's rows for each method, as they come."""
    warm = set()
    for name in names:
        try:
            cases = load(name, split)
        except UnavailableError as error:
            print(f"{name}: skipped; {error}", flush=True)
            continue
        print(name + (f" (published: {SETS[name].published})" if SETS[name].published else ""))
        for method in methods:
            try:
                if (kind := (method, cases.frames.ndim)) not in warm:
                    with threadpool_limits(1):
                        _case(method, cases, 0)
                    warm.add(kind)
                # Set anew, since the warm-up may have loaded other thread pools.
                with threadpool_limits(1), np.errstate(all="ignore"):
                    found = [_case(method, cases, i) for i in range(len(cases.frames))[:most]]
            except ModuleNotFoundError as error:
                print(f"  {method:10} skipped; {advice(error)}", flush=True)
                continue
            rows = pd.DataFrame([{"set": name, "method": method} | row for row in found if row])
            with np.errstate(all="ignore"):
                line = _summary(name, rows) if len(rows) else "does not apply"
            print(f"  {method:10} {line}", flush=True)
            if len(rows):
                _save(split, rows)
                yield name, method, rows


def run() -> Iterator[Row]:
    for name in SETS:
        found = {method: rows for _, method, rows in measure([name], METHODS, "test")}
        if (ours := found.pop("iclops", None)) is None:
            continue
        for peer, rows in found.items():
            note = f"error {_scores(name, ours)[0]}% against {_scores(name, rows)[0]}%"
            seconds = ours.seconds.median(), rows.seconds.median()
            yield Row(f"forecast: {name}", peer, seconds[0], seconds[1], peak_mb(), note)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sets", nargs="*", default=["*"], metavar="SET", help="names or globs")
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--methods", default=",".join(METHODS))
    parser.add_argument("--cases", type=int, metavar="N", help="only each set's first N cases")
    asked = parser.parse_args()
    methods = asked.methods.split(",")
    if unknown := set(methods) - set(METHODS):
        parser.error(f"no method {', '.join(unknown)}; choose from {', '.join(METHODS)}")
    for pattern in asked.sets:
        if not any(fnmatchcase(name, pattern) for name in SETS):
            parser.error(f"no set {pattern}; choose from {', '.join(SETS)}")
    names = [name for name in SETS if any(fnmatchcase(name, glob) for glob in asked.sets)]
    for _ in measure(names, methods, asked.split, asked.cases):
        pass


if __name__ == "__main__":
    main()
