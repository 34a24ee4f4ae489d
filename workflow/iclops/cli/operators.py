"""The commands that use a trained model of operators: rollout, and solve."""

from argparse import Namespace

from iclops.cli.outputs import write_samples
from iclops.common.errors import IclopsError
from iclops.files.axes import named_axes
from iclops.files.functions import read_frames, read_functions
from iclops.trained import operators


def solve(arguments: Namespace, model: operators.TrainedOperator) -> None:
    if arguments.errors or arguments.candidates:
        raise IclopsError(
            f"--errors and --candidates need a learned prior, and {model.path} is none"
        )
    if arguments.loads:
        raise IclopsError(f"--loads is for a PDE on a mesh, and {model.path} has none")
    files = arguments.inputs, arguments.outputs, arguments.query
    answer = operators.solve(model, *((str(file), read_functions(file)) for file in files))
    is_single = answer.values.ndim == len(model.layout.output_shape)
    write_samples(arguments.out, answer.values[None] if is_single else answer.values, None, "y")
    _print_error(answer, "Estimated error")


def rollout(arguments: Namespace, model: operators.TrainedOperator, take: slice) -> None:
    axes = named_axes(arguments.axes.replace(",", " ").split()) if arguments.axes else ()
    frames = read_frames(arguments.frames, arguments.array, axes)[take]
    answer = operators.rollout(model, (str(arguments.frames), frames), arguments.steps)
    write_samples(arguments.out, answer.values, None, "u")
    _print_error(answer, "Estimated error of the first step")


def _print_error(answer: operators.Answer, title: str) -> None:
    if answer.estimated_error is not None:
        print(f"{title}: {float(f'{100 * answer.estimated_error:.2g}'):g}% of the answer's norm")
