"""`iclops solve` and `iclops rollout` with a model of operators. It writes no mesh files."""

from argparse import Namespace

from iclops.cli.outputs import TABLE_FORMATS, check_output, print_error, write_samples
from iclops.common.errors import IclopsError
from iclops.files.axes import named_axes
from iclops.files.functions import read_frames, read_functions
from iclops.trained import operators as trained


def solve(arguments: Namespace, model: trained.TrainedOperator) -> None:
    check_output(arguments.out, "--out", [], TABLE_FORMATS)
    if arguments.errors or arguments.candidates:
        raise IclopsError(
            f"--errors and --candidates need a learned prior, and {model.path} is none"
        )
    if arguments.loads:
        raise IclopsError(f"--loads is for a PDE on a mesh, and {model.path} has none")
    files = arguments.inputs, arguments.outputs, arguments.query
    answer = trained.solve(model, *((str(file), read_functions(file)) for file in files))
    is_single = answer.values.ndim == len(model.layout.output_shape)
    write_samples(arguments.out, answer.values[None] if is_single else answer.values, None, "y")
    print_error(answer)


def rollout(arguments: Namespace, model: trained.TrainedOperator, take: slice) -> None:
    check_output(arguments.out, "--out", [], TABLE_FORMATS)
    axes = named_axes(arguments.axes.replace(",", " ").split()) if arguments.axes else ()
    frames = read_frames(arguments.frames, arguments.array, axes)[take]
    answer = trained.rollout(model, (str(arguments.frames), frames), arguments.steps)
    write_samples(arguments.out, answer.values, None, "u")
    print_error(answer, "Estimated error of the first step")
