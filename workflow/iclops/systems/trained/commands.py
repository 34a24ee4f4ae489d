"""`iclops solve` and `iclops rollout` with a model of linear systems."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import counted, log
from iclops.core.stored import Answer
from iclops.io.function_tables import FunctionTable, function_table
from iclops.io.in_memory import as_table
from iclops.io.numpy_files import only_array
from iclops.io.outputs import TABLE_FORMATS, check_output, print_error, write_samples
from iclops.io.point_data import MESH_ENDINGS, read_point_data, write_mesh
from iclops.io.tables import open_table, read_sheet
from iclops.systems.trained import solver as trained
from iclops.systems.trained.prompted import solve_with_bounds

_PRINTED = 10


def solve(arguments: Namespace, model: trained.TrainedSolver) -> None:
    files = [arguments.inputs, arguments.outputs, arguments.query]
    if _is_mesh_file(arguments.out):
        trained.nodal_or_refuse(model)
    is_prior = model.description["model"]["architecture"] == "learned_prior"
    if is_prior or arguments.errors or arguments.candidates:
        _solve_with_bounds(arguments, model, files)
        return
    answer = trained.solve(model, (_open(file, model) for file in files), arguments.loads)
    _write(arguments.out, model, answer)
    print_error(answer)


def _solve_with_bounds(
    arguments: Namespace, model: trained.TrainedSolver, files: list[Path]
) -> None:
    if arguments.errors:
        read = [*files, arguments.candidates, arguments.experiment]
        check_output(arguments.errors, "--errors", read, TABLE_FORMATS)
        if arguments.errors.resolve() == arguments.out.resolve():
            raise IclopsError(f"--errors and --out are the same file, {arguments.out}")
    inputs, outputs, query = (_open(file, model) for file in files)
    prompted = model.condition(inputs, outputs, loads=arguments.loads)
    answer, errors = solve_with_bounds(prompted, query)
    candidates = arguments.candidates and _open(arguments.candidates, model)
    _write(arguments.out, model, answer)
    if arguments.errors:
        write_samples(arguments.errors, np.column_stack(errors), list(errors._fields), "")
    for row in np.sort(np.argsort(-errors.bound)[:_PRINTED]):
        print(
            f"Estimated error of answer {row + 1}: {errors.estimate[row]:.2g} of its norm, "
            f"with a 90% bound of {errors.bound[row]:.2g}"
        )
    if (others := len(answer.values) - _PRINTED) > 0:
        print(f"The other {others:,} have lower bounds; --errors FILE writes all.")
    if candidates:
        best = 1 + prompted.most_informative(candidates)
        print(f"Solve next: candidate {best} of {arguments.candidates}, counting from 1")


def rollout(arguments: Namespace, model: trained.TrainedSolver, take: slice) -> None:
    path, mesh_file = arguments.frames, _is_mesh_file(arguments.frames)
    if arguments.axes or (arguments.array and not mesh_file):
        raise IclopsError("--array and --axes are for models of operators; give one frame a row")
    if _is_mesh_file(arguments.out):
        trained.nodal_or_refuse(model)
    trained.check_steps_in_time(model)
    nodal = trained.nodal_or_refuse(model) if mesh_file else trained.nodal_of(model)
    if nodal and mesh_file:
        mesh = nodal.mesh
        table = read_point_data(path, mesh.points, mesh.components, True, arguments.array or ())
    elif path.suffix.lower() in (".npy", ".npz"):
        array = _open(path, model)
        table = FunctionTable(array.where, array.numbers(list(range(array.width))))
    else:
        sheet = read_sheet(path, model.dim)
        is_nodal = nodal and len(sheet.columns) >= nodal.mesh.width
        table = function_table(sheet, nodal.mesh.width if nodal and is_nodal else model.dim, True)
    order = table.in_space()[0]
    frames = as_table(table.where, table.in_time(take)[:, order], len(order))
    answer = trained.rollout(model, frames, arguments.steps)
    names = table.names and [table.names[column] for column in order]
    _write(arguments.out, model, answer._replace(names=names))


def _is_mesh_file(path: Path) -> bool:
    return path.suffix.lower() in MESH_ENDINGS


def _open(path: Path, model: trained.TrainedSolver) -> Any:
    """A table of the model's coordinates, or of functions at the nodes of its mesh."""
    if _is_mesh_file(path):
        mesh = trained.nodal_or_refuse(model).mesh
        functions = read_point_data(path, mesh.points, mesh.components, are_frames=False)
        return as_table(str(path), functions.values, mesh.width)
    if (nodal := trained.nodal_of(model)) and path.suffix.lower() in (".npy", ".npz"):
        array, width = only_array(path), nodal.mesh.width
        if nodal.fits(array):
            log.info("%s: %s at the mesh's nodes", path, counted(array.size // width, "function"))
            return as_table(str(path), array.reshape(-1, width), width)
        if array.ndim > 2:
            expected = ", ".join(map(str, nodal.shape))
            raise IclopsError(f"{path}: expected the shape (count, {expected}), not {array.shape}")
    return open_table(path, model.dim)


def _write(path: Path, model: trained.TrainedSolver, answer: Answer) -> None:
    if not _is_mesh_file(path):
        write_samples(path, answer.values, answer.names, "u" if answer.is_nodal else "y")
        return
    nodal = trained.nodal_or_refuse(model)
    functions = answer.values if answer.is_nodal else nodal.functions(answer.values)
    mesh, digits = nodal.mesh, len(str(len(functions)))
    named = {f"u{index:0{digits}}": each for index, each in enumerate(functions, 1)}
    write_mesh(path, mesh.points, mesh.blocks, named if len(named) > 1 else {"u": functions[0]})
    print(f"Wrote {path}: {counted(len(functions), 'function')} on {len(mesh.points):,} nodes")
