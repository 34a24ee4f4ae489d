"""Refuse the key at fault in a PDE that cannot be solved, before any job starts."""

from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.mesh_file import BETWEEN, place
from iclops.core.notes import counted, log
from iclops.core.settings import MAX_DIM, refuse

Pde = Any
"""The families' base class, which calls these checks as it validates itself."""


def check_problem(tasks: Pde) -> None:
    if tasks.space.basis in ("sine", "fd") and (tasks.boundaries or tasks.materials):
        key = "boundaries" if tasks.boundaries else "materials"
        refuse((key, f"the basis {tasks.space.basis} has no tags; choose p1, p2 or eigen"))
    try:
        tasks.space.check_cells(tasks.components)
    except IclopsError as error:
        refuse((("space", "mesh"), str(error)))
    _check_fields(tasks)
    tasks.check_equation()
    if tasks.space.basis != "sine":
        _check_tags(tasks)
        _check_size(tasks)
        _check_every_part_is_held(tasks)


def _check_fields(tasks: Pde) -> None:
    named = tasks.named_fields()
    for tag, fields in tasks.materials.items():
        for name, field in fields.items():
            keys = "materials", tag, name
            if name not in named:
                refuse((keys, f"unknown key; {suggestion(name, named)}"))
            if field.is_vector != named[name].is_vector:
                refuse((keys, f"must be {'a flow' if named[name].is_vector else 'a scalar'}"))
    for tag, boundary in tasks.boundaries.items():
        for key in ("value", "flux"):
            if (count := len(getattr(boundary, key))) not in (0, tasks.components):
                expected = counted(tasks.components, "component")
                refuse((("boundaries", tag, key), f"u has {expected}, but this has {count}"))
    for field in tasks.fields.values():
        if len(mean := getattr(field, "mean", ())) not in (0, axes := tasks.space.axes):
            refuse(("space", f"has {axes} axes, but a flow has the mean {list(mean)}"))
        if getattr(field, "eddies", 0) and axes == 1:
            refuse(("space", "the interval has no room for a flow's eddies; give it a drift"))


def _check_tags(tasks: Pde) -> None:
    tasks.facets  # noqa: B018
    for tag in tasks.materials:
        try:
            tasks.domain.material(tag)
        except IclopsError as error:
            refuse((("materials", tag), str(error)))
    for name in tasks.named_fields():
        tasks.owners(name)


def _check_size(tasks: Pde) -> None:
    space = tasks.space
    unknowns = len(tasks.elements.free)
    if unknowns < max(1, tasks.size):
        refuse((("space", "refine"), f"the mesh has only {unknowns} unknowns; refine it"))
    if space.basis != "eigen" and space.axes > 1 and space.dim not in (None, unknowns):
        refuse((("space", "dim"), f"the mesh has {unknowns} unknowns; leave dim out"))
    kinds = {kind for kind, _ in tasks.domain.file.blocks} if tasks.domain.file else set()
    if space.refinements and space.element_degree == 2 and kinds & BETWEEN.keys():
        log.warning("%s: refining it makes any curved cells straight", space.mesh)
    if tasks.size > MAX_DIM:
        advice = "use basis: eigen" + ", with degree: 2" * (space.basis == "p2")
        refuse((("space", "basis"), f"{unknowns} unknowns, over the limit of {MAX_DIM}; {advice}"))


def _check_every_part_is_held(tasks: Pde) -> None:
    if not tasks.boundaries:
        return
    mesh, parts = tasks.domain.mesh, tasks.domain.parts
    holding = [tasks.elements.fixed_facets]
    holding += [tasks.facets[tag] for tag, field in tasks.robin_fields.items() if field.typical]
    held = np.isin(parts, parts[mesh.f2t[0, np.concatenate(holding)]])
    reacting = np.broadcast_to(bool(tasks.time_step) | tasks.holds_constants(), len(parts))

    def near(cells: np.ndarray) -> str:
        return place(mesh.p[:, mesh.t[:, cells.argmax()]].mean(axis=1))

    if (loose := ~held & ~np.isin(parts, parts[reacting])).any():
        message = (
            ("the mesh" if loose.all() else f"the part of the mesh at {near(loose)}")
            + " has no fixed boundary. With Neumann conditions alone and V = 0, u is known only up "
            "to a constant; add a Dirichlet or Robin boundary, a potential or a time_step"
        )
        refuse(("boundaries", message))
    if held.any() and not held.all():
        log.warning("%s: the part at %s has no fixed boundary", tasks.space.mesh, near(~held))


def space_fault(trained: Pde, tested: Pde) -> str | None:
    """Why a model in the first PDE's space cannot be scored on the second, if it cannot."""
    if trained.space.mesh != tested.space.mesh:
        return "a shift must keep the mesh"
    if trained.components != tested.components:
        return "a shift must keep the unknown a scalar, or a vector"
    if trained.boundary_data != tested.boundary_data:
        return "a shift must keep each boundary's value and flux, since the model is told them"
    if trained.space != tested.space:
        if trained.components > 1 or trained.boundaries or tested.boundaries:
            return "a shift may change `space` only for a scalar, and without `boundaries`"
    elif (trained.boundaries or tested.boundaries) and not np.array_equal(
        trained.elements.free_nodes, tested.elements.free_nodes
    ):
        return "a shift must keep the Dirichlet boundaries, since they decide the unknowns"
    return None
