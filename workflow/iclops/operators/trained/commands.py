"""`iclops solve` and `iclops rollout` with a model of operators. It writes no mesh files."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.scores import Errors
from iclops.io.array_files import holds_arrays, opened
from iclops.io.axes import named_axes
from iclops.io.forecasts import FORECAST_FORMATS, write_forecast
from iclops.io.functions import read_frames, read_functions
from iclops.io.outputs import TABLE_FORMATS, check_output, print_error, write_samples
from iclops.io.states import read_start
from iclops.operators.rollouts import check_steps
from iclops.operators.trained.given_functions import part_for
from iclops.operators.trained.operator import Question, TrainedOperator, answered
from iclops.operators.trained.prompted import TrainedOnFrames

_MOST_LINES = 50


def solve(arguments: Namespace, model: TrainedOperator) -> None:
    check_output(arguments.out, "--out", [], TABLE_FORMATS)
    if arguments.errors or arguments.candidates:
        raise IclopsError(
            f"--errors and --candidates need a learned prior, and {model.path} is none"
        )
    if arguments.sensors or arguments.next_sensor or arguments.noise is not None:
        raise IclopsError("--sensors, --next-sensor and --noise are for a PDE on a mesh")
    if arguments.loads:
        raise IclopsError(f"--loads is for a PDE on a mesh, and {model.path} has none")
    files = arguments.inputs, arguments.outputs, arguments.query
    inputs, outputs, query = (read_functions(file, model.points) for file in files)
    if query.values.ndim == len(part_for(model, inputs).input_shape):
        query = replace(query, values=query.values[None])
    (answer,) = answered(model, [Question(model, inputs, outputs, query)])
    write_samples(arguments.out, answer.values, answer.names, "y")
    print_error(answer)


def rollout(arguments: Namespace, model: TrainedOnFrames) -> None:
    check_output(arguments.out, "--out", [], FORECAST_FORMATS)
    check_steps(arguments.steps)
    if arguments.picture and (len(model.parts[0].grid) > 2 or model.parts[0].box):
        raise IclopsError("--picture draws a grid of one axis or two")
    axes = named_axes(arguments.axes.replace(",", " ").split()) if arguments.axes else ()
    files = arguments.frames, *arguments.also
    more = model._request(_arrays_in(arguments.frames)) | {"task": arguments.task}
    given, *others = (
        read_frames(file, model.points, arguments.array, axes, arguments.take, **more)
        for file in files
    )
    prompted, start = model.prompted(given, others, arguments.ends), None
    prompted.check()
    frames, restarts = prompted.frames, arguments.start is not None
    if restarts:
        state = read_start(arguments.start, frames, arguments.array, axes)
        start = prompted.checked_start(arguments.start, state)
    forecast, errors = prompted.forecast(arguments.steps, start, arguments.force)
    print(*prompted.describe(restarts), *_error_lines(errors), sep="\n")
    equation = prompted.equation_of(restarts)
    # A network's tables hold the frames alone.
    with_margins = model.points is None
    write_forecast(
        arguments.out, frames, prompted.axes, forecast, errors, equation, restarts, with_margins
    )
    if arguments.picture:
        from iclops.operators.report.forecast import draw_forecast

        labels = frames.labels(prompted.axes)
        past = frames.values if start is None else start[None]
        past = np.where(np.isnan(forecast[0]), np.nan, past)
        draw_forecast(arguments.picture, past, forecast, labels, errors, equation)
        print(f"Wrote {arguments.picture}")


def _arrays_in(path: Path) -> list[str]:
    if not holds_arrays(path):
        return []
    with opened(path) as arrays:
        return list(arrays)


def _error_lines(errors: Errors) -> Iterator[str]:
    """Of very many steps, an even choice is shown."""

    def percent(share: float) -> str:
        digits = f"{float(f'{100 * share:.2g}'):.7f}".rstrip("0").rstrip(".")
        return f"{digits}%" if share < 1 else "over 100%"

    yield "Step  Estimated error  90% bound  (as shares of the frame's norm)"
    steps = len(errors.bound)
    for step in np.linspace(0, steps - 1, min(steps, _MOST_LINES)).round().astype(int):
        estimate, bound = (percent(each[step]) for each in errors)
        yield f"{step + 1:4}  {estimate:>15}  {bound:>9}"
