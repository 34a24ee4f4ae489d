"""The commands that use a trained model of linear systems: solve, and rollout."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from iclops.cli.outputs import check_output, write_samples
from iclops.common.errors import IclopsError
from iclops.common.notes import counted, log
from iclops.files.numpy_files import only_array
from iclops.files.point_data import MESH_ENDINGS, read_point_data, write_mesh
from iclops.files.tables import open_table
from iclops.trained.arrays import as_table
from iclops.trained.systems import TrainedSolver, solve_given

_PRINTED = 10


def solve(arguments: Namespace, model: TrainedSolver) -> None:
    files = [arguments.inputs, arguments.outputs, arguments.query]
    if _is_mesh_file(arguments.out):
        model._mesh()
    is_prior = model.description["model"]["architecture"] == "learned_prior"
    if is_prior or arguments.errors or arguments.candidates:
        _solve_with_bounds(arguments, model, files)
        return
    solution = solve_given(model, (_open(file, model) for file in files), arguments.loads)
    _write(arguments.out, model, solution.answer, solution.names, solution.is_nodal)
    percent = float(f"{100 * solution.estimated_error:.2g}")
    print(f"Estimated error: {percent:g}% of the answer's norm")


def _solve_with_bounds(arguments: Namespace, model: TrainedSolver, files: list[Path]) -> None:
    if arguments.errors:
        check_output(
            arguments.errors, "--errors", [*files, arguments.candidates, arguments.experiment]
        )
        if arguments.errors.resolve() == arguments.out.resolve():
            raise IclopsError(f"--errors and --out are the same file, {arguments.out}")
    inputs, outputs, query = (_open(file, model) for file in files)
    prompted = model.condition(inputs, outputs, loads=arguments.loads)
    rows = prompted._rows("query", query)
    answer, errors = prompted._solve(rows), prompted._errors(rows)
    candidates = arguments.candidates and _open(arguments.candidates, model)
    _write(arguments.out, model, answer, prompted._names, prompted._nodal is not None)
    if arguments.errors:
        write_samples(arguments.errors, np.column_stack(errors), list(errors._fields), "")
    for row in np.sort(np.argsort(-errors.bound)[:_PRINTED]):
        print(
            f"Estimated error of answer {row + 1}: {errors.estimate[row]:.2g} of its norm, "
            f"with a 90% bound of {errors.bound[row]:.2g}"
        )
    if len(answer) > _PRINTED:
        print(f"The other {len(answer) - _PRINTED:,} have lower bounds; --errors FILE writes all.")
    if candidates:
        best = 1 + prompted.most_informative(candidates)
        print(f"Solve next: candidate {best} of {arguments.candidates}, counting from 1")


def rollout(arguments: Namespace, model: TrainedSolver, take: slice) -> None:
    if arguments.array or arguments.axes:
        raise IclopsError("--array and --axes are for models of operators; give one frame a row")
    if _is_mesh_file(arguments.out):
        model._mesh()
    model._check_steps_in_time()
    table = _open(arguments.frames, model)
    frames = as_table(table.where, table.numbers(list(range(table.width)))[take], table.width)
    is_nodal = model._on_mesh(frames, loads=False) is not None
    _write(arguments.out, model, model.rollout(frames, arguments.steps), table.names, is_nodal)


def _is_mesh_file(path: Path) -> bool:
    return path.suffix.lower() in MESH_ENDINGS


def _open(path: Path, model: TrainedSolver) -> Any:
    """A table of the model's coordinates, or of functions at the nodes of its mesh."""
    if _is_mesh_file(path):
        mesh = model._mesh()
        return as_table(str(path), read_point_data(path, mesh.points, mesh.components), mesh.width)
    if model._nodal and path.suffix.lower() in (".npy", ".npz"):
        array, width = only_array(path), model._nodal.mesh.width
        if model._nodal.fits(array):
            log.info("%s: %s at the mesh's nodes", path, counted(array.size // width, "function"))
            return as_table(str(path), array.reshape(-1, width), width)
        if array.ndim > 2:
            expected = ", ".join(map(str, model._nodal.shape))
            raise IclopsError(f"{path}: expected the shape (count, {expected}), not {array.shape}")
    return open_table(path, model.dim)


def _write(
    path: Path, model: TrainedSolver, answer: np.ndarray, names: list[str] | None, is_nodal: bool
) -> None:
    if not _is_mesh_file(path):
        write_samples(path, answer, names, "u" if is_nodal else "y")
        return
    assert model._nodal is not None
    functions, mesh = answer if is_nodal else model._nodal.functions(answer), model._nodal.mesh
    digits = len(str(len(functions)))
    named = {f"u{index:0{digits}}": each for index, each in enumerate(functions, 1)}
    write_mesh(
        path, mesh.points, mesh.blocks, named if named.keys() != {"u1"} else {"u": functions[0]}
    )
    print(f"Wrote {path}: {counted(len(functions), 'function')} on {len(mesh.points):,} nodes")
