"""`iclops solve` and `iclops rollout` with a model of linear systems."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place
from iclops.core.notes import counted, log
from iclops.core.stored import Answer
from iclops.io.function_tables import FunctionTable, function_table
from iclops.io.in_memory import as_table
from iclops.io.numpy_files import only_array
from iclops.io.outputs import FUNCTION_FORMATS, check_output, print_error, write_samples
from iclops.io.point_data import MESH_ENDINGS, read_point_data, write_mesh
from iclops.io.tables import open_table, read_sheet
from iclops.systems.trained import solver as trained
from iclops.systems.trained.given_prompt import GivenPrompt, are_functions, mesh_or_refuse
from iclops.systems.trained.solver import TrainedSolver

_PRINTED = 10


def solve(arguments: Namespace, model: TrainedSolver) -> None:
    if _is_mesh_file(arguments.out):
        mesh_or_refuse(model)
    if arguments.next_sensor and not arguments.sensors:
        raise IclopsError("--next-sensor needs --sensors")
    asked = arguments.errors, arguments.candidates, arguments.sensors, arguments.noise
    if model.has_bounds or any(each is not None for each in asked):
        _solve_with_bounds(arguments, model)
        return
    prompt = GivenPrompt.read(
        model, _open(arguments.inputs, model), _open(arguments.outputs, model), arguments.loads
    )
    answer = trained.checked_answer(model, prompt, _open(arguments.query, model))
    _write(arguments.out, model, answer)
    print_error(answer)


def _solve_with_bounds(arguments: Namespace, model: TrainedSolver) -> None:
    sensors = arguments.sensors and open_table(arguments.sensors)
    outputs = (
        _readings(arguments.outputs, sensors.length) if sensors else _open(arguments.outputs, model)
    )
    options = {"loads": arguments.loads, "sensors": sensors, "noise": arguments.noise}
    prompted: Any = model.condition(_open(arguments.inputs, model), outputs, **options)
    loads = prompted._prompt.read_loads("query", _open(arguments.query, model))
    answer, errors = prompted._answer(loads), prompted._errors(loads)
    advice = _advice(arguments, model, prompted)
    is_drawn = model.is_calibrating and _is_mesh_file(arguments.out)
    _write(arguments.out, model, answer, _by_cell(prompted, loads) if is_drawn else None)
    if arguments.errors:
        write_samples(arguments.errors, np.column_stack(errors), list(errors._fields), "")
    if model.is_calibrating and prompted.noise and prompted.noise != arguments.noise:
        print(f"Estimated noise: a standard deviation of {prompted.noise:.2g}")
    for row in np.sort(np.argsort(-errors.bound)[:_PRINTED]):
        print(
            f"Estimated error of answer {row + 1}: {errors.estimate[row]:.2g} of its norm, "
            f"with a 90% bound of {errors.bound[row]:.2g}"
        )
    if (others := len(answer.values) - _PRINTED) > 0:
        print(f"The other {others:,} have lower bounds; --errors FILE writes all.")
    for line in advice:
        print(line)


def _advice(arguments: Namespace, model: TrainedSolver, prompted: Any) -> list[str]:
    """What to measure next."""
    lines = []
    if arguments.candidates:
        best = 1 + prompted.most_informative(_open(arguments.candidates, model))
        lines.append(f"Solve next: candidate {best} of {arguments.candidates}, counting from 1")
    if arguments.next_sensor is True:
        node = prompted.next_sensor()
        lines.append(f"Next sensor: node {node + 1}, at {place(model.nodes[node], 6)}")
    elif arguments.next_sensor:
        best = 1 + prompted.next_sensor(open_table(arguments.next_sensor))
        lines.append(f"Next sensor: row {best} of {arguments.next_sensor}, counting from 1")
    return lines


def _by_cell(prompted: Any, loads: np.ndarray) -> dict[str, np.ndarray]:
    fluxes = prompted._flux(loads)
    found = _numbered("stress" if fluxes.ndim > 3 else "flux", fluxes)
    for name, (value, std) in prompted.coefficients().items():
        name = re.sub(r"\W", "_", name, flags=re.ASCII)  # it may hold a tag
        found |= {name: value, f"{name}_std": std}
    return found


def _numbered(name: str, arrays: np.ndarray) -> dict[str, np.ndarray]:
    if len(arrays) == 1:
        return {name: arrays[0]}
    return {f"{name}{at:0{len(str(len(arrays)))}}": each for at, each in enumerate(arrays, 1)}


def _readings(path: Path, sensors: int) -> Any:
    """Those of a vector may have an axis for its components."""
    if path.suffix.lower() in (".npy", ".npz") and (array := only_array(path)).ndim == 3:
        return as_table(str(path), array.reshape(len(array), -1), array[0].size)
    return open_table(path, sensors)


def rollout(arguments: Namespace, model: TrainedSolver) -> None:
    path, mesh_file = arguments.frames, _is_mesh_file(arguments.frames)
    if arguments.axes or (arguments.array and not mesh_file):
        raise IclopsError("--array and --axes are for models of operators; give one frame a row")
    for option in ("also", "start", "picture", "ends", "force", "task"):
        if getattr(arguments, option) or (option == "task" and arguments.task is not None):
            raise IclopsError(f"--{option} is for models of operators")
    check_output(arguments.out, "--out", [], FUNCTION_FORMATS)
    if _is_mesh_file(arguments.out):
        mesh_or_refuse(model)
    trained.check_steps_in_time(model)
    if mesh_file:
        mesh = mesh_or_refuse(model).nodes
        table = read_point_data(path, mesh.points, mesh.components, True, arguments.array or ())
    elif path.suffix.lower() in (".npy", ".npz"):
        array = _open(path, model)
        table = FunctionTable(array.where, array.numbers(list(range(array.width))))
    else:
        sheet = read_sheet(path, model.dim)
        width = model._mesh.nodes.width if model._mesh else model.dim
        table = function_table(sheet, width if len(sheet.columns) >= width else model.dim, True)
    order = table.in_space()[0]
    frames = as_table(table.where, table.in_time(arguments.take)[:, order], len(order))
    answer = trained.rollout(model, frames, arguments.steps)
    names = table.names and [table.names[column] for column in order]
    _write(arguments.out, model, answer._replace(names=names))


def _is_mesh_file(path: Path) -> bool:
    return path.suffix.lower() in MESH_ENDINGS


def _open(path: Path, model: TrainedSolver) -> Any:
    """A table of the model's coordinates, or of functions at the nodes of its mesh."""
    if _is_mesh_file(path):
        mesh = mesh_or_refuse(model).nodes
        functions = read_point_data(path, mesh.points, mesh.components, are_frames=False)
        return as_table(str(path), functions.values, mesh.width)
    if model._mesh and path.suffix.lower() in (".npy", ".npz"):
        array, mesh = only_array(path), model._mesh.nodes
        if are_functions(mesh, array):
            width = mesh.width
            log.info("%s: %s at the mesh's nodes", path, counted(array.size // width, "function"))
            return as_table(str(path), array.reshape(-1, width), width)
        if array.ndim > 2:
            expected = ", ".join(map(str, mesh.shape))
            raise IclopsError(f"{path}: expected the shape (count, {expected}), not {array.shape}")
    return open_table(path, model.dim)


def _write(
    path: Path, model: TrainedSolver, answer: Answer, by_cell: dict[str, np.ndarray] | None = None
) -> None:
    if not _is_mesh_file(path):
        write_samples(path, answer.values, answer.names, "u" if answer.is_nodal else "y")
        return
    mesh, functions = mesh_or_refuse(model), answer.values
    if not answer.is_nodal:
        functions = mesh.nodes.functions(
            functions @ mesh.basis.modes.T if mesh.basis else functions
        )
    points, cells = mesh.nodes.points, mesh.cells if by_cell else mesh.nodes.blocks
    write_mesh(path, points, cells, _numbered("u", functions), by_cell)
    print(f"Wrote {path}: {counted(len(functions), 'function')} on {len(points):,} nodes")
