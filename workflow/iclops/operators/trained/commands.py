"""`iclops solve` and `iclops rollout` with a model of operators. It writes no mesh files."""

from argparse import Namespace
from dataclasses import replace
from math import prod

from iclops.core.errors import IclopsError
from iclops.io.axes import named_axes
from iclops.io.functions import read_frames, read_functions
from iclops.io.outputs import TABLE_FORMATS, check_output, print_error, write_samples
from iclops.operators.trained import operator as trained


def solve(arguments: Namespace, model: trained.TrainedOperator) -> None:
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
    inputs, outputs, query = (read_functions(file, prod(model.layout.grid)) for file in files)
    if query.values.ndim == len(model.layout.input_shape):
        query = replace(query, values=query.values[None])
    answer = trained.solve(model, inputs, outputs, query)
    write_samples(arguments.out, answer.values, answer.names, "y")
    print_error(answer)


def rollout(arguments: Namespace, model: trained.TrainedOperator, take: slice) -> None:
    check_output(arguments.out, "--out", [], TABLE_FORMATS)
    axes = named_axes(arguments.axes.replace(",", " ").split()) if arguments.axes else ()
    frames = read_frames(arguments.frames, prod(model.layout.grid), arguments.array, axes, take)
    answer = trained.rollout(model, frames, arguments.steps)
    write_samples(arguments.out, answer.values, answer.names, "u")
    print_error(answer, "Estimated error of the first step")
