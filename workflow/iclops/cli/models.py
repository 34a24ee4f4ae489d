"""The commands that use a trained model or a user's matrices: solve, transport and diversity."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from iclops.cli.outputs import check_output, open_model, write_samples
from iclops.common.columns import Table
from iclops.common.errors import IclopsError
from iclops.common.notes import log
from iclops.files.images import IMAGE_ENDINGS
from iclops.files.matrices import read_matrices
from iclops.files.numpy_files import only_array
from iclops.files.tables import open_table
from iclops.report.diversity import warning
from iclops.systems.diversity import certify

_PRINTED = 10


def solve(arguments: Namespace) -> None:
    from iclops.trained.systems import solve_tables

    files = [arguments.inputs, arguments.outputs, arguments.query]
    model = open_model(arguments, "solve", [*files, arguments.candidates])
    if model.description["kind"] == "operators":
        from iclops.cli import operators

        operators.solve(arguments, model)
        return
    is_prior = model.description["model"]["architecture"] == "learned_prior"
    if is_prior or arguments.errors or arguments.candidates:
        _solve_with_bounds(arguments, model, files)
        return
    solution = solve_tables(model, (open_table(file, model.dim) for file in files))
    write_samples(arguments.out, solution.answer, solution.names, "y")
    percent = float(f"{100 * solution.estimated_error:.2g}")
    print(f"Estimated error: {percent:g}% of the answer's norm")


def _solve_with_bounds(arguments: Namespace, model: Any, files: list[Path]) -> None:
    if arguments.errors:
        check_output(
            arguments.errors, "--errors", [*files, arguments.candidates, arguments.experiment]
        )
        if arguments.errors.resolve() == arguments.out.resolve():
            raise IclopsError(f"--errors and --out are the same file, {arguments.out}")
    inputs, outputs, query = (open_table(file, model.dim) for file in files)
    prompted = model.condition(inputs, outputs)
    query = prompted._rows("query", query)
    answer, errors = prompted.solve(query), prompted.errors(query)
    candidates = arguments.candidates and open_table(arguments.candidates, model.dim)
    write_samples(arguments.out, answer, prompted._names, "y")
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


def transport(arguments: Namespace) -> None:
    files = [arguments.target, arguments.source, arguments.query]
    pictures = [file for file in files if file and file.suffix.lower() in IMAGE_ENDINGS]
    model = open_model(arguments, "transport", files, bool(pictures))
    if model.description["model"]["architecture"] == "two_sided":
        from iclops.cli import two_sided

        two_sided.transport(arguments, model)
        return
    if pictures:
        raise IclopsError(f"{pictures[0]}: only `architecture: two_sided` transfers colours")
    if arguments.scale_columns is not None:
        raise IclopsError("this model scales columns as its config's tasks.scale_columns said")
    from iclops.trained.transport import transport_tables

    source, query = (f and open_table(f, model.dim) for f in (arguments.source, arguments.query))
    target = _read_target(arguments.target, model)
    options = 1000 if arguments.n is None else arguments.n, arguments.seed, not arguments.latent
    moved, names = transport_tables(model, str(arguments.target), target, source, query, *options)
    write_samples(arguments.out, moved, names, "x")


def diversity(arguments: Namespace) -> None:
    matrices = read_matrices(*arguments.matrices)
    found = certify(matrices, most=len(matrices))
    print(f"{len(matrices)} matrices of size {matrices.shape[1]}")
    print(f"centraliser dimension: {found.centraliser_dimension}")
    bound = "at most " if found.gap_is_bound and found.diverse else ""
    print(f"gap: {bound}{found.gap:.3g}")
    print(warning(found.centraliser_dimension, found.gap) or "The tasks are diverse.")


def _read_target(path: Path, model: Any) -> Table | np.ndarray:
    if not model.decodes:
        return open_table(path, model.dim)
    if path.is_dir():
        from iclops.files.folders import read_folder

        return read_folder(path, model.cloud_points)
    if path.suffix.lower() not in (".npy", ".npz"):
        return open_table(path)
    samples = only_array(path)
    log.info("%s: an array of shape %s", path, samples.shape)
    return samples
